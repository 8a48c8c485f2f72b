"""Assisted policy search, from the safest rules to the boldest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Floats
from primum.policies.rule import one_hot
from primum.search.assisted.comparators import direct_search, marginal_structural_search
from primum.search.assisted.inputs import linear_rules
from primum.search.assisted.linear import LinearRules
from primum.search.assisted.objective import Objective, Slopes
from primum.search.assisted.relaxed import Relaxed
from primum.search.path import Path, Rules
from primum.search.prices import plan_for, worth_at
from primum.search.training import Training
from primum.study.settings import Study

# A policy's load is how far its worst predicted bound lies past its limit, in units of that limit.
LEVELS = np.concatenate([np.arange(-9, -4) / 10, np.arange(-36, 41) / 80, [0.6, 0.7, 0.85, 1, 1.5, 2, 3, 1000]])
SEARCHED_LOADS = (0.3, 0.0, -0.15, -0.35, -0.6)
SAME_PRICE = 0.005  # a relative difference that is not worth another search
MOST_HALVINGS = 14
BATCH = 16  # policies at a time


def search_path(training: Training, study: Study) -> Path:
    """The best rules at each level of load; with no limit, the best rules."""
    effects = worth_at(training.effects, searched_prices(training))
    rules = linear_rules(training, effects, bends=study.search != "msm")
    relaxed = Relaxed(rules)
    solutions = [search(Objective(training, rules, at), relaxed, study.search) for at in zip(*effects, strict=True)]
    on_path, off_path = zip(*reversed(solutions), strict=True)  # from the highest prices to none
    never = [of.fixed(0) * np.abs(slopes).max() for of, slopes in zip(rules, on_path[0], strict=True)]

    routes = Route(rules, [never, *on_path]).variants()
    places, levels = line_up(training, routes) if len(training.limits) else ([(0, 1.0)], np.zeros(1))
    knots = off_knots = tuple(routes[route].rounded(position) for route, position in places)
    if any(on is not off for on, off in solutions):
        off_routes = Route(rules, [never, *off_path]).variants()
        others = (off_routes[route].rounded(position) for route, position in places)
        off_knots = tuple((on[0], *off[1:]) for on, off in zip(knots, others, strict=True))
    return Path(knots=knots, positions=np.arange(len(knots), dtype=float), levels=levels, off_path=off_knots)


def searched_prices(training: Training) -> Floats:
    """A row of zeros, then the distinct prices that bring the load down to each of those searched."""
    prices = [np.zeros(len(training.limits))]
    for load in SEARCHED_LOADS if len(training.limits) else ():
        found = plan_for(training, load).prices
        if not any(np.allclose(found, known, rtol=SAME_PRICE, atol=0) for known in prices):
            prices.append(found)
    return np.array(prices)


def search(objective: Objective, relaxed: Relaxed, method: str) -> tuple[Slopes, Slopes]:
    """The rules for patients who follow them, and for those who did not."""
    for_all = relaxed.backwards(objective)
    if method == "relaxed":
        found = relaxed.search(objective, for_all)
    else:
        found = direct_search(objective) if method == "direct" else marginal_structural_search(objective)
    best = max(found, key=lambda slopes: float(objective.value(slopes)))
    off_path = in_units_of_gain(objective, for_all)
    return off_path if best is for_all else in_units_of_gain(objective, best), off_path


def in_units_of_gain(objective: Objective, slopes: Slopes) -> Slopes:
    """A rule's scale means nothing, until it is to be mixed with another."""
    scaled = []
    for k, (rules, rule) in enumerate(zip(objective.rules, slopes, strict=True)):
        trend = rules.trend(objective.worth_before(k, slopes), objective.training.mass)
        size, wanted = (float(np.linalg.norm(rules.scores(each))) for each in (rule, trend))
        scaled.append(rule * (wanted or 1.0) / (size or 1.0))
    return scaled


@dataclass(frozen=True)
class Route:
    """Straight lines between the solutions, from never treating at position 0 to the one with no price on harm."""

    rules: Sequence[LinearRules]
    solutions: Sequence[Slopes]

    def variants(self) -> list["Route"]:
        """A coarse rule can only jump, so further routes hold it at either end while the other stages climb."""
        held = [
            (k, end[k])
            for k, of in enumerate(self.rules)
            if of.coarse
            for end in (self.solutions[0], self.solutions[-1])
        ]
        return [self, *(Route(self.rules, [[*s[:k], rule, *s[k + 1 :]] for s in self.solutions]) for k, rule in held)]

    def at(self, positions: Floats) -> Slopes:
        shares = np.maximum(1 - np.abs(positions[..., None] - np.arange(len(self.solutions))), 0)
        return [np.tensordot(shares, np.array(by_price), 1) for by_price in zip(*self.solutions, strict=True)]

    def rounded(self, position: float) -> Rules:
        return tuple(rules.rounded(rule) for rules, rule in zip(self.rules, self.at(np.array(position)), strict=True))

    def predict(self, training: Training, positions: Floats) -> Floats:
        """The gain and the load at each position."""
        parts = []
        for batch in np.array_split(positions, -(-len(positions) // BATCH)):
            pairs = zip(self.rules, self.at(batch), strict=True)
            chances = [one_hot(rules.arms(slopes), rules.stage.arms) for rules, slopes in pairs]
            totals = training.totals(chances)
            parts.append([totals[:, 0], training.loads(totals, training.variances(chances))])
        return np.hstack(parts)

    def trace(self, training: Training) -> Floats:
        """Positions, with the gain and the load at each. A step that skips a level is halved."""
        positions = np.arange(2 * len(self.solutions) - 1) / 2
        traced = np.vstack([positions, self.predict(training, positions)])
        for _ in range(MOST_HALVINGS):
            skips = np.flatnonzero(np.abs(np.diff(np.searchsorted(LEVELS[:-1], traced[2]))) > 1)
            if len(skips) == 0:
                break
            halves = (traced[0, skips] + traced[0, skips + 1]) / 2
            traced = np.insert(traced, skips + 1, np.vstack([halves, self.predict(training, halves)]), axis=1)
        return traced


def line_up(training: Training, routes: Sequence[Route]) -> tuple[list[tuple[int, float]], Floats]:
    """The route and position that gain most at each level, and those levels."""
    traces = [route.trace(training) for route in routes]
    places = [(index, position) for index, traced in enumerate(traces) for position in traced[0].tolist()]
    _, gains, loads = np.hstack(traces)
    allowed = (np.searchsorted(LEVELS[:-1], loads) <= np.arange(len(LEVELS))[:, None]) & (gains > 0)
    if not allowed.any():
        return [(0, traces[0][0, -1])], LEVELS[-1:]
    best = np.where(allowed.any(axis=1), np.argmax(allowed * gains, axis=1), -1)
    changes = np.flatnonzero(np.diff(best, prepend=-1))
    return [places[index] for index in best[changes]], LEVELS[changes]
