"""Adaptive ridge regression on linear and spline terms, each also crossed with treatment.

A least-squares pilot says how much evidence there is for each term, and empirical Bayes turns that into
the term's penalty. No penalty is tuned on a random split, so the fit does not depend on the seed.
"""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

from primum.data.arrays import Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.folds import subsample
from primum.estimate.learners.problem import Problem

KNOT_LEVELS = np.linspace(0.005, 0.995, 17)
WAVES = np.cos(np.pi * np.outer(np.arange(1, 5), KNOT_LEVELS))
MOST_CURVED = 12  # covariates that get spline terms
MOST_ROWS = 200_000  # more add memory, and no accuracy that matters to so few terms
SIGNAL_VARIANCES = np.append(0, 4.0 ** np.arange(-1, 9))  # of a term, in squared standard errors
NEGLIGIBLE = 0.03  # a term shrunk to less than this share of its estimate is left out
ARM_PRIOR_SD = 5.0
LINEAR_EFFECTS = len(WAVES) + 1  # the family of the linear terms crossed with treatment
TIE_BREAKERS = 8
# Pseudo-counts of terms that do nothing, against half a term that does. Real curves and interactions are rare.
IDLE_MAIN_TERMS = 1.0
IDLE_OTHER_TERMS = 20.0


def spline_terms(problem: Problem) -> tuple[Floats, Ints]:
    """Linear splines that make 1 to 4 half-waves over a covariate's quantiles, less their linear part."""
    z = problem.standardised
    known, y = z[problem.rows[:MOST_ROWS]], problem.y[:MOST_ROWS] - problem.y.mean()
    knots = np.quantile(known[:: max(1, len(known) // 2000)], KNOT_LEVELS, axis=0)
    curved = np.flatnonzero((np.diff(knots, axis=0) > 0).sum(axis=0) >= 4)
    if len(curved) > MOST_CURVED:
        shapes = known[:, curved], np.abs(known[:, curved]) - np.abs(known[:, curved]).mean(axis=0)
        targets = np.stack([y, y * (2 * problem.arm[:MOST_ROWS] - 1)])
        evidence = sum(((targets @ shape) ** 2).sum(axis=0) / (shape.var(axis=0) + 1e-9) for shape in shapes)
        curved = curved[np.argsort(-np.asarray(evidence), kind="stable")[:MOST_CURVED]]
    terms = np.empty((len(curved), len(WAVES), len(z)))
    for waves, j in zip(terms, curved, strict=True):
        column = np.ascontiguousarray(z[:, j])
        distinct, first = np.unique(knots[:, j], return_index=True)
        position = np.interp(column, distinct, np.arange(len(distinct)))
        left = np.minimum(position.astype(int), len(distinct) - 2)
        heights = WAVES[:, first]
        waves[:] = heights.take(left, axis=1) + np.diff(heights).take(left, axis=1) * (position - left)
        waves -= waves.mean(axis=1, keepdims=True)
        waves -= np.outer(waves @ column / (column @ column), column)
    return terms.reshape(-1, len(z)).T, np.tile(np.arange(1, len(WAVES) + 1), len(curved))


def shrinkage(z: Floats, family: Ints) -> Floats:
    """The share of each estimate to keep, when a family's z-values come from a scale mixture of normals."""
    total = 1 + SIGNAL_VARIANCES
    log_density = -0.5 * (z[:, None] ** 2 / total + np.log(total))
    density = np.exp(log_density - log_density.max(axis=1, keepdims=True))
    member = (family == np.unique(family)[:, None]).astype(float)
    hunch = np.tile(np.append(0, 0.5 ** np.arange(2, len(total) + 1)), (len(member), 1))
    hunch[:, 0] = np.where(np.unique(family) == 0, IDLE_MAIN_TERMS, IDLE_OTHER_TERMS)
    counts = hunch
    for _ in range(8):
        posterior = density * (member.T @ counts)
        posterior /= posterior.sum(axis=1, keepdims=True)
        counts = hunch + member @ posterior
    return np.asarray(posterior @ (SIGNAL_VARIANCES / total))


def pilot_priors(design: Floats, y: Floats, sampling: Sampling, family: Ints) -> tuple[Floats, float, float]:
    """Each term's prior standard deviation, the residual variance, and the design effect."""
    n, p = design.shape
    root = np.sqrt(sampling.weight)
    weighted = (design - sampling.weight @ design / n) * root[:, None]
    target = (y - sampling.weight @ y / n) * root
    gram = weighted.T @ weighted
    # The penalty lets correlated terms share their evidence, and keeps wide data solvable.
    inverse = np.linalg.inv(gram + np.diag(np.diag(gram) * (0.02 + p / n) + 1e-9))
    estimate = inverse @ (weighted.T @ target)
    hat = inverse @ gram
    residual = target - weighted @ estimate
    noise = float(residual @ residual) / max(n - 2 * np.trace(hat) + np.sum(hat * hat.T), 1) + 1e-12
    design_effect = float(np.mean(sampling.weight**2))
    if sampling.cluster is not None:
        scores = weighted * residual[:, None]
        inflation = (sampling.totals(scores) ** 2).sum(axis=0) / ((scores**2).sum(axis=0) + 1e-300)
        design_effect *= max(1.0, float(np.mean(inflation)))
    se = np.sqrt(noise * design_effect * np.maximum(np.sum(hat * inverse, axis=1), 0)) + 1e-12
    keep = shrinkage(estimate / se, family)
    # Where all seem to gain alike but not all may be treated, even faint evidence is needed to rank them.
    effects = np.flatnonzero(family == LINEAR_EFFECTS)
    leading = effects[np.argsort(-keep[effects], kind="stable")[:TIE_BREAKERS]]
    prior = np.where(
        (keep > NEGLIGIBLE) | np.isin(np.arange(p), leading),
        se / np.maximum(np.diag(hat), 0.05) * np.sqrt(keep / (1 - keep)),
        0,
    )
    return prior, noise, design_effect


def own_pull(design: Floats, gradient: Floats, curvature: Floats, sampling: Sampling) -> Floats:
    """How far each row's own unit moved its linear predictor: exact for ridge, one Newton step otherwise."""
    design = np.column_stack([design, np.full(len(design), 1e3)])  # the unpenalised intercept
    solved = design @ np.linalg.inv((design.T * curvature) @ design + np.eye(design.shape[1]))
    unit = slice(None) if sampling.cluster is None else sampling.cluster
    pull = np.einsum("ij,ij->i", solved, sampling.totals(design * gradient[:, None])[unit])
    leverage = np.einsum("ij,ij->i", solved, sampling.totals(design * curvature[:, None])[unit])
    return np.asarray(pull / (1 - np.clip(leverage, 0, 0.9)))


def fit_ridge(problem: Problem, *, splines: bool) -> Floats:
    terms, family = problem.standardised, np.zeros(problem.x.shape[1], dtype=np.int64)
    if splines:
        curves, waves = spline_terms(problem)
        terms, family = np.column_stack([terms, curves]), np.append(family, waves)
    used = subsample(np.arange(len(problem.rows)), MOST_ROWS, problem.seed)
    rows, y, sampling = problem.rows[used], problem.y[used], problem.sampling.take(used)
    width, design = terms.shape[1], terms[rows]
    others = problem.arms - 1
    codes = (np.eye(problem.arms) - np.bincount(problem.arm, minlength=problem.arms) / len(problem.arm))[:, 1:]
    code = codes[problem.arm[used]]
    design = np.column_stack([design, *(design * code[:, [k]] for k in range(others)), code])
    family = np.concatenate([family, *[family + LINEAR_EFFECTS] * others, [-1] * others])

    prior, noise, design_effect = pilot_priors(design, y, sampling, family)
    if problem.binary:
        prior /= max(float(y.var()), 1e-6)  # from probabilities to log odds
    prior[problem.arms * width :] = ARM_PRIOR_SD
    kept = np.flatnonzero(prior > 0) if prior.any() else np.arange(1)
    design = design[:, kept] * prior[kept]
    weight = sampling.weight / design_effect / (1 if problem.binary else noise)
    model = LogisticRegression(solver="newton-cholesky") if problem.binary else Ridge(solver="cholesky")
    model.fit(design, y, sample_weight=weight)

    link = expit if problem.binary else np.asarray
    slopes = np.zeros(len(prior))
    slopes[kept] = model.coef_.ravel() * prior[kept]
    effect = terms @ slopes[width : problem.arms * width].reshape(others, width).T + slopes[problem.arms * width :]
    linear = (terms @ slopes[:width] + model.intercept_)[:, None] + effect @ codes.T
    fitted = link(linear[rows, problem.arm[used]])
    curvature = weight * fitted * (1 - fitted) if problem.binary else weight
    linear[rows] -= own_pull(design, weight * (y - fitted), curvature, sampling)[:, None]
    return np.asarray(link(linear))
