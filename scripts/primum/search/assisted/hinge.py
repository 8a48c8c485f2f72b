"""Weighted classification by the hinge relaxation, as a linear programme.

    minimise  Σ W₊ (1 − zᵀb)₊ + W₋ (1 + zᵀb)₊ + penalty · Σ|W| · ‖slopes of b‖₁

HiGHS solves its dual, which has one row for each coefficient, and whose row multipliers are b:

    maximise  Σ sign(W) u   with u between 0 and W,  Σ u z₀ = 0,  |Σ u zⱼ| ≤ penalty · Σ|W|

New weights or penalties change only costs and bounds, so each solution starts from the last.
"""

import highspy
import numpy as np

from primum.data.arrays import Floats
from primum.smart.problem import constant_rule

PENALTIES = (0.03, 0.003, 0.0003)  # the simplest rule comes first, and wins a tie
INNER_FOLDS = 3


class Hinge:
    """The programme for one matrix of inputs, whose first column is the intercept."""

    def __init__(self, z: Floats) -> None:
        rows, size = z.shape
        self.z = z
        self.patients = np.arange(rows, dtype=np.int32)
        self.solver = highspy.Highs()
        self.solver.silent()
        self.solver.setOptionValue("presolve", "off")
        self.solver.setOptionValue("threads", 1)
        self.solver.addVars(rows, np.zeros(rows), np.zeros(rows))
        starts, zeros = np.arange(size, dtype=np.int32) * rows, np.zeros(size)
        self.solver.addRows(size, zeros, zeros, z.size, starts, np.tile(self.patients, size), z.T.ravel())

    def minimise(self, weights: Floats, penalty: float) -> Floats:
        rows, size = self.z.shape
        scaled = weights / np.abs(weights).mean()
        self.solver.changeColsBounds(rows, self.patients, np.minimum(scaled, 0), np.maximum(scaled, 0))
        self.solver.changeColsCost(rows, self.patients, -np.sign(scaled))
        for slope in range(1, size):
            self.solver.changeRowBounds(slope, -penalty * rows, penalty * rows)
        self.solver.run()
        if (status := self.solver.getModelStatus()) != highspy.HighsModelStatus.kOptimal:
            raise RuntimeError(f"The hinge programme was not solved: {self.solver.modelStatusToString(status)}")
        return -np.array(self.solver.getSolution().row_dual)

    def rule(self, weights: Floats, penalty: float) -> Floats:
        """The hinge's direction, with the threshold that is best for the unrelaxed objective."""
        weights = weights * self.z[:, 0]
        if not (weights > 0).any() or not (weights < 0).any():
            return constant_rule(self.z.shape[1], weights.sum() > 0)
        slopes = self.minimise(weights, penalty)
        # Where one treatment is nearly always better, the hinge's minimum is flat and gives no direction.
        if np.abs(slopes[1:]).max(initial=0) < 1e-9:
            slopes = trend(self.z, weights)
        return best_threshold(self.z, slopes, weights)

    def choose_penalty(self, weights: Floats, seed: int) -> float:
        """The penalty whose rules gain most on patients who were held out from them."""
        fold = np.random.default_rng(seed).permutation(len(weights)) % INNER_FOLDS
        gains = np.zeros(len(PENALTIES))
        for held in fold == np.arange(INNER_FOLDS)[:, None]:
            gains += [weights[held] @ (self.z[held] @ self.rule(weights * ~held, size) > 0) for size in PENALTIES]
        return PENALTIES[int(np.argmax(gains))]


def trend(z: Floats, weights: Floats) -> Floats:
    """The direction in which the weights rise, by least squares."""
    return np.asarray(np.linalg.lstsq(z, weights, rcond=None)[0])


def best_threshold(z: Floats, direction: Floats, weights: Floats) -> Floats:
    """The rule along `direction` that maximises Σ W·π exactly. Tied patients are treated together."""
    counted = weights * z[:, 0] != 0
    scores, position = np.unique(z[counted, 1:] @ direction[1:], return_inverse=True)
    totals = np.bincount(position, weights[counted], len(scores))
    untreated = int(np.argmin(np.append(0, np.cumsum(totals))))
    if untreated in (0, len(scores)):
        return constant_rule(z.shape[1], untreated < len(scores))
    return np.append(-(scores[untreated - 1] + scores[untreated]) / 2, direction[1:])
