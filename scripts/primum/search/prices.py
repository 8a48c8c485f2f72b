"""Several caps and a budget, folded into one price of harm so that there is still one path to walk."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog
from scipy.special import ndtri

from primum.data.arrays import Floats, evenly
from primum.search.training import Training
from primum.study.settings import Study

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


@dataclass(frozen=True)
class Plan:
    gain: float
    prices: Floats  # the gain from one more unit of each limit
    room: Floats  # each limit, less the margin that its bound is expected to take


class Programme:
    """Maximise mean[π Δμ] over 0 ≤ π ≤ 1, subject to mean[π Δν_k] + margin_k ≤ α_k, on predicted effects."""

    def __init__(self, training: Training, study: Study, fitted: Floats) -> None:
        """`fitted` holds the contrasts as far as the rule's inputs can follow them."""
        rows = evenly(fitted.shape[1], MOST_ROWS)
        self.mass = training.mass[rows] / training.mass[rows].sum()
        self.benefit, self.costs = fitted[0, rows], np.vstack([fitted[1:, rows], np.ones(len(self.mass))])
        harms = [endpoint.initial.take(rows) for endpoint in training.endpoints[1:]]
        noise = [(harm.mean * (1 - harm.mean) / harm.chance).sum(axis=1) for harm in harms]
        self.squares = np.array([*noise, np.zeros(len(self.mass))]) + self.costs**2
        self.caution = float(ndtri(study.confidence)) / np.sqrt(training.size)

    def margins(self, treat: Floats) -> Floats:
        mass = self.mass * treat
        return np.asarray(self.caution * np.sqrt(np.maximum(self.squares @ mass - (self.costs @ mass) ** 2, 0)))

    def solve(self, caps: Floats) -> Plan:
        scale, margins = np.abs(self.benefit).max() + 1e-12, np.zeros(len(caps))
        for _ in range(2):  # the second time, with the margins of the first solution
            room = np.where(caps < 1, np.maximum(caps - margins, caps / 4), 2)
            found = linprog(-self.benefit / scale * self.mass, self.costs * self.mass, room, bounds=(0, 1))
            if not found.success:
                raise RuntimeError(f"The prices of the limits could not be found: {found.message}")
            margins = self.margins(found.x)
        return Plan(float(-found.fun * scale), -found.ineqlin.marginals * scale, room)


def caps_of(training: Training, study: Study) -> Floats:
    """The limits as averages over the patients who can be given a recommendation."""
    return np.minimum(study.limits, 1) / training.coverage


def choose_direction(training: Training, study: Study, fitted: Floats) -> Direction:
    """In proportion to the linear programme's prices."""
    caps = caps_of(training, study)
    used = np.append(np.ones(len(study.caps)), study.max_treated_share < 1)
    prices = used if used.sum() == 1 else Programme(training, study, fitted).solve(caps).prices
    if prices.sum() <= 0:
        prices = used / np.maximum(caps, 1e-6)
    return Direction(prices / prices.sum(), caps)
