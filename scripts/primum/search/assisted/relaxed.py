"""The poster's search: solve one stage's relaxed problem at a time, with the other rules fixed."""

from collections.abc import Sequence

import numpy as np

from primum.data.arrays import Floats
from primum.policies.rule import best_arm
from primum.search.assisted.hinge import Hinge
from primum.search.assisted.linear import LinearRules
from primum.search.assisted.objective import Objective, Slopes

MOST_ROUNDS = 6
NEAR_ENOUGH = 0.005  # of what is at stake at a stage


class Relaxed:
    """For one set of training rows, at any prices. Each stage keeps the penalty that suits its first problem."""

    def __init__(self, rules: Sequence[LinearRules], seed: int) -> None:
        self.rules, self.seed = rules, seed
        self.programmes: dict[int, tuple[Hinge, float]] = {}

    def solve(self, k: int, worth: Floats, mass: Floats) -> Floats:
        rules = self.rules[k]
        trend = rules.trend(worth, mass)
        if leaves_nothing(rules, trend, worth, mass):
            return trend
        if k not in self.programmes:
            hinge = Hinge(rules)
            self.programmes[k] = hinge, hinge.choose_penalty(worth, mass, self.seed)
        hinge, penalty = self.programmes[k]
        return hinge.rule(worth, mass, penalty)

    def backwards(self, objective: Objective) -> Slopes:
        """Each stage's best rule for all patients, whatever they had before."""
        slopes, later = list[Floats](), None
        for k in reversed(range(len(self.rules))):
            worth = objective.worth(k, later)
            slopes.insert(0, self.solve(k, worth, objective.training.mass))
            later = self.rules[k].collect(slopes[0], worth)
        return slopes

    def search(self, objective: Objective, start: Slopes) -> list[Slopes]:
        """From `start`, and from each first arm, for a later treatment that pays after only one of them."""
        mass, later = objective.training.mass, range(1, len(start))
        effects = objective.effects
        if all(leaves_nothing(self.rules[k], self.rules[k].trend(effects[k], mass), effects[k], mass) for k in later):
            return [start]  # a rule that can suit every patient suits those who followed the earlier rules
        others, size = self.rules[0].shape
        fixed = [np.outer(arm, np.eye(size)[0]) for arm in np.eye(others + 1)[:, 1:]]
        starts = [start, *(self.sweep(objective, [first, *start[1:]], always=True) for first in fixed)]
        return [self.alternate(objective, slopes) for slopes in starts]

    def alternate(self, objective: Objective, slopes: Slopes) -> Slopes:
        for _ in range(MOST_ROUNDS):
            before, slopes = slopes, self.sweep(objective, slopes)
            if slopes is before:
                break
        return slopes

    def sweep(self, objective: Objective, slopes: Slopes, *, always: bool = False) -> Slopes:
        """Solve each stage again, last first, and keep a step only if the unrelaxed objective gains."""
        for k in reversed(range(len(slopes))):
            rule = self.solve(k, objective.worth_before(k, slopes), objective.mass_at(k, slopes))
            proposal = [*slopes[:k], rule, *slopes[k + 1 :]]
            if always or objective.value(proposal) > objective.value(slopes):
                slopes = proposal
        return slopes


def leaves_nothing(rules: LinearRules, slopes: Floats, worth: Floats, mass: Floats) -> bool:
    """Whether next to every patient gets their best arm, so that no rule could do better."""
    best, worst = best_arm(worth, rules.stage.open)[1], -best_arm(-worth, rules.stage.open)[1]
    return bool(mass @ (best - rules.collect(slopes, worth)) <= NEAR_ENOUGH * mass @ (best - worst))
