"""A small decision tree, as the basis of a rule."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from primum.data.arrays import Floats, Ints
from primum.data.encoding import Feature
from primum.data.history import History


class Fork(Struct, frozen=True):
    feature: Feature
    threshold: float
    below: "Fork | int"  # where feature <= threshold
    above: "Fork | int"


Node = Fork | int  # a leaf is the arm to give


class Tree(Struct, frozen=True, tag="tree"):
    """For each arm but the control, the function that is 1 in that arm's leaves and −1 elsewhere."""

    root: Fork | int
    arms: int

    def __len__(self) -> int:
        return self.arms - 1

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(dict.fromkeys(fork.feature for fork in forks(self.root)))

    def values(self, history: History) -> Floats:
        return np.where(leaf_arms(self.root, history) == np.arange(1, self.arms)[:, None], 1.0, -1.0)


def forks(node: Node) -> Iterator[Fork]:
    if isinstance(node, Fork):
        yield node
        yield from forks(node.below)
        yield from forks(node.above)


def leaf_arms(node: Node, history: History) -> Ints:
    if not isinstance(node, Fork):
        return np.full(len(history), node)
    above = history[node.feature] > node.threshold
    return np.where(above, leaf_arms(node.above, history), leaf_arms(node.below, history))
