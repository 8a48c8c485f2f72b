"""Fit the members and weigh them by their out-of-fold errors."""

from collections.abc import Sequence

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.intervals import mean_of
from primum.estimate.learners.boosting import fit_boosting
from primum.estimate.learners.covariates import Covariates
from primum.estimate.learners.named import fit_named
from primum.estimate.learners.priors import alike
from primum.estimate.learners.problem import Member, Problem, training_rows, two_valued
from primum.estimate.learners.ridge import fit_ridge
from primum.study.settings import Learner

FEWEST_CASES = 6  # rows, or events; with fewer, only each arm's mean is estimated
BOOSTED_ROWS = 20_000
CONVINCING = 0.9


def predict_mean(
    covariates: Covariates,
    y: Floats,
    train: Bools,
    sampling: Sampling,
    learners: Sequence[Learner] = (),
    seed: int = 0,
    wanted: Bools | None = None,
) -> Floats:
    """E[y | x], learned from the `train` rows and out-of-fold on them. Blanks in `y` are left out.

    Rows that are not `wanted` get the mean.
    """
    arm = np.zeros(len(y), dtype=np.int64)
    return np.asarray(predict_arms(covariates, arm, 1, y, train, sampling, learners, seed, wanted=wanted)[0])


def predict_arms(
    covariates: Covariates,
    arm: Ints,
    arms: int,
    y: Floats,
    train: Bools,
    sampling: Sampling,
    learners: Sequence[Learner] = (),
    seed: int = 0,
    ordered: bool = False,
    wanted: Bools | None = None,
) -> Floats:
    """As `predict_mean`, under each arm: arms by patients."""
    rows = training_rows(arm, arms, y, train, seed)
    if len(rows) == 0:
        return np.zeros((arms, len(y)))
    known = y[rows]
    binary = two_valued(known)
    centre, spread = (known.min(), np.ptp(known) or 1.0) if binary else (known.mean(), known.std())
    problem = Problem(
        covariates=covariates,
        rows=rows,
        y=(known - centre) / spread,
        arm=arm[rows],
        alike=alike(arms, ordered),
        binary=binary,
        sampling=sampling.take(rows),
        seed=seed,
    )
    predictions = np.repeat(problem.arm_means()[:, None], len(y), axis=1)
    cases = min(problem.y.sum(), (1 - problem.y).sum()) if binary else len(rows)
    if cases >= FEWEST_CASES and covariates.x.shape[1] > 0:
        read = np.arange(len(y)) if wanted is None else np.flatnonzero(wanted)
        predictions[:, read] = stacked(problem, learners, read)
    return np.asarray(centre + spread * predictions)


def stacked(problem: Problem, learners: Sequence[Learner], rows: Ints) -> Floats:
    """The ensemble's predictions for these patients."""
    members = fit_members(problem, learners)
    if len(members) == 1:
        return members[0](rows)
    sample = problem.sample(BOOSTED_ROWS)[0]
    known = [member(sample.rows) for member in members]
    errors = mixtures(known)[:, sample.arm, np.arange(len(sample.rows))] - sample.y
    weights = stack_weights(errors, sample.sampling)
    if weights[0] == 1:
        return members[0](rows)
    predictions = np.tensordot(weights, mixtures([member(rows) for member in members]), 1)
    return np.clip(predictions, 1e-4, 1 - 1e-4) if problem.binary else predictions


def mixtures(predictions: Sequence[Floats]) -> Floats:
    """Each member's predictions, then each later member's prognosis with the first's effects of treatment.

    Trees that earn their weight on the prognosis would otherwise bring their noise into the effects.
    """
    first, *others = predictions
    hybrids = [first + (other - first).mean(axis=0) for other in others if len(first) > 1]
    return np.array([*predictions, *hybrids])


def fit_members(problem: Problem, learners: Sequence[Learner]) -> list[Member]:
    """Those named, or else the ridge, with trees if it found rough features. Trees need two inner folds."""
    if learners and problem.divisible:
        return [fit_member(problem, learner) for learner in learners]
    ridge = fit_ridge(problem, bends=True)
    if len(ridge.rough) and (sample := problem.sample(BOOSTED_ROWS)[0]).divisible:
        return [ridge.predict, fit_boosting(sample, ridge.rough)]
    return [ridge.predict]


def fit_member(problem: Problem, learner: Learner) -> Member:
    if learner.estimator in ("linear", "spline"):
        return fit_ridge(problem, bends=learner.estimator == "spline").predict
    if learner.estimator == "boosting":
        return fit_boosting(problem, np.arange(problem.covariates.x.shape[1]))
    return fit_named(problem, learner)


def stack_weights(errors: Floats, sampling: Sampling) -> Floats:
    """The convex weights with the least squared error, if they convincingly beat the first member alone."""
    from scipy.optimize import nnls

    count = len(errors)
    weighted = errors * np.sqrt(sampling.weight)
    weighted /= np.linalg.norm(weighted) + 1e-300
    # The last row fixes the scale of the solution, whose direction is the minimum over the simplex.
    weights = nnls(np.vstack([weighted.T, np.ones(count)]), np.append(np.zeros(errors.shape[1]), 1))[0]
    weights /= weights.sum()
    improvement = mean_of((errors[0] ** 2 - (weights @ errors) ** 2)[None], sampling)
    return np.asarray(weights if improvement.lower(CONVINCING)[0] > 0 else np.eye(count)[0])
