"""Weights and clusters: how the patients were drawn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from primum.data.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Sampling:
    weight: Floats  # with mean 1
    cluster: Ints | None = None  # codes from 0

    def take(self, rows: Bools | Ints | slice) -> "Sampling":
        weight = self.weight[rows]
        cluster = None if self.cluster is None else np.unique(self.cluster[rows], return_inverse=True)[1]
        return Sampling(weight / weight.mean(), cluster)

    def only(self, rows: Bools) -> "Sampling":
        """The same patients, with no weight outside these rows."""
        weight = self.weight * rows
        return Sampling(weight / weight.mean(), self.cluster)

    def totals(self, values: Floats) -> Floats:
        """Sums over independent units, of values that have patients on their first axis."""
        return values if self.cluster is None else np.asarray(self._membership @ values)

    @cached_property
    def _membership(self) -> Any:
        from scipy.sparse import csr_array

        rows = np.arange(len(self.weight))
        return csr_array((np.ones(len(rows)), (self.cluster, rows)))

    @cached_property
    def mass(self) -> Floats:
        """Each patient's share of a mean."""
        return np.asarray(self.weight / self.weight.sum())

    @cached_property
    def influence(self) -> Floats:
        """Each patient's mass, raised for their unit's pull on the mean: with few clusters that matters (CR2)."""
        leverage = self.mass if self.cluster is None else self.totals(self.mass)[self.cluster]
        return np.asarray(self.mass / np.sqrt(np.maximum(1 - leverage, 1e-12)))

    @cached_property
    def dof(self) -> float:
        """One less than Kish's effective number of units."""
        return max(effective_count(self.totals(self.weight)) - 1, 1.0)


def effective_count(sizes: Floats) -> float:
    """How many equal units these unequal ones are worth (Kish)."""
    return float(sizes.sum() ** 2 / (sizes @ sizes))
