"""A path as each fold learned it, judged on the patients whom that fold held out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from primum.data.arrays import Floats, Ints
from primum.estimate.folds import subsample
from primum.estimate.scores import Chances, Effects, Scorer
from primum.search.applied import PatientGroup
from primum.search.path import Path

BLOCK_CELLS = 150_000  # candidates times patients judged at once
PURE_NOISE = 1 / np.pi  # times 1 − 1/arms: the instability of a rule that follows nothing but noise
STABILITY_ROWS = 600
STABILITY_LEVELS = 14


class Splits:
    """Who judges each fold's paths. A patient whom no fold held out takes no part."""

    def __init__(self, held_out: Sequence[Sequence[Ints]], scorer: Scorer) -> None:
        """`held_out` is folds by repeats."""
        self.repeats = len(held_out[0])
        self.patients = [PatientGroup(scorer.stages, rows) for fold in held_out for rows in fold]
        self.some = PatientGroup(scorer.stages, subsample(np.arange(scorer.patients), STABILITY_ROWS, 0))
        # Repeats by patients: where each stands when all the held-out rows are put end to end.
        self.places, start = np.full((self.repeats, scorer.patients), -1), 0
        for fold in held_out:
            for places, rows in zip(self.places, fold, strict=True):
                places[rows], start = np.arange(start, start + len(rows)), start + len(rows)
        judged = self.places[0] >= 0
        self.scorer = scorer if judged.all() else replace(scorer, sampling=scorer.sampling.only(judged))

    def release(self) -> None:
        """Frees the values of the bases, which take more memory than the covariates."""
        for patients in self.patients:
            patients.kept.clear()


class Candidates:
    def __init__(self, paths: Sequence[Sequence[Path]], splits: Splits) -> None:
        """`paths` is folds by repeats."""
        self.paths, self.splits, self.scorer = paths, splits, splits.scorer
        self.members = [path for fold in paths for path in fold]
        # The level after all the folds' own stands for the refit's last candidate, wherever that lies.
        levels = np.unique(np.concatenate([path.levels for path in self.members]))
        self.levels = np.append(levels, levels[-1] + 1000) if len(paths) > 1 and len(levels) > 1 else levels

    def held_out(self, levels: Floats) -> Chances:
        """Each patient's chances under the policy of the fold that held them out, averaged over repeats."""
        pairs = zip(self.splits.patients, self.members, strict=True)
        chances = []
        for by_member in zip(*(patients.chances(path, levels) for patients, path in pairs), strict=True):
            joined = np.concatenate(by_member, axis=-1)
            first, *others = (joined.take(places, axis=-1) for places in self.splits.places)
            chances.append(sum(others, first) / self.splits.repeats if others else first)
        return chances

    def blocks(self, levels: Floats) -> Iterator[Floats]:
        size = max(BLOCK_CELLS // self.scorer.patients, 1)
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
        instability = np.interp(np.searchsorted(self.levels, levels), *self.instability)
        return np.asarray(1 + instability / np.maximum(np.max(differ, axis=0), 1e-12))

    @cached_property
    def instability(self) -> tuple[Ints, Floats]:
        """At some positions in `levels`, the variance of a patient's decisions from one study to another.

        For a smooth policy that is the jackknife's. A yes/no decision turns in proportion to the standard deviation
        of its score, not the variance. With normal errors in the score, the part that makes J folds covary is
        π (J − 1) times the square of their disagreement, and never above 1/(2π).
        """
        spots = np.unique(np.linspace(0, len(self.levels) - 1, STABILITY_LEVELS).astype(np.int64))
        levels, folds = self.levels[spots], len(self.paths)
        if folds == 1:
            return spots, np.zeros(len(levels))
        by_fold = [self.splits.some.chances(repeats[0], levels) for repeats in self.paths]
        total = np.zeros(len(levels))
        for chances in map(np.array, zip(*by_fold, strict=True)):
            spread = chances.var(axis=0, ddof=1).mean(axis=-1).sum(axis=-1) / 2
            smooth = self.paths[0][0].knots[0][0].beta is not None
            variance = spread * (folds - 1) ** 2 / folds if smooth else np.pi * (folds - 1) * spread**2
            total += np.minimum(variance, PURE_NOISE * (1 - 1 / chances.shape[2]))
        return spots, total


def thinned(levels: Floats, count: int) -> Floats:
    """About `count` of the levels, fewer at the safe end, always with the last."""
    spots = np.sqrt(np.arange(1, count + 1) / count) * (len(levels) - 1)
    return levels[np.unique(np.round(spots).astype(np.int64))] if len(levels) else levels
