"""Weighted classification by the hinge relaxation, as a linear programme.

For each patient, the best open arm is paired with every other. With W the difference in worth within a pair, and zᵀb
the difference in score,

    minimise  Σ W₊ (1 − zᵀb)₊ + W₋ (1 + zᵀb)₊ + penalty · Σ|W| · ‖slopes of b‖₁

HiGHS solves its dual, which has one row for each coefficient, and whose row multipliers are b:

    maximise  Σ sign(W) u   with u between 0 and W,  Σ u z₀ = 0,  |Σ u zⱼ| ≤ penalty · Σ|W|

New weights change only costs and bounds, so each solution starts from the last.
"""

import highspy
import numpy as np
from scipy.sparse import csr_array, kron

from primum.data.arrays import Floats
from primum.policies.rule import best_arm
from primum.search.assisted.linear import LinearRules

PENALTY = 0.003  # the terms were already chosen to be few, so its size matters little


class Hinge:
    """The programme for one stage."""

    def __init__(self, rules: LinearRules) -> None:
        self.rules = rules
        matrix = csr_array(kron(rules.pairs[:, 1:].T, csr_array(rules.z.T), format="csr"))
        size, count = matrix.shape
        self.solver = highspy.Highs()
        self.solver.silent()
        self.solver.setOptionValue("presolve", "off")
        self.solver.setOptionValue("threads", 1)
        self.solver.addVars(count, np.zeros(count), np.zeros(count))
        bound = PENALTY * count / rules.shape[0] * (np.arange(size) % rules.shape[1] > 0)
        self.solver.addRows(size, -bound, bound, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)

    def minimise(self, weights: Floats) -> Floats:
        """`weights` is arms by patients."""
        rules = self.rules
        with_best = rules.pairs[:, best_arm(weights, rules.stage.open)[0]] != 0
        scaled = (rules.pairs @ weights * (rules.both_open & with_best)).ravel()
        scaled /= np.abs(scaled).mean() or 1.0
        every = np.arange(len(scaled), dtype=np.int32)
        self.solver.changeColsBounds(len(every), every, np.minimum(scaled, 0), np.maximum(scaled, 0))
        self.solver.changeColsCost(len(every), every, -np.sign(scaled))
        self.solver.run()
        if (status := self.solver.getModelStatus()) != highspy.HighsModelStatus.kOptimal:
            raise RuntimeError(f"The hinge programme was not solved: {self.solver.modelStatusToString(status)}")
        return -np.array(self.solver.getSolution().row_dual).reshape(rules.shape)

    def rule(self, worth: Floats, mass: Floats) -> Floats:
        """The hinge's direction, with the thresholds that are best for the unrelaxed objective."""
        slopes = self.minimise(worth * mass)
        # Where one treatment is nearly always better, the hinge's minimum is flat and gives no direction.
        if np.abs(slopes[:, 1:]).max(initial=0) < 1e-9:
            slopes = self.rules.trend(worth, mass)
        return self.rules.best_thresholds(slopes, worth * mass)
