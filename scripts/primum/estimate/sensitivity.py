"""How strong an unmeasured confounder would have to be to undo the result.

The bound is that of Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis, "Long story short". With d(a) the policy's
chance of arm a less the control's, and α = d(A) / g(A) the weight that a patient's residual has in the estimate,

    |bias| ≤ C σ ν        σ² = E[(Y − μ)²]        ν² = E[α²]        C² = R²_Y · R²_α / (1 − R²_α)

where the confounder explains R²_Y of the residual's variance, and R²_α of that of α were it known.
Its *strength* is the R² that gives its C when the two are equal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import brentq

from primum.data.arrays import Floats, Ints
from primum.data.cohort import Cohort
from primum.data.history import History
from primum.data.sampling import Sampling
from primum.estimate.folds import subsample
from primum.estimate.intervals import mean_of, ratio
from primum.estimate.learners.covariates import Covariates, ModelTerm
from primum.estimate.quantities import GAIN, SHARE
from primum.estimate.scores import Chances, Scorer
from primum.estimate.stage import Stage
from primum.study.settings import Study

BENCHMARK_ROWS = 20_000
STRONGEST = 0.9999


@dataclass(frozen=True)
class Benchmark:
    """The measured columns of one decision, on a sample of the patients, for a hidden one to be compared with."""

    history: History
    seed: int

    @cached_property
    def rows(self) -> Ints:
        return subsample(np.arange(len(self.history)), BENCHMARK_ROWS, self.seed)

    @cached_property
    def terms(self) -> tuple[Floats, dict[str, list[int]]]:
        """A constant, each feature and its first two curves; and where each column stands among them."""
        features, covariates = self.history.features, Covariates(self.history.take(self.rows).x, self.seed)
        terms = [ModelTerm("constant"), *(ModelTerm("linear", feature) for feature in range(len(features)))]
        terms += [ModelTerm("curve", *position) for position in np.argwhere(covariates.curves[:, :2].any(axis=2))]
        columns: dict[str, list[int]] = {}
        for position, term in enumerate(terms[1:], start=1):
            columns.setdefault(features[term.feature].column, []).append(position)
        return covariates.design(terms, np.arange(len(self.rows))), columns

    def explained(self, target: Floats, arm: Ints, weight: Floats) -> Floats:
        """By column, the mean square that least squares within arms would lose without it: βᵀ V⁻¹ β of its terms."""
        design, columns = self.terms
        target, arm, weight = target[self.rows], arm[self.rows], weight[self.rows]
        root, lost = np.sqrt(ratio(weight, weight.sum())), np.zeros(len(columns))
        for each in np.unique(arm):
            rows = np.flatnonzero((arm == each) & (weight > 0))
            weighted = design.take(rows, axis=1)
            weighted *= root[rows]
            inverse = np.linalg.inv(weighted @ weighted.T + 1e-8 * np.eye(len(design)))
            slopes = inverse @ (weighted @ (root * target)[rows])
            lost += [slopes[own] @ np.linalg.solve(inverse[np.ix_(own, own)], slopes[own]) for own in columns.values()]
        return np.maximum(lost, 0)


@dataclass(frozen=True, kw_only=True)
class Exposed:
    """One endpoint's estimate, as a confounder of one decision could move it."""

    decision: int
    stage: Stage
    model: Floats  # μ, under each patient's own arm
    residual: Floats
    departure: Floats  # d, arms by patients
    mass: Floats

    def largest_bias(self) -> Floats:
        """A score for each patient, whose mean is σν and whose spread is that estimate's error."""
        weight = self.stage.own(self.departure) / self.stage.own(self.stage.chance)
        spread = 2 * ratio(self.departure**2, self.stage.chance).sum(axis=0) - weight**2  # robust to small errors in g
        spread = spread if self.mass @ spread > 0 else weight**2
        noise = self.residual**2
        sigma2, nu2 = self.mass @ noise, self.mass @ spread
        return ratio(sigma2 * spread + nu2 * noise, 2 * np.sqrt(sigma2 * nu2))


def sensitivity(
    cohort: Cohort, study: Study, scorer: Scorer, chances: Chances, inflation: float = 1.0
) -> dict[str, Any]:
    """For the gain and each cap: the strength at which the estimate, and its bound, would reach zero or the cap.

    `chances` are one policy's, by stage. Each decision that was not randomised is confounded in turn, and the most
    fragile is given. An entry is None where the policy never departs from the control at such a decision.
    """
    chances = [np.reshape(chance, (1, *stage.open.shape)) for chance, stage in zip(chances, scorer.stages, strict=True)]
    effects, sampling = scorer.effects(chances, range(len(study.endpoints)), inflation), scorer.sampling
    benchmarks = [Benchmark(stage.history, study.seed) for stage in scorer.stages]

    def entry(quantity: int, limit: float) -> dict[str, Any] | None:
        of, means = scorer.quantities[quantity], effects[quantity]
        among = np.ones(len(sampling.mass)) if of.among is None else of.among.astype(float)
        counted = scorer.scores(chances, SHARE)[0] if of.among_treated else among
        scale = ratio(among, counted @ sampling.mass)
        towards = -1 if quantity == GAIN else 1  # the direction in which bias would undo the result
        scores = towards * scale * (scorer.scores(chances, quantity)[0] - means.estimate * counted)
        bound = means.lower(study.confidence) if quantity == GAIN else means.upper(study.confidence)
        room, margin = towards * (limit - means.estimate[0]), abs(bound[0] - means.estimate[0])

        found = [(each, each.largest_bias()) for each in exposures(cohort, scorer, chances, quantity, scale)]
        exposed, bias = max(found, key=lambda pair: sampling.mass @ pair[1], default=(None, np.zeros(1)))
        if exposed is None or not bias.any():
            return None
        at_estimate, at_bound = undoing_strengths(scores, bias, room, margin, sampling)
        return {
            "estimate": at_estimate,
            "bound": at_bound,
            "treatment": cohort.decisions[exposed.decision].treatment.column,
            "strongest": strongest_covariate(exposed, benchmarks[exposed.decision]),
        }

    caps = enumerate(zip(study.adverse_events, study.caps, strict=True), start=1)
    return {"gain": entry(GAIN, 0), "added_risk": {event.name: entry(index, cap) for index, (event, cap) in caps}}


def undoing_strengths(
    scores: Floats, bias: Floats, room: float, margin: float, sampling: Sampling
) -> tuple[float, float]:
    """Those at which the estimate, and its bound, use up the `room` between the estimate and the limit."""

    def room_left(strength: float) -> float:
        """At the bound, whose `margin` grows with the error of estimate and bias together."""
        shift = strength / np.sqrt(1 - strength) * bias
        before, after = mean_of(np.array([scores, scores + shift]), sampling).se
        return float(room - sampling.mass @ shift - margin * ratio(after, before))

    at_estimate = strength_of(float(max(room, 0) / (sampling.mass @ bias)))
    if room_left(0) <= 0:
        return at_estimate, 0.0
    return at_estimate, brentq(room_left, 0, at_estimate, xtol=1e-7) if room_left(at_estimate) < 0 else at_estimate


def strength_of(c: float) -> float:
    """The r that solves r / √(1 − r) = C."""
    return min(float(np.sqrt(c**4 + 4 * c**2) - c**2) / 2, STRONGEST)


def exposures(cohort: Cohort, scorer: Scorer, chances: Chances, quantity: int, scale: Floats) -> Iterator[Exposed]:
    """At a later decision, d is weighted by π/g of the earlier ones. The later ones' effects are taken as right."""
    endpoint = scorer.quantities[quantity].endpoint
    effects = [stage.own(contrast) for stage, contrast in zip(scorer.stages, scorer.contrasts(quantity), strict=True)]
    follows = np.array([scale, scale])  # the policy, and the control
    for k, (decision, stage) in enumerate(zip(cohort.decisions, scorer.stages, strict=True)):
        given = follows[:, None] * np.concatenate([chances[k], scorer.control[k]])
        follows = stage.own(given) / stage.own(stage.chance)
        if decision.probability is None:
            model = stage.own(endpoint.means[k])
            yield Exposed(
                decision=k,
                stage=stage,
                model=model,
                residual=endpoint.values - sum(effects[k + 1 :]) - model,
                departure=(given[0] - given[1]) * (stage.open.sum(axis=0) > 1),
                mass=scorer.sampling.mass,
            )


def strongest_covariate(exposed: Exposed, benchmark: Benchmark) -> dict[str, Any] | None:
    """The measured column that would have the greatest strength, had it been left out of the models.

    Nothing is refitted. If within arms it alone explains a variance u of μ and v of log g, then R²_Y is u / σ², and
    R²_α / (1 − R²_α) is eᵛ − 1, as it is for a lognormal factor of the weights.
    """
    stage, mass = exposed.stage, exposed.mass
    if not stage.history.features:
        return None
    u = benchmark.explained(exposed.model, stage.arm, mass)
    v = benchmark.explained(np.log(stage.own(stage.chance)), stage.arm, mass * stage.own(exposed.departure) ** 2)
    c = np.sqrt(np.minimum(u / (mass @ exposed.residual**2), 1) * np.expm1(v))
    _, columns = benchmark.terms
    return {"column": list(columns)[c.argmax()], "strength": strength_of(c.max())}
