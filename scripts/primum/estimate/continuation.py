"""m(H, A): what the later decisions are expected to add, given the history and the arm at one stage."""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Floats
from primum.estimate.stage import Stage

RIDGE = 0.25  # patients' worth of evidence for a zero slope, for each term
MOST_LEVERAGE = 0.9


@dataclass(frozen=True)
class Continuation:
    """Ridge regression within each arm. It is needed for every policy, so it is kept as a linear map."""

    stage: Stage
    basis: Floats  # terms by patients
    solvers: tuple[Floats, ...]  # for each arm, patients by terms: from the patients' values to its coefficients
    leverage: Floats

    def expect(self, later: Floats) -> Floats:
        """From (…, patients) to (…, arms, patients). A patient's own value is left out."""
        expected = np.stack([later @ solver @ self.basis for solver in self.solvers], axis=-2)
        residual = (later - self.stage.own(expected)) / (1 - self.leverage)
        expected[..., self.stage.arm, np.arange(len(self.leverage))] = later - residual
        return expected

    def transposed(self, weights: Floats) -> Floats:
        """From arms by patients to patients: how Σ weights · expect(later) moves with each patient's `later`."""
        own, weights = self.stage.own(weights), weights.copy()
        weights[self.stage.arm, np.arange(len(own))] = own / (1 - self.leverage)
        through_fits = sum(solver @ (self.basis @ row) for solver, row in zip(self.solvers, weights, strict=True))
        return np.asarray(through_fits - own * self.leverage / (1 - self.leverage))


def continuation_of(stage: Stage, weight: Floats) -> Continuation:
    x = np.column_stack([stage.history.x, stage.due])
    x = x[:, np.ptp(x, axis=0) > 0]
    basis = np.vstack([np.ones(len(x)), ((x - x.mean(axis=0)) / x.std(axis=0)).T])
    penalty = np.diag(np.append(1e-9, np.full(len(basis) - 1, RIDGE * len(basis))))
    solvers = []
    for arm in range(stage.arms):
        weighted = basis * (weight * (stage.arm == arm))
        solvers.append(np.linalg.solve(weighted @ basis.T + penalty, weighted).T)
    leverage = np.einsum("ji,ij->i", basis, np.sum(solvers, axis=0))
    return Continuation(stage, basis, tuple(solvers), np.minimum(leverage, MOST_LEVERAGE))
