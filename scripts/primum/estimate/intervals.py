"""Means of per-patient scores, with bounds that allow for weights, clusters, skew and rare events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from primum.data.arrays import Bools, Floats, Ints

# With no event at all, this many unseen ones make the 95% bound three events: the rule of three.
UNSEEN_EVENTS = 1.4


@dataclass(frozen=True)
class Sampling:
    """How the patients were drawn."""

    weight: Floats  # positive, with mean 1
    cluster: Ints | None = None  # codes from 0

    def take(self, rows: Bools | Ints) -> "Sampling":
        weight = self.weight[rows]
        cluster = None if self.cluster is None else np.unique(self.cluster[rows], return_inverse=True)[1]
        return Sampling(weight / weight.mean(), cluster)

    def totals(self, values: Floats) -> Floats:
        """Sums over independent units, of values that have patients on their first axis."""
        if self.cluster is None:
            return values
        from scipy.sparse import csr_array

        rows = np.arange(len(self.cluster))
        return np.asarray(csr_array((np.ones(len(rows)), (self.cluster, rows))) @ values)

    @cached_property
    def influence(self) -> Floats:
        """Each patient's share of a mean, raised for their unit's pull on it: with few clusters that matters (CR2)."""
        share = self.weight / self.weight.sum()
        leverage = share if self.cluster is None else self.totals(share)[self.cluster]
        return np.asarray(share / np.sqrt(np.maximum(1 - leverage, 1e-12)))

    @cached_property
    def dof(self) -> float:
        """One less than Kish's effective number of units."""
        return max(effective_count(self.totals(self.weight)) - 1, 1.0)


@dataclass(frozen=True)
class Means:
    """Several estimates, each with the second and third moments of its error."""

    estimate: Floats
    variance: Floats
    third_moment: Floats
    dof: float | Floats

    def __getitem__(self, index: slice | Ints | list[int]) -> "Means":
        return Means(*(np.broadcast_to(part, self.estimate.shape)[index] for part in vars(self).values()))

    @staticmethod
    def joined(parts: Sequence["Means"]) -> "Means":
        return Means(*np.hstack([np.broadcast_arrays(*vars(part).values()) for part in parts]))

    @property
    def se(self) -> Floats:
        return np.sqrt(self.variance)

    def upper(self, confidence: float | Floats) -> Floats:
        """One-sided bound: estimate + t·se + (2t² + 1)/6 · m₃/m₂ (Cornish-Fisher), which only ever widens."""
        t = stdtrit(self.dof, confidence)
        skew = np.divide(self.third_moment, self.variance, out=np.zeros_like(self.variance), where=self.variance > 0)
        return np.asarray(self.estimate + t * self.se + (2 * t**2 + 1) / 6 * np.maximum(skew, 0))

    def lower(self, confidence: float | Floats) -> Floats:
        return -Means(-self.estimate, self.variance, -self.third_moment, self.dof).upper(confidence)

    def interval(self, confidence: float) -> tuple[Floats, Floats]:
        """The usual two-sided interval."""
        margin = stdtrit(self.dof, (1 + confidence) / 2) * self.se
        return self.estimate - margin, self.estimate + margin

    def shifted(self, amount: Floats) -> "Means":
        return replace(self, estimate=self.estimate + amount)

    def with_unseen_events(self, step: Floats) -> "Means":
        """Allow for events that happened not to occur; one of them would move each estimate by `step`."""
        return replace(
            self,
            variance=self.variance + UNSEEN_EVENTS * step**2,
            third_moment=self.third_moment + UNSEEN_EVENTS * step**3,
        )

    def entry(self, index: int, confidence: float) -> dict[str, float]:
        """One estimate as the summary gives it, with one-sided bounds."""
        values = self.estimate, self.se, self.lower(confidence), self.upper(confidence)
        names = "estimate", "se", "lower", "upper"
        return {name: float(value[index]) + 0.0 for name, value in zip(names, values, strict=True)}


def unit_errors(scores: Floats, sampling: Sampling) -> tuple[Floats, Floats]:
    """The weighted mean of each column, and what each independent unit adds to its error."""
    estimate = sampling.weight @ scores / sampling.weight.sum()
    errors = scores - estimate
    errors *= sampling.influence[:, None]
    return estimate, sampling.totals(errors)


def mean_of(scores: Floats, sampling: Sampling) -> Means:
    """Estimate the mean of each column of `scores` (patients by candidates)."""
    estimate, errors = unit_errors(scores.reshape(len(scores), -1), sampling)
    moments = np.einsum("ij,ij->j", errors, errors), np.einsum("ij,ij,ij->j", errors, errors, errors)
    return Means(estimate, *moments, sampling.dof)


def covariance_of(scores: Floats, sampling: Sampling) -> Floats:
    """Of the means of the columns of `scores`."""
    errors = unit_errors(scores, sampling)[1]
    return np.asarray(errors.T @ errors)


def effective_count(sizes: Floats) -> float:
    """How many equal units these unequal ones are worth (Kish)."""
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def design_effect(values: Floats, sampling: Sampling) -> float:
    """How many patients count as one, where those of a cluster are alike."""
    if sampling.cluster is None:
        return 1.0
    independent = mean_of(values, Sampling(sampling.weight)).variance[0]
    return max(1.0, float(mean_of(values, sampling).variance[0] / independent)) if independent > 0 else 1.0
