"""Penalised linear, logistic or Poisson regression, with a slope for each term in each arm."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from primum.data.arrays import Floats
from primum.estimate.learners.problem import Problem

LONGEST_STEP = 4.0  # in log odds; from a rare event, Newton's method overshoots
SETTLED = 4.0  # the chi-square of a Newton step, after which the next would be far smaller
MOST_STEPS = 30


@dataclass(frozen=True)
class Regression:
    slopes: Floats  # arms by terms
    covariance: Floats  # arms by terms by arms by terms
    linear: Floats  # each row's linear predictor
    gradient: Floats  # of each row's log likelihood in its linear predictor
    curvature: Floats
    variance: Floats  # of the gradient: half seen and half expected, since with rare events either may be far too small


def moments(problem: Problem, linear: Floats) -> tuple[Floats, Floats | float]:
    """The mean of y at this linear predictor, and the slope of that mean."""
    if problem.exposure is not None:
        mean = problem.exposure * np.exp(linear)
        return mean, mean
    if problem.binary:
        mean = expit(linear)
        return mean, mean * (1 - mean)
    return linear, 1.0


def regress(problem: Problem, design: Floats, precision: Floats, slopes: Floats) -> Regression:
    """Maximise log likelihood − Σ_terms βᵀPβ / 2 by Newton's method, from these slopes."""
    arms, terms = slopes.shape
    normal = not problem.binary
    weight = problem.sampling.weight / np.mean(problem.sampling.weight**2)  # they sum to the effective number of rows
    blocks = [design[:, arm] for arm in problem.by_arm]
    penalty = np.einsum("jab,jk->ajbk", precision, np.eye(terms)).reshape(slopes.size, slopes.size)

    def predictor(slopes: Floats) -> Floats:
        return np.concatenate([own @ block for own, block in zip(slopes, blocks, strict=True)])

    linear, fitted_terms = predictor(slopes), 0.0
    for _ in range(MOST_STEPS):
        mean, slope = moments(problem, linear)
        residual = problem.y - mean
        noise = weight @ residual**2 / max(weight.sum() - fitted_terms, 1) + 1e-6 if normal else 1
        gradient, curvature = weight * residual / noise, weight * slope / noise
        hessian = penalty.copy()
        score = -penalty @ slopes.ravel()
        for arm, (block, rows) in enumerate(zip(blocks, problem.by_arm, strict=True)):
            own, scaled = slice(arm * terms, (arm + 1) * terms), block * np.sqrt(curvature[rows])
            hessian[own, own] += scaled @ scaled.T
            score[own] += block @ gradient[rows]
        covariance = np.linalg.inv(hessian)
        fitted_terms = slopes.size - np.sum(covariance * penalty)
        step = (covariance @ score).reshape(arms, terms)
        change = predictor(step)
        length = 1 if normal else LONGEST_STEP / max(np.abs(change).max(), LONGEST_STEP)
        slopes, linear = slopes + length * step, linear + length * change
        if step.ravel() @ score < SETTLED:
            break
    gradient -= curvature * length * change  # as it stands after the last step
    variance = (gradient**2 + weight * curvature) / 2
    return Regression(slopes, covariance.reshape(arms, terms, arms, terms), linear, gradient, curvature, variance)


def own_pull(problem: Problem, design: Floats, fit: Regression) -> Floats:
    """How far each row moved its own linear predictor: exact for a number, and one Newton step for yes/no.

    With clusters, a row moves together with those of its cluster and arm.
    """
    pulls = []
    for arm, rows in enumerate(problem.by_arm):
        block = design[:, rows].T
        solved = block @ fit.covariance[arm, :, arm]
        if problem.sampling.cluster is None or not len(block):
            reach = np.einsum("ij,ij->i", solved, block)
            pull, leverage = reach * fit.gradient[rows], reach * fit.curvature[rows]
        else:
            sampling = problem.sampling.take(rows)
            pull, leverage = (
                np.einsum("ij,ij->i", solved, sampling.totals(block * values[rows, None])[sampling.cluster])
                for values in (fit.gradient, fit.curvature)
            )
        pulls.append(pull / (1 - np.clip(leverage, 0, 0.9)))
    return np.concatenate(pulls)
