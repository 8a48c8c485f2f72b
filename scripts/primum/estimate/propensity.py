"""The models behind the doubly robust scores."""

from collections.abc import Sequence

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.cohort import Decision
from primum.estimate.intervals import Sampling
from primum.estimate.learners import predict_arms, predict_mean
from primum.estimate.scores import SMALLEST_CHANCE, Nuisance, bounded, pooled_tail
from primum.study.errors import StudyError
from primum.study.settings import Learner, Study

FEWEST_IN_ARM = 10
LEFT_TO_CHANCE = 0.15  # of the variance of treatment


def fit_propensity(x: Floats, decision: Decision, train: Bools, sampling: Sampling, study: Study) -> Floats:
    """e, unless the user knows it."""
    if decision.probability is not None:
        return decision.probability
    rows = train & decision.randomised
    return bounded(predict_mean(x, decision.treated, rows, sampling, study.learners.propensity, study.seed))


def refuse_without_overlap(column: str, treated: Floats, overlaps: Bools, propensity: Floats | None = None) -> None:
    """Where covariates all but decide the treatment, the few patients near the border differ in them too.

    `propensity` is an out-of-fold estimate. Patients without overlap count as foretold exactly.
    """
    too_few = min(treated[overlaps].sum(), (1 - treated[overlaps]).sum()) < FEWEST_IN_ARM and not overlaps.all()
    if too_few or (
        propensity is not None and np.mean(overlaps * (treated - propensity) ** 2) < LEFT_TO_CHANCE * treated.var()
    ):
        raise StudyError(
            f"The covariates all but decide who got {column!r}, so there are too few like patients to compare. "
            "Remove any covariate that only records that choice, or use `subset` to keep the patients "
            "who could have had either arm."
        )


def fit_observed(x: Floats, treated: Floats, y: Floats, train: Bools, sampling: Sampling, study: Study) -> Floats:
    """The chance that `y` is not blank, under each arm."""
    observed = (~np.isnan(y)).astype(float)
    return np.maximum(predict_arms(x, treated, observed, train, sampling, (), study.seed), SMALLEST_CHANCE)


def arm_chances(propensity: Floats, decision: Decision, overlaps: Bools) -> Floats:
    """Patients by arms. A known probability is used as it is."""
    chances = 1 - propensity, propensity
    if decision.probability is None:
        return np.column_stack([pooled_tail(chance, overlaps) for chance in chances])
    return np.column_stack(chances)


def fit_endpoint(
    x: Floats,
    treated: Floats,
    chance: Floats,
    y: Floats,
    train: Bools,
    sampling: Sampling,
    learners: Sequence[Learner],
    study: Study,
) -> Nuisance:
    if np.isnan(y[train]).any():
        chance = chance * fit_observed(x, treated, y, train, sampling, study)
    return Nuisance(predict_arms(x, treated, y, train, sampling, learners, study.seed), chance)
