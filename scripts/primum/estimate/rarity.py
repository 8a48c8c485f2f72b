"""Where one arm was seldom given: a search of tails, boxes and a trend in the covariates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, rel_entr

from primum.data.arrays import Bools, Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.intervals import design_effect
from primum.policies.atoms import Slope, slope_values
from primum.policies.boxes import Box, Condition, inside, nodes_of
from primum.policies.support import Region

FALSE_ALARM = 0.01
THRESHOLDS_SEARCHED = 20.0  # in effect, along one number
SELDOM = 0.25  # of an arm's usual share
WIDEST_ODDS = 99.0  # times an arm's usual odds: chances of 0.01 and 0.99 where half have it


@dataclass(frozen=True)
class Rarity:
    """Where one arm was seldom given: in boxes, or at the far end of a smooth trend."""

    usual: float
    boxes: tuple[Box, ...] = ()
    shares: tuple[float, ...] = ()  # who had the arm, in each box
    trend: Slope | None = None  # the arm's log odds

    def region(self, x: Floats, least: float) -> Region:
        """Where its chance is under `least`, or next to nothing."""
        least = max(min(least, SELDOM * self.usual), least_chance(self.usual))
        boxes = tuple(box for box, share in zip(self.boxes, self.shares, strict=True) if share < least)
        if self.trend is None:
            return Region(boxes)
        margin = Slope(self.trend.intercept - float(logit(least)), self.trend.features, self.trend.coefficients)
        return Region(boxes, (margin,) if (slope_values((margin,), x) < 0).any() else ())

    def kinds(self, x: Floats) -> Ints:
        """For each patient, the first box that holds them, counted from 1; or else 0."""
        return np.asarray(np.vstack([np.zeros(len(x), dtype=bool), inside(self.boxes, x)]).argmax(axis=0))


def least_chance(usual: float) -> float:
    return float(expit(logit(usual) - np.log(WIDEST_ODDS)))


def rarity_of(x: Floats, given: Bools, nodes: list[Box], sampling: Sampling) -> Rarity:
    usual = float(given.mean())
    if x.shape[1] == 0 or usual in (0, 1):
        return Rarity(usual) if usual else Rarity(0.5, ((),), (0.0,))  # the empty box holds everyone
    # Where whole clusters got one arm, a box without it is far less of a surprise.
    alike = design_effect(given.astype(float), sampling)
    suspects = seldom_boxes(x, given, nodes, alike)
    others = ~np.any([np.zeros(len(x), dtype=bool), *(member for _, member in suspects)], axis=0)
    if not suspects and not may_run_low(x, given):
        return Rarity(usual)
    trend = log_odds(x[others], given[others], alike)
    expected = expit(slope_values((trend,), x)[0])
    boxes, shares, left = [], [], np.ones(len(x), dtype=bool)
    for box, member in suspects:
        # A corner where a smooth trend makes the arm rare is left to the trend; a sudden gap is not.
        if (new := member & left).any():
            share, foreseen = given[new].mean(), expected[new].mean()
            if share < SELDOM * foreseen and surprise(new.sum(), share, foreseen) > alike * surprise_needed(box, x):
                boxes.append(box)
                shares.append(float(given[member].mean()))
                left &= ~member
    if (left != others).any():
        trend = log_odds(x[left], given[left], alike)
    reaches = (expit(slope_values((trend,), x[left])) < SELDOM * usual).any()
    return Rarity(usual, tuple(boxes), tuple(shares), trend if reaches else None)


def may_run_low(x: Floats, given: Bools) -> bool:
    """Whether a straight line through the arm's share falls to half the usual. If not, no log odds will fall far."""
    centred = x - x.mean(axis=0)
    gram = centred.T @ centred
    slopes = np.linalg.solve(gram + np.diag(1e-6 * np.diag(gram) + 1e-300), centred.T @ given)
    return bool((centred @ slopes).min() < -given.mean() / 2)


def surprise(count: Any, share: Any, expected: float) -> Any:
    """The log likelihood ratio of a share among `count` patients, against the share expected."""
    return count * (rel_entr(share, expected) + rel_entr(1 - share, 1 - expected))


def surprise_needed(box: Box, x: Floats) -> float:
    """Minus the log of the chance below which a box is no accident of the search."""
    numbers = sum(not np.isin(x[:100, condition.feature], (0, 1)).all() for condition in box)
    return float(len(box) * np.log(2 * x.shape[1]) + numbers * np.log(THRESHOLDS_SEARCHED) - np.log(FALSE_ALARM))


def seldom_boxes(x: Floats, given: Bools, nodes: list[Box], alike: float) -> list[tuple[Box, Bools]]:
    """Tails and nodes of trees in which the arm is seldom given, beyond chance. The most surprising come first."""
    boxes = [box for feature in range(x.shape[1]) for box in seldom_tails(feature, x[:, feature], given)]
    boxes += nodes
    found = []
    for box, member in zip(boxes, inside(boxes, x), strict=True):
        if member.any() and (share := given[member].mean()) < SELDOM * given.mean():
            beyond_chance = surprise(member.sum(), share, given.mean()) - alike * surprise_needed(box, x)
            if beyond_chance > 0:
                found.append((beyond_chance, box, member))
    return [(box, member) for _, box, member in sorted(found, key=lambda item: -item[0])]


def seldom_tails(feature: int, values: Floats, given: Bools) -> list[Box]:
    """At each end: the longest tail without the arm, and the most surprising one in which it is seldom."""
    order = np.argsort(values)
    ordered, had = values[order], np.cumsum(given[order])
    cuts = np.flatnonzero(np.diff(ordered) > 0)
    usual, boxes = had[-1] / len(had), []
    for above, count, events in ((False, cuts + 1, had[cuts]), (True, len(had) - cuts - 1, had[-1] - had[cuts])):
        for allowed in (events == 0, events < SELDOM * usual * count):
            if allowed.any():
                cut = cuts[allowed][np.argmax(surprise(count[allowed], events[allowed] / count[allowed], usual))]
                boxes.append((Condition(feature, above, float(ordered[cut] + ordered[cut + 1]) / 2),))
    return list(dict.fromkeys(boxes))


def tree_nodes(x: Floats, given: Bools) -> list[Box]:
    import lightgbm

    from primum.estimate.learners.boosting import REPRODUCIBLE

    if x.size == 0:
        return []
    settings = REPRODUCIBLE | {"objective": "l2", "num_leaves": 16, "max_depth": 4, "learning_rate": 1.0}
    settings |= {"min_data_in_leaf": 10, "min_gain_to_split": 10 * given.var()}
    return nodes_of(lightgbm.train(settings, lightgbm.Dataset(x, given.astype(float)), num_boost_round=3))


def log_odds(x: Floats, given: Bools, alike: float) -> Slope:
    """Logistic regression, penalised more as covariates multiply so that noise cannot separate."""
    from sklearn.linear_model import LogisticRegression

    if given.all() or not given.any():
        return Slope(float(logit((given.sum() + 0.5) / (len(given) + 1))), (), ())
    centre, spread = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
    model = LogisticRegression(C=3 / x.shape[1] / alike, solver="newton-cholesky", tol=1e-3)
    slopes = model.fit((x - centre) / spread, given).coef_[0] / spread
    return Slope(float(model.intercept_[0] - slopes @ centre), tuple(range(len(slopes))), tuple(slopes.tolist()))
