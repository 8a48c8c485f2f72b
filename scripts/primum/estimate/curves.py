"""Cumulative incidence over time under each policy, for the report."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Floats
from primum.data.cohort import COMPETING, EVENT, Cohort
from primum.estimate.follow_up import FollowUp, follow_up_of, in_blocks, legs_of
from primum.estimate.learners import Covariates
from primum.study.settings import Study

STEPS = 24  # even ones, so that the curves give away no patient's time
STEPS_BETWEEN_COUNTS = 4


@dataclass(frozen=True)
class Curve:
    event: list[float]
    competing: list[float]
    at_risk: list[int]  # patients whose treatment agreed with the policy, and who were still followed


@dataclass(frozen=True)
class Curves:
    times: list[float]
    risk_times: list[float]
    policies: dict[str, Curve]


def curves(cohort: Cohort, study: Study, index: int, follows: Mapping[str, Floats]) -> Curves:
    """Aalen–Johansen, where a patient counts in period t as their weight of following the policy, over G_t."""
    horizon = study.endpoints[index].horizon
    assert horizon is not None
    times = np.linspace(0, horizon, STEPS + 1)
    follow_up = follow_up_of(cohort, index, times, np.ones(len(cohort), dtype=bool))
    weights = np.array(list(follows.values())) * cohort.sampling.weight
    at_risk, *struck = weighted_counts(cohort, study, follow_up, weights)
    hazards = np.array(struck) / np.maximum(at_risk, 1e-300)
    alive = np.cumprod(1 - hazards.sum(axis=0), axis=1)
    hazards[..., 1:] *= alive[:, :-1]
    event, competing = np.cumsum(hazards, axis=2)[..., follow_up.periods.holding(times)]
    risk_times = times[::STEPS_BETWEEN_COUNTS]
    counts = (weights > 0).astype(np.int64) @ (follow_up.time[:, None] >= risk_times)
    policies = {
        name: Curve(event[k].tolist(), competing[k].tolist(), counts[k].tolist()) for k, name in enumerate(follows)
    }
    return Curves(times.tolist(), risk_times.tolist(), policies)


def weighted_counts(cohort: Cohort, study: Study, follow_up: FollowUp, weights: Floats) -> Floats:
    """Those at risk, events and competing events, by policy and period 0…K."""
    everyone, period = np.ones(len(cohort), dtype=bool), np.arange(len(follow_up.periods) + 1)
    legs = legs_of(cohort, follow_up, [Covariates(history.x, study.seed) for history in cohort.histories])
    models = [leg.fit_censoring(everyone, cohort.sampling, len(follow_up.periods)) for leg in legs]
    counts = np.zeros((3, len(weights), len(period)))
    for rows in in_blocks(everyone):
        inverse = (period[:, None] <= follow_up.last[rows]).astype(float)
        for leg, censoring in zip(legs, models, strict=True):
            for arm in range(len(leg.alike)):
                among = leg.reached[rows] & (leg.arm[rows] == arm)
                own = rows[among]
                inverse[:, among] /= leg.uncensored(censoring, own, arm, np.ones(len(own)), leg.stop[own])
        ending = inverse * (period[:, None] == follow_up.last[rows])
        counts[0] += weights[:, rows] @ inverse.T
        for cause in (EVENT, COMPETING):
            counts[cause] += (weights[:, rows] * (follow_up.status[rows] == cause)) @ ending.T
    return counts
