"""The poster's search, which alternates between the stages, and its two comparators."""

from itertools import combinations_with_replacement

import numpy as np

from primum.arrays import Floats
from primum.errors import StudyError
from primum.smart.hinge import Hinge, best_threshold
from primum.smart.problem import Problem, Rules

MOST_ROUNDS = 6
RESTARTS, POPULATION, GENERATIONS = 6, 60, 60
MSM_DRAWS = 2000
MSM_MOST_INPUTS = 8  # in both rules together

Pair = tuple[Floats, Floats]


class Search:
    """Linear rules for one problem, at any prices of the endpoints."""

    def __init__(self, problem: Problem, method: str, seed: int) -> None:
        self.problem, self.method, self.seed = problem, method, seed
        terms = problem.z1.shape[1] + problem.z2.shape[1] - 2
        if method == "msm" and terms > MSM_MOST_INPUTS:
            raise StudyError(
                f"`search: msm` takes at most {MSM_MOST_INPUTS} terms in both rules together, and these have {terms}. "
                "List fewer in `rule_inputs`, or use `search: relaxed`."
            )
        self.hinges = Hinge(problem.z1), Hinge(problem.z2)
        gain = np.eye(problem.y.shape[1])[0]
        weights = problem.second_stage(gain, None)
        later = self.hinges[1].choose_penalty(weights, seed)
        weights = self.problem.first_weights(gain, self.hinges[1].rule(weights, later))
        self.penalties = self.hinges[0].choose_penalty(weights, seed), later

    def rules(self, prices: Floats) -> Rules:
        otherwise = self.hinges[1].rule(self.problem.second_stage(prices, None), self.penalties[1])
        if self.method == "relaxed":
            pairs = [self.alternate(prices, start) for start in (otherwise, *self.single_arm_rules(prices))]
        elif self.method == "direct":
            pairs = direct_search(self.problem, prices, self.seed)
        else:
            pairs = [marginal_structural_search(self.problem, prices, self.seed)]
        first, second = (np.column_stack(rules) for rules in zip(*pairs, strict=True))
        return Rules(*pairs[int(np.argmax(self.problem.objective(prices, first, second)))], otherwise)

    def single_arm_rules(self, prices: Floats) -> list[Floats]:
        """Further starts, for a second treatment that pays after only one of the first."""
        arms = (np.full(len(self.problem.z1), arm) for arm in (False, True))
        return [self.hinges[1].rule(self.problem.second_stage(prices, arm), self.penalties[1]) for arm in arms]

    def alternate(self, prices: Floats, second: Floats) -> Pair:
        """Solve each stage with the other fixed, keeping a step only if the unrelaxed objective gains."""
        problem = self.problem
        first = self.hinges[0].rule(self.problem.first_weights(prices, second), self.penalties[0])
        for _ in range(MOST_ROUNDS):
            better = self.improve(1, second, problem.second_stage(prices, problem.z1 @ first > 0))
            if better is None:
                break
            second, better = better, self.improve(0, first, self.problem.first_weights(prices, better))
            if better is None:
                break
            first = better
        return first, second

    def improve(self, stage: int, rule: Floats, weights: Floats) -> Floats | None:
        hinge = self.hinges[stage]
        proposal = hinge.rule(weights, self.penalties[stage])
        return proposal if weights @ (hinge.z @ proposal > 0) > weights @ (hinge.z @ rule > 0) else None


def direct_search(problem: Problem, prices: Floats, seed: int) -> list[Pair]:
    """Differential evolution on equation (3) itself, over both rules at once, from several starts."""
    from scipy.optimize import differential_evolution

    split, size = problem.z1.shape[1], problem.z1.shape[1] + problem.z2.shape[1]
    rng, pairs = np.random.default_rng(seed), []
    for _ in range(RESTARTS):
        found = differential_evolution(
            lambda b: -problem.objective(prices, b[:split], b[split:]),
            [(-1, 1)] * size,
            strategy="randtobest1bin",
            init=rng.uniform(-1, 1, (POPULATION, size)),
            maxiter=GENERATIONS,
            tol=1e-3,
            recombination=0.9,
            polish=False,
            vectorized=True,
            updating="deferred",
            rng=rng,
        )
        first, second = found.x[:split].copy(), found.x[split:].copy()
        # A random search seldom hits a threshold that sets only a few patients apart.
        moved = best_threshold(problem.z2, second, problem.second_stage(prices, problem.z1 @ first > 0))
        for later in (second, moved):
            pairs.append((best_threshold(problem.z1, first, problem.first_weights(prices, later)), later))
    return pairs


def marginal_structural_search(problem: Problem, prices: Floats, seed: int) -> Pair:
    """Fit a quadratic in the rules' coefficients to the weighted values of many rules, and take its best."""
    rng = np.random.default_rng(seed)
    first, second = (unit_rules(z.shape[1], rng) for z in (problem.z1, problem.z2))
    follows = (problem.z1 @ first > 0) == problem.treated1[:, None]
    follows &= (problem.z2 @ second > 0) == problem.treated2[:, None]
    weight = problem.weight * problem.inverse1 * problem.inverse2
    totals, mass = np.stack([weight * (problem.y @ prices), weight]) @ follows
    root = np.sqrt(mass)
    surface = np.linalg.lstsq(quadratic(first, second) * root[:, None], totals / np.maximum(root, 1e-12), rcond=None)[0]
    i = j = int(np.argmax(quadratic(first, second) @ surface))
    for _ in range(MOST_ROUNDS):
        i = int(np.argmax(quadratic(first, second[:, [j] * MSM_DRAWS]) @ surface))
        j = int(np.argmax(quadratic(first[:, [i] * MSM_DRAWS], second) @ surface))
    return first[:, i].copy(), second[:, j].copy()


def quadratic(first: Floats, second: Floats) -> Floats:
    b = np.vstack([np.ones(first.shape[1]), first, second])
    return np.column_stack([b[i] * b[j] for i, j in combinations_with_replacement(range(len(b)), 2)])


def unit_rules(size: int, rng: np.random.Generator) -> Floats:
    """Rules spread over the unit sphere, since their scale means nothing."""
    draws = rng.standard_normal((size, MSM_DRAWS))
    return np.asarray(draws / np.linalg.norm(draws, axis=0))
