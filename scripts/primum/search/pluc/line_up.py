"""From the solutions at a few λ to a fine path of candidates, lined up across folds by predicted harm.

The hull is convex, so the straight line between two solutions is in it too, and the candidates lie along such lines.
"""

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.policies.rule import best_arm, chances_from

# Steps are finest at low levels, where one step is the largest part of the cap.
DECISION_LEVELS = np.arange(0.07, 2.0, 0.002) ** 2
SMOOTH_LEVELS = np.arange(0.07, 2.0, 0.02) ** 2


def exposure_of(cost: Floats, open_arms: Bools, mass: Floats) -> Floats:
    """Arms by patients: what a decision adds to the level, which is 1 when all get the most harmful arm.

    Half is for the harm that is predicted, and half for being treated at all, since predictions may be wrong.
    """
    size = np.abs(cost) * open_arms
    exposure = (1 + size / ((size @ mass).max() + 1e-300)) / 2
    exposure[0] = 0
    return np.asarray(exposure)


def decision_candidates(scores: Floats, open_arms: Bools, exposure: Floats) -> tuple[Floats, Floats]:
    """Positions and levels. `scores` is knots by arms by patients, and `exposure` is weighted by each one's mass.

    Where treatment lowers harm, patients also leave the treated as λ falls, and the level may stall.
    There, half of all the changes of decision count as progress instead.
    """
    arms = best_arm(scores, open_arms)[0]
    positions, progress = [np.zeros(1)], [np.zeros(1)]
    for knot in range(len(scores) - 1):
        turns = np.flatnonzero(arms[knot] != arms[knot + 1])
        old, new = arms[knot : knot + 2, turns]
        lead_before, lead_after = scores[knot : knot + 2, old, turns] - scores[knot : knot + 2, new, turns]
        at = lead_before / (lead_before - lead_after)
        order = np.argsort(at, kind="stable")
        moves = (exposure[new, turns] - exposure[old, turns])[order]
        if moves.sum() < np.abs(moves).sum() / 2:
            moves = np.abs(moves) / 2
        positions.append(knot + at[order])
        progress.append(np.concatenate(progress)[-1] + np.cumsum(moves))
    turn, done = np.concatenate(positions), np.maximum.accumulate(np.concatenate(progress))
    # Stop only midway between distinct turns, so that tied patients are treated together.
    distinct = np.diff(turn) > 1e-12
    stops = np.append(((turn[:-1] + turn[1:]) / 2)[distinct], len(scores) - 1)
    done = np.append(done[:-1][distinct], done[-1])
    levels = DECISION_LEVELS[np.minimum(np.searchsorted(DECISION_LEVELS, done), len(DECISION_LEVELS) - 1)]
    boldest = np.append(np.diff(levels) > 0, True)
    return stops[boldest], levels[boldest]


def smooth_candidates(scores: Floats, open_arms: Bools, exposure: Floats, beta: float) -> tuple[Floats, Floats]:
    done = np.einsum("kan,an->k", chances_from(scores, open_arms, beta), exposure)
    done = np.maximum.accumulate(done) + 1e-12 * np.arange(len(done))
    levels = SMOOTH_LEVELS[: np.searchsorted(SMOOTH_LEVELS, done[-1]) + 1]
    return np.interp(levels, done, np.arange(len(done))), levels
