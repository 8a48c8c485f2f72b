"""Means of per-patient scores, and their bounds. Scores have patients on their last axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from primum.data.arrays import Floats, Ints
from primum.data.sampling import Sampling


@dataclass(frozen=True)
class Means:
    """Several estimates. A bound is a score test: it takes the variance that the estimate would have at the bound."""

    estimate: Floats
    variance: Floats
    rise: Floats  # how much the variance grows for each unit that the truth lies above the estimate
    fall: Floats  # and below it
    saturation: Floats  # and shrinks for each squared unit: 1/m, where a risk among m patients cannot pass 1
    dof: Floats

    def __getitem__(self, index: slice | Ints | list[int]) -> "Means":
        return Means(*(part[index] for part in vars(self).values()))

    def __len__(self) -> int:
        return len(self.estimate)

    @staticmethod
    def joined(parts: Sequence["Means"]) -> "Means":
        return Means(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @staticmethod
    def zeros(count: int) -> "Means":
        zeros = np.zeros(count)
        return Means(zeros, zeros, zeros, zeros, zeros, zeros + 1)

    @property
    def se(self) -> Floats:
        return np.sqrt(self.variance)

    def margin(self, growth: Floats, confidence: float | Floats) -> Floats:
        """The δ that solves δ² = t² (variance + growth · δ − saturation · δ²), as Wilson's does for a proportion."""
        squared = stdtrit(self.dof, confidence) ** 2
        squared /= 1 + squared * self.saturation
        half = squared * growth / 2
        return np.asarray(half + np.sqrt(squared * self.variance + half**2))

    def upper(self, confidence: float | Floats) -> Floats:
        return self.estimate + self.margin(self.rise, confidence)

    def lower(self, confidence: float | Floats) -> Floats:
        return self.estimate - self.margin(self.fall, confidence)

    def interval(self, confidence: float) -> tuple[Floats, Floats]:
        """The usual two-sided interval."""
        margin = stdtrit(self.dof, (1 + confidence) / 2) * self.se
        return self.estimate - margin, self.estimate + margin

    def shifted(self, amount: Floats) -> "Means":
        return replace(self, estimate=self.estimate + amount)

    def scaled(self, factor: Floats) -> "Means":
        """For a positive factor."""
        return replace(self.widened(factor), estimate=self.estimate * factor)

    def widened(self, factor: Floats) -> "Means":
        """The same estimates, with errors so many times as large."""
        return replace(self, variance=self.variance * factor**2, rise=self.rise * factor, fall=self.fall * factor)

    def inflated(self, factor: Floats | float) -> "Means":
        return replace(self, variance=self.variance * factor)

    def entry(self, index: int, confidence: float) -> dict[str, float]:
        """One estimate as the summary gives it, with one-sided bounds."""
        values = self.estimate, self.se, self.lower(confidence), self.upper(confidence)
        names = "estimate", "se", "lower", "upper"
        return {name: float(value[index]) + 0.0 for name, value in zip(names, values, strict=True)}


def unit_errors(scores: Floats, sampling: Sampling) -> tuple[Floats, Floats]:
    """The weighted mean of each row of scores, and what each independent unit adds to its error."""
    scores = np.atleast_2d(scores)
    estimate = scores @ sampling.mass
    errors = scores - estimate[:, None]
    errors *= sampling.influence
    return estimate, sampling.totals(errors.T).T


def mean_of(scores: Floats, sampling: Sampling) -> Means:
    """A mean's variance changes with it at the rate m₃/m₂, the ratio of its error's third and second moments."""
    estimate, errors = unit_errors(scores, sampling)
    squares = errors * errors
    variance = squares.sum(axis=1)
    skew = ratio(np.einsum("ij,ij->i", squares, errors), variance)
    zeros = np.zeros(len(skew))
    return Means(estimate, variance, np.maximum(skew, 0), np.maximum(-skew, 0), zeros, zeros + sampling.dof)


def covariance_of(scores: Floats, sampling: Sampling) -> Floats:
    """Of the means of the rows of `scores`."""
    errors = unit_errors(scores, sampling)[1]
    return np.asarray(errors @ errors.T)


def design_effect(values: Floats, sampling: Sampling) -> float:
    """How many patients count as one, where those of a cluster are alike."""
    if sampling.cluster is None:
        return 1.0
    clustered, independent = (mean_of(values, drawn).variance for drawn in (sampling, Sampling(sampling.weight)))
    return max(1.0, float(ratio(clustered, independent)[0]))


def ratio(top: Floats | Ints, bottom: Floats | Ints) -> Floats:
    """Zero where the bottom is."""
    return np.asarray(top / np.where(bottom == 0, np.inf, bottom))
