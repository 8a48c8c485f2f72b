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
    """Arrays are patients by periods 0…K."""

    leg: Leg
    event: Hazard
    competing: Hazard
    censoring: Hazard
    cost: Floats  # f, by period

    def course(self, rows: Ints, arm: int) -> tuple[Floats, Floats]:
        """From the leg's start: the chance of the event in each period, and of outliving the period."""
        ahead = np.arange(len(self.cost)) > self.leg.start[rows, None]
        event = self.event.of(rows, arm) * ahead
        total = event + self.competing.of(rows, arm) * ahead if self.competing.baseline.any() else event
        excess = np.maximum(total / HIGHEST_HAZARD, 1)
        alive = np.cumprod(1 - total / excess, axis=1)
        event /= excess
        event[:, 1:] *= alive[:, :-1]
        return event, np.asarray(alive)

    def predict(self, wanted: Bools, arms: int, before: Floats) -> tuple[Floats, Floats]:
        """Arms by patients: Q at the leg's start, and Σ P(event at t) / Σ (P(event at t) / G_t)."""
        means, seen = np.full((2, arms, len(wanted)), np.nan)
        for rows, arm in product(in_blocks(wanted & self.leg.reached), range(arms)):
            event, _ = self.course(rows, arm)
            means[arm, rows] = event @ self.cost
            event += 1e-12  # where no event is expected, one is as likely in any period
            horizon = np.full(len(rows), len(self.cost))
            uncensored = self.leg.uncensored(self.censoring, rows, arm, horizon, before[rows])
            seen[arm, rows] = event.sum(axis=1) / (event / uncensored).sum(axis=1)
        return means, seen

    def advance(self, wanted: Bools, before: Floats) -> tuple[Floats, Floats]:
        """For each patient: the leg's part of Y*, but for an event's own cost, and G at its end."""
        part, after = np.zeros(len(before)), before.copy()
        for arm, rows in self.leg.blocks(wanted):
            event, alive = self.course(rows, arm)
            remaining = np.cumsum((event * self.cost)[:, :0:-1], axis=1)[:, ::-1] / alive[:, :-1]  # Q_t for t < K
            lost, stop = self.leg.lost[rows], self.leg.stop[rows]
            inverse = 1 / self.leg.uncensored(self.censoring, rows, arm, stop - lost, before[rows])
            part[rows] = -np.einsum("it,it->i", remaining, np.diff(inverse, axis=1))
            part[rows[lost]] += remaining[lost, stop[lost]] * inverse[lost, -1]
            after[rows] = 1 / inverse[:, -1]
        return part, after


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
        means, seen = model.predict(read, len(decision.arms), uncensored)
        shares = np.bincount(decision.arm[decision.due], minlength=len(means)) / decision.due.sum()
        expected.append(values + shares @ means / uncensored)
        part, uncensored = model.advance(read, uncensored)
        values += part
    values += np.where(follow_up.status == EVENT, cost_of(follow_up.time, settings), 0) / uncensored

    if learners:  # they add what the hazards missed
        arm, ordered = decision.arm, decision.treatment.ordered
        missed = values - means[arm, np.arange(len(arm))]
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
