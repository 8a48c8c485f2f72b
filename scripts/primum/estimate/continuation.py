"""m(H, A): what the later decisions are expected to add, given the history and the arm at one stage."""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Floats, Ints
from primum.estimate.stage import Stage

RIDGE = 0.25  # patients' worth of evidence for a zero slope, for each term
MOST_LEVERAGE = 0.9


@dataclass(frozen=True)
class Continuation:
    """Ridge regression within each arm. It is needed for every policy, so it is kept as a linear map."""

    stage: Stage
    basis: Floats  # terms by patients
    solvers: tuple[tuple[Ints, Floats], ...]  # each arm's patients, and the map from their values to its coefficients
    leverage: Floats

    def expect(self, later: Floats) -> Floats:
        """From (…, patients) to (…, arms, patients). A patient's own value is left out."""
        expected = np.stack([later[..., rows] @ solver @ self.basis for rows, solver in self.solvers], axis=-2)
        residual = (later - self.stage.own(expected)) / (1 - self.leverage)
        expected[..., self.stage.arm, np.arange(len(self.leverage))] = later - residual
        return expected

    def transposed(self, weights: Floats) -> Floats:
        """From arms by patients to patients: how Σ weights · expect(later) moves with each patient's `later`."""
        own, weights = self.stage.own(weights), weights.copy()
        weights[self.stage.arm, np.arange(len(own))] = own / (1 - self.leverage)
        through_fits = np.empty(len(own))
        for (rows, solver), of_arm in zip(self.solvers, weights, strict=True):
            through_fits[rows] = solver @ (self.basis @ of_arm)
        return np.asarray(through_fits - own * self.leverage / (1 - self.leverage))


def continuation_of(stage: Stage, weight: Floats) -> Continuation:
    x = np.column_stack([stage.history.x, stage.due])
    x = x[:, np.ptp(x, axis=0) > 0]
    basis = np.vstack([np.ones(len(x)), ((x - x.mean(axis=0)) / x.std(axis=0)).T])
    penalty = np.diag(np.append(1e-9, np.full(len(basis) - 1, RIDGE * len(basis))))
    solvers, leverage = [], np.empty(len(x))
    for arm in range(stage.arms):
        rows = np.flatnonzero(stage.arm == arm)
        terms = basis[:, rows].T
        weighted = terms * weight[rows, None]
        solver = weighted @ np.linalg.inv(terms.T @ weighted + penalty)
        leverage[rows] = np.einsum("ij,ij->i", terms, solver)
        solvers.append((rows, solver))
    return Continuation(stage, basis, tuple(solvers), np.minimum(leverage, MOST_LEVERAGE))
