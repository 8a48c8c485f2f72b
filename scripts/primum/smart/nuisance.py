"""The working models and effect models of one fold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from primum.arrays import Bools, Floats
from primum.cohort import Cohort
from primum.errors import StudyError
from primum.intervals import Sampling
from primum.learners import predict_arms, predict_mean
from primum.nuisance import fit_observed, fit_propensity, refuse_without_overlap
from primum.overlap import Overlap, find_overlap
from primum.scores import own_arm, two_valued
from primum.smart.gestimation import Working, solve_stage
from primum.smart.model import Fit
from primum.smart.shrinkage import fit_effects
from primum.smart.trial import Trial, TrialStage, trial_of
from primum.study import Learner, Study

MOST_ALWAYS_TREATED = 0.02  # of the patients
MOST_UNEVEN = 2.0  # how far a patient's standard deviation is believed to differ from the typical one
WORTHWHILE = 0.1  # the share of the variance that weights must save


def fit_fold(cohort: Cohort, study: Study, fold: int) -> Fit:
    """Learn from the rows outside `fold`, and predict for every row."""
    trial = trial_of(cohort, study)
    overlaps = overlap_of(trial.first, trial.sampling), overlap_of(trial.second, trial.sampling)
    train = trial.fold != fold
    propensities = [
        stage.randomised * fit_propensity(stage.x, decision, train, trial.sampling, study)
        for stage, decision in zip(trial.stages, cohort.decisions, strict=True)
    ]
    for stage, settings, overlap, propensity in zip(trial.stages, study.stages, overlaps, propensities, strict=True):
        rows = stage.randomised
        holds = overlap.holds(stage.x[rows])
        refuse_without_overlap(settings.treatment.column, stage.treated[rows], holds, propensity[rows])
    refuse_always_treated(trial.second, overlaps[1], study)
    endpoints = []
    for index, y in enumerate(trial.endpoints.T):
        learners = study.learners.adverse_event if index else study.learners.outcome
        filled = fill_blanks(trial, y, train, learners, study)
        working = fit_working(trial, filled, propensities, train, learners, study.seed, measured=not two_valued(y))
        endpoints.append(fit_effects(trial, filled, working, train))
    return Fit(fold, overlaps, tuple(endpoints))


def overlap_of(stage: TrialStage, sampling: Sampling) -> Overlap:
    """Looked for even where a probability is stated, which may be true only on average."""
    rows = stage.randomised
    return find_overlap(stage.x[rows], stage.treated[rows], sampling.take(rows))


def refuse_always_treated(stage: TrialStage, overlap: Overlap, study: Study) -> None:
    """Even the value of a first treatment alone needs patients of every kind who went without the second."""
    always = (stage.treated == 1) & ~overlap.holds(stage.x)
    if always.mean() > MOST_ALWAYS_TREATED:
        raise StudyError(
            f"The second treatment {study.stages[1].treatment.column!r} was given to {always.sum():,} patients of a "
            "kind who practically always got it, so the data cannot show what they would do without it. Mark such "
            "patients as not `randomised`."
        )


def full_history(trial: Trial) -> Floats:
    return np.column_stack([trial.second.x, trial.second.randomised])


def fill_blanks(trial: Trial, y: Floats, train: Bools, learners: Sequence[Learner], study: Study) -> Floats:
    """Q + 1{observed}/P(observed | H2, A2) · (Y − Q), which has Y's conditional mean if either model is right."""
    if not np.isnan(y).any():
        return np.ascontiguousarray(y)
    x, treated = full_history(trial), trial.second.treated
    mean = own_arm(predict_arms(x, treated, y, train, trial.sampling, learners, study.seed), treated)
    chance = own_arm(fit_observed(x, treated, y, train, trial.sampling, study), treated)
    return mean + np.nan_to_num(y - mean) / chance


def fit_working(
    trial: Trial,
    y: Floats,
    propensities: Sequence[Floats],
    train: Bools,
    learners: Sequence[Learner],
    seed: int,
    *,
    measured: bool,
) -> tuple[Working, Working]:
    """The second stage first, since the first models the endpoint less the second treatment's effect."""
    sampling, working = trial.sampling, []
    histories = trial.first.x, full_history(trial)
    for stage, x, propensity in reversed(list(zip(trial.stages, histories, propensities, strict=True))):
        model = Working(propensity, predict_mean(x, y, train, sampling, learners, seed), np.ones(len(y)))
        effect = stage.modifiers.z @ solve_stage(stage, model, y, sampling.weight * train)[0].coefficients
        if measured:
            residual = y - model.mean - (stage.treated - propensity) * effect
            model = replace(model, precision=precision_of(x, residual, train & stage.randomised, sampling, seed))
        working.append(model)
        y = y - stage.treated * effect
    return working[1], working[0]


def precision_of(x: Floats, residual: Floats, train: Bools, sampling: Sampling, seed: int) -> Floats:
    """Inverse-variance weights, if on patients left out of their fit they cut the variance of a mean; else ones."""
    spread = predict_mean(x, np.abs(residual), train, sampling, (Learner(estimator="spline"),), seed)
    typical = np.abs(residual[train]).mean() or 1.0
    precision = np.clip(spread / typical, 1 / MOST_UNEVEN, MOST_UNEVEN) ** -2
    precision /= precision[train].mean()
    errors = (sampling.weight * residual)[train]
    helps = np.sum((precision[train] * errors) ** 2) < (1 - WORTHWHILE) * np.sum(errors**2)
    return precision if helps else np.ones(len(x))
