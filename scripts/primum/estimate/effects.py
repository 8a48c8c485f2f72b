"""The models of an endpoint over several decisions, by backward g-estimation.

They steer the search and steady the scores. No bound relies on them, and the reported coefficients are never shrunk.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.cohort import Cohort
from primum.data.sampling import Sampling
from primum.estimate.basis import Spline, stage_terms, standardise
from primum.estimate.bends import fit_bends
from primum.estimate.gestimation import Equation
from primum.estimate.intervals import covariance_of
from primum.estimate.learners import Covariates, predict_mean
from primum.estimate.stage import Stage
from primum.study.settings import Learner, Study

FEW_TERMS = 4


@dataclass(frozen=True)
class EffectDesign:
    """What one stage's models have in common, whatever the endpoint."""

    covariates: Covariates
    equation: Equation
    curves: Sequence[Spline]
    interim: Floats | None  # patients by the next stage's covariates, less their average response to each arm


def effect_designs(
    cohort: Cohort, study: Study, stages: Sequence[Stage], covariates: Sequence[Covariates], train: Bools
) -> list[EffectDesign]:
    designs, sampling = [], cohort.sampling.only(train)
    for index, stage in enumerate(stages):
        terms = stage_terms(cohort, study, index)
        equation = Equation(stage, standardise(terms.terms, stage.history, stage.due).z, sampling)
        interim = unforeseen(equation, cohort.decisions[index + 1].x) if index + 1 < len(stages) else None
        designs.append(EffectDesign(covariates[index], equation, terms.curves, interim))
    return designs


def fit_effects(
    designs: Sequence[EffectDesign],
    y: Floats,
    train: Bools,
    sampling: Sampling,
    learners: Sequence[Learner],
    expected: Sequence[Floats] | None = None,
) -> tuple[Floats, ...]:
    """By stage, arms by patients: E[y | history, that arm now, the reference arm at every later stage].

    `expected` is, by stage, an offset for the working model.
    """
    means = list[Floats]()
    luck = np.zeros(len(y))  # the part of the endpoint that comes through what was unforeseen in later covariates
    for index, design in reversed(list(enumerate(designs))):
        equation, stage = design.equation, design.equation.stage
        offset = 0.0 if expected is None else np.nan_to_num(expected[index])  # blank where no one needs it
        mean = offset + predict_mean(design.covariates, y - offset, train, sampling, learners, design.covariates.seed)
        if design.interim is not None:
            luck = luck + fitted(design.interim, y - mean - luck, equation.sampling.mass)
        effects = np.zeros((stage.arms, len(y)))
        effects[1:] = equation.active * steady_effects(equation, design.curves, y - mean, luck)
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


def unforeseen(equation: Equation, interim: Floats) -> Floats:
    """What the history and the arm leave unexplained of the next covariates."""
    mass, x = equation.sampling.mass, equation.stage.history.x
    earlier = np.column_stack([np.ones(len(x)), x - mass @ x, equation.z, equation.given.T])
    return interim - fitted(earlier, interim, mass)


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
