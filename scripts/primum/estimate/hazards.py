"""The hazard of one cause: h(t | x, a) = baseline(t, a) · ratio(x, a, piece of t).

Each arm has Breslow's baseline, so arms need not be proportional, and with no covariate this is Nelson–Aalen. The
ratios are the learners' ridge as a Poisson regression, in which each arm in each piece of time has slopes of its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.learners import Covariates
from primum.estimate.learners.problem import Problem
from primum.estimate.learners.ridge import fit_ridge
from primum.estimate.learners.stack import FEWEST_CASES

MOST_PIECES = 3
EVENTS_A_PIECE = 100  # fewer cannot show that a slope changes with time
EFFECT_DRIFT, PROGNOSIS_DRIFT = 0.3, 0.1  # shares of a slope's prior variance that lie in its change over time
MOST_ROWS = 100_000
LARGEST_RATIO = 1e3


@dataclass(frozen=True, kw_only=True)
class Hazard:
    starts: Ints  # the first period of each piece, then K + 1
    ratios: Floats  # arms by pieces by patients
    baseline: Floats  # arms by periods 0…K
    rough: bool = False  # whether some covariate clearly does not act linearly

    def of(self, rows: Ints, arm: int, first: Ints, last: Ints | None = None) -> Floats:
        """Periods 0…K by these patients, each of whom is at risk from their `first` period to their `last`."""
        hazard = np.repeat(self.ratios[arm].take(rows, axis=1), np.diff(self.starts), axis=0)
        hazard *= self.baseline[arm, :, None]
        period, early = np.arange(len(hazard))[:, None], slice(first.max(initial=0))
        hazard[early] *= period[early] >= first
        if last is not None:
            hazard *= period <= last
        return hazard

    def cumulative(self, rows: Ints, arm: Ints) -> Floats:
        """Over all periods, for each of these patients under an arm of their own."""
        by_piece = np.add.reduceat(self.baseline, self.starts[:-1], axis=1)
        return np.asarray(np.sum(self.ratios[arm, :, rows] * by_piece[arm], axis=1))


@dataclass(frozen=True, kw_only=True)
class RiskSet:
    """Training patients, each at risk in the periods from `first` to `last`."""

    rows: Ints
    arm: Ints
    first: Ints
    last: Ints
    struck: Bools  # by this cause, in the last period
    arms: int
    periods: int

    @cached_property
    def starts(self) -> Ints:
        """Of pieces that hold equal numbers of events."""
        struck_in = np.sort(self.last[self.struck])
        pieces = min(len(struck_in) // EVENTS_A_PIECE, MOST_PIECES)
        cuts = {struck_in[piece * len(struck_in) // pieces] for piece in range(1, pieces)} - set(struck_in[:1])
        return np.array([0, *sorted(cuts), self.periods + 1])

    @cached_property
    def spans(self) -> tuple[Ints, Ints]:
        """Pieces by patients: the first period at risk, and the one after the last."""
        low, high = self.starts[:-1, None], self.starts[1:, None]
        first = np.clip(self.first, low, high)
        return first, np.clip(self.last + 1, first, high)

    def totals(self, period: Ints, values: Floats) -> Floats:
        """Arms by periods 0…K."""
        width = self.periods + 2
        totals = np.bincount((self.arm * width + period).ravel(), values.ravel(), self.arms * width)
        return np.asarray(totals.reshape(self.arms, width)[:, :-1], dtype=float)

    def breslow(self, ratios: Floats, weight: Floats) -> Hazard:
        """d / (Σ ratio + 1). The added patient keeps 1 / (1 − hazard) finite, and unbiased for a new patient."""
        first, after = self.spans
        own = ratios[self.arm, :, self.rows].T * weight
        at_risk = np.cumsum(self.totals(first, own) - self.totals(after, own), axis=1)
        baseline = self.totals(self.last, self.struck * weight) / (at_risk + 1)
        return Hazard(starts=self.starts, ratios=ratios, baseline=baseline)


def fit_hazard(covariates: Covariates, risk_set: RiskSet, alike: Floats, sampling: Sampling) -> Hazard:
    """`alike` is the prior covariance of the arms' effects, and `sampling` covers every patient."""
    weight = sampling.weight[risk_set.rows]
    shape = risk_set.arms, len(risk_set.starts) - 1, len(covariates.x)
    flat = risk_set.breslow(np.broadcast_to(1.0, shape), weight)
    if risk_set.struck.sum() < FEWEST_CASES or covariates.x.shape[1] == 0:
        return flat
    problem = poisson_problem(covariates, risk_set, flat, alike, sampling).sample(MOST_ROWS)[0]
    ridge = fit_ridge(problem, bends=True)
    ratios = np.minimum(ridge.means.reshape(shape), LARGEST_RATIO)
    return replace(risk_set.breslow(ratios, weight), rough=len(ridge.rough) > 0)


def poisson_problem(
    covariates: Covariates, risk_set: RiskSet, flat: Hazard, alike: Floats, sampling: Sampling
) -> Problem:
    """A row for each patient and piece, whose exposure is the events that Nelson–Aalen expects of them there."""
    first, after = risk_set.spans
    before = np.pad(flat.baseline, ((0, 0), (1, 0))).cumsum(axis=1)
    exposure = before[risk_set.arm, after] - before[risk_set.arm, first]
    cells = np.concatenate([np.flatnonzero((risk_set.arm == arm) & (exposure > 0)) for arm in range(risk_set.arms)])
    piece, patient = np.divmod(cells, len(risk_set.rows))
    rows = risk_set.rows[patient]
    return Problem(
        covariates=covariates,
        rows=rows,
        y=(risk_set.struck & (after > risk_set.last)).take(cells).astype(float),
        exposure=exposure.take(cells),
        arm=risk_set.arm[patient] * len(first) + piece,
        alike=alike_over_time(alike, len(first)),
        binary=True,
        sampling=sampling.take(rows),
        seed=covariates.seed,
    )


def alike_over_time(alike: Floats, pieces: int) -> Floats:
    """Slopes drift from piece to piece, as a random walk back from the last: early effects tend to fade."""
    left = np.linspace(1, 0, pieces) * (pieces > 1)
    drift = np.minimum.outer(left, left)
    effects = np.kron(alike, 1 - EFFECT_DRIFT + 2 * EFFECT_DRIFT * drift)
    return effects + np.kron(np.ones_like(alike), PROGNOSIS_DRIFT * drift)
