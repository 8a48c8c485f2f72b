"""What a search returns: policies from safest to boldest."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from primum.data.arrays import Floats, Ints
from primum.policies.rule import Rule

Rules = tuple[Rule, ...]  # one for each stage


@dataclass(frozen=True, kw_only=True)
class Path:
    """Candidates lie at or between knots. Between two knots, which then share a basis, weights are interpolated.

    `levels` lines up the paths of different folds and of the refit: at any level, a path offers its boldest candidate
    that is not above it, or else its first. The last candidate is the best policy with no limit.
    """

    knots: tuple[Rules, ...]
    positions: Floats  # of each candidate: 2.25 is a quarter of the way from knot 2 to knot 3
    levels: Floats  # of each candidate: increasing, and on a grid that every fold shares
    # For each knot, the rules for patients who did not get what an earlier rule said. Without them, the knot's own.
    off_path: tuple[Rules, ...] = ()
    cells: tuple[dict[str, Any], ...] = ()  # for each knot, plain numbers on how the search found it

    @cached_property
    def weights(self) -> list[list[Floats]]:
        """By stage and knot."""
        return [[np.array(rule.weights) for rule in rules] for rules in zip(*self.knots, strict=True)]

    def candidates_at(self, levels: Floats) -> Ints:
        return np.asarray(np.maximum(np.searchsorted(self.levels, levels, side="right") - 1, 0))

    def locate(self, candidates: Ints) -> tuple[Ints, Floats]:
        """The knot at or before each candidate, and how far it is towards the next."""
        knot = self.positions[candidates].astype(np.int64)
        return knot, self.positions[candidates] - knot

    def rules(self, candidate: int) -> Rules:
        (knot,), (along,) = self.locate(np.array([candidate]))
        if along == 0:
            return self.knots[knot]
        return tuple(between(*pair, along) for pair in zip(self.knots[knot], self.knots[knot + 1], strict=True))

    def starting_at(self, candidate: int) -> "Path":
        return replace(self, positions=self.positions[candidate:], levels=self.levels[candidate:])


def between(before: Rule, after: Rule, along: float) -> Rule:
    weights = (1 - along) * np.array(before.weights) + along * np.array(after.weights)
    return Rule.of(before.basis, weights, (1 - along) * before.threshold + along * after.threshold, before.beta)
