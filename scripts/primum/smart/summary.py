"""The verdict and what stands behind it, as the summary gives them."""

from typing import Any

import numpy as np

from primum.arrays import Floats
from primum.certify import Verdict
from primum.cohort import Cohort
from primum.intervals import Means
from primum.smart.comparison import treated_share
from primum.smart.evidence import Candidate, Cell, PrintedRule, RuleName
from primum.smart.path import LOOSENING, has_limits, limits_of
from primum.smart.policy import LinearRule, SmartPolicy
from primum.smart.selection import Selection
from primum.smart.terms import label_of
from primum.smart.trial import Trial
from primum.study import Study

KEEP_CARE = "No one is recommended for treatment, which means that there is no evidence to change current care."


def policy_entry(effects: Means, study: Study) -> dict[str, Any]:
    risks = {event.name: effects.entry(1 + i, study.confidence) for i, event in enumerate(study.adverse_events)}
    return {"gain": effects.entry(0, study.confidence), "added_risk": risks, "treated_share": treated_share(effects)}


def policy_entries(selection: Selection, delivered: bool, study: Study) -> dict[str, Any]:
    zeros = np.zeros(len(study.adverse_events) + 2)
    policies = {"recommended": policy_entry(Means(zeros, zeros, zeros, 1.0), study)}
    if selection.choice is not None:
        chosen = policy_entry(selection.effects[selection.choice.index], study)
        chosen["gain"]["lower"] = selection.choice.gain_lower + 0.0
        policies["recommended" if delivered else "candidate"] = chosen
    if has_limits(study):
        policies["unconstrained"] = policy_entry(selection.effects[-1], study)
    return policies


def message_of(verdict: Verdict, policies: dict[str, Any], delivered: bool, study: Study) -> str:
    if verdict == "nothing_certifiable":
        return f"The data cannot show that any rule that treats someone keeps within the limits. {KEEP_CARE}"
    gain = policies["recommended" if delivered else "candidate"]["gain"]
    rules = "The learned rules keep within the limits and" if has_limits(study) else "The learned rules"
    if verdict == "certified":
        return (
            f"{rules} do better than never treating: the gain is {gain['estimate']:.3g}, and at least "
            f"{gain['lower']:.3g} with {100 * study.confidence:g}% confidence."
        )
    ending = "They are delivered all the same, since `require_benefit` is false." if delivered else KEEP_CARE
    return f"{rules} could be no better than never treating. {ending}"


def cells_of(trial: Trial, cohort: Cohort) -> tuple[Cell, ...]:
    first, second = cohort.decisions
    counts = np.bincount(trial.sequence, minlength=6).reshape(2, 3)
    return tuple(
        Cell(arm1, arm2, int(count))
        for arm1, row in zip(first.arms, counts, strict=True)
        for arm2, count in zip((None, *second.arms), row, strict=True)
        if count
    )


def printed_rules(policy: SmartPolicy, cohort: Cohort, study: Study) -> tuple[PrintedRule, ...]:
    first, second = (
        f"{stage.treatment.column} = {decision.arms[1]}"
        for stage, decision in zip(study.stages, cohort.decisions, strict=True)
    )
    again = "" if cohort.decisions[1].randomised.all() else ", for a patient who would be randomised again"
    after = f"Second decision ({second}), after the"
    return (
        printed("first", f"First decision ({first})", policy.first),
        printed("second", f"{after} recommended first treatment{again}", policy.second),
        printed("otherwise", f"{after} other first treatment{again}", policy.otherwise),
    )


def printed(name: RuleName, when: str, rule: LinearRule) -> PrintedRule:
    coefficients = dict(zip(map(label_of, rule.terms), rule.coefficients, strict=True))
    return PrintedRule(name, when, rule.text, coefficients, rule.threshold)


def path_of(selection: Selection, study: Study) -> tuple[Candidate, ...]:
    chosen = None if selection.choice is None else selection.choice.index
    return tuple(
        Candidate(**policy_entry(effects, study), passed=index < selection.passed, chosen=index == chosen)
        for index, effects in enumerate(selection.effects if has_limits(study) else ())
    )


def limit_entries(selection: Selection, extra_gains: Floats, study: Study) -> list[dict[str, Any]]:
    """A limit binds if it stopped the path."""
    limits = limits_of(study)
    binds = np.zeros(len(limits), dtype=bool)
    if selection.passed < len(selection.effects):
        binds = selection.effects[selection.passed].upper(study.confidence)[1:] > limits
    kinds = [*((event.name, "cap") for event in study.adverse_events), ("max_treated_share", "budget")]
    entries = []
    for (name, kind), limit, bound, extra in zip(kinds, limits.tolist(), binds.tolist(), extra_gains, strict=True):
        if np.isfinite(limit):
            loosened = {"limit": min(round(limit * (1 + LOOSENING), 12), 1.0), "extra_gain": float(extra)}
            known = bound and selection.choice is not None and limit > 0
            entries.append(
                {"name": name, "kind": kind, "limit": limit, "binds": bound, "loosened": loosened if known else None}
            )
    return entries
