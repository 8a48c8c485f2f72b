"""A path as a row of candidate policies from safest to boldest, lined up across folds by treated share.

The hull is convex, so the straight line between two solutions is in it too. The row runs along such
lines, from the constant −1 through each cell, and for a yes/no rule on to the constant +1.
"""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Floats, Ints
from primum.policies.link import link
from primum.search.pluc.solve import Path
from primum.search.training import Training

# Steps are finest at small shares, where one step is the largest part of the cap.
DECISION_LEVELS = np.append(np.arange(0.07, 1.6, 0.002) ** 2, np.inf)
SMOOTH_LEVELS = np.arange(0.07, 1.0, 0.02) ** 2
EVERYONE = -2.0  # a threshold below any ψ


@dataclass(frozen=True)
class Candidates:
    path: Path
    knots: Floats  # weights on the atoms at each corner of the row
    sample_scores: Floats  # ψ at each knot, on the sample of patients
    positions: Floats  # of each level along the row: 2.25 is a quarter of the way from knot 2 to knot 3

    def locate(self, levels: Ints) -> tuple[Ints, Floats]:
        left = np.minimum(self.positions[levels].astype(np.int64), len(self.knots) - 2)
        return left, self.positions[levels] - left

    def treat(self, knot_scores: Floats, levels: Ints) -> Floats:
        """Chances of treatment (levels by patients), given ψ at each knot (knots by patients)."""
        left, along = self.locate(levels)
        mixing = np.zeros((len(levels), len(self.knots)))
        mixing[np.arange(len(levels)), left] = 1 - along
        mixing[np.arange(len(levels)), left + 1] = along
        return self.chance(mixing @ knot_scores)

    def chance(self, score: Floats) -> Floats:
        return link(score, self.path.beta) if self.path.smooth else (score > 0).astype(float)

    def policy_at(self, level: int) -> tuple[Floats, float]:
        """Weights and threshold. For a yes/no rule, mixing ψ with a constant only moves its threshold."""
        (left,), (along,) = self.locate(np.array([level]))
        if not self.path.smooth and left == 0:
            return self.knots[1], float((1 - along) / along)
        if not self.path.smooth and left == len(self.knots) - 2:
            return self.knots[left], float(-along / (1 - along)) if along < 1 else EVERYONE
        return (1 - along) * self.knots[left] + along * self.knots[left + 1], 0.0

    @property
    def end(self) -> int:
        """The first level at which the row has run its course."""
        return int(np.argmax(self.positions >= self.positions[-1]))

    def nearest_unconstrained(self, levels: Ints) -> int:
        """Which of these levels is closest to the solution at λ = 0, in treated share."""
        unconstrained = np.searchsorted(self.positions, len(self.path.cells))
        if self.positions[-1] == len(self.knots) - 1 and (self.sample_scores[len(self.path.cells)] > 0).all():
            return len(levels) - 1
        return int(np.abs(levels - unconstrained).argmin())

    def multiplier(self, level: int) -> float:
        """λ at a level. Beyond the path's ends, a threshold on ψ moves instead."""
        cells = self.path.cells
        return float(np.interp(self.positions[level], np.arange(1, len(cells) + 1), [c.multiplier for c in cells]))


def line_up(path: Path, training: Training) -> Candidates:
    one = np.eye(path.weights.shape[1])[:1]
    knots = np.vstack([-one, path.weights] if path.smooth else [-one, path.weights, one])
    scores = path.atoms.combine(knots, training.x)
    mass = training.weight / training.weight.sum()
    if not path.smooth:
        return Candidates(path, knots, scores, decision_positions(scores, mass))
    shares = np.maximum.accumulate(link(scores, path.beta) @ mass) + 1e-12 * np.arange(len(knots))
    return Candidates(path, knots, scores, np.interp(SMOOTH_LEVELS, shares, np.arange(len(knots))))


def decision_positions(scores: Floats, mass: Floats) -> Floats:
    """The furthest position at which the treated share is still within each level.

    Where treatment lowers harm, patients also leave the treated as λ falls, and the share may stall.
    There, half of all the changes of decision count as progress instead.
    """
    positions, progress = [np.zeros(1)], [np.zeros(1)]
    for index, (before, after) in enumerate(zip(scores, scores[1:], strict=False)):
        turns = np.flatnonzero((before > 0) != (after > 0))
        at = before[turns] / (before[turns] - after[turns])
        order = np.argsort(at, kind="stable")
        moves = np.where(after[turns] > 0, mass[turns], -mass[turns])[order]
        if moves.sum() < np.abs(moves).sum() / 2:
            moves = np.abs(moves) / 2
        positions.append(index + at[order])
        progress.append(np.concatenate(progress)[-1] + np.cumsum(moves))
    turn, done = np.concatenate(positions), np.maximum.accumulate(np.concatenate(progress))
    # Stop only midway between distinct turns, so that tied patients are treated together.
    distinct = np.diff(turn) > 1e-9
    stops = np.concatenate([[0], ((turn[:-1] + turn[1:]) / 2)[distinct], [len(scores) - 1]])
    done = np.concatenate([[0], done[:-1][distinct], [done[-1]]])
    stops[done == 0] = 0
    return np.asarray(stops[np.searchsorted(done, DECISION_LEVELS + 1e-9, side="right") - 1])
