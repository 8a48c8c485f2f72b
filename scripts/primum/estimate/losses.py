"""Blanks that plainly have to do with what happened to the patient, so that no weighting makes up for them."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtr

from primum.data.arrays import Bools, Floats
from primum.data.cohort import COMPETING, EVENT, Cohort, Measurement
from primum.data.history import given_history
from primum.data.other_columns import lost_advice
from primum.estimate.learners import Covariates, predict_mean
from primum.study.settings import EndpointSettings, Study
from primum.study.wording import quote

COINCIDENCE = 0.001
FEWEST_KEPT = 0.8  # of the recorded events that a blank at random would leave
# Patients with a side effect do leave more often. A blank is refused once its odds are shown to be this much higher.
TELLING_ODDS, SHOWN = 10, 0.025
FEWEST_LOST = 5


def faults(cohort: Cohort, study: Study) -> list[str]:
    found: list[str] = []
    endpoints = list(zip(study.endpoints, cohort.measurements, strict=True))
    for endpoint, measurement in endpoints:
        seen = ~np.isnan(measurement.values)
        if seen.all():
            continue
        if measurement.parts is not None and len(measurement.parts) > 1:
            found += _hidden_event_faults(cohort, study, endpoint, measurement.parts)
        fates = (fate for other, theirs in endpoints if other is not endpoint for fate in _fates(other, theirs))
        for name, had, others in fates:
            if _lost_with(cohort, study, seen, had, others):
                found.append(
                    f"{quote(endpoint.name)} is blank for {(had & ~seen).sum():,} of the {had.sum():,} patients with "
                    f"{name}, and for {(others & ~seen).sum():,} of the other {others.sum():,}. "
                    + lost_advice(study, endpoint)
                )
                break
    return found


def _hidden_event_faults(cohort: Cohort, study: Study, endpoint: EndpointSettings, parts: Floats) -> Iterator[str]:
    """An "any of" is blank where one of its columns is, which hides events if a form stops after the first."""
    complete = ~np.isnan(parts.max(axis=0))
    for name, part in zip(endpoint.columns, parts, strict=True):
        events, others = part == 1, part == 0
        # The plain rate spares most studies the model.
        if not (events.any() and others.any() and _too_few(complete[events], complete[others].mean())):
            continue
        if _too_few(complete[events], _chance_seen(cohort, study, complete, others, events)):
            yield (
                f"{quote(endpoint.name)} would lose {(events & ~complete).sum():,} of the {events.sum():,} events in "
                f"{quote(name)}, because another of its columns is blank there far more often than in like patients. "
                "Fill those blanks, or combine the columns into one."
            )


def _too_few(kept: Bools, chance: float) -> bool:
    return bool(kept.mean() < FEWEST_KEPT * chance and bdtr(int(kept.sum()), len(kept), chance) < COINCIDENCE)


def _fates(endpoint: EndpointSettings, measurement: Measurement) -> Iterator[tuple[str, Bools, Bools]]:
    """What may have happened to a patient, who had it, and who did not. A column may say `died` or `alive`."""
    name, known = quote(endpoint.name), ~np.isnan(measurement.values)
    if measurement.kind == "time":
        for status, words in (EVENT, f"the event of {name}"), (COMPETING, f"an event that competes with {name}"):
            yield words, known & (measurement.status == status), known & (measurement.status != status)
    elif measurement.kind == "yes_no":
        yield name, measurement.values == 1, measurement.values == 0
        yield f"no {name}", measurement.values == 0, measurement.values == 1
        if measurement.parts is not None:
            for column, part in zip(endpoint.columns, measurement.parts, strict=True):
                yield quote(column), part == 1, part == 0


def _lost_with(cohort: Cohort, study: Study, seen: Bools, had: Bools, others: Bools) -> bool:
    if (had & ~seen).sum() < FEWEST_LOST or not others.any():
        return False

    def telling(chance: float) -> bool:
        kept = chance / (chance + TELLING_ODDS * (1 - chance))
        return bool(bdtr(int(seen[had].sum()), int(had.sum()), kept) < SHOWN)

    plain = (seen[others].sum() + 0.5) / (others.sum() + 1)
    return telling(plain) and (bool(seen[others].all()) or telling(_chance_seen(cohort, study, seen, others, had)))


def _chance_seen(cohort: Cohort, study: Study, seen: Bools, train: Bools, wanted: Bools) -> float:
    """The share of the `wanted` patients who would be seen, were they like the `train` ones with their history."""
    last = cohort.decisions[-1]
    due = [decision.due for decision in cohort.decisions[1:]]
    x = np.column_stack([cohort.histories[-1].x, given_history(last.treatment, last.arm).x, *due])
    covariates = Covariates(x, study.seed)
    chance = predict_mean(covariates, seen.astype(float), train, cohort.sampling, seed=study.seed, wanted=wanted)
    return float(np.clip(chance[wanted], 0, 1).mean())
