"""What the fits say of each patient: the only link from estimation to search and evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.arrays import Floats, Ints
from primum.overlap import Overlap
from primum.smart.gestimation import Working
from primum.smart.trial import Trial


@dataclass(frozen=True)
class EndpointFit:
    y: Floats  # with blanks made up for
    working: tuple[Working, Working]
    coefficients: tuple[Floats, Floats]  # shrunk, on the standardised modifiers


@dataclass(frozen=True)
class Fit:
    fold: int
    overlaps: tuple[Overlap, Overlap]  # the same in every fold
    endpoints: tuple[EndpointFit, ...]


@dataclass(frozen=True, kw_only=True)
class Model:
    """Patients by endpoints: the outcome, each adverse event, and last, being treated at either stage.

    y = baseline + A1·effect1 + surprise + A2·effect2 + residual
    """

    y: Floats
    baseline: Floats  # q1(H1)
    effect1: Floats  # g1
    surprise: Floats  # what the second history adds: q2(H2) − q1(H1) − A1·g1
    effect2: Floats  # g2, zero where not randomised again
    residual: Floats
    inverse1: Floats  # by patient: 1/P(A1 | H1)
    inverse2: Floats  # 1/P(A2 | H2), and 1 where not randomised again


def model_of(trial: Trial, fits: Sequence[EndpointFit]) -> Model:
    a1, a2 = trial.first.treated, trial.second.treated
    p1, p2 = (working.propensity for working in fits[0].working)
    columns = []
    for fit in fits:
        g1, g2 = (stage.modifiers.z @ beta for stage, beta in zip(trial.stages, fit.coefficients, strict=True))
        q1, q2 = fit.working[0].mean - p1 * g1, fit.working[1].mean - p2 * g2
        columns.append((fit.y, q1, g1, q2 - q1 - a1 * g1, g2, fit.y - q2 - a2 * g2))
    # Being treated follows the same model with known effects, so a budget is one more cap.
    zeros = np.zeros(len(a1))
    columns.append((np.maximum(a1, a2), zeros, zeros + 1, zeros, trial.second.randomised * (1 - a1), zeros))
    y, baseline, effect1, surprise, effect2, residual = (np.column_stack(part) for part in zip(*columns, strict=True))
    return Model(
        y=y,
        baseline=baseline,
        effect1=effect1,
        surprise=surprise,
        effect2=effect2,
        residual=residual,
        inverse1=1 / np.where(a1 == 1, p1, 1 - p1),
        inverse2=1 / np.where(a2 == 1, p2, 1 - p2),
    )


def held_out(by_fold: Sequence[Floats], fold: Ints) -> Floats:
    """Each patient's row from the array of that patient's own fold."""
    stitched = np.empty_like(by_fold[0])
    for index, values in enumerate(by_fold):
        stitched[fold == index] = values[fold == index]
    return stitched


def cross_fitted(trial: Trial, fits: Sequence[Fit]) -> Model:
    """For each patient, the model that has not seen that patient's fold."""
    models = [vars(model_of(trial, fit.endpoints)) for fit in fits]
    return Model(**{name: held_out([model[name] for model in models], trial.fold) for name in models[0]})


def pooled(fits: Sequence[Fit], endpoint: int) -> tuple[Floats, tuple[Working, Working]]:
    """An endpoint and its working models averaged over the folds, each of which predicts a patient out of fold."""
    own = [fit.endpoints[endpoint] for fit in fits]
    first, second = (
        Working(*np.mean([tuple(vars(fit.working[stage]).values()) for fit in own], axis=0)) for stage in (0, 1)
    )
    return np.mean([fit.y for fit in own], axis=0), (first, second)
