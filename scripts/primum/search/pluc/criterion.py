"""L(ψ) = mean[ψ² − 2ψΔμ + σ_β(ψ) Σ λ_k Δν_k] − Σ λ_k α_k."""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Floats
from primum.policies.link import link, link_slope

GRID = np.linspace(-1, 1, 201)


@dataclass(frozen=True)
class Criterion:
    benefit: Floats  # Δμ, on the [0, 1] scale
    penalty: Floats  # Σ λ_k Δν_k
    allowance: float  # Σ λ_k α_k
    beta: float
    mass: Floats  # each patient's share of the mean

    def terms(self, score: Floats) -> Floats:
        return score * (score - 2 * self.benefit) + self.penalty * link(score, self.beta)

    def value(self, score: Floats) -> float:
        return float(self.mass @ self.terms(score)) - self.allowance

    def slope(self, score: Floats) -> Floats:
        return 2 * (score - self.benefit) + self.penalty * link_slope(score, self.beta)

    def curvature(self, score: Floats) -> Floats:
        slope = link_slope(score, self.beta)
        return 2 + self.penalty * self.beta * slope * (1 - slope)

    @property
    def least_curvature(self) -> Floats:
        """Only treatment that lowers harm bends a patient's term downwards."""
        return 2 + np.minimum(self.penalty, 0) * self.beta / 4

    @property
    def convex(self) -> bool:
        return bool(self.least_curvature.min() > 0)

    def pointwise_minimum(self) -> float:
        """L when each patient's score is free in [−1, 1], rounded down: no ψ can do better."""
        least = np.maximum(self.least_curvature, 0.5)
        score = np.clip(self.benefit - self.penalty / 4, -1, 1)
        for _ in range(2):
            score = np.clip(score - self.slope(score) / np.maximum(self.curvature(score), least), -1, 1)
        # A term lies above the parabola through this point that has its least curvature.
        slope = self.slope(score)
        step = np.clip(score - slope / least, -1, 1) - score
        floor = self.terms(score) + slope * step + least * step**2 / 2
        bent = self.least_curvature < 0.5
        if bent.any():
            few = Criterion(self.benefit[bent], self.penalty[bent], 0, self.beta, self.mass[bent])
            # There a term curves by at most 2, which bounds its dip between points of the grid.
            floor[bent] = few.terms(GRID[:, None]).min(axis=0) - (GRID[1] - GRID[0]) ** 2 / 4
        return float(self.mass @ floor) - self.allowance
