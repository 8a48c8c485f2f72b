"""A path's candidates, applied to some patients."""

from collections.abc import Sequence

import numpy as np

from primum.data.arrays import Floats, Ints
from primum.estimate.scores import Chances
from primum.estimate.stage import Stage
from primum.policies.rule import chances_from, shared_scores
from primum.search.path import Path
from primum.search.training import Training

STARTS_TRIED = 10


class AppliedPath:
    def __init__(self, path: Path, stages: Sequence[Stage], rows: Ints | slice = slice(None)) -> None:
        self.path, self.stages, self.rows = path, stages, rows
        self.open = [np.ascontiguousarray(stage.open[:, rows]) for stage in stages]
        self.scores: dict[tuple[int, int], Floats] = {}  # by stage and knot

    def knot_scores(self, stage: int, knot: int) -> Floats:
        """Knots with one basis are worked out together, as the basis is the dear part."""
        if (stage, knot) not in self.scores:
            rules = {index: rules[stage] for index, rules in enumerate(self.path.knots)}
            alike = {index: rule for index, rule in rules.items() if rule.basis == rules[knot].basis}
            scores = shared_scores(list(alike.values()), self.stages[stage].history.take(self.rows))
            self.scores |= {(stage, index): values for index, values in zip(alike, scores, strict=True)}
        return self.scores[stage, knot]

    def chances(self, candidates: Ints) -> Chances:
        left, along = self.path.locate(candidates)
        knots = np.union1d(left, left[along > 0] + 1)
        mixing = (1 - along[:, None]) * (left[:, None] == knots) + along[:, None] * (left[:, None] + 1 == knots)
        chances = []
        for index, open_arms in enumerate(self.open):
            scores = np.tensordot(mixing, [self.knot_scores(index, knot) for knot in knots], 1)
            chances.append(chances_from(scores, open_arms, self.path.knots[0][index].beta))
        return chances

    def at(self, levels: Floats) -> Chances:
        return self.chances(self.path.candidates_at(levels))


def from_best_start(path: Path, training: Training) -> Path:
    """Begin at the candidate that the training rows expect to pass best, since the walk stops at the first failure.

    That is the narrowest one, unless a cap is among the treated or the treatment lowers harm.
    """
    per_treated = (training.room != training.limits).any()
    if len(path.levels) == 1 or not (per_treated or any((effects[1:] < 0).any() for effects in training.effects)):
        return path
    tried = np.unique(np.linspace(0, len(path.levels) - 1, STARTS_TRIED).astype(np.int64))
    chances = AppliedPath(path, training.stages).chances(tried)
    spare = training.room - training.totals(chances)[:, 1:]
    sureness = spare / np.sqrt(training.variances(chances) + training.least_se**2 + 1e-300)
    return path.starting_at(int(tried[np.argmax(sureness.min(axis=1))]))
