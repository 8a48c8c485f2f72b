"""The poster's search: solve one stage's relaxed problem at a time, with the other rules fixed."""

from collections.abc import Sequence

from primum.data.arrays import Floats
from primum.search.assisted.hinge import Hinge
from primum.search.assisted.linear import NEAR_ENOUGH, LinearRules
from primum.search.assisted.objective import Objective, Slopes

MOST_ROUNDS = 6
SUITS_ALL = 0.02  # a regret


class Relaxed:
    """For one set of training rows, at any prices."""

    def __init__(self, rules: Sequence[LinearRules]) -> None:
        self.rules, self.hinges = rules, [Hinge(of_stage) for of_stage in rules]

    def solve(self, k: int, worth: Floats, mass: Floats) -> Floats:
        rules = self.rules[k]
        trend = rules.trend(worth, mass)
        if rules.regret(trend, worth, mass) <= NEAR_ENOUGH:  # no rule could do better
            return trend
        return self.hinges[k].rule(worth, mass)

    def backwards(self, objective: Objective) -> Slopes:
        """Each stage's best rule for all patients, whatever they had before."""
        slopes, later = list[Floats](), None
        for k in reversed(range(len(self.rules))):
            predicted, worth = objective.worth(k, later)
            slopes.insert(0, self.solve(k, worth, objective.training.mass))
            later = self.rules[k].collect(slopes[0], predicted)
        return slopes

    def search(self, objective: Objective, start: Slopes) -> list[Slopes]:
        """From `start`, and from each first arm, for a later treatment that pays after only one of them."""
        mass, later = objective.training.mass, zip(self.rules[1:], objective.effects[1:], strict=True)
        if all(rules.least_regret(effects, mass) <= SUITS_ALL for rules, effects in later):
            return [start]  # a rule that can suit every patient suits those who followed the earlier rules
        fixed = map(self.rules[0].fixed, range(self.rules[0].stage.arms))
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
