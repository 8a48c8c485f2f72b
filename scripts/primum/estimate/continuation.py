"""The poster's m(H1, A1): what the second decision is expected to add, given the baseline and first treatment."""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.smart.trial import Trial

RIDGE = 0.25  # patients' worth of evidence for a zero slope, for each term


@dataclass(frozen=True)
class Continuation:
    """Least squares within each first arm. A search needs it for every rule, so it is kept as a linear map."""

    basis: Floats
    treated: Bools
    inverse: Floats  # 1/P(A1 | H1)
    solvers: tuple[Floats, Floats]  # from the patients' values to each arm's coefficients
    leverage: Floats

    def expect(self, later: Floats) -> tuple[Floats, Floats, Floats]:
        """m under control and under treatment, and the residual. A patient's own value is left out of each."""
        control, treatment = (self.basis @ (solver @ later) for solver in self.solvers)
        treated = self.treated[:, None]
        residual = (later - np.where(treated, treatment, control)) / (1 - self.leverage[:, None])
        return np.where(treated, control, later - residual), np.where(treated, later - residual, treatment), residual

    def by_arm(self, later: Floats, trust: float = 1.0) -> tuple[Floats, Floats]:
        """m(H1, a) + trust · 1{A1 = a}/f1 · (later − m(H1, A1)), for a = 0 and a = 1."""
        control, treatment, residual = self.expect(later)
        correction, treated = trust * self.inverse[:, None] * residual, self.treated[:, None]
        return control + ~treated * correction, treatment + treated * correction


def continuation_of(trial: Trial, inverse: Floats, rows: Ints | slice = slice(None)) -> Continuation:
    x, weight = trial.first.x[rows], trial.sampling.weight[rows]
    spread = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
    basis = np.column_stack([trial.first.modifiers.z[rows], (x - x.mean(axis=0)) / spread])
    treated = trial.first.treated[rows] == 1
    penalty = np.diag(np.append(1e-9, np.full(basis.shape[1] - 1, RIDGE * basis.shape[1])))
    solvers = []
    for arm in (~treated, treated):
        weighted = basis.T * (weight * arm)
        solvers.append(np.linalg.inv(weighted @ basis + penalty) @ weighted)
    leverage = np.einsum("ij,ji->i", basis, solvers[0] + solvers[1])
    return Continuation(basis, treated, inverse[rows], (solvers[0], solvers[1]), np.minimum(leverage, 0.9))
