"""Penalised linear, logistic or Poisson regression, with a slope for each term in each arm."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from primum.data.arrays import Floats
from primum.estimate.learners.covariates import Singles
from primum.estimate.learners.problem import Problem

LONGEST_STEP = 4.0  # in log odds; from a rare event, Newton's method overshoots
SETTLED = 4.0  # the chi-square of a Newton step, after which the next would be far smaller
MOST_STEPS = 30
MOST_LEVERAGE = 0.9  # of a row on its own fitted value, so that dividing by 1 − leverage stays finite


@dataclass(frozen=True)
class Regression:
    slopes: Floats  # arms by terms
    covariance: Floats  # arms by terms by arms by terms
    information: Floats  # the Hessian without the penalty
    linear: Floats  # each row's linear predictor
    gradient: Floats  # of each row's log likelihood in its linear predictor
    curvature: Floats
    variance: Floats  # of the gradient: half seen and half expected, since with rare events either may be far too small

    def under(self, precision: Floats) -> "Regression":
        """The slopes and covariance under another penalty, were the log likelihood quadratic."""
        shape, size = self.slopes.shape, self.slopes.size
        covariance = np.linalg.inv(self.information + by_arm_and_term(precision)).astype(float, copy=False)
        slopes = covariance @ np.linalg.solve(self.covariance.reshape(size, size), self.slopes.ravel())
        return replace(self, slopes=slopes.reshape(shape), covariance=covariance.reshape(*shape, *shape))


def moments(problem: Problem, linear: Floats) -> tuple[Floats, Floats | float]:
    """The mean of y at this linear predictor, and the slope of that mean."""
    if problem.exposure is not None:
        mean = problem.exposure * np.exp(linear)
        return mean, mean
    if problem.binary:
        mean = expit(linear)
        return mean, mean * (1 - mean)
    return linear, 1.0


def by_arm_and_term(precision: Floats) -> Floats:
    """The penalty on all slopes in one flat list, from each term's on its own."""
    terms, arms, _ = precision.shape
    return np.asarray(np.einsum("jab,jk->ajbk", precision, np.eye(terms)).reshape(arms * terms, -1))


def regress(problem: Problem, design: Floats, precision: Floats, slopes: Floats) -> Regression:
    """Maximise log likelihood − Σ_terms βᵀPβ / 2 by Newton's method, from these slopes."""
    weight = problem.sampling.weight / np.mean(problem.sampling.weight**2)  # they sum to the effective number of rows
    penalty, fitted_slopes = by_arm_and_term(precision), 0.0

    def predictor(slopes: Floats) -> Floats:
        return np.concatenate([own @ design[:, arm] for own, arm in zip(slopes, problem.by_arm, strict=True)])

    linear = predictor(slopes)
    for count in range(MOST_STEPS):
        mean, slope = moments(problem, linear)
        residual = problem.y - mean
        noise = 1 if problem.binary else weight @ residual**2 / max(weight.sum() - fitted_slopes, 1) + 1e-6
        gradient, curvature = weight * residual / noise, weight * slope / noise
        if problem.binary or count == 0:
            root = np.sqrt(weight * slope)
            gram = block_diag(*(gram_of(design[:, arm] * root[arm]) for arm in problem.by_arm))
        score = np.concatenate([design[:, arm] @ gradient[arm] for arm in problem.by_arm]) - penalty @ slopes.ravel()
        covariance = np.linalg.inv(gram / noise + penalty)
        fitted_slopes = slopes.size - np.sum(covariance * penalty)
        step = (covariance @ score).reshape(slopes.shape)
        change = predictor(step)
        length = LONGEST_STEP / max(np.abs(change).max(), LONGEST_STEP) if problem.binary else 1
        slopes, linear = slopes + length * step, linear + length * change
        if step.ravel() @ score < SETTLED:
            break
    gradient -= curvature * length * change  # as it stands after the last step
    variance = (gradient**2 + weight * curvature) / 2
    return Regression(slopes, covariance.reshape(2 * slopes.shape), gram / noise, linear, gradient, curvature, variance)


def gram_of(terms: Floats | Singles) -> Floats:
    """NumPy does half the work where it sees that both factors are one array."""
    return np.asarray(terms @ terms.T, dtype=float)


def own_pull(problem: Problem, design: Floats, fit: Regression) -> Floats:
    """How far each row moved its own linear predictor: exact for a number, and one Newton step for yes/no.

    With clusters, a row moves together with those of its cluster and arm.
    """
    pulls = []
    for arm, rows in enumerate(problem.by_arm):
        block = design[:, rows]
        solved = fit.covariance[arm, :, arm] @ block
        if problem.sampling.cluster is None or not block.size:
            reach = np.einsum("ji,ji->i", solved, block)
            pull, leverage = reach * fit.gradient[rows], reach * fit.curvature[rows]
        else:
            sampling = problem.sampling.take(rows)
            pull, leverage = (
                np.einsum("ji,ij->i", solved, sampling.totals((block * values[rows]).T)[sampling.cluster])
                for values in (fit.gradient, fit.curvature)
            )
        pulls.append(pull / (1 - np.clip(leverage, 0, MOST_LEVERAGE)))
    return np.concatenate(pulls)
