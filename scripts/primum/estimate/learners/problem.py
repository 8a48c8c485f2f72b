"""What each member of an ensemble is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from primum.data.arrays import Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.folds import assign_folds

WILDEST = 5.0  # standard deviations; a wilder covariate value must not steer a linear model


@dataclass(frozen=True)
class Problem:
    """`y`, `arm` and `sampling` describe the training `rows` alone, so no member can see another outcome."""

    x: Floats
    rows: Ints
    y: Floats  # 0/1, or standardised
    arm: Ints  # all zero where there is one arm
    arms: int
    binary: bool
    sampling: Sampling
    seed: int

    @cached_property
    def halves(self) -> tuple[Ints, Ints]:
        """Positions in `rows` of the inner folds, which share out rare events evenly."""
        strata = 2 * self.arm + self.y if self.binary else self.arm
        half = assign_folds(strata, self.sampling.cluster, 2, self.seed)
        return np.flatnonzero(half == 0), np.flatnonzero(half == 1)

    @cached_property
    def standardised(self) -> Floats:
        known = self.x[self.rows]
        spread = known.std(axis=0)
        z = (self.x - known.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
        return np.asarray(np.clip(z, -WILDEST, WILDEST, out=z))

    def observed(self, predictions: Floats) -> Floats:
        """The predictions for the training rows under the arm that each was in."""
        return predictions[self.rows, self.arm]

    def cross_predict(self, models: Sequence[Callable[[Ints, int], Floats]]) -> Floats:
        """Given a model(rows, arm) fitted on each half: the other half's for a training row, else their mean."""
        outside = np.ones(len(self.x), dtype=bool)
        outside[self.rows] = False
        new = np.flatnonzero(outside)
        predictions = np.zeros((len(self.x), self.arms))
        for model, unseen in zip(models, reversed(self.halves), strict=True):
            rows = np.concatenate([self.rows[unseen], new])
            for arm in range(self.arms):
                predictions[rows, arm] += model(rows, arm)
        predictions[new] /= 2
        return predictions
