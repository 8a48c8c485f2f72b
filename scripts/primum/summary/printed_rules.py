"""The rules of several decisions in words, with the very digits that are applied."""

from collections.abc import Sequence
from typing import Any

from primum.data.cohort import Cohort
from primum.policies.policy import Policy
from primum.policies.rule import Rule
from primum.policies.terms import Terms, label_of
from primum.policies.tree import Tree
from primum.summary.trees import described

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


def printed_rules(policy: Policy, cohort: Cohort) -> list[dict[str, Any]]:
    entries = []
    for index, (stage, decision) in enumerate(zip(policy.stages, cohort.decisions, strict=True)):
        given = decision.treatment.column + (f" = {decision.arms[1]}" if len(decision.arms) == 2 else "")
        heading = f"{ORDINALS[index].capitalize()} decision ({given})"
        again = "" if decision.due.all() else ", for a patient who would be randomised again"
        off_path = stage.off_path
        if index == 1 and isinstance(stage.rule.basis, Terms):  # the summary always has this `otherwise`
            off_path = off_path or stage.rule
        entry = {"name": ORDINALS[index], "when": heading + again, "off_path": False}
        entry |= printed(stage.rule, cohort, index)
        if off_path is None:
            entries.append(entry)
            continue
        followed, strayed = (f"{heading}, after {had}{again}" for had in histories_in_words(index, cohort))
        otherwise = {"name": "otherwise" if index == 1 else f"otherwise_{index + 1}", "when": strayed, "off_path": True}
        entries += [entry | {"when": followed}, otherwise | printed(off_path, cohort, index)]
    return entries


def histories_in_words(index: int, cohort: Cohort) -> tuple[str, str]:
    """What a patient had before this later decision, on the recommended path and off it."""
    if index > 1:
        return "the recommended treatments", "any other treatments"
    other = "the other" if len(cohort.decisions[0].arms) == 2 else "another"
    return "the recommended first treatment", f"{other} first treatment"


def printed(rule: Rule, cohort: Cohort, index: int) -> dict[str, Any]:
    """An arm's score is Σ coefficient · term − threshold, and the control's is 0."""
    control, *arms = cohort.decisions[index].arms
    if isinstance(rule.basis, Tree):
        return {"stage": index + 1, "text": "Follow the tree.", "tree": described(rule.basis, cohort, index)}
    assert isinstance(rule.basis, Terms)
    labels = [label_of(term) for term in rule.basis.terms]
    scores = [
        {label: weight for label, weight in zip(labels, weights[1:], strict=True) if weight} for weights in rule.weights
    ]
    thresholds = [rule.threshold - weights[0] + 0.0 for weights in rule.weights]
    entry: dict[str, Any] = {
        "stage": index + 1,
        "scores": [
            {"arm": arm, "coefficients": coefficients, "threshold": threshold}
            for arm, coefficients, threshold in zip(arms, scores, thresholds, strict=True)
        ],
    }
    if len(arms) == 1:
        (coefficients,), (threshold,) = scores, thresholds
        text = yes_or_no(coefficients, threshold)
        return entry | {"text": text, "coefficients": coefficients, "threshold": threshold}
    return entry | {"text": highest_score(control, arms, scores, thresholds)}


def yes_or_no(coefficients: dict[str, float], threshold: float) -> str:
    if not coefficients:
        return "Treat everyone." if threshold < 0 else "Treat no one."
    if next(iter(coefficients.values())) > 0:
        return f"Treat if {summed(coefficients)} > {number(threshold)}."
    return f"Treat if {summed({label: -weight for label, weight in coefficients.items()})} < {number(-threshold)}."


def highest_score(
    control: str, arms: Sequence[str], scores: Sequence[dict[str, float]], thresholds: Sequence[float]
) -> str:
    if not any(scores) and all(abs(threshold) == 1 for threshold in thresholds):
        best = arms[thresholds.index(-1)] if -1 in thresholds else control  # as `Rule.fixed` writes it
        return f"Give {best} wherever it is open."
    listed = [
        f"{arm}: {summed(coefficients | {'': -threshold})}"
        for arm, coefficients, threshold in zip(arms, scores, thresholds, strict=True)
    ]
    return f"Give the open arm with the highest score. {control}: 0; {'; '.join(listed)}."


def summed(coefficients: dict[str, float]) -> str:
    """The label of a constant is empty."""
    parts = []
    for label, weight in coefficients.items():
        size = [] if label and abs(weight) == 1 else [number(abs(weight))]
        parts.append(f"{'−' if weight < 0 else '+'} {' × '.join(filter(None, [*size, label]))}")
    text = " ".join(parts)
    return text[2:] if text[0] == "+" else f"−{text[2:]}"


def number(value: float) -> str:
    return f"{value + 0.0:.15g}".replace("-", "−")
