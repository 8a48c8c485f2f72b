"""Which terms could explain what a model has left over: score tests, without fitting any of them.

For a term t, arm a has the score u_a = Σ t·residual with variance v_a = Σ t²·variance. The evidence is the larger
of (Σ u_a)² / Σ v_a, for a slope that the arms share, and Σ u_a² / v_a less 2 for each further arm.
"""

from collections.abc import Sequence
from math import comb

import numpy as np
from numpy.typing import ArrayLike

from primum.data.arrays import Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.intervals import ratio
from primum.estimate.learners.covariates import BINS, HALF_WAVES, Covariates, ModelTerm
from primum.estimate.learners.regression import gram_of

SCREENED_ROWS = 20_000
MOST_ADDED = 8  # curves, and products, in one search
MOST_SLOPES = 256  # linear terms times arms, in one search
MOST_PAIRED = 256  # features whose products are tried


def candidate_counts(covariates: Covariates) -> dict[str, int]:
    """How many terms of each kind there are to choose from."""
    features = covariates.x.shape[1]
    paired = min(features, MOST_PAIRED)
    return {"constant": 1, "linear": features, "curve": features * len(HALF_WAVES), "product": comb(paired + 1, 2)}


def evidence(moments: Sequence[tuple[ArrayLike, ArrayLike]]) -> Floats:
    """A chi-square for each term, from each arm's scores and their variances."""
    score, variance = np.array(moments, dtype=float).swapaxes(0, 1)
    variance += 1e-9
    shared = score.sum(axis=0) ** 2 / variance.sum(axis=0)
    return np.asarray(np.maximum(shared, (score**2 / variance).sum(axis=0) - 2 * (len(score) - 1)))


def strongest(values: Floats, most: int, above: float = -np.inf) -> Ints:
    """The positions of the largest values, largest first."""
    passed = np.flatnonzero(values > above)
    return passed[np.argsort(-values[passed], kind="stable")[:most]]


class Screen:
    """Tests on fixed rows, which `by_arm` divides among the arms."""

    def __init__(self, covariates: Covariates, rows: Ints, by_arm: Sequence[slice]) -> None:
        self.covariates, self.rows, self.by_arm = covariates, rows, by_arm
        self.z = covariates.standardised.take(rows, axis=1)
        self.arm_cells = BINS * np.repeat(np.arange(len(by_arm)), [len(rows[arm]) for arm in by_arm])

    def linear(self, residual: Floats, variance: Floats) -> Floats:
        """By feature."""
        z, u, v = self.z, residual.astype(np.float32), variance.astype(np.float32)
        return evidence([(z[:, a] @ u[a], z[:, a] ** 2 @ v[a]) for a in self.by_arm])

    def curves(self, residual: Floats, variance: Floats) -> Floats:
        """Features by curves."""
        curves, bins = self.covariates.curves, self.covariates.bins
        totals = np.zeros((2, len(self.by_arm), len(curves), BINS))
        for feature in np.flatnonzero(curves.any(axis=(1, 2))):  # a level has no curves
            cells = self.arm_cells + bins[feature].take(self.rows)
            for total, values in zip(totals, (residual, variance), strict=True):
                total[:, feature] = np.bincount(cells, values, len(total) * BINS).reshape(-1, BINS)
        scores, variances = np.einsum("mfcb,mafb->mafc", [curves, curves**2], totals)
        return evidence(list(zip(scores, variances, strict=True)))

    def products(self, residual: Floats, variance: Floats, features: Ints) -> Floats:
        """Features by features, squares included, and zero below the diagonal."""
        u, root = residual.astype(np.float32), np.sqrt(variance, dtype=np.float32)
        moments = []
        for arm in self.by_arm:
            z = self.z[features, arm]
            moments.append(((z * u[arm]) @ z.T, gram_of(z**2 * root[arm])))
        return np.triu(evidence(moments))

    def inflation(self, residual: Floats, sampling: Sampling) -> Floats:
        """By feature, how many times clusters raise its score's variance: much, if it is alike within them."""
        if sampling.cluster is None:
            return np.ones(len(self.z))
        parts = self.z * residual
        parts -= parts.mean(axis=1, keepdims=True)
        return np.maximum(ratio(np.sum(sampling.totals(parts.T) ** 2, axis=0), np.sum(parts**2, axis=1)), 1)

    def search(self, residual: Floats, variance: Floats, inflation: Floats) -> dict[ModelTerm, float]:
        """The terms that beat the best of their kind among m idle ones, about 2 log m, and by how much.

        Each feature's `inflation` discounts its evidence; a product's is the lesser of its two.
        """
        linear = self.linear(residual, variance) / inflation
        paired = np.sort(strongest(linear, MOST_PAIRED))
        curves = self.curves(residual, variance) / inflation[:, None]
        products = self.products(residual, variance, paired) / np.minimum.outer(inflation[paired], inflation[paired])
        counts, found = candidate_counts(self.covariates), {}
        for kind, table, features, others, most in (
            ("linear", linear[:, None], range(len(linear)), [0], MOST_SLOPES // len(self.by_arm)),
            ("curve", curves, range(len(linear)), range(curves.shape[1]), MOST_ADDED),
            ("product", products, paired, paired, MOST_ADDED),
        ):
            margin = table - 2 * np.log(max(counts[kind], 20))
            for i, j in zip(*np.unravel_index(strongest(margin.ravel(), most, above=0), table.shape), strict=True):
                found[ModelTerm(kind, int(features[i]), int(others[j]))] = float(margin[i, j])
        return found
