"""A rule for one decision: a score for each arm, made from a basis of simple functions of the history."""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.history import History
from primum.policies.atoms import Atoms
from primum.policies.link import link
from primum.policies.terms import Terms
from primum.policies.tree import Tree

# Each has `features`, a length, and `values(history)`, which is functions by patients.
Basis = Atoms | Terms | Tree

BLOCK = 50_000  # patients at a time, so that memory does not grow with functions times patients


@dataclass(frozen=True)
class Rule:
    """Give the open arm with the highest score. The control's score is `threshold`, and it wins a tie."""

    basis: Basis
    weights: tuple[tuple[float, ...], ...]  # for each other arm, one for each function of the basis
    threshold: float = 0.0
    beta: float | None = None  # a smooth rule gives the best arm only with the chance σ_β(score)

    def __post_init__(self) -> None:
        if any(len(weights) != len(self.basis) for weights in self.weights):
            raise ValueError("a rule needs one weight for each function of its basis")

    @staticmethod
    def of(basis: Basis, weights: Floats, threshold: float = 0.0, beta: float | None = None) -> "Rule":
        return Rule(basis, tuple(map(tuple, np.asarray(weights, dtype=float).tolist())), float(threshold), beta)

    @staticmethod
    def fixed(arm: int, arms: int) -> "Rule":
        """Everyone gets this arm, where it is open."""
        return Rule.of(Terms(), np.where(np.arange(1, arms) == arm, 1.0, -1.0)[:, None])

    @staticmethod
    def from_tree(tree: Tree) -> "Rule":
        return Rule.of(tree, np.eye(len(tree)))

    def scores(self, history: History) -> Floats:
        """Arms by patients."""
        scores = np.full((1 + len(self.weights), len(history)), self.threshold)
        for start in range(0, len(history), BLOCK):
            block = slice(start, start + BLOCK)
            scores[1:, block] = np.array(self.weights) @ self.basis.values(history.take(block))
        return scores

    def chances(self, history: History, open_arms: Bools) -> Floats:
        return chances_from(self.scores(history), open_arms, self.beta)


def best_arm(scores: Floats, open_arms: Bools) -> tuple[Ints, Floats]:
    """The first open arm with the highest score, and that score. Arms are on the last axis but one."""
    scores = scores if open_arms.all() else np.where(open_arms, scores, -np.inf)
    best = scores[..., 0, :]
    arm = np.zeros(best.shape, dtype=np.int8)
    for other in range(1, len(open_arms)):
        arm = np.maximum(arm, (scores[..., other, :] > best) * np.int8(other))
        best = np.fmax(best, scores[..., other, :])
    return arm.astype(np.int64), best


def chances_from(scores: Floats, open_arms: Bools, beta: float | None = None) -> Floats:
    """The chance of each arm, in the shape of `scores`."""
    if beta is None:
        return one_hot(best_arm(scores, open_arms)[0], len(open_arms))
    arm, best = best_arm(scores[..., 1:, :], open_arms[1:])
    given = link(np.clip(best, -1, 1), beta) * open_arms[1:].any(axis=0)
    chances = np.empty(scores.shape)
    np.subtract(1, given, out=chances[..., 0, :])
    for other in range(1, len(open_arms)):
        np.multiply(given, arm == other - 1, out=chances[..., other, :])
    return chances


def one_hot(arm: Ints, arms: int) -> Floats:
    """From (…, patients) to (…, arms, patients)."""
    return (arm[..., None, :] == np.arange(arms)[:, None]).astype(float)
