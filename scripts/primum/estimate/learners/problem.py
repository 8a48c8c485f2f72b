"""What each member of an ensemble is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.folds import assign_folds, subsample
from primum.estimate.learners.covariates import Covariates

MOST_ROWS = 200_000  # more add memory, and no accuracy that matters to so few terms

Member = Callable[[Ints], Floats]  # a fitted model: from patients to its predictions, arms by those patients


@dataclass(frozen=True, kw_only=True)
class Problem:
    """`y`, `arm` and `sampling` describe the training `rows` alone, so no member can see another outcome."""

    covariates: Covariates
    rows: Ints  # in order of arm
    y: Floats  # 0/1, or standardised
    arm: Ints  # all zero where there is one arm
    alike: Floats  # arms by arms: see `priors.alike`
    binary: bool
    sampling: Sampling
    seed: int
    exposure: Floats | None = None  # for a hazard, where a patient may have several rows: E[y] = exposure · rate

    @property
    def arms(self) -> int:
        return len(self.alike)

    @cached_property
    def by_arm(self) -> list[slice]:
        """Where each arm stands in `rows`."""
        ends = np.searchsorted(self.arm, np.arange(self.arms + 1))
        return [slice(*pair) for pair in zip(ends, ends[1:], strict=False)]

    @cached_property
    def halves(self) -> tuple[Ints, Ints]:
        """Positions in `rows` of the inner folds, which share out rare events evenly."""
        strata = 2 * self.arm + self.y if self.binary else self.arm
        half = assign_folds(strata, self.sampling.cluster, 2, self.seed)
        return np.flatnonzero(half == 0), np.flatnonzero(half == 1)

    @property
    def divisible(self) -> bool:
        return min(map(len, self.halves)) >= 2

    def sample(self, most: int) -> tuple["Problem", Ints]:
        """The problem on at most this many of its rows, and their positions."""
        kept = subsample(np.arange(len(self.rows)), most, self.seed)
        rows, y, arm, sampling = self.rows[kept], self.y[kept], self.arm[kept], self.sampling.take(kept)
        exposure = None if self.exposure is None else self.exposure[kept]
        return replace(self, rows=rows, y=y, arm=arm, sampling=sampling, exposure=exposure), kept

    def arm_means(self) -> Floats:
        """Each arm's mean, drawn towards the common one by a single patient so that an empty arm has one."""
        weight = self.sampling.weight
        totals = np.bincount(self.arm, weight * self.y, self.arms) + self.sampling.mass @ self.y
        return np.asarray(totals / (np.bincount(self.arm, weight, self.arms) + 1))

    def cross_predict(self, models: Sequence[Callable[[Ints, int], Floats]], rows: Ints) -> Floats:
        """Given a model(rows, arm) fitted on each half: the other half's for a training row, else their mean."""
        total, count = np.zeros((self.arms, len(rows))), np.zeros(len(rows))
        for model, half in zip(models, self.halves, strict=True):
            unseen = ~np.isin(rows, self.rows[half])
            if unseen.any():
                total[:, unseen] += [model(rows[unseen], arm) for arm in range(self.arms)]
            count += unseen
        return total / count


def training_rows(arm: Ints, arms: int, y: Floats, train: Bools, seed: int) -> Ints:
    """Those that are not blank, in order of arm."""
    rows = subsample(np.flatnonzero(train & ~np.isnan(y)), MOST_ROWS, seed)
    return np.concatenate([rows[arm[rows] == each] for each in range(arms)])


def two_valued(y: Floats) -> bool:
    """Whether an endpoint with no blanks is yes/no, however it is coded."""
    return bool(np.all((y == y.min()) | (y == y.max())))
