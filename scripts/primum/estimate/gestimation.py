"""G-estimation of the structural nested mean model, with each patient's influence on it."""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.smart.trial import Trial, TrialStage


@dataclass(frozen=True)
class Working:
    """What one stage's estimating equation takes as given, for one endpoint."""

    propensity: Floats  # zero where not randomised
    mean: Floats  # q + p·Sᵀβ: the mean, given the history, of the endpoint less any later effect
    precision: Floats  # inverse-variance weights


@dataclass(frozen=True)
class Estimate:
    """Coefficients on the standardised modifiers. Their error is the weighted mean of `influence`."""

    coefficients: Floats
    influence: Floats


def solve_stage(stage: TrialStage, working: Working, y: Floats, weight: Floats) -> tuple[Estimate, Floats]:
    """Solve mean[w (A−p) S (y − mean − (A−p) Sᵀβ)] = 0. Also gives how β moves with each patient's y."""
    design = (stage.treated - working.propensity)[:, None] * stage.modifiers.z
    instruments = design * (working.precision * (weight > 0))[:, None]
    inverse = np.linalg.pinv((instruments.T * weight) @ design / len(y), hermitian=True, rcond=1e-12)
    sensitivity = instruments @ inverse
    coefficients = (weight * (y - working.mean)) @ sensitivity / len(y)
    residual = y - working.mean - design @ coefficients
    # A patient pulls the fit towards their own outcome, most of all in a rare level (the HC2 correction).
    leverage = weight * np.einsum("ij,ij->i", sensitivity, design) / len(y)
    influence = sensitivity * (residual / np.sqrt(1 - np.minimum(leverage, 0.9)))[:, None]
    return Estimate(coefficients, influence - weight @ influence / len(y)), sensitivity


def g_estimate(trial: Trial, working: tuple[Working, Working], y: Floats, rows: Bools) -> tuple[Estimate, Estimate]:
    """β1 and β2 from these rows, with the influence of their stacked equations."""
    weight = trial.sampling.weight * rows
    second = solve_stage(trial.second, working[1], y, weight)[0]
    given = trial.second.treated[:, None] * trial.second.modifiers.z
    first, sensitivity = solve_stage(trial.first, working[0], y - given @ second.coefficients, weight)
    carried = second.influence @ ((given.T * weight) @ sensitivity / len(y))
    return Estimate(first.coefficients, first.influence - carried), second
