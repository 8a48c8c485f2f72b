"""The poster's search, which alternates between the stages, and its two comparators."""

from itertools import combinations_with_replacement

import numpy as np

from primum.arrays import Floats
from primum.errors import StudyError
from primum.smart.hinge import Hinge, best_threshold
from primum.smart.problem import Problem, Rules

MOST_ROUNDS = 6
MSM_DRAWS = 2000
MSM_MOST_INPUTS = 8  # in both rules together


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
        weights = self.first_weights(gain, self.hinges[1].rule(weights, later))
        self.penalties = self.hinges[0].choose_penalty(weights, seed), later

    def first_weights(self, prices: Floats, second: Floats) -> Floats:
        return self.problem.first_stage(prices, self.problem.z2 @ second[:, None] > 0)[1][:, 0]

    def rules(self, prices: Floats) -> Rules:
        otherwise = self.hinges[1].rule(self.problem.second_stage(prices, None), self.penalties[1])
        if self.method == "relaxed":
            return Rules(*self.alternate(prices, otherwise), otherwise)
        comparator = direct_search if self.method == "direct" else marginal_structural_search
        return Rules(*comparator(self.problem, prices, self.seed), otherwise)

    def alternate(self, prices: Floats, second: Floats) -> tuple[Floats, Floats]:
        """Solve each stage with the other fixed, keeping a step only if the unrelaxed objective gains."""
        problem = self.problem
        first = self.hinges[0].rule(self.first_weights(prices, second), self.penalties[0])
        for _ in range(MOST_ROUNDS):
            better = self.improve(1, second, problem.second_stage(prices, problem.z1 @ first > 0))
            if better is None:
                break
            second, better = better, self.improve(0, first, self.first_weights(prices, better))
            if better is None:
                break
            first = better
        return first, second

    def improve(self, stage: int, rule: Floats, weights: Floats) -> Floats | None:
        hinge = self.hinges[stage]
        proposal = hinge.rule(weights, self.penalties[stage])
        return proposal if weights @ (hinge.z @ proposal > 0) > weights @ (hinge.z @ rule > 0) else None


def direct_search(problem: Problem, prices: Floats, seed: int) -> tuple[Floats, Floats]:
    """Differential evolution on equation (3) itself, over both rules at once."""
    from scipy.optimize import differential_evolution

    split, size = problem.z1.shape[1], problem.z1.shape[1] + problem.z2.shape[1]
    rng = np.random.default_rng(seed)
    found = differential_evolution(
        lambda b: -problem.objective(prices, b[:split], b[split:]),
        [(-1, 1)] * size,
        init=rng.uniform(-1, 1, (60, size)),
        maxiter=150,
        tol=1e-4,
        recombination=0.9,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=rng,
    )
    first, second = found.x[:split], found.x[split:]
    second = best_threshold(problem.z2, second, problem.second_stage(prices, problem.z1 @ first > 0) * problem.z2[:, 0])
    advantage = problem.first_stage(prices, problem.z2 @ second[:, None] > 0)[1][:, 0]
    return best_threshold(problem.z1, first, advantage * problem.z1[:, 0]), second


def marginal_structural_search(problem: Problem, prices: Floats, seed: int) -> tuple[Floats, Floats]:
    """Fit a quadratic in the rules' coefficients to the weighted values of many rules, and take its best."""
    rng = np.random.default_rng(seed)
    first, second = (unit_rules(z.shape[1], rng) for z in (problem.z1, problem.z2))
    follows = (problem.z1 @ first > 0) == problem.treated1[:, None]
    follows &= (problem.z2 @ second > 0) == problem.treated2[:, None]
    weight = problem.weight * problem.inverse1 * problem.inverse2
    totals, mass = np.stack([weight * (problem.y @ prices), weight]) @ follows
    b = np.vstack([np.ones(MSM_DRAWS), first, second])
    polynomial = np.column_stack([b[i] * b[j] for i, j in combinations_with_replacement(range(len(b)), 2)])
    root = np.sqrt(mass)
    surface = np.linalg.lstsq(polynomial * root[:, None], totals / np.maximum(root, 1e-12), rcond=None)[0]
    best = int(np.argmax(polynomial @ surface))
    return first[:, best], second[:, best]


def unit_rules(size: int, rng: np.random.Generator) -> Floats:
    """Rules spread over the unit sphere, since their scale means nothing."""
    draws = rng.standard_normal((size, MSM_DRAWS))
    return np.asarray(draws / np.linalg.norm(draws, axis=0))
