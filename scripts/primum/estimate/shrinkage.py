"""Steadier effect models for the search. The reported coefficients are never shrunk, and no bound relies on these."""

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.estimate.gestimation import Working, g_estimate, solve_stage
from primum.estimate.intervals import covariance_of
from primum.smart.model import EndpointFit
from primum.smart.trial import Trial

FEW_TERMS = 4


def fit_effects(trial: Trial, y: Floats, working: tuple[Working, Working], train: Bools) -> EndpointFit:
    first, second = g_estimate(trial, working, y, train)
    unexplained = y - trial.second.treated * (trial.second.modifiers.z @ second.coefficients) - working[0].mean
    steadier = first.coefficients - interim_luck(trial, working[0], unexplained, train)
    coefficients = (
        shrink(steadier, covariance_of(first.influence, trial.sampling)),
        shrink(second.coefficients, covariance_of(second.influence, trial.sampling)),
    )
    return EndpointFit(y, working, coefficients)


def shrink(coefficients: Floats, covariance: Floats) -> Floats:
    """The posterior mean under an adaptive ridge prior, which fades as the evidence for a term grows.

    The more terms there are, the larger the z-values that chance alone gives, and the more is discounted.
    """
    noise = np.diag(covariance)
    by_chance = 2 * np.log(max(len(coefficients) / FEW_TERMS, 1)) * noise
    by_chance[0] = 0
    prior = 2 * np.maximum(coefficients**2 - by_chance, 0) + noise / 1000
    return np.asarray(prior * (np.linalg.pinv(covariance + np.diag(prior), hermitian=True) @ coefficients))


def interim_luck(trial: Trial, working: Working, unexplained: Floats, train: Bools) -> Floats:
    """The part of β1 that comes from chance in the interim covariates.

    They cannot simply be adjusted for, as the first treatment may act through them. So their average response
    to it is kept, and so is any dependence of that response on the baseline that stands out (James-Stein).
    """
    first, weight = trial.first, trial.sampling.weight * train
    root = np.sqrt(weight)[:, None]
    earlier = np.column_stack([first.modifiers.z, first.x - first.x.mean(axis=0), first.treated])
    interim = trial.second.x[:, first.x.shape[1] : -1]
    luck = interim - earlier @ np.linalg.lstsq(earlier * root, interim * root, rcond=None)[0]
    passed_on = luck @ np.linalg.lstsq(luck * root, unexplained * root[:, 0], rcond=None)[0]
    centred = Working(working.propensity, np.zeros(len(weight)), working.precision)
    estimate = solve_stage(first, centred, passed_on, weight)[0]
    slopes = estimate.coefficients[1:]
    covariance = covariance_of(estimate.influence, trial.sampling)[1:, 1:]
    evidence = slopes @ np.linalg.pinv(covariance, hermitian=True) @ slopes
    return estimate.coefficients * min(1.0, 2 * len(slopes) / max(float(evidence), 1e-12))
