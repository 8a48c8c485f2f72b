"""The report of a study, with any number of decisions and arms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from primum.data.cohort import Cohort
from primum.report import figures
from primum.report.calculator import calculator_of
from primum.report.comparison import Comparison, comparison_of
from primum.report.groups import Patients, profile_of
from primum.report.headline import headline_of
from primum.report.names import Names
from primum.report.next_study import next_study
from primum.report.page import write_page
from primum.report.question import Question
from primum.report.rules import shown_rules
from primum.report.trust import run_checks
from primum.report.words import joined
from primum.study.roles import subset_columns
from primum.study.settings import Study
from primum.study.syntax import known_columns
from primum.study.wording import name_key
from primum.summary.evidence import Result

MOST_PATHS = 24
MOST_TERMS = 12


def write_report(cohort: Cohort, study: Study, result: Result, folder: Path) -> None:
    """Write `report.html` and `figures/` into the folder."""
    summary, evidence, delivered = result.summary, result.evidence, not result.policy.withheld
    names = Names(cohort.labels | study.labels).told_apart(known_columns(study, len(study.stages) - 1))
    question = Question.of(summary, [stage.treatment for stage in study.stages], names)
    comparison = comparison_of(summary, question, study, delivered)
    learned = comparison.rule if summary["fixed_arm"] is None else None  # a rule that tells patients apart
    rules = shown_rules(cohort, evidence, names) if learned else []
    # Whom the rule selects is a finding only if the rule is certified, and shown to beat a choice at random.
    finding = bool(rules) and summary["verdict"] == "certified" and summary["personalisation"]["shown"]
    drawn = finding or (delivered and bool(rules) and study.rule == "tree")
    patients = [Patients.at(cohort, index, decision.due) for index, decision in enumerate(cohort.decisions)]

    checks, panels = run_checks(cohort, study, result, question, names)
    panels |= {
        "whom": figures.rule_panels(rules, question) if drawn else [],
        "frontier": figures.frontiers(summary["path"], question, comparison),
        "curves": figures.curve_panels(cohort, study, evidence, question, learned if delivered else None),
        "regimes": figures.forests(comparison.embedded, question),
        "densities": figures.densities(evidence, question) if finding and len(rules) == 1 else [],
        "grid": figures.grid_panels(summary, learned) if learned else [],
    }
    facts = {
        "summary": summary,
        "study": study,
        "title": study.title,
        "names": names,
        "question": question,
        "comparison": comparison,
        "headline": headline_of(summary, question, comparison),
        "delivered": delivered,
        "rules": rules,
        "finding": finding,
        "calculator": calculator_of(result.policy, patients, names) if delivered else None,
        "next_study": next_study(summary, question.budgets.get(None, 1)),
        "rivals": rivals(comparison, question, summary["policies"]["recommended"]["gain"]),
        "subset": subset_words(study, names),
        "profile": profile_of(patients[0], names),
        "paths": paths_of(cohort, question),
        "models": effect_models(summary.get("coefficients", ()), study, question, names),
        "checks": checks,
        "clusters": None if cohort.sampling.cluster is None else int(cohort.sampling.cluster.max()) + 1,
    }
    write_page("study.html", facts, panels, folder)


def rivals(comparison: Comparison, question: Question, delivered: Mapping[str, float]) -> dict[str, list[str]]:
    """The arms for all that pass on their own bounds, and gain more than what was delivered, or about as much."""
    found: dict[str, list[str]] = {"ahead": [], "near": []}
    for option in comparison.arms:
        gain = option.entry["gain"]
        if option.thin or question.breach(option.entry) or gain["lower"] <= 0 or gain == delivered:
            continue
        if gain["estimate"] > delivered["lower"]:
            found["ahead" if gain["estimate"] > delivered["estimate"] else "near"].append(option.name)
    return found


def subset_words(study: Study, names: Names) -> str:
    """Identifiers and the names of clusters are kept out of the report."""
    private = {name_key(column) for column in (study.cluster, study.id) if column}
    if isinstance(study.subset, str):
        columns = subset_columns(study)
        if private.isdisjoint(map(name_key, columns)):
            return study.subset
        return f"patients chosen by {joined(map(names.column, columns))}"
    words = []
    for column, levels in study.subset.items():
        named = joined((names.level(column, level) for level in levels), 4, "or")
        words.append(f"{names.column(column)}: {'chosen ones' if name_key(column) in private else named}")
    return "; ".join(words)


def paths_of(cohort: Cohort, question: Question) -> dict[str, int]:
    """How many patients had each sequence of treatments. Of very many sequences, the commonest."""
    counts, paths = np.bincount(cohort.sequence), {}
    for code in sorted(np.argsort(-counts, kind="stable")[:MOST_PATHS]):
        patient = np.argmax(cohort.sequence == code)
        stages = zip(cohort.decisions, question.arms, strict=True)
        had = [arms[decision.arm[patient]] if decision.due[patient] else "not due" for decision, arms in stages]
        paths[", then ".join(had)] = int(counts[code])
    return paths


def effect_models(
    coefficients: Sequence[Mapping[str, Any]], study: Study, question: Question, names: Names
) -> dict[str, list[Mapping[str, Any]]]:
    """By heading: the intercept, then the clearest terms."""
    models = defaultdict(list)
    for row in coefficients:
        stage = row["stage"] - 1
        arm = question.arms[stage][study.stages[stage].treatment.names.index(row["arm"])]
        models[f"Decision {row['stage']}: the effect of {arm} on {names.column(row['endpoint'])}"].append(row)

    def unclear(row: Mapping[str, Any]) -> float:
        return float(-abs(row["effect"]["estimate"]) / (row["effect"]["se"] or np.inf))

    return {heading: [first, *sorted(rest, key=unclear)][:MOST_TERMS] for heading, (first, *rest) in models.items()}
