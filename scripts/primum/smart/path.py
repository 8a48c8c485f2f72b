"""Rules from the safest to the boldest, under caps on harm and a budget."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from primum.arrays import Bools, Floats
from primum.intervals import UNSEEN_EVENTS
from primum.smart.hinge import trend
from primum.smart.problem import Problem, Rules, constant_rule
from primum.smart.search import Search
from primum.study import Study
from primum.summary import LOOSENING

# A rule's load is how far its worst predicted bound lies past its limit, in units of that limit.
LOADS = np.concatenate([np.linspace(-0.9, -0.5, 5), np.linspace(-0.4, 0.2, 25), [0.3, 0.4, 0.6, 1, np.inf]])
SEARCHED_LOADS = (-0.6, -0.35, -0.15, 0.0, 0.25)
THRESHOLDS = 50
DEAREST = 50.0  # no limit is priced at more than this many times the whole gain


def has_limits(study: Study) -> bool:
    return bool(np.isfinite(study.limits).any())


@dataclass(frozen=True)
class Loads:
    """Predicts each bound from the training rows, so that a rule is not called safe for a small estimate alone."""

    limits: Floats
    variance: Floats  # of the estimate for a rule that treats everyone; it falls with the share treated
    floor: Floats  # the variance that unseen events add
    z: float

    def margin(self, share: Floats | float) -> Floats:
        return np.asarray(self.z * np.sqrt(np.multiply.outer(np.maximum(share, 0), self.variance) + self.floor))

    @property
    def unit(self) -> Floats:
        return np.where(np.isfinite(self.limits), np.maximum(self.limits, self.margin(1.0)), 1.0)

    def of(self, predicted: Floats) -> Floats:
        bounds = predicted[..., 1:] + self.margin(predicted[..., -1])
        return np.asarray(((bounds - self.limits) / self.unit).max(axis=-1))

    def allowance(self, load: float) -> Floats:
        return np.maximum(self.limits + load * self.unit - self.margin(0.5), self.limits / 10)


def loads_of(problem: Problem, study: Study, patients: int) -> Loads:
    inverse = problem.inverse1 * problem.inverse2
    # Of four sequences, a rule and never treating follow two.
    variance = problem.weight @ (inverse[:, None] * problem.residual[:, 1:]) ** 2 / 2
    variance[-1] = 0.25
    floor = np.append(np.full(len(study.caps), UNSEEN_EVENTS * (problem.weight @ inverse / patients) ** 2), 0)
    return Loads(np.array(study.limits), variance / patients, floor, float(ndtri(study.confidence)))


def unrestricted_effects(problem: Problem, prices: Floats) -> Floats:
    """Each endpoint under the policy that is best at these prices, whether or not it is a linear rule."""
    control, treatment, _ = problem.continuation.expect((problem.effect2 @ prices > 0)[:, None] * problem.effect2)
    advantage = problem.effect1 + treatment - control
    return np.asarray(problem.weight @ (control + (advantage @ prices > 0)[:, None] * advantage))


def prices_at(problem: Problem, loads: Loads, load: float) -> Floats:
    """(1, −λ), where λ minimises the Lagrangian dual: max over π of gain − λᵀ(harm − allowance)."""
    from scipy.optimize import minimize

    limited = np.flatnonzero(np.isfinite(loads.limits))
    unit, allowance = loads.unit[limited], loads.allowance(load)[limited]
    size = problem.weight @ (np.abs(problem.effect1[:, 0]) + np.abs(problem.effect2[:, 0])) or 1.0

    def prices(scaled: Floats) -> Floats:
        result = np.eye(problem.y.shape[1])[0]
        result[1 + limited] = -scaled * size / unit
        return np.asarray(result)

    def dual(scaled: Floats) -> tuple[float, Floats]:
        effects = unrestricted_effects(problem, prices(scaled))
        room = (allowance - effects[1 + limited]) / unit
        return effects[0] / size + scaled @ room, room

    bounds = [(0, DEAREST)] * len(limited)
    return prices(minimize(dual, np.full(len(limited), 0.1), jac=True, bounds=bounds, options={"maxfun": 40}).x)


def parallel_rules(z: Floats, rule: Floats, weights: Floats) -> Floats:
    """Coefficients by rules: no one, everyone, the rule, and the rule moved to treat each of many shares."""
    direction = rule[1:] if rule[1:].any() else trend(z, weights)[1:]
    scores, counts = np.unique(z[z[:, 0] > 0, 1:] @ direction, return_counts=True)
    below = np.unique(np.searchsorted(np.cumsum(counts), np.linspace(0, counts.sum(), THRESHOLDS + 1)[1:-1]))
    below = below[below < len(scores) - 1]
    moved = np.vstack([-(scores[below] + scores[below + 1]) / 2, np.tile(direction[:, None], len(below))])
    return np.column_stack([constant_rule(len(rule), False), constant_rule(len(rule), True), rule, moved])


@dataclass(frozen=True)
class Family:
    """What the search finds at one price of harm, with the thresholds of both stages moved."""

    first: Floats
    second: Floats
    otherwise: Floats
    predicted: Floats  # first rules by second rules by endpoints


def family_at(search: Search, prices: Floats) -> Family:
    problem, rules = search.problem, search.rules(prices)
    first = parallel_rules(problem.z1, rules.first, problem.first_weights(prices, rules.second))
    weights = problem.second_stage(prices, None)
    second, otherwise = (parallel_rules(problem.z2, rule, weights) for rule in (rules.second, rules.otherwise))
    treat1, treat2 = (problem.z1 @ first > 0).astype(float), problem.z2 @ second > 0
    parts = (problem.first_stage(endpoint, treat2) for endpoint in np.eye(len(prices)))
    predicted = np.stack([rest.sum(axis=0) + treat1.T @ advantage for rest, advantage in parts], axis=-1)
    return Family(first, second, otherwise, predicted)


class Pool:
    """Every rule that the search and its moved thresholds offer, with its predicted effects."""

    def __init__(self, search: Search, loads: Loads) -> None:
        self.problem = search.problem
        prices = [np.eye(self.problem.y.shape[1])[0], *(prices_at(self.problem, loads, at) for at in SEARCHED_LOADS)]
        self.families = [family_at(search, row) for row in np.unique(prices, axis=0)[::-1]]
        self.predicted = np.concatenate([f.predicted.reshape(-1, f.predicted.shape[-1]) for f in self.families])
        self.starts = np.cumsum([0, *(f.predicted[..., 0].size for f in self.families)])

    def best(self, allowed: Bools) -> Rules:
        """The highest predicted gain among those allowed, or else never treating, which comes first."""
        index = int(np.argmax(np.where(allowed & (self.predicted[:, 0] > 0), self.predicted[:, 0], 0)))
        which = int(np.searchsorted(self.starts, index, side="right")) - 1
        family = self.families[which]
        first, second = divmod(index - self.starts[which], family.second.shape[1])
        chosen = np.ascontiguousarray(family.first[:, first]), np.ascontiguousarray(family.second[:, second])
        return Rules(*chosen, self.no_bolder(family.otherwise, chosen[1]))

    def no_bolder(self, options: Floats, rule: Floats) -> Floats:
        """Off the recommended path no cap is certified, so that rule treats no more patients than the other would."""
        z, weight = self.problem.z2, self.problem.weight
        shares = weight @ (z @ options > 0)
        return np.ascontiguousarray(
            options[:, np.argmax(np.where(shares <= weight @ (z @ rule > 0) + 1e-12, shares, -1))]
        )


def search_path(problem: Problem, study: Study, patients: int) -> tuple[Rules, ...]:
    """The best rule at each load; with no limit, the best rule."""
    search = Search(problem, study.search, study.seed)
    if not has_limits(study):
        return (search.rules(np.eye(problem.y.shape[1])[0]),)
    loads = loads_of(problem, study, patients)
    pool = Pool(search, loads)
    load = loads.of(pool.predicted)
    return tuple(pool.best(load <= level) for level in LOADS)


def search_again(problem: Problem, study: Study, patients: int, tested: Floats, room: Floats) -> tuple[Rules, Floats]:
    """The best rule whose predicted harms pass those of the `tested` fold rules by at most `room`.

    Also gives the gain that the effect models predict from loosening each limit alone.
    """
    limits = np.array(study.limits)
    if not has_limits(study):
        return search_path(problem, study, patients)[0], np.zeros(len(limits))
    pool = Pool(Search(problem, study.search, study.seed), loads_of(problem, study, patients))
    gain, spent = pool.predicted[:, 0], pool.predicted[:, 1:]
    most = tested[1:] + room
    allowed = np.asarray((spent <= most).all(axis=1))
    most[-1] += 0 if np.isfinite(limits[-1]) else np.inf  # only a budget would hold the share back
    looser = [gain[(spent <= most + step).all(axis=1)].max(initial=0) for step in np.diag(LOOSENING * limits)]
    return pool.best(allowed), np.array(looser) - gain[allowed].max(initial=0)
