"""Fit the members and weigh them by their out-of-fold errors."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls
from sklearn import config_context

from primum.data.arrays import Bools, Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.learners.boosting import fit_boosting
from primum.estimate.learners.covariates import Covariates
from primum.estimate.learners.named import fit_named
from primum.estimate.learners.problem import Problem
from primum.estimate.learners.ridge import fit_ridge
from primum.study.settings import Learner

BUILT_IN = (Learner(estimator="spline"), Learner(estimator="boosting"))
FEWEST_CASES = 6  # rows, or events; with fewer, only each arm's mean is estimated
CONVINCING = 1.28  # standard errors


def predict_mean(
    covariates: Covariates,
    y: Floats,
    train: Bools,
    sampling: Sampling,
    learners: Sequence[Learner] = (),
    seed: int = 0,
    wanted: Bools | None = None,
) -> Floats:
    """E[y | x], learned from the `train` rows and out-of-fold on them. Only `wanted` rows need be predicted."""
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
    return np.ascontiguousarray(_predict(covariates.x, arm, arms, y, train, sampling, learners, seed).T)


def _predict(
    x: Floats,
    arm: Ints,
    arms: int,
    y: Floats,
    train: Bools,
    sampling: Sampling,
    learners: Sequence[Learner],
    seed: int,
) -> Floats:
    rows = np.flatnonzero(train & ~np.isnan(y))
    if len(rows) == 0:
        return np.zeros((len(y), arms))
    y = y[rows]
    binary = bool(np.all((y == y.min()) | (y == y.max())))
    centre, spread = (y.min(), np.ptp(y) or 1.0) if binary else (y.mean(), y.std())
    problem = Problem(x, rows, (y - centre) / spread, arm[rows], arms, binary, sampling.take(rows), seed)
    cases = min(problem.y.sum(), (1 - problem.y).sum()) if binary else len(y)
    if cases < FEWEST_CASES or x.shape[1] == 0 or min(map(len, problem.halves)) < 2:
        return np.asarray(centre + spread * arm_means(problem))
    with config_context(assume_finite=True):
        members = [fit_member(problem, learner) for learner in learners or BUILT_IN]
    weights = stack_weights(np.column_stack([problem.observed(m) for m in members]) - problem.y[:, None], problem)
    return np.asarray(centre + spread * np.stack(members, axis=-1) @ weights)


def arm_means(problem: Problem) -> Floats:
    """Each arm's mean, drawn towards the common one by a single patient so that an empty arm has one."""
    weight = problem.sampling.weight
    totals = np.bincount(problem.arm, weight * problem.y, problem.arms) + np.average(problem.y, weights=weight)
    return np.tile(totals / (np.bincount(problem.arm, weight, problem.arms) + 1), (len(problem.x), 1))


def fit_member(problem: Problem, learner: Learner) -> Floats:
    if learner.estimator in ("linear", "spline"):
        return fit_ridge(problem, splines=learner.estimator == "spline")
    if learner.estimator == "boosting":
        return fit_boosting(problem, arm_means(problem))
    return fit_named(problem, learner)


def stack_weights(errors: Floats, problem: Problem) -> Floats:
    """The convex weights with the least squared error, if they convincingly beat the first member alone."""
    count = errors.shape[1]
    first = np.eye(count)[0]
    if count == 1:
        return first
    weighted = errors * np.sqrt(problem.sampling.weight)[:, None]
    weighted /= np.linalg.norm(weighted) + 1e-300
    # The last row fixes the scale of the solution, whose direction is the minimum over the simplex.
    weights = nnls(np.vstack([weighted, np.ones(count)]), np.append(np.zeros(len(errors)), 1))[0]
    weights /= weights.sum()
    gains = errors[:, 0] ** 2 - (errors @ weights) ** 2
    gain = problem.sampling.mass @ gains
    se = np.linalg.norm(problem.sampling.totals(problem.sampling.mass * (gains - gain)))
    return np.asarray(weights if gain > CONVINCING * se else first)
