"""The two searches that the poster compares its own with."""

from itertools import combinations_with_replacement

import numpy as np

from primum.data.arrays import Floats
from primum.estimate.quantities import GAIN
from primum.search.assisted.objective import Objective, Slopes
from primum.study.errors import StudyError

RESTARTS, POPULATION, GENERATIONS = 6, 60, 60
MSM_DRAWS, MSM_ROUNDS = 2000, 6
MSM_MOST_TERMS = 8  # in all the rules together


def direct_search(objective: Objective) -> list[Slopes]:
    """Differential evolution on equation (3) itself, over all rules at once, from several starts."""
    from scipy.optimize import differential_evolution

    ends = np.cumsum([rules.shape[0] * rules.shape[1] for rules in objective.rules])

    def split(b: Floats) -> Slopes:
        parts = zip(np.split(b, ends[:-1], axis=-1), objective.rules, strict=True)
        return [part.reshape(*b.shape[:-1], *rules.shape) for part, rules in parts]

    rng, found = np.random.default_rng(objective.training.seed), []
    for _ in range(RESTARTS):
        best = differential_evolution(
            lambda b: -objective.value(split(b.T)),
            [(-1, 1)] * ends[-1],
            strategy="randtobest1bin",
            init=rng.uniform(-1, 1, (POPULATION, ends[-1])),
            maxiter=GENERATIONS,
            tol=1e-3,
            recombination=0.9,
            polish=False,
            vectorized=True,
            updating="deferred",
            rng=rng,
        )
        slopes = split(best.x)
        # A random search seldom hits a threshold that sets only a few patients apart.
        for k in reversed(range(len(slopes))):
            moved = objective.rules[k].best_thresholds(
                slopes[k], objective.worth_before(k, slopes) * objective.mass_at(k, slopes)
            )
            slopes = max(slopes, [*slopes[:k], moved, *slopes[k + 1 :]], key=lambda s: float(objective.value(s)))
        found.append(slopes)
    return found


def marginal_structural_search(objective: Objective) -> list[Slopes]:
    """Fit a quadratic in the rules' coefficients to the weighted values of many rules, and take its best."""
    training, rng = objective.training, np.random.default_rng(objective.training.seed)
    terms = sum(len(of.terms) * (stage.arms - 1) for of, stage in zip(training.terms, training.stages, strict=True))
    if terms > MSM_MOST_TERMS:
        raise StudyError(
            f"`search: msm` takes at most {MSM_MOST_TERMS} terms in all the rules together, and these have {terms}. "
            "List fewer in `rule_inputs`, or use `search: relaxed`."
        )
    y, weight = training.scorer.quantities[GAIN].endpoint.values, training.mass
    draws, followed = [], np.ones((MSM_DRAWS, len(y)), dtype=bool)
    for rules, priced, effects in zip(objective.rules, objective.effects, training.effects, strict=True):
        stage, drawn = rules.stage, rng.standard_normal((MSM_DRAWS, *rules.shape))
        draws.append(drawn / np.linalg.norm(drawn, axis=(1, 2), keepdims=True))  # their scale means nothing
        followed &= np.array([rules.arms(slopes) == stage.arm for slopes in drawn])
        y, weight = y + stage.own(priced - effects[GAIN]), weight * stage.own(stage.inverse)
    totals, mass = np.stack([weight * y, weight]) @ followed.T
    root = np.sqrt(mass)
    surface = np.linalg.lstsq(quadratic(draws) * root[:, None], totals / np.maximum(root, 1e-12), rcond=None)[0]
    best = [int(np.argmax(quadratic(draws) @ surface))] * len(draws)
    for k in list(range(len(draws))) * MSM_ROUNDS:
        varied = [drawn if index == k else drawn[[best[index]] * MSM_DRAWS] for index, drawn in enumerate(draws)]
        best[k] = int(np.argmax(quadratic(varied) @ surface))
    return [[drawn[index] for drawn, index in zip(draws, best, strict=True)]]


def quadratic(draws: Slopes) -> Floats:
    b = np.vstack([np.ones(MSM_DRAWS), *(drawn.reshape(MSM_DRAWS, -1).T for drawn in draws)])
    return np.column_stack([b[i] * b[j] for i, j in combinations_with_replacement(range(len(b)), 2)])
