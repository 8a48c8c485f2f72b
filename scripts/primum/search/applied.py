"""A path's candidates, applied to some patients."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from primum.data.arrays import Floats, Ints
from primum.estimate.scores import Chances
from primum.estimate.stage import Stage
from primum.policies.rule import Basis, chances_from
from primum.search.path import Path
from primum.search.training import Training

STARTS_TRIED = 10
KEPT_CELLS = 3_000_000


class PatientGroup:
    """A basis is the dear part of a rule and many rules share one, so the values of the latest are kept."""

    def __init__(self, stages: Sequence[Stage], rows: Ints | slice = slice(None)) -> None:
        self.stages, self.rows = stages, rows
        self.open = [np.ascontiguousarray(stage.open[:, rows]) for stage in stages]
        self.kept: list[tuple[int, Basis, Floats]] = []

    def values(self, stage: int, basis: Basis) -> Floats:
        for at, known, values in self.kept:
            if at == stage and (known is basis or known == basis):
                return values
        if sum(values.size for *_, values in self.kept) > KEPT_CELLS:
            self.kept.clear()
        self.kept.append((stage, basis, basis.values(self.stages[stage].history.take(self.rows))))
        return self.kept[-1][2]

    def chances(self, path: Path, levels: Floats) -> Chances:
        """Of the path's candidates at these levels."""
        left, along = path.locate(path.candidates_at(levels))
        right, chances = left + (along > 0), []
        for stage, open_arms in enumerate(self.open):
            rules, weights = [rules[stage] for rules in path.knots], path.weights[stage]
            thresholds = np.array([rule.threshold for rule in rules])
            scores = np.empty((len(left), *open_arms.shape))
            scores[:, 0] = ((1 - along) * thresholds[left] + along * thresholds[right])[:, None]
            for basis, run in groupby(range(len(left)), key=lambda index: rules[left[index]].basis):
                picked = list(run)
                mixed = np.vstack([(1 - along[i]) * weights[left[i]] + along[i] * weights[right[i]] for i in picked])
                found = mixed @ self.values(stage, basis)
                scores[picked[0] : picked[-1] + 1, 1:] = found.reshape(len(picked), len(open_arms) - 1, -1)
            chances.append(chances_from(scores, open_arms, rules[0].beta))
        return chances


def from_best_start(path: Path, training: Training) -> Path:
    """Begin at the candidate that the training rows expect to pass best, since the walk stops at the first failure.

    That is the narrowest one, unless a cap is among the treated or the treatment lowers harm.
    """
    if len(path.levels) == 1 or not any((effects[1:] < 0).any() for effects in training.effects):
        return path
    tried = np.unique(np.linspace(0, len(path.levels) - 1, STARTS_TRIED).astype(np.int64))
    chances = PatientGroup(training.stages).chances(path, path.levels[tried])
    spare = training.room - training.totals(chances)[:, 1:]
    sureness = spare / np.sqrt(training.variances(chances) + training.least_se**2 + 1e-300)
    return path.starting_at(int(tried[np.argmax(sureness.min(axis=1))]))
