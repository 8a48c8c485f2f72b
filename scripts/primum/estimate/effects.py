"""The models of an endpoint over several decisions, by backward g-estimation.

They steer the search and steady the scores. No bound relies on them, and the reported coefficients are never shrunk.
"""

from collections.abc import Sequence

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.cohort import Cohort
from primum.estimate.basis import Spline, stage_terms, standardise
from primum.estimate.bends import fit_bends
from primum.estimate.gestimation import Equation
from primum.estimate.intervals import covariance_of
from primum.estimate.learners import Covariates, predict_mean
from primum.estimate.stage import Stage
from primum.study.settings import Learner, Study

FEW_TERMS = 4


def fit_effects(
    cohort: Cohort,
    study: Study,
    stages: Sequence[Stage],
    covariates: Sequence[Covariates],
    y: Floats,
    train: Bools,
    learners: Sequence[Learner],
    expected: Sequence[Floats] | None = None,
) -> tuple[Floats, ...]:
    """By stage, arms by patients: E[y | history, that arm now, the reference arm at every later stage].

    `expected` is, by stage, an offset for the working model.
    """
    sampling, means = cohort.sampling.only(train), list[Floats]()
    luck = np.zeros(len(y))
    for index, stage in reversed(list(enumerate(stages))):
        offset = 0.0 if expected is None else np.nan_to_num(expected[index])  # blank where no one needs it
        mean = offset + predict_mean(covariates[index], y - offset, train, cohort.sampling, learners, study.seed)
        terms = stage_terms(cohort, study, index)
        equation = Equation(stage, standardise(terms.terms, stage.history, stage.due).z, sampling)
        if index + 1 < len(stages):
            luck = luck + interim_luck(equation, cohort.decisions[index + 1].x, y - mean - luck)
        effects = np.zeros((stage.arms, len(y)))
        effects[1:] = equation.active * steady_effects(equation, terms.curves, y - mean, luck)
        means.insert(0, mean + effects - np.sum(stage.chance * effects, axis=0))
        y = y - stage.own(effects)
    return tuple(means)


def steady_effects(equation: Equation, curves: Sequence[Spline], centred: Floats, luck: Floats) -> Floats:
    """The arms but the control, by patients: shrunk straight lines, plus the bends that the data support."""
    equation, others = equation.weighted(centred), len(equation.surprise)
    bends = sum(fit_bends(equation, curves, equation.residual(centred)).values(), np.zeros_like(equation.surprise))
    if luck.any():
        centred = centred - chance_share(equation, luck) * luck
    estimate = equation.solve(centred - np.sum(equation.surprise * bends, axis=0))
    coefficients = shrink(estimate.coefficients, covariance_of(estimate.influence.T, equation.sampling), others)
    return np.asarray(coefficients.reshape(others, -1) @ equation.z.T + bends)


def shrink(coefficients: Floats, covariance: Floats, others: int) -> Floats:
    """The posterior mean under an adaptive ridge prior, which fades as the evidence for a term grows.

    The more terms there are, the larger the z-values that chance alone gives, and the more is discounted.
    """
    noise, terms = np.diag(covariance), len(coefficients) // others
    by_chance = 2 * np.log(max(terms / FEW_TERMS, 1)) * noise
    by_chance[::terms] = 0
    prior = 2 * np.maximum(coefficients**2 - by_chance, 0) + noise / 1000
    return np.asarray(prior * (np.linalg.pinv(covariance + np.diag(prior), hermitian=True) @ coefficients))


def interim_luck(equation: Equation, interim: Floats, centred: Floats) -> Floats:
    """The part of the endpoint that comes through the next covariates, beyond their average response to each arm."""
    mass, x = equation.sampling.mass, equation.stage.history.x
    earlier = np.column_stack([np.ones(len(x)), x - mass @ x, equation.z, equation.given.T])
    surprise = interim - fitted(earlier, interim, mass)
    return fitted(surprise, centred, mass)


def fitted(x: Floats, y: Floats, mass: Floats) -> Floats:
    """By weighted least squares."""
    x = x / np.maximum(np.sqrt(mass @ x**2), 1e-9)
    weighted = x.T * mass
    return np.asarray(x @ np.linalg.lstsq(weighted @ x, weighted @ y, rcond=1e-10)[0])


def chance_share(equation: Equation, luck: Floats) -> float:
    """How much of the interim luck may be taken out of the endpoint, as noise.

    Later covariates cannot simply be adjusted for, as the treatment may act through them. So the luck stays as far as
    the treatment's effect on it stands out from chance (James-Stein).
    """
    estimate = equation.solve(luck)
    precision = np.linalg.pinv(covariance_of(estimate.influence.T, equation.sampling), hermitian=True)
    evidence = float(estimate.coefficients @ precision @ estimate.coefficients)
    return float(min(1.0, 2 * max(len(equation.identified) - len(equation.surprise), 1) / max(evidence, 1e-12)))
