"""The short report on a saved policy, checked on new data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from primum.report import plots
from primum.report.comparison import Comparison, Option, arm_options
from primum.report.diagnostics import BALANCED
from primum.report.groups import guarded_share
from primum.report.headline import NO_EVIDENCE, Headline
from primum.report.names import Names
from primum.report.page import Panel, write_page
from primum.report.question import Question
from primum.report.words import number
from primum.study.settings import Arm, Label, Treatment

MOST_SHIFTS = 15
VERDICTS = {
    "confirmed": ("go", "The rule holds up in these patients"),
    "no_demonstrated_benefit": ("hold", "These data do not confirm the rule's gain"),
    "limits_not_shown": ("doubt", "The rule may not keep its limits here"),
    "treats_no_one": ("hold", NO_EVIDENCE),
}


def write_evaluation(summary: Mapping[str, Any], folder: Path) -> None:
    """Write `report.html` and `figures/` into the folder."""
    rows = sorted(summary["populations"], key=lambda row: -abs(row["standardised_difference"]))
    names = Names(msgspec.convert(summary["labels"], dict[str, Label])).told_apart(row["input"] for row in rows)
    treatments = [
        Treatment(column=given["column"], arms=tuple(Arm(name=name) for name in (given["control"], *given["arms"])))
        for given in summary["treatments"]
    ]
    question, entry = Question.of(summary, treatments, names), summary["policies"]["recommended"]
    rule = Option("The saved rule", entry, chosen=summary["verdict"] == "confirmed")
    tone, title = VERDICTS[summary["verdict"]]
    over = any(harm.of(entry)["estimate"] > summary["caps"][harm.key] for harm in question.harms)
    if summary["verdict"] == "limits_not_shown" and rule.thin:
        title, over = "Too few patients to say", False
    elif over:
        title = "The rule appears to do too much harm here"

    apart = [names.column(row["input"]) for row in rows if abs(row["standardised_difference"]) > BALANCED]
    shifts, differences = {}, {}
    for row in rows[:MOST_SHIFTS]:
        means, name = (row["learned_mean"], row["new_mean"]), names.with_unit(row["input"])
        if row["level"] is None:
            shifts[name] = list(map(number, means))
        else:
            name += f": {names.level(row['input'], row['level'])}"
            shifts[name] = list(map(guarded_share, means, (summary["learned_on"]["patients"], summary["rows"]["used"])))
        differences[name] = {"": (row["standardised_difference"], 0, row["standardised_difference"])}
    facts = {
        "summary": summary,
        "title": summary["title"],
        "question": question,
        "names": names,
        "headline": Headline(tone, title, summary["message"]),
        "comparison": Comparison(rule, arm_options(summary, question)),
        "over": over,
        "shifts": shifts,
        "apart": list(dict.fromkeys(apart)),
    }
    plot = Panel("populations", "How the populations differ", plots.forest(differences, "Standardised difference"))
    write_page("evaluation.html", facts, {"populations": [plot] if shifts else []}, folder)
