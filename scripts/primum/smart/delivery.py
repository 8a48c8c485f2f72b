"""From coefficients on standardised inputs to a policy in the user's units."""

from collections.abc import Sequence

import numpy as np

from primum.arrays import Floats
from primum.cohort import Cohort
from primum.origin import origin_of
from primum.overlap import Overlap
from primum.smart.policy import LinearRule, SmartPolicy
from primum.smart.problem import Rules
from primum.smart.trial import RuleInputs, first_treatment, history_of
from primum.study import Study

ROUNDING_MAY_CHANGE = 0.001  # the share of the study's decisions


def linear_rule(rule: Floats, inputs: RuleInputs) -> LinearRule:
    """The rule with as few digits as leave its decisions alone, so that what is printed is what is applied."""
    basis = inputs.basis
    z = basis.z[inputs.eligible]
    treat = z @ rule > 0
    if treat.all() or not treat.any():
        return LinearRule(threshold=-1.0 if treat.any() else 1.0)
    used = np.flatnonzero(np.abs(rule[1:]) > 1e-9 * np.abs(rule[1:]).max())
    used = used[np.argsort(-np.abs(rule[1:][used]), kind="stable")]
    rule = rule * basis.scale[used[0]] / abs(rule[1 + used[0]])  # the weightiest term gets the coefficient ±1
    centre, scale = basis.centre[used], basis.scale[used]
    values = z[:, 1 + used] * scale + centre
    for digits in range(3, 16):
        coefficients = np.array([float(f"{slope:.{digits}g}") for slope in rule[1 + used] / scale])
        threshold = round(float(coefficients @ centre - rule[0]), digits - 1 - int(np.floor(np.log10(scale[0]))))
        if np.mean((values @ coefficients > threshold) != treat) <= ROUNDING_MAY_CHANGE:
            break
    return LinearRule(tuple(basis.terms[index] for index in used), tuple(coefficients.tolist()), threshold + 0.0)


def policy_of(
    rules: Rules, inputs: Sequence[RuleInputs], overlaps: tuple[Overlap, Overlap], cohort: Cohort, study: Study
) -> SmartPolicy:
    first, second = cohort.decisions
    baseline, later = (set(item.columns) for item in inputs)
    return SmartPolicy(
        first=linear_rule(rules.first, inputs[0]),
        second=linear_rule(rules.second, inputs[1]),
        otherwise=linear_rule(rules.otherwise, inputs[1]),
        baseline=first.encoding.only(baseline),
        later=first.encoding.only(later - baseline),
        interim=second.encoding.only(later),
        treatment=study.stages[0].treatment,
        treatment_feature=first_treatment(cohort, study),
        randomised=study.stages[1].randomised,
        continues=(
            bool(second.randomised[first.treated == 0].any()),
            bool(second.randomised[first.treated == 1].any()),
        ),
        overlaps=overlaps,
        features=tuple(history_of(cohort, study)) if any(overlap.features for overlap in overlaps) else (),
        id=study.id,
        origin=origin_of(cohort, study, baseline),
    )
