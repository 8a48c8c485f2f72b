"""The verdict in a clinician's words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from primum.report.comparison import Comparison, Option, is_barred_for_some
from primum.report.question import Question
from primum.report.words import capital, percent, roughly

NEARLY_ALL = 0.95
NO_EVIDENCE = "No evidence to change current care"
AT_RANDOM = "Choosing as many patients at random might do as well."
UNPROVEN = "The rule has no proven benefit."
UNPREFERRED = "The data do not show that these patients gain more than others would."


@dataclass(frozen=True)
class Headline:
    tone: str  # "go", "doubt" or "hold"
    title: str
    reason: str
    caution: str = ""  # goes with every recommendation for a patient


def headline_of(summary: Mapping[str, Any], question: Question, comparison: Comparison) -> Headline:
    rule = comparison.rule
    if rule is None or summary["verdict"] != "certified":
        return uncertified(summary, question, rule)
    keeps = f" and keeps {question.limits}, each" if question.limits else ","
    reason = f"does better than {question.against}{keeps} with {question.level} confidence."
    if summary["fixed_arm"] is not None:
        everyone = "all who can have it" if is_barred_for_some(rule.entry, summary) else "everyone"
        title = f"Give {everyone} {question.fixed[list(summary['arms']).index(summary['fixed_arm'])]}"
        if any(None in cell["arms"] for cell in summary.get("cells", ())):
            title += ", where due"
        return Headline("go", title, f"That {reason} Choosing patient by patient is not shown to do better.")
    if summary["personalisation"]["shown"]:
        beats = "On gain and harm together it" if question.harms else "It also"
        return Headline("go", advice(question, rule), f"The rule {reason} {beats} beats choosing patients at random.")
    return Headline("go", unpreferred(question, comparison, rule), f"The rule {reason} {AT_RANDOM}", UNPREFERRED)


def advice(question: Question, rule: Option) -> str:
    if len(question.arms) > 1:
        return "Follow the rule at each decision"
    given = question.given(rule.entry)
    if len(given) != 1:
        return "Let the rule choose each patient's treatment"
    ((arm, share),) = given.items()
    return f"Give {arm} to the {percent(share) if share >= 0.01 else 'few'} whom the rule selects"


def unpreferred(question: Question, comparison: Comparison, rule: Option) -> str:
    """For a rule that helps, though it is not shown to choose its patients well."""
    ending = "and the data do not show whom to prefer"
    if len(question.arms) > 1:
        return "The rules help, but the data do not show whom to prefer"
    given = question.given(rule.entry)
    arm = max(given, key=given.__getitem__)
    if given[arm] >= NEARLY_ALL:
        return f"Give nearly everyone {arm}"
    if sum(given.values()) - given[arm] > 1 - NEARLY_ALL:
        return "A mix of treatments helps, but the data do not show who should get which"
    if doubt := question.breach(comparison.arms[question.fixed.index(arm)].entry):
        return f"Giving everyone {arm} {doubt}. {roughly(given[arm])} can have it, {ending}"
    return f"{capital(arm)} helps. The rule gives it to {percent(given[arm])}, {ending}"


def uncertified(summary: Mapping[str, Any], question: Question, rule: Option | None) -> Headline:
    if summary["too_thin"]:
        reason = (
            "Too few patients had the treatments that the most promising rule would give, so no bound can be put on it."
        )
        return Headline("hold", "Too few patients to say", f"{reason} Keep current care.")
    if rule is not None:
        keeps = f"keeps {question.limits}, but " if question.limits else ""
        reason = f"The best choice found {keeps}may be no better than {question.against}."
    elif summary["verdict"] == "nothing_certifiable":
        reason = f"The data cannot show that any rule that changes care keeps {question.limits or 'its promise'}."
    else:
        reason = f"No rule was found that promises to do better than {question.against}."
    if rule is not None and rule.chosen:
        reason += " It is delivered only because this study does not ask for proof of benefit."
        return Headline("doubt", "A rule with no proven benefit", reason, UNPROVEN)
    return Headline("hold", NO_EVIDENCE, f"{reason} That is no proof that treatment fails.")
