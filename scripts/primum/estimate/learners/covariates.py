"""The terms that models are built from. They come from covariates alone, so folds and endpoints can share them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from primum.data.arrays import Floats, Ints
from primum.estimate.folds import subsample

FARTHEST = 5.0  # standard deviations; a value further out must not steer a linear model
BINS = 64
HALF_WAVES = np.array([2, 1, 3, 4])  # of each curve, over a covariate's quantiles
QUANTILE_ROWS = 10_000
BLOCK = 5000

Singles = NDArray[np.float32]  # half the memory, for what is held for every patient


class ModelTerm(NamedTuple):
    kind: str  # constant, linear, curve or product
    feature: int = 0
    other: int = 0  # a product's second feature, or which curve

    @property
    def features(self) -> tuple[int, ...]:
        return (self.feature, self.other)[: {"constant": 0, "product": 2}.get(self.kind, 1)]


@dataclass(frozen=True)
class Covariates:
    x: Floats  # patients by features
    seed: int

    @cached_property
    def standardised(self) -> Singles:
        """Features by patients. One that is about lognormal, as laboratory values often are, is logged first."""
        z = np.empty(self.x.shape[::-1], dtype=np.float32)
        for feature, values in enumerate(self.x.T):
            column = np.ascontiguousarray(values)
            if column.min() > 0 and (lean := skew(column)) > 1 and abs(skew(np.log(column))) < lean / 2:
                column = np.log(column)
            z[feature] = (column - column.mean()) / column.std() if np.ptp(column) else 0
        return np.clip(z, -FARTHEST, FARTHEST, out=z)

    @cached_property
    def bins(self) -> NDArray[np.uint8]:
        """Features by patients: the quantile that each value falls in. Tied values share one."""
        sample = subsample(np.arange(len(self.x)), QUANTILE_ROWS, self.seed)
        bins = np.zeros(self.standardised.shape, dtype=np.uint8)
        for feature, z in enumerate(self.standardised):
            edges = np.sort(z[sample])[np.arange(1, BINS) * len(sample) // BINS]
            for edge in np.unique(edges):  # several times as fast as a binary search for each value
                bins[feature] += z >= edge
        return bins

    @cached_property
    def curves(self) -> Floats:
        """Features by curves by bins: cosines of the quantile, orthonormal to each other and to a straight line.

        A feature with few values has fewer curves, and the rest are zero.
        """
        curves = np.zeros((len(self.bins), len(HALF_WAVES), BINS))
        for curve, bins, z in zip(curves, self.bins, self.standardised, strict=True):
            counts = np.bincount(bins)
            filled = np.flatnonzero(counts)
            share = counts[filled] / len(bins)
            line = np.bincount(bins, z)[filled] / counts[filled]
            waves = np.cos(np.pi * np.outer(HALF_WAVES, np.cumsum(share) - share / 2))
            basis = np.linalg.qr((np.vstack([np.ones(len(filled)), line, waves]) * np.sqrt(share)).T).Q.T[2:]
            curve[: len(basis), filled] = basis / np.sqrt(share)
        return curves

    def design(self, terms: Sequence[ModelTerm], rows: Ints) -> Floats:
        """Terms by these patients."""
        z = self.standardised
        design = np.empty((len(terms), len(rows)))
        for values, (kind, feature, other) in zip(design, terms, strict=True):
            if kind == "linear":
                values[:] = z[feature].take(rows)
            elif kind == "curve":
                values[:] = self.curves[feature, other].take(self.bins[feature].take(rows))
            elif kind == "product":
                values[:] = z[feature].take(rows) * z[other].take(rows)
            else:
                values[:] = 1
        return design


def skew(values: Floats) -> float:
    centred = values - values.mean()
    squares = centred * centred
    return float(squares @ centred / len(values) / (squares.mean() ** 1.5 + 1e-300))


def blocks_of(rows: Ints) -> list[Ints]:
    """Few enough patients at a time that their terms take little memory."""
    return [rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK)]
