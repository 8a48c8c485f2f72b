"""Doubly robust scores: one number for each patient, whose mean over any group is that group's effect."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats, Ints

SMALLEST_CHANCE = 0.01  # of being observed
WILDEST_ODDS = 99.0  # times the overall odds of treatment: chances of 0.01 and 0.99 where half are treated


@dataclass(frozen=True)
class Nuisance:
    """One endpoint's models. Both are patients by arms (control, treatment)."""

    mean: Floats  # μ or ν
    chance: Floats  # of being in that arm with the endpoint observed

    @property
    def contrast(self) -> Floats:
        """Δμ or Δν."""
        return self.mean[:, 1] - self.mean[:, 0]

    def take(self, rows: Ints | Bools | slice) -> "Nuisance":
        return Nuisance(self.mean[rows], self.chance[rows])


def mean_nuisance(models: Sequence[Nuisance]) -> Nuisance:
    return Nuisance(np.mean([m.mean for m in models], axis=0), np.mean([m.chance for m in models], axis=0))


def bounded(chance: Floats) -> Floats:
    usual = float(np.clip(chance.mean(), 1e-6, 1 - 1e-6))
    low, high = (usual * ratio / (usual * ratio + 1 - usual) for ratio in (1 / WILDEST_ODDS, WILDEST_ODDS))
    return np.clip(chance, low, high)


def pooled_tail(chance: Floats, among: Bools) -> Floats:
    """Give the patients least likely to be in an arm their mean chance, so that none alone carries a huge weight.

    The pool is expected to hold √m / 2 of the arm's m patients: a vanishing part of a large study.
    """
    rows = np.flatnonzero(among)
    rows = rows[np.argsort(chance[rows], kind="stable")]
    expected = np.cumsum(chance[rows])
    tail = rows[expected <= np.sqrt(expected[-1]) / 2]
    pooled = chance.copy()
    pooled[tail] = chance[tail].sum() / max(len(tail), 1)
    return pooled


def two_valued(y: Floats) -> bool:
    """Whether an endpoint is yes/no, however it is coded."""
    known = y[~np.isnan(y)]
    return bool(((known == known.min(initial=np.inf)) | (known == known.max(initial=-np.inf))).all())


def own_arm(values: Floats, treated: Floats) -> Floats:
    return np.where(treated == 1, values[:, 1], values[:, 0])


def worst_surprise(residual: Floats, chance: Floats) -> Floats:
    """How far a patient's score for gain would fall, had they fared as badly treated, or as well untreated, as any."""
    return np.asarray(np.minimum(np.nanmin(residual) / chance[:, 1], -np.nanmax(residual) / chance[:, 0]))


def doubly_robust(y: Floats, treated: Floats, nuisance: Nuisance) -> Floats:
    """Δμ + H (Y − μ), where H = (2A − 1) / P(A, observed | X), and is 0 for a blank Y."""
    residual = np.nan_to_num(y - own_arm(nuisance.mean, treated))
    return nuisance.contrast + (2 * treated - 1) / own_arm(nuisance.chance, treated) * residual
