"""Minimise the criterion at one β along a path of λ, each cell starting from the one before."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from primum.data.arrays import Floats
from primum.policies.atoms import Atoms
from primum.policies.link import link
from primum.search.pluc.criterion import Criterion
from primum.search.pluc.frank_wolfe import Hull, minimise
from primum.search.pluc.slopes import saturating_slopes
from primum.search.pluc.targeting import alternate
from primum.search.prices import Direction, choose_direction
from primum.search.training import Training
from primum.study.settings import Study

SWITCH_LEVELS = (0.2, 0.4, 0.6, 0.75, 0.9, 0.99)  # share of patients whose decision has turned, at each λ
SMOOTH_LEVELS = (0.15, 0.4, 0.8, 1.6, 5.0)  # λΔν/4 for the typical patient
WELL_WITHIN = 0.4  # of the way from the least possible cost to the allowance
TOLERANCE = 1e-6  # of the mean square of the pointwise solution


@dataclass(frozen=True)
class Cell:
    """One solution."""

    multiplier: float  # λ
    scale: float  # the outcome's, within [0, 1]
    criterion: float
    gap: float
    pointwise_minimum: float
    convex: bool
    converged: bool
    steps: int
    rounds: int  # of the alternating procedure
    treated_share: float


@dataclass(frozen=True)
class Path:
    beta: float
    smooth: bool
    cells: tuple[Cell, ...]  # from the highest λ to the lowest
    atoms: Atoms
    weights: Floats  # cells by atoms


def smooth_multipliers(cost: Floats) -> Floats:
    """A smooth policy needs λ up to about 4/Δν before it reaches zero."""
    typical = np.sqrt(np.mean(cost**2))
    return 4 * np.array(SMOOTH_LEVELS) / typical if typical > 1e-9 else np.zeros(1)


def decision_multipliers(benefit: Floats, cost: Floats, mass: Floats, allowance: float) -> Floats:
    """A decision turns at λ = 4Δμ/Δν.

    The path stops once the predicted cost is well within the allowance. At higher prices it would treat
    patients who lose by it, for the sake of a fall in harm that is mostly noise.
    """
    turns = np.flatnonzero((benefit * cost > 0) & (np.abs(cost) > 1e-9))
    turns = turns[np.argsort(benefit[turns] / cost[turns], kind="stable")]
    saved = mass[turns] * np.abs(cost[turns])
    least = mass @ np.minimum(cost, 0)
    turns = turns[np.cumsum(saved[::-1])[::-1] > WELL_WITHIN * (allowance - least)]
    return np.quantile(4 * benefit[turns] / cost[turns], SWITCH_LEVELS) if len(turns) else np.zeros(1)


def project(training: Training) -> tuple[Hull, Floats, Floats]:
    """The hull, each contrast's least-squares weights on its atoms, and the contrasts as those weights fit them."""
    hull = Hull(training.atoms.values(training.x[training.train]), training.mass)
    inverse = hull.quadratic_root[1]
    projection = 2 * (training.contrasts * hull.mass) @ hull.values.T @ inverse.T @ inverse
    return hull, projection, projection @ hull.values


def solve_path(training: Training, study: Study, beta: float, *, smooth: bool) -> Path:
    contrasts, (hull, projection, fitted) = training.contrasts, project(training)
    direction = choose_direction(training, study, fitted)
    cost = direction.cost(fitted[1:])
    multipliers = study.lambdas or (
        smooth_multipliers(cost) if smooth else decision_multipliers(fitted[0], cost, hull.mass, direction.allowance)
    )
    cost_weights = direction.shares[:-1] @ projection[1:]
    cost_weights[0] += direction.shares[-1]
    multipliers, atoms = np.unique(np.append(0.0, multipliers)), training.atoms
    if smooth:  # its ψ runs into ±1, which takes atoms that level off in the same places
        x = training.x[training.train]
        slopes = saturating_slopes(x, fitted[0] - np.outer(multipliers, cost) / 4, hull.mass)
        atoms = Atoms(atoms.slopes + slopes, atoms.boxes)
        hull = Hull(atoms.values(x), hull.mass)

    cells, weights, start = [], [], np.zeros(len(atoms))
    for multiplier in multipliers:
        # A decision reads only ψ's sign, so the outcome may fill less of [0, 1]. Then the hull's
        # edge, which would blunt ψ and move the boundary, stays out of reach.
        reach = np.abs(projection[0] - multiplier / 4 * cost_weights).sum()
        scale = 1.0 if smooth else 1 / max(1.0, 1.5 * float(reach))
        criterion_of = partial(cell_criterion, direction, multiplier, scale, beta, hull.mass)
        criterion, rounds = criterion_of(contrasts), 0
        tolerance = tolerance_for(criterion)
        solve = partial(minimise, hull=hull, tolerance=tolerance)
        solution = solve(criterion, start)
        start = solution.weights
        if study.targeting == "alternating":
            solution, targeted, rounds = alternate(
                solution,
                criterion_of,
                solve,
                training.endpoints,
                training.treated,
                gamma=study.gamma,
                max_iter=study.max_iter,
            )
            criterion = criterion_of(np.array([nuisance.contrast for nuisance in targeted]))
        cell = Cell(
            multiplier=float(multiplier),
            scale=float(scale),
            criterion=float(criterion.value(solution.score)),
            gap=solution.gap,
            pointwise_minimum=float(criterion.pointwise_minimum()),
            convex=criterion.convex,
            converged=bool(solution.gap <= tolerance),
            steps=solution.steps,
            rounds=rounds,
            treated_share=float(hull.mass @ (link(solution.score, beta) if smooth else solution.score > 0)),
        )
        cells.append(cell)
        weights.append(solution.weights)
    return Path(beta, smooth, tuple(reversed(cells)), atoms, np.array(weights[::-1]))


def cell_criterion(
    direction: Direction, multiplier: float, scale: float, beta: float, mass: Floats, contrasts: Floats
) -> Criterion:
    price = multiplier * scale
    return Criterion(
        scale * contrasts[0], price * direction.cost(contrasts[1:]), price * direction.allowance, beta, mass
    )


def tolerance_for(criterion: Criterion) -> float:
    size = float(criterion.mass @ np.clip(criterion.benefit - criterion.penalty / 4, -1, 1) ** 2)
    return max(size * TOLERANCE, 1e-10)
