"""What stands behind the verdict, as the summary gives it."""

import numpy as np

from primum.cohort import Cohort
from primum.smart.evidence import Cell, PrintedRule, RuleName
from primum.smart.path import has_limits
from primum.smart.policy import LinearRule, SmartPolicy
from primum.smart.selection import Selection
from primum.smart.terms import label_of
from primum.smart.trial import Trial
from primum.study import Study
from primum.summary import Candidate, policy_entry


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
    return tuple(Candidate.of(entry, index < selection.passed, index == chosen) for index, entry in enumerate(entries))


def binding_limits(selection: Selection, study: Study) -> list[bool]:
    """Those that stopped the path."""
    limits = study.limits
    if selection.passed == len(selection.effects):
        return [False] * len(limits)
    return (selection.effects[selection.passed].upper(study.confidence)[1:] > limits).tolist()
