"""The λ at which the criterion is minimised."""

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.policies.rule import best_arm

SMOOTH_STEPS = np.array([0, 0.15, 0.4, 0.8, 1.6, 5.0])  # λΔν/4 for the typical patient
DECISION_STEPS = np.array([0, 0.25, 0.6, 1])  # of the highest λ
RATIOS_TRIED = np.append(0, np.geomspace(0.05, 30, 24))  # of the typical gain to the typical cost
WELL_WITHIN = 0.4  # of the way from the least possible cost to the allowance


def smooth_multipliers(cost: Floats) -> Floats:
    """A smooth policy needs λ up to about 4/Δν before it reaches zero."""
    typical = np.sqrt(np.mean(cost[1:] ** 2))
    return np.asarray(4 * SMOOTH_STEPS / typical) if typical > 1e-9 else np.zeros(1)


def decision_multipliers(benefit: Floats, cost: Floats, open_arms: Bools, mass: Floats, allowance: float) -> Floats:
    """A decision turns at λ = 4Δμ/Δν. All but `mass` are arms by patients.

    The path stops once the predicted cost is well within the allowance. At higher prices it would treat
    patients who lose by it, for the sake of a fall in harm that is mostly noise.
    """
    prices = RATIOS_TRIED * np.abs(benefit).sum() / (np.abs(cost).sum() + 1e-300)
    arms = best_arm(benefit - prices[:, None, None] * cost, open_arms)[0]
    spent = cost[arms, np.arange(len(mass))] @ mass
    least = np.where(open_arms, cost, 0).min(axis=0) @ mass
    within = spent <= least + WELL_WITHIN * max(allowance - least, 0)
    highest = prices[np.argmax(within) if within.any() else -1]
    return np.unique(4 * highest * DECISION_STEPS)
