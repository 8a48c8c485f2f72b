"""The alternating procedure: minimise, fluctuate the nuisances along all iterates so far, and repeat."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from primum.data.arrays import Floats
from primum.estimate.scores import Nuisance, own_arm
from primum.policies.link import link
from primum.search.pluc.criterion import Criterion
from primum.search.pluc.frank_wolfe import Solution
from primum.search.training import Observed

EDGE = 1e-6
COLLINEAR = 1e-10  # of the largest eigenvalue; weaker directions among the iterates are rounding error
SOLVED = 1e-10  # Newton decrement
BARELY = 1e-8  # a penalty that keeps the fit finite when events are too few to stop it


def fluctuate(endpoint: Observed, treated: Floats, directions: Floats, mass: Floats) -> Nuisance:
    """expit(logit μ + H Σ ε_l d_l), with ε from logistic regression, so that each mean[H d_l (Y − μ)] is 0."""
    signed = np.array([-1.0, 1.0]) / endpoint.initial.chance
    offsets = logit(np.clip(endpoint.initial.mean, EDGE, 1 - EDGE))
    mass = np.where(np.isnan(endpoint.y), 0, mass)
    y, offset, covariates = np.nan_to_num(endpoint.y), own_arm(offsets, treated), directions * own_arm(signed, treated)
    # Iterates are nearly collinear, so fit in an orthonormal basis of their span.
    values, vectors = np.linalg.eigh((covariates * mass) @ covariates.T)
    kept = values > max(COLLINEAR * values[-1], 1e-20)
    whiten = (vectors[:, kept] / np.sqrt(values[kept])).T
    basis = whiten @ covariates

    epsilon, fitted = np.zeros(len(basis)), expit(offset)
    for _ in range(50):
        score = basis @ (mass * (y - fitted)) - BARELY * epsilon
        information = (basis * (mass * fitted * (1 - fitted))) @ basis.T + BARELY * np.eye(len(basis))
        step = np.linalg.solve(information, score)
        if score @ step < SOLVED:
            break
        # Damping by the largest move in any log odds keeps Newton's method going downhill.
        largest = np.abs(step @ basis).max()
        epsilon += step * (np.log1p(largest) / largest if largest > 1 else 1)
        fitted = expit(offset + epsilon @ basis)
    return Nuisance(expit(offsets + signed * (epsilon @ whiten @ directions)[:, None]), endpoint.initial.chance)


def alternate(
    first: Solution,
    criterion_of: Callable[[Floats], Criterion],
    solve: Callable[[Criterion, Floats], Solution],
    endpoints: tuple[Observed, ...],
    treated: Floats,
    *,
    gamma: float,
    max_iter: int,
) -> tuple[Solution, list[Nuisance], int]:
    """Continue while consecutive iterates differ by more than γ, in root mean square relative to their size.

    The outcome is the first endpoint. Returns the last iterate, the nuisances fluctuated along every
    iterate including that one, and the number of rounds.
    """
    plain = criterion_of(np.array([endpoint.initial.contrast for endpoint in endpoints]))
    solution, iterates, change = first, [first.score], np.inf
    while True:
        scores = np.array(iterates)
        directions = [scores, *[link(scores, plain.beta)] * (len(endpoints) - 1)]
        targeted = [fluctuate(e, treated, d, plain.mass) for e, d in zip(endpoints, directions, strict=True)]
        if change <= gamma or len(iterates) > max_iter:
            return solution, targeted, len(iterates) - 1
        solution = solve(criterion_of(np.array([nuisance.contrast for nuisance in targeted])), solution.weights)
        moved, size = plain.mass @ (solution.score - iterates[-1]) ** 2, plain.mass @ solution.score**2
        change = float(np.sqrt(moved / (size + 1e-300)))
        iterates.append(solution.score)
