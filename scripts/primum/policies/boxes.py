"""Boxes in covariate space: the nodes of shallow trees, as plain data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from primum.data.arrays import Bools, Floats


@dataclass(frozen=True, order=True)
class Condition:
    feature: int
    above: bool  # feature > threshold, or else feature <= threshold
    threshold: float


Box = tuple[Condition, ...]


def inside(boxes: Sequence[Box], x: Floats) -> Bools:
    """Boxes by patients."""
    used = {condition.feature for box in boxes for condition in box}
    columns = {feature: np.ascontiguousarray(x[:, feature]) for feature in used}
    members = np.ones((len(boxes), len(x)), dtype=bool)
    for member, box in zip(members, boxes, strict=True):
        for condition in box:
            column = columns[condition.feature]
            member &= column > condition.threshold if condition.above else column <= condition.threshold
    return members


def narrowed(box: Box, condition: Condition) -> Box:
    """The box with one more condition, which replaces any looser one on the same side."""
    others = (c for c in box if (c.feature, c.above) != (condition.feature, condition.above))
    return tuple(sorted((*others, condition)))


def nodes_of(booster: Any) -> list[Box]:
    """Every distinct node of a LightGBM model's trees."""

    def below(node: dict[str, Any], box: Box) -> Iterator[Box]:
        if "split_feature" in node:
            for side, above in (("left_child", False), ("right_child", True)):
                child = narrowed(box, Condition(node["split_feature"], above, float(node["threshold"])))
                yield child
                yield from below(node[side], child)

    trees = booster.dump_model()["tree_info"]
    return list(dict.fromkeys(box for tree in trees for box in below(tree["tree_structure"], ())))
