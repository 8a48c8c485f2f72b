"""Minimise each arm's criterion along a path of λ, each cell starting from the one before."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from primum.data.arrays import Floats
from primum.estimate.folds import subsample
from primum.policies.atoms import Atoms, Slope
from primum.policies.rule import Rule, chances_from
from primum.search.path import Path
from primum.search.pluc.criterion import Criterion
from primum.search.pluc.dictionary import choose_atoms
from primum.search.pluc.frank_wolfe import Hull, Solution, minimise
from primum.search.pluc.line_up import decision_candidates, exposure_of, smooth_candidates
from primum.search.pluc.multipliers import decision_multipliers, smooth_multipliers
from primum.search.pluc.problem import ConstrainedProblem, problem_of
from primum.search.pluc.slopes import saturating_slopes, tie_breaker
from primum.search.pluc.targeting import alternate
from primum.search.training import Training
from primum.study.settings import Study

TOLERANCE = 1e-6  # of the mean square of the pointwise solution
SMOOTH_ROWS = 800  # a smooth function of the models' predictions needs few
TIE_BREAK = 1e-3  # of ψ's size


def search_paths(training: Training, study: Study, betas: Sequence[float], *, floors: bool) -> list[Path]:
    """The yes/no rule's path, and the smooth policy's at each β.

    σ_β′(0) is the same for every β, and so is the sign of ψ: the yes/no rule needs only β = 0.
    With `floors`, each cell also gives its pointwise minimum.
    """
    problem, (features,) = problem_of(training), training.inputs
    history = training.stages[0].history
    x = history.matrix(features)
    atoms = choose_atoms(history, features, (problem.benefit[1:], problem.cost[1:]), training.mass)
    grid = Grid(
        problem,
        Atoms(features, (tie_breaker(x), *atoms.slopes), atoms.boxes),
        [()] * (len(problem.open) - 1),
        study,
        floors,
    )
    benefit, cost = grid.fitted(problem.benefit), grid.fitted(problem.cost)
    given = None if study.lambdas is None else np.unique([0, *study.lambdas])
    steps = decision_multipliers(benefit, cost, problem.open, training.mass, problem.allowance)
    decision = grid.path(steps if given is None else given, None)
    if not betas:
        return [decision]
    # A smooth policy's ψ runs into ±1, which takes atoms that level off in the same places.
    steps = smooth_multipliers(cost) if given is None else given
    rows = np.arange(len(x))
    rows = subsample(rows, SMOOTH_ROWS, study.seed) if study.targeting == "none" else rows
    problem, pointwise = problem.take(rows), benefit[1:, rows] - steps[:, None, None] / 4 * cost[1:, rows]
    own = [saturating_slopes(x[rows], targets, problem.training.mass) for targets in pointwise.swapaxes(0, 1)]
    grid = Grid(problem, atoms, own, study, floors)
    return [decision, *(grid.path(steps, beta) for beta in betas)]


class Grid:
    """The cells that share one set of atoms: `common` ones, and for each arm some slopes of its `own`."""

    def __init__(
        self, problem: ConstrainedProblem, common: Atoms, own: Sequence[tuple[Slope, ...]], study: Study, floors: bool
    ) -> None:
        self.problem, self.study, self.floors = problem, study, floors
        self.atoms = Atoms(common.features, sum(own, common.slopes), common.boxes)
        self.values = self.atoms.values(problem.training.stages[0].history)
        self.arms = range(1, len(problem.open))
        owner = np.repeat([0, *self.arms, 0], [1 + len(common.slopes), *map(len, own), len(common.boxes)])
        self.used = {arm: (owner == 0) | (owner == arm) for arm in self.arms}
        self.hulls = {arm: Hull(self.values[used], problem.mass(arm)) for arm, used in self.used.items()}
        self.starts: dict[tuple[int, float], Floats] = {}  # by arm and λ: the solution at the β before

    def on_all_atoms(self, by_arm: Sequence[Floats]) -> Floats:
        weights = np.zeros((len(self.arms), len(self.values)))
        for arm, own in zip(self.arms, by_arm, strict=True):
            weights[arm - 1, self.used[arm]] = own
        return weights

    def projection(self, effects: Floats) -> Floats:
        """Each arm's least-squares weights on the atoms."""
        return self.on_all_atoms([self.hulls[arm].nearest(effects[arm]) for arm in self.arms])

    def fitted(self, effects: Floats) -> Floats:
        """The effects as far as the rule's inputs can follow them."""
        return np.vstack([effects[0], self.projection(effects) @ self.values])

    def path(self, multipliers: Floats, beta: float | None) -> Path:
        """`beta` is None for the yes/no rule."""
        problem, mass = self.problem, self.problem.training.mass
        benefit, cost = self.projection(problem.benefit), self.projection(problem.cost)
        weights, cells = [np.zeros(benefit.shape)], []
        for multiplier in multipliers:
            # A decision reads only the order of the ψ, so the outcome may fill less of [0, 1]. Then the hull's
            # edge, which would blunt ψ and move the boundary, stays out of reach.
            reach = np.abs(benefit - multiplier / 4 * cost).sum(axis=1).max()
            scale = 1 / max(1.0, 1.5 * float(reach)) if beta is None else 1.0
            solved = [self.solve(arm, float(multiplier), scale, beta or 0.0, weights[-1][arm - 1]) for arm in self.arms]
            weights.append(self.on_all_atoms([solution.weights for solution, _ in solved]))
            cells.append(cell_of(float(multiplier), scale, [cell for _, cell in solved]))
        knots = np.array([weights[-1], *weights[:0:-1]])
        thresholds = np.zeros(len(knots))
        if beta is None:  # the path begins by lowering a threshold on the ψ of the highest λ
            knots[:, :, 1] += TIE_BREAK * np.abs(knots @ self.values).mean(axis=(1, 2))[:, None]
            thresholds[0] = max((knots[0] @ self.values).max(), 0)
        else:  # or by rising from the constant −1
            knots[0] = -np.eye(len(self.atoms))[0]
        scores = np.empty((len(knots), *problem.open.shape))
        scores[:, 0], scores[:, 1:] = thresholds[:, None], knots @ self.values
        exposure = exposure_of(problem.cost, problem.open, mass) * mass
        line_up = decision_candidates if beta is None else partial(smooth_candidates, beta=beta)
        positions, levels = line_up(scores, problem.open, exposure)
        shares = chances_from(scores, problem.open, beta)[:, 1:].sum(axis=1) @ mass
        cells = [cell | {"treated_share": float(s)} for cell, s in zip([cells[-1], *cells[::-1]], shares, strict=True)]
        rules = tuple((Rule.of(self.atoms, *knot, beta),) for knot in zip(knots, thresholds, strict=True))
        path = Path(knots=rules, positions=positions, levels=levels, cells=tuple(cells))
        return path if len(problem.shares) else path.starting_at(len(levels) - 1)

    def solve(
        self, arm: int, multiplier: float, scale: float, beta: float, start: Floats
    ) -> tuple[Solution, dict[str, Any]]:
        problem, hull = self.problem, self.hulls[arm]

        def criterion_of(benefit: Floats, cost: Floats) -> Criterion:
            price = multiplier * scale
            return Criterion(scale * benefit, price * cost, price * problem.allowance / len(self.arms), beta, hull.mass)

        criterion, rounds = criterion_of(problem.benefit[arm], problem.cost[arm]), 0
        size = float(hull.mass @ np.clip(criterion.benefit - criterion.penalty / 4, -1, 1) ** 2)
        tolerance = max(size * TOLERANCE, 1e-10)
        solve = partial(minimise, hull=hull, tolerance=tolerance)
        solution = solve(criterion, self.starts.get((arm, multiplier), start[self.used[arm]]))
        self.starts[arm, multiplier] = solution.weights
        if self.study.targeting == "alternating":
            solution, criterion, rounds = alternate(solution, criterion_of, solve, problem, arm, self.study)
        return solution, {
            "criterion": criterion.value(solution.score) if rounds else solution.value,
            "gap": solution.gap,
            **({"pointwise_minimum": criterion.pointwise_minimum()} if self.floors else {}),
            "convex": criterion.convex,
            "converged": bool(solution.gap <= tolerance),
            "steps": solution.steps,
            "rounds": rounds,
        }


def cell_of(multiplier: float, scale: float, by_arm: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The arms' criteria add up."""
    combine = {"convex": all, "converged": all, "rounds": max}
    totals = {key: combine.get(key, sum)(cell[key] for cell in by_arm) for key in by_arm[0]}  # type: ignore[operator]
    return {"multiplier": multiplier, "scale": scale, **totals}
