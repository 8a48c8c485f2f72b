"""Kinds of patient who were never treated, or always: the data say nothing of their other arm."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit

from primum.data.arrays import Bools, Floats, evenly
from primum.estimate.intervals import Sampling, design_effect
from primum.estimate.scores import WILDEST_ODDS, two_valued
from primum.policies.boxes import Box, Condition, inside, nodes_of

MOST_ROWS = 60_000
FALSE_ALARM = 0.01
MOST_REGIONS = 40
THRESHOLDS_SEARCHED = 20.0  # in effect, along one number


@dataclass(frozen=True)
class Overlap:
    """A patient lacks overlap inside any region, or where their log odds of treatment are far from the usual."""

    regions: tuple[Box, ...] = ()
    intercept: float = 0.0
    slopes: tuple[float, ...] = ()  # none, if no patient's odds were extreme

    def holds(self, x: Floats) -> Bools:
        outside = ~inside(self.regions, x).any(axis=0)
        if not self.slopes:
            return np.asarray(outside)
        return np.asarray(outside & (np.abs(self.intercept + x @ np.array(self.slopes)) <= np.log(WILDEST_ODDS)))

    @property
    def features(self) -> set[int]:
        """The features that the test reads."""
        return {c.feature for box in self.regions for c in box} | set(range(len(self.slopes)))

    def on(self, features: list[int]) -> "Overlap":
        """The same test, for a matrix that has only these of the features."""
        regions = tuple(tuple(replace(c, feature=features.index(c.feature)) for c in box) for box in self.regions)
        return replace(self, regions=regions)


def find_overlap(x: Floats, treated: Floats, sampling: Sampling) -> Overlap:
    """Uses covariates and treatments alone, so every fold may see it."""
    if x.shape[1] == 0:
        return Overlap()
    rows = np.arange(len(x))[evenly(len(x), MOST_ROWS)]
    x, treated = np.asfortranarray(x[rows]), treated[rows]
    # Where whole clusters got one arm, a one-armed box is far less of a surprise.
    alike = design_effect(treated, sampling.take(rows))
    regions: list[Box] = []
    left = np.ones(len(x), dtype=bool)
    for box, member in one_armed_boxes(x, treated, alike)[:MOST_REGIONS]:
        rest = left & ~member
        if not (member & left).any():
            continue
        if len(np.unique(treated[rest])) < 2:
            return Overlap((*regions, box, ()))  # the empty box holds everyone
        # A corner where a smooth trend makes one arm rare still has overlap; a sudden void does not.
        intercept, slopes = log_odds(x[rest], treated[rest], alike)
        against = (intercept + x[member & left] @ slopes) * (1 - 2 * treated[member & left])
        if np.logaddexp(0, against).sum() > alike * surprise_needed(box, x):
            regions.append(box)
            left = rest
    intercept, slopes = log_odds(x[left], treated[left], alike)
    trend = Overlap(tuple(regions), intercept - float(logit(treated[left].mean())), tuple(slopes.tolist()))
    return Overlap(tuple(regions)) if trend.holds(x[left]).all() else trend


def surprise_needed(box: Box, x: Floats) -> float:
    """Minus the log of the chance below which a one-armed box is no accident of the search."""
    numbers = sum(not two_valued(x[:, condition.feature]) for condition in box)
    return float(len(box) * np.log(2 * x.shape[1]) + numbers * np.log(THRESHOLDS_SEARCHED) - np.log(FALSE_ALARM))


def one_armed_boxes(x: Floats, treated: Floats, alike: float) -> list[tuple[Box, Bools]]:
    """The tail of each feature that one arm never reaches, and a tree's pure nodes; simple and large first."""
    boxes: list[Box] = []
    for arm in (0, 1):
        reached = x[treated == arm]
        for feature, (low, high) in enumerate(zip(reached.min(axis=0), reached.max(axis=0), strict=True)):
            column = x[:, feature]
            for above, edge, beyond in ((False, low, column[column < low]), (True, high, column[column > high])):
                if len(beyond):
                    nearest = beyond.min() if above else beyond.max()
                    boxes.append((Condition(feature, above, float(edge + nearest) / 2),))
    boxes += nodes_of(treatment_tree(x, treated))
    found = []
    for box, member in zip(boxes, inside(boxes, x), strict=True):
        given = treated[member]
        if len(given) and np.ptp(given) == 0:
            usual = treated.mean() if given[0] else 1 - treated.mean()
            if -len(given) * np.log(usual) > alike * surprise_needed(box, x):
                found.append((box, member))
    return sorted(found, key=lambda item: (len(item[0]), -item[1].sum()))


def treatment_tree(x: Floats, treated: Floats) -> Any:
    import lightgbm

    from primum.estimate.learners.boosting import REPRODUCIBLE

    settings = REPRODUCIBLE | {"objective": "l2", "num_leaves": 16, "max_depth": 4, "learning_rate": 1.0}
    return lightgbm.train(settings | {"min_data_in_leaf": 10}, lightgbm.Dataset(x, treated), num_boost_round=3)


def log_odds(x: Floats, treated: Floats, alike: float) -> tuple[float, Floats]:
    """Logistic regression of treatment, penalised more as covariates multiply so that noise cannot separate."""
    from sklearn.linear_model import LogisticRegression

    centre, spread = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
    model = LogisticRegression(C=3 / x.shape[1] / alike, solver="newton-cholesky").fit((x - centre) / spread, treated)
    slopes = model.coef_[0] / spread
    return float(model.intercept_[0] - slopes @ centre), slopes
