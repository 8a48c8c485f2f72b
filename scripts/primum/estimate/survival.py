"""A censored time to an event, as one doubly robust value a patient.

f(t) is what the endpoint's own event costs at t, Q_t the cost expected of someone who has outlived period t, and G_t
the chance of being uncensored as t begins. With L the last period seen, and V = f(time) after the event, 0 after a
competing one or at the horizon, and Q_L after censoring:

    Y* = V / G_L − Σ_{t<L} Q_t (1 / G_{t+1} − 1 / G_t)

With several decisions, Q_t and the hazard of censoring are those of the history known at t.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.cohort import COMPETING, EVENT, Cohort
from primum.data.sampling import Sampling
from primum.estimate.follow_up import FollowUp, Leg, follow_up_of, in_blocks, legs_of
from primum.estimate.hazards import Hazard
from primum.estimate.learners import Covariates, predict_arms
from primum.estimate.periods import accumulate
from primum.study.settings import EndpointSettings, Learner, Study

HIGHEST_HAZARD = 0.999  # so that there is always someone to condition on
TREES = (Learner(estimator="linear"), Learner(estimator="boosting"))  # trees count only if they beat the first


@dataclass(frozen=True)
class TimeFit:
    """In the user's units: the risk by the horizon, or the horizon less the time lost to the event."""

    values: Floats  # Y*
    means: Floats | None  # with one decision, Q_0 by arm
    seen: Floats  # by the last decision's arms: one over the mean weight 1 / G of an event
    expected: tuple[Floats, ...]  # by stage, E[Y* | history]; Y* itself where follow-up ended before the decision


@dataclass(frozen=True, kw_only=True)
class LegModel:
    """Arrays are periods 0…K by patients."""

    leg: Leg
    event: Hazard
    competing: Hazard
    censoring: Hazard
    cost: Floats  # f, by period

    def course(self, rows: Ints, arm: int) -> tuple[Floats, Floats]:
        """From the leg's start: the chance of the event in each period, and of outliving the period."""
        first = self.leg.start[rows] + 1
        event = self.event.of(rows, arm, first)
        total = event + self.competing.of(rows, arm, first) if self.competing.baseline.any() else event
        if total.max() > HIGHEST_HAZARD:
            excess = np.maximum(total / HIGHEST_HAZARD, 1)
            event, total = event / excess, total / excess
        alive = accumulate(np.multiply, 1 - total)
        event[1:] *= alive[:-1]
        return event, alive

    def predict(self, wanted: Bools, arms: int, before: Floats) -> tuple[Floats, Floats]:
        """Arms by patients: Q at the leg's start, and Σ P(event at t) / Σ (P(event at t) / G_t)."""
        means, seen = np.full((2, arms, len(wanted)), np.nan)
        for rows, arm in product(in_blocks(wanted & self.leg.reached), range(arms)):
            event, _ = self.course(rows, arm)
            means[arm, rows] = self.cost @ event
            event += 1e-12  # where no event is expected, one is as likely in any period
            uncensored = self.leg.uncensored(self.censoring, rows, arm, before[rows])
            seen[arm, rows] = event.sum(axis=0) / (event / uncensored).sum(axis=0)
        return means, seen

    def advance(self, wanted: Bools, before: Floats) -> tuple[Floats, Floats, Floats]:
        """Under each patient's arm: Q at the leg's start, its part of Y* but for an event's cost, and its last G."""
        mean, part, after = np.zeros(len(before)), np.zeros(len(before)), before.copy()
        for arm, rows in self.leg.blocks(wanted):
            event, alive = self.course(rows, arm)
            later_cost = accumulate(np.add, (event * self.cost[:, None])[:0:-1])[::-1]
            remaining = later_cost / alive[:-1]  # Q_t for t < K
            lost, stop = self.leg.lost[rows], self.leg.stop[rows]
            inverse = 1 / self.leg.uncensored(self.censoring, rows, arm, before[rows], stop - lost)
            part[rows] = -np.einsum("ti,ti->i", remaining, np.diff(inverse, axis=0))
            part[rows[lost]] += remaining[stop[lost], lost] * inverse[-1, lost]
            mean[rows], after[rows] = remaining[0], 1 / inverse[-1]
        return mean, part, after


def fit_time(
    cohort: Cohort, index: int, study: Study, covariates: Sequence[Covariates], train: Bools, wanted: Bools
) -> TimeFit:
    """Models are fitted on `train` rows. Results outside the `wanted` rows may be NaN."""
    settings = study.endpoints[index]
    assert settings.horizon is not None
    follow_up = follow_up_of(cohort, index, np.array([settings.horizon]), train)
    legs = legs_of(cohort, follow_up, covariates)
    models = [fit_leg(leg, follow_up, settings, train, cohort.sampling) for leg in legs]
    named = study.learners.adverse_event if index else study.learners.outcome
    learners = () if len(legs) > 1 else named or (TREES if models[0].event.rough else ())
    read = wanted | train if learners else wanted

    values, uncensored, expected = np.where(read, 0, np.nan), np.ones(len(cohort)), []
    for model, decision in zip(models, cohort.decisions, strict=True):
        means, seen = model.predict(wanted, len(decision.arms), uncensored)
        shares = np.bincount(decision.arm[decision.due], minlength=len(means)) / decision.due.sum()
        expected.append(values + shares @ means / uncensored)
        own_mean, part, uncensored = model.advance(read, uncensored)
        values += part
    values += np.where(follow_up.status == EVENT, cost_of(follow_up.time, settings), 0) / uncensored

    if learners:  # they add what the hazards missed
        arm, ordered = decision.arm, decision.treatment.ordered
        missed = values - own_mean
        means += predict_arms(
            covariates[0], arm, len(means), missed, train, cohort.sampling, learners, study.seed, ordered, wanted
        )
        means = np.clip(means, 0, model.cost[0])

    def in_units(cost: Floats) -> Floats:
        return cost if settings.measure == "risk" else follow_up.periods.ends[-1] - cost

    return TimeFit(
        in_units(values),
        in_units(means) if len(legs) == 1 else None,
        np.where(legs[-1].reached, seen, uncensored),
        tuple(in_units(np.where(leg.reached, mean, values)) for leg, mean in zip(legs, expected, strict=True)),
    )


def fit_leg(leg: Leg, follow_up: FollowUp, settings: EndpointSettings, train: Bools, sampling: Sampling) -> LegModel:
    """The hazards of events use all the follow-up after the decision, whatever was given later."""
    periods = follow_up.periods
    event, competing = (
        leg.fit(train, leg.start + 1, follow_up.last, follow_up.status == cause, sampling, len(periods))
        for cause in (EVENT, COMPETING)
    )
    return LegModel(
        leg=leg,
        event=event,
        competing=competing,
        censoring=leg.fit_censoring(train, sampling, len(periods)),
        cost=cost_of(np.append(0, periods.middles), settings),
    )


def cost_of(time: Floats, settings: EndpointSettings) -> Floats:
    """f: 1 for a risk, and the time left to the horizon for a mean time."""
    assert settings.horizon is not None
    return np.ones(len(time)) if settings.measure == "risk" else settings.horizon - time
