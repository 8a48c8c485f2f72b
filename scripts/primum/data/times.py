"""What makes times to an event unfit for a study."""

from collections.abc import Iterator
from decimal import ROUND_DOWN, Context

import numpy as np
import pandas as pd

from primum.data.arrays import Bools, Floats
from primum.data.cohort import CENSORED, COMPETING, EVENT, Cohort, Measurement
from primum.data.columns import Column, Columns
from primum.data.dropouts import differ
from primum.data.groups import arms
from primum.study.settings import AMONG_TREATED, EndpointSettings, Study
from primum.study.wording import counted, listing, quote

LEAST_UNCENSORED = 0.1
MATCHED = 0.95  # of the competing events, by a cap: two records of one death seldom agree for every patient
BEYOND_CHANCE = 4.5  # standard errors
FEWEST_TELLING = 5


def time_faults(cohort: Cohort, study: Study, columns: Columns) -> Iterator[str]:
    for endpoint, measurement in zip(study.endpoints, cohort.measurements, strict=True):
        if endpoint.time:
            yield from _horizon_faults(cohort, endpoint, measurement)
            yield from _half_blank_faults(endpoint, measurement, columns[endpoint.time])
    if study.outcome.time:
        outcome = cohort.measurements[0]
        if not _by_horizon(outcome, study.outcome, EVENT).any():
            yield (
                f"Outcome {quote(study.outcome.name)} has no event by the `horizon` of {study.outcome.horizon:g}. "
                f"Give it in the unit of {quote(study.outcome.time)}, which reaches {np.nanmax(outcome.values):g}."
            )
        yield from _competing_faults(cohort, study)
        yield from _late_decision_faults(cohort, study)


def _by_horizon(measurement: Measurement, endpoint: EndpointSettings, status: int) -> Bools:
    return np.asarray((measurement.status == status) & (measurement.values <= (endpoint.horizon or 0)))


def latest_horizon(time: Floats, censored: Bools, weight: Floats) -> float:
    """The last t with G(t) = Π_{s<t} (1 − c(s)) ≥ 0.1, by Kaplan–Meier for censoring. At a tie, events come first."""
    times, place = np.unique(time, return_inverse=True)
    leaving, ending = np.bincount(place, weight * censored), np.bincount(place, weight)
    at_risk = np.r_[np.cumsum(ending[::-1])[::-1][1:], 0] + leaving
    uncensored = np.cumprod(1 - leaving / np.where(at_risk > 0, at_risk, 1))
    return float(np.min(times, where=uncensored < LEAST_UNCENSORED - 1e-12, initial=np.inf))


def _horizon_faults(cohort: Cohort, endpoint: EndpointSettings, measurement: Measurement) -> Iterator[str]:
    seen, censored = ~np.isnan(measurement.values), np.asarray(measurement.status == CENSORED)
    latest, arm = min(
        (latest_horizon(measurement.values[rows], censored[rows], cohort.sampling.weight[rows]), name)
        for name, rows in ((name, given & seen) for name, given in arms(cohort.decisions[0]))
    )
    if latest < (endpoint.horizon or 0):
        rounded = Context(prec=6, rounding=ROUND_DOWN).create_decimal(str(latest))
        yield (
            f"By the `horizon` of {endpoint.horizon:g} for {quote(endpoint.name)}, over {1 - LEAST_UNCENSORED:.0%} of "
            f"patients with {arm} would be censored. The latest horizon that would do is {float(rounded):g}."
        )


def _half_blank_faults(endpoint: EndpointSettings, measurement: Measurement, clock: Column) -> Iterator[str]:
    """A patient with only half of the pair counts as blank, so that half must say nothing of them."""
    assert measurement.parts is not None
    event, time, name = measurement.parts[0], clock.amounts, quote(endpoint.columns[0])
    has_status, has_time = ~np.isnan(event), ~np.isnan(time)
    lost, timed = has_status & ~has_time, has_status & has_time
    only_events_timed = (event[timed] == 1).all() and (event[lost] == 0).any()
    if only_events_timed or differ(lost[has_status], event[has_status], BEYOND_CHANCE):
        yield (
            f"Column {quote(clock.name)} has {clock.example(lost)} where {name} is known, and not at random: "
            f"{event[lost].mean():.0%} of those had the event, against {event[timed].mean():.0%} of the rest. "
            "Give every patient a time: of the event, or else when they were last seen."
        )
    if (lost := has_time & ~has_status).sum() >= FEWEST_TELLING:
        ranks = pd.Series(time[has_time]).rank().to_numpy()
        no_one_censored = not (has_time & has_status & (measurement.status == CENSORED)).any()
        if no_one_censored or differ(lost[has_time], ranks, BEYOND_CHANCE):
            yield (
                f"Column {name} is blank for {counted(int(lost.sum()), 'patient')} who have a time in "
                f"{quote(clock.name)}, first in row {clock.rows[lost][0] + 1}, and not at random. If follow-up ended "
                "there without an event, give a code for censored, or add `blank_means: no`."
            )


def _competing_faults(cohort: Cohort, study: Study) -> Iterator[str]:
    outcome, *harms = cohort.measurements
    competing, capped = _by_horizon(outcome, study.outcome, COMPETING), np.zeros(len(cohort), dtype=bool)
    for event, harm in zip(study.adverse_events, harms, strict=True):
        if event.time and event.among in (None, AMONG_TREATED):
            same = _by_horizon(harm, event, EVENT) & np.isclose(harm.values, outcome.values, rtol=1e-4)
            capped |= same | (np.isnan(harm.values) & (same & competing).any())
    if (competing & capped).sum() < MATCHED * competing.sum():
        settings = study.outcome
        instead = " Or count it in the outcome's `event`." if settings.event_is == "bad" else ""
        yield (
            f"Outcome {quote(settings.name)} has the `competing` event {listing(settings.competing)}, but no cap "
            f"covers {(competing & ~capped).sum():,} of its {counted(int(competing.sum()), 'case')}, and a "
            "treatment that causes it prevents every other event. Add it to `adverse_events`, with the same `time` "
            f"and `horizon` and a `max_added_risk`.{instead}"
        )


def _late_decision_faults(cohort: Cohort, study: Study) -> Iterator[str]:
    outcome = cohort.measurements[0]
    complete = (outcome.status == CENSORED) & (outcome.values >= (study.outcome.horizon or 0))
    for stage, decision in zip(study.stages, cohort.decisions, strict=True):
        if decision.time is not None and (late := decision.due & (outcome.values < decision.time) & ~complete).any():
            yield (
                f"Treatment {quote(stage.treatment.column)} is recorded for {counted(int(late.sum()), 'patient')} "
                f"whose follow-up ({quote(study.outcome.time)}) had ended before its time ({quote(stage.time)}), first "
                f"in row {cohort.rows[late][0] + 1}. Put both on one clock, from the first decision, or leave that "
                "treatment blank."
            )
