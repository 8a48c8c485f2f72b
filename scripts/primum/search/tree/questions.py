"""The questions that a stage's tree may ask, and the trees that differ from a given one in a single place."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from primum.data.arrays import Floats, Ints
from primum.data.encoding import Feature
from primum.data.history import History
from primum.estimate.stage import Stage
from primum.policies.tree import Fork, Node, leaf_arms
from primum.search.tree.exhaustive import Question, TreeSearch

MOST_FEATURES = 8
QUESTIONS_PER_FEATURE = 9


class Questions:
    def __init__(self, stage: Stage, inputs: Sequence[Feature]) -> None:
        self.stage = stage
        notches = {feature: round_thresholds(stage.history[feature][stage.due]) for feature in inputs}
        self.notches = {feature: thresholds for feature, thresholds in notches.items() if thresholds}
        self.all = [question for feature in self.notches for question in self.spread(feature, QUESTIONS_PER_FEATURE)]
        self.answers = self.answers_to(self.all).astype(bool)

    def spread(self, feature: Feature, count: int) -> list[Question]:
        notches = self.notches[feature]
        spots = {len(notches) * k // (count + 1) for k in range(1, count + 1)}
        return [(feature, notches[spot]) for spot in sorted(spots)]

    def answers_to(self, questions: Sequence[Question]) -> Floats:
        answers = [self.stage.history[feature] > threshold for feature, threshold in questions]
        return np.array(answers, dtype=float).reshape(len(questions), len(self.stage.due))

    def leading(self, values: Floats) -> list[Feature]:
        """The features along which any of these values (…, patients) varies most, alone or as one of a pair."""
        values = values.reshape(-1, values.shape[-1])
        values = values - values.mean(axis=1, keepdims=True)
        halves = self.answers_to([self.spread(feature, 1)[0] for feature in self.notches])
        halves -= halves.mean(axis=1, keepdims=True)
        in_pairs = np.max([np.abs(2 * (halves * value) @ halves.T) for value in values], axis=(0, 1), initial=0)
        relevance = dict(zip(self.notches, in_pairs, strict=True))
        for (feature, _), alone in zip(self.all, np.abs(self.answers @ values.T).max(axis=1, initial=0), strict=True):
            relevance[feature] = max(relevance[feature], alone)
        return sorted(relevance, key=lambda feature: -relevance[feature])[:MOST_FEATURES]

    def best_tree(self, rewards: Floats, depth: int, toll: float) -> Node:
        """The best over a spread of thresholds, whose thresholds then climb over the finer notches."""
        leading = set(self.leading(rewards))
        asked = [index for index, (feature, _) in enumerate(self.all) if feature in leading]
        tree = TreeSearch([self.all[index] for index in asked], self.answers[asked], rewards, toll).best(depth)[1]

        def collected(node: Node) -> float:
            return float(np.take_along_axis(rewards, self.given(node)[None], axis=0).sum())

        while (better := max([tree, *self.nudged(tree)], key=collected)) != tree:
            tree = better
        return tree

    def given(self, node: Node) -> Ints:
        """Each patient's arm: the leaf's, where that is open."""
        arm = leaf_arms(node, self.stage.history)
        return np.where(self.stage.open[arm, np.arange(len(arm))], arm, self.stage.reference)

    def nudged(self, node: Node) -> Iterator[Node]:
        """With one threshold moved a notch or two."""
        if isinstance(node, Fork):
            notches = self.notches[node.feature]
            at = notches.index(node.threshold)
            yield from (
                replace(node, threshold=near) for near in notches[max(at - 2, 0) : at] + notches[at + 1 : at + 3]
            )
            yield from regrown(node, self.nudged(node.below), self.nudged(node.above))

    def switched(self, node: Node) -> Iterator[Node]:
        """With another arm in one leaf."""
        if isinstance(node, Fork):
            yield from regrown(node, self.switched(node.below), self.switched(node.above))
        else:
            yield from (arm for arm in range(self.stage.arms) if arm != node)

    def reworded(self, node: Node, questions: Sequence[Question], depth: int) -> Iterator[Node]:
        """With one question swapped for another, or added at a leaf, either way round."""
        branches: list[tuple[Node, Node]] = []
        if isinstance(node, Fork):
            yield from regrown(node, *(self.reworded(side, questions, depth - 1) for side in (node.below, node.above)))
            branches = [(node.below, node.above)]
        elif depth > 0 and node > 0:
            branches = [(node, other) for other in self.switched(node)]
        for one, other in branches:
            yield from (Fork(*question, *sides) for question in questions for sides in ((one, other), (other, one)))


def regrown(fork: Fork, below: Iterator[Node], above: Iterator[Node]) -> Iterator[Node]:
    yield from (replace(fork, below=branch) for branch in below)
    yield from (replace(fork, above=branch) for branch in above)


def pruned(node: Node, history: History) -> Node:
    """Without the questions that change the arm for none of these patients."""
    if not isinstance(node, Fork):
        return node
    arms = leaf_arms(node, history)
    for simpler in (node.below, node.above):
        if (leaf_arms(simpler, history) == arms).all():
            return pruned(simpler, history)
    above = history[node.feature] > node.threshold
    return replace(node, below=pruned(node.below, history.take(~above)), above=pruned(node.above, history.take(above)))


def round_thresholds(values: Floats) -> list[float]:
    """Up to about 50 round numbers, in steps of 1, 2 or 5 times a power of ten, that split the values."""
    if len(distinct := np.unique(values)) < 2:
        return []
    low, high = distinct if len(distinct) == 2 else np.quantile(values, [0.1, 0.9])
    rough = ((high - low) or np.ptp(values)) / 32
    power = 10.0 ** np.floor(np.log10(rough))
    step = min(size * power for size in (1, 2, 5, 10) if size * power >= rough)
    if (values == np.round(values)).all():
        step = max(step, 1.0)
    quantiles = np.quantile(values, np.linspace(0.01, 0.99, 50), method="lower")
    rounded = [float(f"{spot * step:.12g}") + 0.0 for spot in np.unique(np.round(quantiles / step))]
    return [threshold for threshold in rounded if distinct[0] <= threshold < distinct[-1]]
