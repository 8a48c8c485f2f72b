"""Small decision trees, and the best of them for given rewards."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.policies.boxes import Box, Condition, narrowed


@dataclass(frozen=True)
class Fork:
    feature: int
    threshold: float
    below: "Tree"  # where feature <= threshold
    above: "Tree"


Tree = Fork | bool  # a leaf says whether to treat


def decide(tree: Tree, x: Floats) -> Bools:
    if not isinstance(tree, Fork):
        return np.full(len(x), tree)
    return np.where(x[:, tree.feature] > tree.threshold, decide(tree.above, x), decide(tree.below, x))


def treated_boxes(tree: Tree, box: Box = ()) -> Iterator[Box]:
    if isinstance(tree, Fork):
        for above, branch in ((False, tree.below), (True, tree.above)):
            yield from treated_boxes(branch, narrowed(box, Condition(tree.feature, above, tree.threshold)))
    elif tree:
        yield box


def pruned(tree: Tree, x: Floats) -> Tree:
    """Without the questions that change the decision for none of these patients."""
    if not isinstance(tree, Fork):
        return tree
    decisions = decide(tree, x)
    for simpler in (False, True, tree.below, tree.above):
        if (decide(simpler, x) == decisions).all():
            return pruned(simpler, x)
    above = x[:, tree.feature] > tree.threshold
    return replace(tree, below=pruned(tree.below, x[~above]), above=pruned(tree.above, x[above]))


class Search:
    """Exhaustive search over a list of questions. One Gram matrix holds the rewards of all trees of depth 2."""

    def __init__(self, x: Floats, questions: list[tuple[int, float]], toll: float) -> None:
        """Each question must earn more than `toll`."""
        self.questions, self.toll = questions, toll
        self.answers = np.array([x[:, feature] > threshold for feature, threshold in questions]).reshape(-1, len(x)).T

    def best(self, rewards: Floats, depth: int, rows: Bools | slice = slice(None)) -> tuple[float, Tree]:
        """The tree that treats the greatest sum of rewards among these rows, and that sum less tolls."""
        total = float(rewards[rows].sum())
        leaf = max(total, 0.0), total > 0
        if depth == 0 or not self.questions:
            return leaf
        everyone = np.zeros(len(rewards), dtype=bool)
        everyone[rows] = True

        def fork(question: int) -> tuple[float, Tree]:
            answer = self.answers[:, question]
            (low, below), (high, above) = (self.best(rewards, depth - 1, everyone & side) for side in (~answer, answer))
            return low + high - self.toll, Fork(*self.questions[question], below, above)

        roots = range(len(self.questions)) if depth > 2 else [self.best_root(rewards[rows], self.answers[rows], depth)]
        return max([leaf, *map(fork, roots)], key=lambda found: found[0])

    def best_root(self, rewards: Floats, answers: Bools, depth: int) -> int:
        values = answers.astype(float)
        above = rewards @ values
        below = rewards.sum() - above
        earned = np.maximum(above, 0), np.maximum(below, 0)
        if depth == 2:
            both = (values.T * rewards) @ values
            splits = [(both, above[:, None] - both), (above - both, below[:, None] - (above - both))]
            deeper = [(np.maximum(yes, 0) + np.maximum(no, 0)).max(axis=1) - self.toll for yes, no in splits]
            earned = np.maximum(earned[0], deeper[0]), np.maximum(earned[1], deeper[1])
        return int(np.argmax(earned[0] + earned[1]))
