"""The verdict and what stands behind it, as the summary gives them."""

from typing import Any

import numpy as np

from primum.certify import Verdict
from primum.cohort import Cohort
from primum.intervals import Means
from primum.smart.evidence import Candidate, Cell, PrintedRule, RuleName
from primum.smart.path import has_limits, limits_of
from primum.smart.policy import LinearRule, SmartPolicy
from primum.smart.selection import Selection
from primum.smart.terms import label_of
from primum.smart.trial import Trial
from primum.study import Study
from primum.summary import KEEP_CURRENT_CARE, policy_entry


def policy_entries(selection: Selection, delivered: bool, study: Study) -> dict[str, Any]:
    zeros = np.zeros(len(study.adverse_events) + 2)
    policies = {"recommended": policy_entry(Means(zeros, zeros, zeros, 1.0), study)}
    if selection.choice is not None:
        chosen = policy_entry(selection.effects[selection.choice.index], study, gain_lower=selection.choice.gain_lower)
        policies["recommended" if delivered else "candidate"] = chosen
    if has_limits(study):
        policies["unconstrained"] = policy_entry(selection.effects[-1], study)
    return policies


def message_of(verdict: Verdict, policies: dict[str, Any], delivered: bool, study: Study) -> str:
    if verdict == "nothing_certifiable":
        return f"The data cannot show that any rule that treats someone keeps within the limits. {KEEP_CURRENT_CARE}"
    gain = policies["recommended" if delivered else "candidate"]["gain"]
    rules = "The learned rules keep within the limits and" if has_limits(study) else "The learned rules"
    if verdict == "certified":
        return (
            f"{rules} do better than never treating: the gain is {gain['estimate']:.3g}, and at least "
            f"{gain['lower']:.3g} with {100 * study.confidence:g}% confidence."
        )
    ending = "They are delivered all the same, since `require_benefit` is false." if delivered else KEEP_CURRENT_CARE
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
    entries = [policy_entry(effects, study) for effects in selection.effects] if has_limits(study) else []
    return tuple(
        Candidate(entry["gain"], entry["added_risk"], entry["treated_share"], index < selection.passed, index == chosen)
        for index, entry in enumerate(entries)
    )


def binding_limits(selection: Selection, study: Study) -> list[bool]:
    """Those that stopped the path."""
    limits = limits_of(study)
    if selection.passed == len(selection.effects):
        return [False] * len(limits)
    return (selection.effects[selection.passed].upper(study.confidence)[1:] > limits).tolist()
