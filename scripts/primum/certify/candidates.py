"""A path as each fold learned it, judged on the patients whom that fold held out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.estimate.folds import subsample
from primum.estimate.scores import Chances, Effects, Scorer
from primum.search.applied import AppliedPath
from primum.search.path import Path

BLOCK_CELLS = 150_000  # candidates times patients judged at once
STABILITY_ROWS = 1000
STABILITY_LEVELS = 8


class Candidates:
    def __init__(self, paths: Sequence[Sequence[Path]], held_out: Sequence[Sequence[Ints]], scorer: Scorer) -> None:
        """`paths` and `held_out` are folds by repeats. A patient whom no fold held out takes no part."""
        self.paths, self.repeats = paths, len(paths[0])
        self.members = [pair for fold in zip(paths, held_out, strict=True) for pair in zip(*fold, strict=False)]
        judged: Bools = np.bincount(np.concatenate([rows for _, rows in self.members]), None, scorer.patients) > 0
        self.scorer = scorer if judged.all() else replace(scorer, sampling=scorer.sampling.only(judged))
        # The level after all the folds' own stands for the refit's last candidate, wherever that lies.
        levels = np.unique(np.concatenate([path.levels for path, _ in self.members]))
        self.levels = np.append(levels, levels[-1] + 1000) if len(paths) > 1 and len(levels) > 1 else levels

    @cached_property
    def applied(self) -> list[AppliedPath]:
        return [AppliedPath(path, self.scorer.stages, rows) for path, rows in self.members]

    @cached_property
    def places(self) -> Ints:
        """Repeats by patients: where each stands when all the members' held-out rows are put end to end."""
        places = np.zeros((self.repeats, self.scorer.patients), dtype=np.int64)
        start = 0
        for index, (_, rows) in enumerate(self.members):
            places[index % self.repeats, rows] = np.arange(start, start + len(rows))
            start += len(rows)
        return places

    def held_out(self, levels: Floats) -> Chances:
        """Each patient's chances under the policy of the fold that held them out, averaged over repeats."""
        chances = []
        for by_member in zip(*(member.at(levels) for member in self.applied), strict=True):
            joined = np.concatenate(by_member, axis=-1)
            total = joined.take(self.places[0], axis=-1)
            for places in self.places[1:]:
                total += joined.take(places, axis=-1)
            chances.append(total / self.repeats if self.repeats > 1 else total)
        return chances

    def blocks(self, levels: Floats) -> Iterator[Floats]:
        size = max(BLOCK_CELLS // self.scorer.patients, 2)
        return (levels[start : start + size] for start in range(0, len(levels), size))

    def effects(self, levels: Floats, chances: Chances, quantities: Iterable[int] | None = None) -> Effects:
        """`chances` are `held_out(levels)`."""
        return self.scorer.effects(chances, quantities, self.inflation(levels, chances, self.scorer.control))

    def inflation(self, levels: Floats, chances: Chances, comparator: Chances) -> Floats:
        """Each fold's rule is fitted to the others' noise, so the folds' errors covary.

        That adds at most the noise of the decisions that would differ in another study, beside the noise of those
        in which the policy differs from its comparator.
        """
        mass = self.scorer.sampling.mass
        differ = [((own - other) ** 2 @ mass).sum(axis=1) / 2 for own, other in zip(chances, comparator, strict=True)]
        return np.asarray(1 + np.interp(levels, *self.instability) / np.maximum(np.max(differ, axis=0), 1e-12))

    @cached_property
    def instability(self) -> tuple[Floats, Floats]:
        """At some levels, the variance of a patient's decisions from one study to another.

        For a smooth policy that is the jackknife's. A yes/no decision turns in proportion to the standard deviation
        of its score, not the variance. With normal errors in the score, the part that makes J folds covary is
        π (J − 1) times the square of their disagreement, and never above 1/(2π).
        """
        levels, folds = thinned(self.levels, STABILITY_LEVELS), len(self.paths)
        if folds == 1:
            return levels, np.zeros(len(levels))
        rows = subsample(np.arange(self.scorer.patients), STABILITY_ROWS, 0)
        by_fold = [AppliedPath(repeats[0], self.scorer.stages, rows).at(levels) for repeats in self.paths]
        total = np.zeros(len(levels))
        for chances in map(np.array, zip(*by_fold, strict=True)):
            spread = chances.var(axis=0, ddof=1).mean(axis=-1).sum(axis=-1) / 2
            smooth = self.paths[0][0].knots[0][0].beta is not None
            variance = spread * (folds - 1) ** 2 / folds if smooth else np.pi * (folds - 1) * spread**2
            total += np.minimum(variance, (1 - 1 / chances.shape[2]) / np.pi)
        return levels, total


def thinned(levels: Floats, count: int) -> Floats:
    """About `count` of the levels, fewer at the safe end, always with the last."""
    spots = np.sqrt(np.arange(1, count + 1) / count) * (len(levels) - 1)
    return levels[np.unique(np.round(spots).astype(np.int64))] if len(levels) else levels
