"""The alternating procedure: minimise, fluctuate the models along all iterates so far, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from primum.data.arrays import Floats
from primum.estimate.noise import SMALLEST_CHANCE
from primum.policies.link import link
from primum.search.pluc.criterion import Criterion
from primum.search.pluc.frank_wolfe import Solution
from primum.search.pluc.problem import ConstrainedProblem, range_of
from primum.study.settings import Study

EDGE = 1e-6
COLLINEAR = 1e-10  # of the largest eigenvalue; weaker directions among the iterates are rounding error
SOLVED = 1e-10  # Newton decrement
BARELY = 1e-8  # a penalty that keeps the fit finite when events are too few to stop it


@dataclass(frozen=True)
class ArmPair:
    """One endpoint on the [0, 1] scale, under the control and one arm. Pairs are those two by patients."""

    y: Floats
    mean: Floats
    clever: Floats  # H: −1/g for the control, and 1/g for the arm
    had: Floats  # 1 for the one of the two that the patient had, if either


def comparison_of(problem: ConstrainedProblem, quantity: int, arm: int) -> ArmPair:
    (stage,), endpoint = problem.training.stages, problem.training.scorer.quantities[quantity].endpoint
    (low, size), pair = range_of(problem.training, quantity), [0, arm]
    clever = np.array([[-1], [1]]) * stage.open[arm] / np.maximum(stage.chance[pair], SMALLEST_CHANCE)
    had = (stage.arm == np.array(pair)[:, None]).astype(float)
    return ArmPair((endpoint.values - low) / size, (endpoint.means[0][pair] - low) / size, clever, had)


def fluctuate(comparison: ArmPair, directions: Floats, mass: Floats) -> Floats:
    """expit(logit μ + H Σ ε_l d_l), with ε from logistic regression, so that each mean[H d_l (Y − μ)] is 0."""
    offsets = logit(np.clip(comparison.mean, EDGE, 1 - EDGE))
    offset = (offsets * comparison.had).sum(axis=0)
    covariates = directions * (comparison.clever * comparison.had).sum(axis=0)
    # Iterates are nearly collinear, so fit in an orthonormal basis of their span.
    values, vectors = np.linalg.eigh((covariates * mass) @ covariates.T)
    kept = values > max(COLLINEAR * values[-1], 1e-20)
    whiten = (vectors[:, kept] / np.sqrt(values[kept])).T
    basis = whiten @ covariates

    epsilon, fitted = np.zeros(len(basis)), expit(offset)
    for _ in range(50):
        score = basis @ (mass * (comparison.y - fitted)) - BARELY * epsilon
        information = (basis * (mass * fitted * (1 - fitted))) @ basis.T + BARELY * np.eye(len(basis))
        step = np.linalg.solve(information, score)
        if score @ step < SOLVED:
            break
        # Damping by the largest move in any log odds keeps Newton's method going downhill.
        largest = np.abs(step @ basis).max()
        epsilon += step * (np.log1p(largest) / largest if largest > 1 else 1)
        fitted = expit(offset + epsilon @ basis)
    return np.asarray(expit(offsets + comparison.clever * (epsilon @ whiten @ directions)))


def alternate(
    first: Solution,
    criterion_of: Callable[[Floats, Floats], Criterion],
    solve: Callable[[Criterion, Floats], Solution],
    problem: ConstrainedProblem,
    arm: int,
    study: Study,
) -> tuple[Solution, Criterion, int]:
    """Continue while consecutive iterates differ by more than γ, in root mean square relative to their size.

    Returns the last iterate, the criterion fluctuated along every iterate including that one, and the rounds taken.
    """
    training, plain = problem.training, criterion_of(problem.benefit[arm], problem.cost[arm])
    outcome, *harms = (comparison_of(problem, quantity, arm) for quantity in range(len(study.endpoints)))

    def correction(comparison: ArmPair, directions: Floats) -> Floats:
        """What the fluctuation adds to the contrast."""
        return np.asarray(np.diff(fluctuate(comparison, directions, plain.mass) - comparison.mean, axis=0)[0])

    solution, iterates, change = first, [first.score], np.inf
    while True:
        scores, cost = np.array(iterates), problem.cost[arm]
        for limit, harm in enumerate(harms):
            counts = problem.shares[limit] * range_of(training, 1 + limit)[1] * training.counted(limit)
            cost = cost + counts * correction(harm, link(scores, plain.beta) * training.counted(limit))
        criterion = criterion_of(problem.benefit[arm] + correction(outcome, scores), cost)
        if change <= study.gamma or len(iterates) > study.max_iter:
            return solution, criterion, len(iterates) - 1
        solution = solve(criterion, solution.weights)
        moved, size = plain.mass @ (solution.score - iterates[-1]) ** 2, plain.mass @ solution.score**2
        change = float(np.sqrt(moved / (size + 1e-300)))
        iterates.append(solution.score)
