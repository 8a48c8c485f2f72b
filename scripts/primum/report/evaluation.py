"""The short report on a saved policy, checked on new data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from primum.report.canvas import panel
from primum.report.check_plots import draw_shifts
from primum.report.diagnostics import BALANCED
from primum.report.groups import guarded_share
from primum.report.headline import Headline, Terms
from primum.report.page import Page
from primum.report.words import number
from primum.summary import over_caps

MOST_SHIFTS = 15
VERDICTS = {
    "confirmed": ("go", "The rule holds up in these patients"),
    "no_demonstrated_benefit": ("hold", "These data do not confirm the rule's gain"),
    "limits_not_shown": ("doubt", "The rule may not keep its limits here"),
    "treats_no_one": ("hold", "No evidence to change current care"),
}


@dataclass(frozen=True)
class Shift:
    """One of the rule's inputs, where it was learned and here."""

    label: str
    learned: str
    new: str
    difference: float  # standardised


def page_of(summary: Mapping[str, Any]) -> Page:
    rows = sorted(summary["populations"], key=lambda row: -abs(row["standardised_difference"]))
    sizes = summary["learned_on"]["patients"], summary["rows"]["used"]
    shifts = [shift_of(row, sizes) for row in rows]
    differences = {shift.label: shift.difference for shift in shifts[:MOST_SHIFTS]}
    headline = Headline(*VERDICTS[summary["verdict"]], summary["message"])
    if over := over_caps(summary["policies"]["recommended"], summary["caps"].values(), "estimate"):
        headline = Headline("doubt", "The rule appears to do too much harm here", summary["message"])
    apart = (row["input"] for row in rows if abs(row["standardised_difference"]) > BALANCED)
    facts = {
        "summary": summary,
        "terms": Terms.of(summary),
        "headline": headline,
        "over": over,
        "randomised": summary["randomised"],
        "shifts": shifts[:MOST_SHIFTS],
        "apart": list(dict.fromkeys(apart)),
    }
    plot = [panel("populations", "How the two populations differ", draw_shifts, differences)] if shifts else []
    return Page("evaluation.html", facts, {"populations": plot})


def shift_of(row: Mapping[str, Any], sizes: tuple[int, int]) -> Shift:
    means, difference = (row["learned_mean"], row["new_mean"]), row["standardised_difference"]
    if row["level"] is None:
        return Shift(row["input"], number(means[0]), number(means[1]), difference)
    learned, new = map(guarded_share, means, sizes)
    return Shift(f"{row['input']}: {row['level']}", learned, new, difference)
