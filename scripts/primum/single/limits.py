"""Several caps and a budget, folded into one price of harm so that there is still one path to walk."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog
from scipy.special import ndtri

from primum.arrays import Floats
from primum.single.training import Training
from primum.study import Study

MOST_ROWS = 1000  # a direction needs few


@dataclass(frozen=True)
class Direction:
    """Each limit's multiplier is λ times its share. The last limit is the budget, whose Δν is 1."""

    shares: Floats
    caps: Floats

    def cost(self, harms: Floats) -> Floats:
        return np.asarray(self.shares[:-1] @ harms + self.shares[-1])

    @property
    def allowance(self) -> float:
        return float(self.shares @ self.caps)


def choose_direction(training: Training, study: Study, fitted: Floats) -> Direction:
    """The multipliers of the linear programme: most predicted gain, with each predicted bound within its limit.

    `fitted` holds the contrasts as far as the rule's inputs can follow them.
    """
    caps = np.array([*study.caps, study.max_treated_share]) / training.coverage
    used = np.append(np.ones(len(study.caps), dtype=bool), study.max_treated_share < 1)
    if used.sum() == 1:
        return Direction(used.astype(float), caps)
    rows = slice(None, None, -(-fitted.shape[1] // MOST_ROWS))
    mass = training.mass[rows] / training.mass[rows].sum()
    benefit, costs = fitted[0, rows], np.vstack([fitted[1:, rows], np.ones(len(mass))])
    harms = [endpoint.initial for endpoint in training.endpoints[1:]]
    noise = np.array([*((h.mean * (1 - h.mean) / h.chance).sum(axis=1)[rows] for h in harms), np.zeros(len(mass))])
    scale = np.abs(benefit).max() + 1e-12
    room, prices = caps, np.zeros(len(caps))
    for _ in range(2):  # the second time, with room left for the bounds on the first solution
        plan = linprog(-benefit / scale * mass, costs[used] * mass, room[used], bounds=(0, 1), method="highs-ds")
        prices[used] = -plan.ineqlin.marginals
        variance = (noise + costs**2) @ (mass * plan.x) - (costs @ (mass * plan.x)) ** 2
        room = np.maximum(caps - ndtri(study.confidence) * np.sqrt(np.maximum(variance, 0) / training.size), caps / 4)
    if prices.sum() <= 0:
        prices = used / np.maximum(caps, 1e-6)
    return Direction(prices / prices.sum(), caps)
