"""A row of trees from safest to boldest, shaped by the models' predictions on the training rows alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from primum.arrays import Floats, evenly
from primum.single.limits import Programme, caps_of
from primum.single.path import project
from primum.single.training import Training
from primum.single.tree import Fork, Search, Tree, decide
from primum.study import Study

MOST_ROWS = 3000
MOST_FEATURES = 8
QUESTIONS_PER_FEATURE = 9
PRICE_FACTORS = (0.5, 0.75, 1.0, 1.3, 1.8)  # a tree cannot be as choosy as the programme that set the price
TOLL = 0.01  # of the best gain, for each question that a clinician has to ask
MOST_MOVES = 200
SAFE_END = 0.25  # of each limit: where a row should start


def round_thresholds(values: Floats) -> list[float]:
    """Up to about 50 round numbers, in steps of 1, 2 or 5 times a power of ten, that split the values."""
    low, high = np.quantile(values, [0.1, 0.9])
    if len(distinct := np.unique(values)) == 2:
        low, high = distinct
    rough = ((high - low) or np.ptp(values) or 1.0) / 32
    power = 10.0 ** np.floor(np.log10(rough))
    step = min(size * power for size in (1, 2, 5, 10) if size * power >= rough)
    if (values == np.round(values)).all():
        step = max(step, 1.0)
    spots = np.unique(np.round(np.quantile(values, np.linspace(0.01, 0.99, 50), method="lower") / step))
    return [rounded for spot in spots if values.min() <= (rounded := float(f"{spot * step:.12g}") + 0.0) < values.max()]


@dataclass(frozen=True)
class Shaper:
    x: Floats
    effects: Floats  # predicted gain, and then each limit's cost, times each patient's mass
    room: Floats
    shares: Floats  # of each limit in the one cost that orders the trees
    thresholds: list[list[float]]

    @cached_property
    def questions(self) -> list[tuple[int, float]]:
        return questions_for(self)

    def worth(self, tree: Tree) -> tuple[float, float]:
        totals = self.effects @ decide(tree, self.x)
        return float(totals[0]), float(self.shares @ totals[1:])

    def gain_within_limits(self, tree: Tree) -> float:
        totals = self.effects @ decide(tree, self.x)
        return float(totals[0]) if (totals[1:] <= self.room).all() else 0.0

    def neighbours(self, tree: Tree, *, leaves: bool) -> Iterator[Tree]:
        """With one threshold moved a notch or two, or else with one leaf turned."""
        if not isinstance(tree, Fork):
            yield from [not tree] if leaves else []
            return
        notches = self.thresholds[tree.feature]
        at = notches.index(tree.threshold)
        if not leaves:
            yield from (replace(tree, threshold=near) for near in notches[max(at - 2, 0) : at + 3])
        yield from (replace(tree, below=branch) for branch in self.neighbours(tree.below, leaves=leaves))
        yield from (replace(tree, above=branch) for branch in self.neighbours(tree.above, leaves=leaves))

    def moves(self, tree: Tree, sign: int) -> Iterator[Tree]:
        """Step towards more cost (+1) or less (−1), each time at the best rate of gain to cost."""
        for _ in range(MOST_MOVES):
            gain, cost = self.worth(tree)
            for leaves in (False, True):
                options = [(near, *self.worth(near)) for near in self.neighbours(tree, leaves=leaves)]
                rates = [(near, (g - gain) / abs(c - cost)) for near, g, c in options if sign * (c - cost) > 1e-12]
                if rates := [(near, rate) for near, rate in rates if sign < 0 or rate > 0]:
                    break
            else:
                return
            yield (tree := max(rates, key=lambda option: option[1])[0])

    def reworded(self, tree: Tree) -> Iterator[Tree]:
        """With one question swapped for another, either way round."""
        if isinstance(tree, Fork):
            for question in self.questions:
                yield from (Fork(*question, tree.below, tree.above), Fork(*question, tree.above, tree.below))
            yield from (replace(tree, below=branch) for branch in self.reworded(tree.below))
            yield from (replace(tree, above=branch) for branch in self.reworded(tree.above))

    def narrowings(self, tree: Tree) -> Iterator[Tree]:
        """Yes/no questions have no threshold to move, so only other questions make such a tree safer."""
        while ((self.effects[1:] @ decide(tree, self.x) > SAFE_END * self.room) & (self.room < 1)).any():
            gain, cost = self.worth(tree)
            options = [(near, *self.worth(near)) for near in self.reworded(tree)]
            rates = [(near, (g - gain) / (cost - c)) for near, g, c in options if cost / 4 < c < 0.8 * cost]
            if not rates:
                return
            yield (tree := max(rates, key=lambda option: option[1])[0])

    def row_through(self, tree: Tree) -> list[Tree]:
        safer = [near for near in (tree, *self.moves(tree, -1)) if decide(near, self.x).any()]
        safer += self.narrowings(safer[-1]) if safer else []
        return [*reversed(safer or [tree]), *self.moves(tree, +1)]


def shape_trees(training: Training, study: Study) -> list[Tree]:
    """Optimal trees at a few prices of harm; the row runs through the one that promises the most."""
    fitted = project(training)[2]
    caps = caps_of(training, study)
    plan = Programme(training, study, fitted).solve(caps)
    rows = evenly(fitted.shape[1], MOST_ROWS)
    x, mass = training.x[training.train][rows], training.mass[rows] / training.mass[rows].sum()
    effects = np.vstack([fitted[:, rows], np.ones(len(x))]) * mass
    shares = plan.prices if plan.prices.any() else (caps < 1) / np.maximum(caps, 1e-6)
    thresholds = [round_thresholds(column) for column in x.T]
    shaper = Shaper(x, effects, plan.room, shares, thresholds)

    prices = [factor * plan.prices for factor in (PRICE_FACTORS if plan.prices.any() else [1.0])]
    search = Search(x, shaper.questions, TOLL * plan.gain)
    found = [search.best(effects[0] - price @ effects[1:], study.tree_depth)[1] for price in prices]
    # Where prices leave only all or no one, the tree for half the patients still has thresholds to move.
    worth = effects[0] - plan.prices @ effects[1:]
    centred = worth - mass * np.median(worth / mass)
    found.append(Search(x, search.questions, TOLL * np.abs(centred).sum()).best(centred, study.tree_depth)[1])
    candidates = [shaper.row_through(tree) for tree in dict.fromkeys(found)]
    # Where no tree promises a gain, the longest row can still show how many could safely be treated.
    row = max(candidates, key=lambda trees: (max(map(shaper.gain_within_limits, trees)), len(trees)))
    return [*(tree for tree in row if 0 < decide(tree, x).mean() < 1), True]


def questions_for(shaper: Shaper) -> list[tuple[int, float]]:
    """A spread of thresholds on the features along which the effects vary most."""
    mass = shaper.effects[-1]
    centred = shaper.effects[:-1] - np.outer(shaper.effects[:-1].sum(axis=1), mass)
    centred /= np.abs(centred).sum(axis=1, keepdims=True) + 1e-300
    questions, relevance = [], []
    for feature, notches in enumerate(shaper.thresholds):
        spots = sorted({len(notches) * k // (QUESTIONS_PER_FEATURE + 1) for k in range(1, QUESTIONS_PER_FEATURE + 1)})
        spots = spots[: len(notches)]
        questions.append([(feature, notches[spot]) for spot in spots])
        contrasts = [np.abs(centred @ (shaper.x[:, feature] > notches[spot])).sum() for spot in spots]
        relevance.append(max(contrasts, default=0.0))
    leading = np.argsort(-np.array(relevance), kind="stable")[:MOST_FEATURES]
    return [question for feature in leading for question in questions[feature]]
