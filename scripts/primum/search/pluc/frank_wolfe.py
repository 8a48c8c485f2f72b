"""Fully corrective Frank–Wolfe over the convex hull of a set of atoms and their negatives.

A point of the hull is ψ = w·atoms with ‖w‖₁ ≤ 1. Its vertices are the signed atoms.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from primum.data.arrays import Bools, Floats
from primum.search.pluc.criterion import Criterion

MOST_STEPS = 200
ROUNDING = 1e-15  # the last steps close the gap while lowering L by less than this
STEPS_PER_GRAM = 3  # a stale Gram matrix still points downhill, and costs nothing


@dataclass(frozen=True)
class Hull:
    values: Floats  # atoms by patients
    mass: Floats

    def root(self, curvature: Floats | float) -> tuple[Floats, Floats]:
        """R with RᵀR the atoms' weighted Gram matrix, and the inverse of Rᵀ."""
        scaled = self.values * np.sqrt(self.mass * curvature)
        gram = scaled @ scaled.T
        lower = np.linalg.cholesky(gram + 1e-10 * gram[0, 0] * np.eye(len(gram)))
        return lower.T, np.linalg.inv(lower)

    @cached_property
    def quadratic_root(self) -> tuple[Floats, Floats]:
        return self.root(2.0)

    def nearest(self, target: Floats) -> Floats:
        """The least-squares weights on the atoms, which may lie outside the hull."""
        inverse = self.quadratic_root[1]
        return np.asarray(2 * inverse.T @ (inverse @ (self.values @ (self.mass * target))))


@dataclass(frozen=True)
class Solution:
    weights: Floats
    score: Floats  # ψ at each patient
    value: float
    gap: float  # where L is convex, value − min L is at most this
    steps: int


def minimise(criterion: Criterion, start: Floats, hull: Hull, tolerance: float) -> Solution:
    """Step from the weights `start` until the Frank–Wolfe gap is within `tolerance`."""
    weights, score = start, start @ hull.values
    value, root = criterion.value(score), hull.quadratic_root
    active = np.zeros(2 * len(weights), dtype=bool)
    active[[0, len(weights)]] = True  # with 0 among them, the active vertices can make any start inside the hull
    for steps in range(MOST_STEPS + 1):
        gradient = hull.values @ (criterion.mass * criterion.slope(score))
        descent = gradient @ weights - np.concatenate([gradient, -gradient])  # towards each vertex
        gap = float(descent.max())
        if gap <= tolerance or steps == MOST_STEPS:
            break
        if steps % STEPS_PER_GRAM == STEPS_PER_GRAM - 1:
            root = hull.root(np.maximum(criterion.curvature(score), 0.5))
        active |= (descent > 0) | np.concatenate([weights > 0, weights < 0])
        direction = reweigh(root, gradient, weights, active) - weights
        change = direction @ hull.values
        for length in 0.5 ** np.arange(30):
            lowered = criterion.value(score + length * change)
            if lowered <= value + length * (gradient @ direction) / 4 + ROUNDING:
                break
        else:
            break  # rounding error has the last word; the gap says how close we came
        weights, score, value = weights + length * direction, score + length * change, lowered
    return Solution(weights, score, value, max(gap, 0.0), steps)


def reweigh(root: tuple[Floats, Floats], gradient: Floats, weights: Floats, active: Bools) -> Floats:
    """Minimise the quadratic model g·(v − w) + ½‖R(v − w)‖² over the hull of the active vertices.

    That is the point of the hull nearest to Rw − R⁻ᵀg. With a row of ones to fix its scale, non-negative
    least squares finds the direction of the nearest point's convex weights.
    """
    upper, inverse = root
    offsets = np.hstack([upper, -upper])[:, active] - (upper @ weights - inverse @ gradient)[:, None]
    target = np.append(np.zeros(len(upper)), 1)
    mixture = np.zeros(len(active))
    mixture[active] = nnls(np.vstack([offsets, np.ones(offsets.shape[1])]), target, maxiter=50 * len(active))[0]
    return np.asarray((mixture[: len(weights)] - mixture[len(weights) :]) / mixture.sum())
