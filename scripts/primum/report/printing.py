"""A tree or a linear rule in the user's words, with the very digits that are applied."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from primum.data.arrays import Bools
from primum.policies.rule import Rule
from primum.policies.terms import Terms
from primum.policies.tree import Fork, Node, Tree
from primum.report.groups import Patients, guarded_share
from primum.report.names import Names
from primum.report.words import capital


@dataclass(frozen=True)
class Branch:
    """One line of a tree's outline."""

    depth: int
    condition: str
    arm: int | None  # None where more questions follow
    share: str


@dataclass(frozen=True)
class Printed:
    branches: list[Branch] = field(default_factory=list)
    points: dict[str, tuple[float, ...]] = field(default_factory=dict)  # by term, for each arm but the control
    start: tuple[float, ...] = ()  # each of those arms' points before any term
    threshold: float = 0.0  # the control's points
    fills: dict[str, float] = field(default_factory=dict)  # what a blank number counts as


def printed(rule: Rule, patients: Patients, names: Names) -> Printed:
    if isinstance(rule.basis, Tree):
        root, everyone = rule.basis.root, np.ones(len(patients.rows), dtype=bool)
        return Printed([*branches(root, patients, names, everyone, 0)]) if isinstance(root, Fork) else for_all(root)
    assert isinstance(rule.basis, Terms)
    start, *weights = zip(*rule.weights, strict=True)
    points = {names.term(term): row for term, row in zip(rule.basis.terms, weights, strict=True) if any(row)}
    if not points:
        return for_all(int(np.argmax([rule.threshold, *start])))
    numbers = [patients.inputs[feature.column] for feature in rule.basis.features if feature.kind == "number"]
    fills = {names.column(item.column): item.fill for item in numbers if item.features[-1].kind == "blank"}
    return Printed([], points, start, rule.threshold, fills)


def for_all(arm: int) -> Printed:
    return Printed([Branch(0, "All who can have it" if arm else "All", arm, "100%")])


def branches(node: Node, patients: Patients, names: Names, rows: Bools, depth: int) -> Iterator[Branch]:
    """The branches below a node, for the patients in `rows`."""
    if isinstance(node, Fork):
        above = patients.history[node.feature] > node.threshold
        answers = names.answers(patients.inputs[node.feature.column], node.feature, node.threshold)
        for answer, child, side in zip(answers, (node.below, node.above), (rows & ~above, rows & above), strict=True):
            share = guarded_share(patients.share(side), len(rows))
            yield Branch(depth, capital(answer), None if isinstance(child, Fork) else child, share)
            yield from branches(child, patients, names, side, depth + 1)
