"""What the columns that a study does not name show about its blanks: that they are the dead, or the censored."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr

from primum.data.arrays import Bools, Floats
from primum.data.cohort import Cohort, Measurement
from primum.data.columns import Column
from primum.data.frames import find_columns
from primum.study.settings import EndpointSettings, Study
from primum.study.wording import Faults, quote

DEATH = re.compile(r"death|died|dead(?!line)|dth|deceas|mortal", re.IGNORECASE)
ALIVE = re.compile(r"alive|surviv", re.IGNORECASE)
FOLLOW_UP = re.compile(r"time|day|week|month|year|follow|surv|dur|^aval$|^fu|^(os|pfs|t|tte)$", re.IGNORECASE)
STATUS = re.compile(r"status|state|reason|reas$|vital", re.IGNORECASE)
MOST_COLUMNS = 40

FEWEST_TELLING = 5
FEWEST_BLANK = 0.03  # as a share, for a yes/no endpoint to be taken for a status at a horizon
NEARLY_ALL = 0.9
COINCIDENCE = 1e-5


def telling_columns(header: list[str]) -> list[str]:
    """The columns whose names suggest a death or a time of follow-up."""
    kinds = (DEATH, ALIVE, STATUS, FOLLOW_UP)
    return list(dict.fromkeys(name for kind in kinds for name in header if kind.search(name)))[:MOST_COLUMNS]


def other_column_faults(cohort: Cohort, study: Study, frame: pd.DataFrame) -> Iterator[str]:
    if not any(np.isnan(measurement.values).any() for measurement in cohort.measurements):
        return
    used = np.isin(np.arange(len(frame)), cohort.rows)
    found = find_columns(frame, telling_columns([str(name) for name in frame.columns]), Faults())
    columns = [column.take(used) for column in found.values()]
    deaths = {column.name: _dead(column) for column in columns}
    for endpoint, measurement in zip(study.endpoints, cohort.measurements, strict=True):
        blank, name = np.isnan(measurement.values), quote(endpoint.name)
        if death := next((column for column, dead in deaths.items() if _blank_in(blank, dead)), None):
            yield (
                f"{name} is blank for {(blank & deaths[death]).sum():,} of the {deaths[death].sum():,} patients who "
                f"died, by column {quote(death)}. {lost_advice(study, endpoint)}"
            )
        elif clocks := [column.name for column in columns if _cut_off(measurement, column.numbers)]:
            yield (
                f"{name} looks like a status at a fixed time, left blank for patients whose follow-up "
                f"({quote(clocks[0])}) ended sooner. Early events are then kept and early leavers dropped, which "
                "biases every risk. Give the status at the end of follow-up, with `time` and `horizon`."
            )


def lost_advice(study: Study, endpoint: EndpointSettings) -> str:
    cause = "The rest cannot stand in for them: a treatment that kills the frail would look good."
    if endpoint is not study.outcome:
        return f"{cause} Record it up to then: no, or 0, if it had not happened. Or give it a `time` and `competing`."
    return (
        f"{cause} Count that in the outcome: give those patients its worst value, or use a yes/no outcome such as "
        "alive and well, or a `time` to whichever comes first."
    )


def _dead(column: Column) -> Bools:
    """From a flag, a date or cause that only the dead have, or a level such as `dead`."""
    of_death = bool(DEATH.search(column.name))
    if column.is_yes_no and (of_death or ALIVE.search(column.name)):
        return np.asarray(column.yes_no == of_death)
    if not column.has_more_levels_than(50) and any(fatal := [bool(DEATH.search(key)) for key in column.levels.keys]):
        return column.levels.spread(fatal, False) > 0
    return ~column.blank & of_death


def _blank_in(blank: Bools, dead: Bools) -> bool:
    lost = int((blank & dead).sum())
    if lost < max(FEWEST_TELLING, NEARLY_ALL * dead.sum()) or dead.all():
        return False
    kept = ((~blank & ~dead).sum() + 0.5) / ((~dead).sum() + 1)
    return bool(bdtr(int(dead.sum()) - lost, int(dead.sum()), kept) < COINCIDENCE)


def _cut_off(measurement: Measurement, time: Floats) -> bool:
    """Whether the blanks all left before anyone with one answer, but not before everyone with the other."""
    status = measurement.values
    if measurement.kind != "yes_no" or np.isnan(status).mean() < FEWEST_BLANK:
        return False
    left = time[np.isnan(status) & ~np.isnan(time)]
    if len(np.unique(left)) < FEWEST_TELLING or len(left) < np.isnan(status).sum() / 2:
        return False
    early = [int((time[status == answer] < left.max()).sum()) for answer in (0, 1)]
    late = [int((time[status == answer] >= left.max()).sum()) for answer in (0, 1)]
    if min(early) > 0 or max(early) < FEWEST_TELLING:
        return False
    return late[early.index(0)] >= 4 * FEWEST_TELLING and len(left) >= 2 * FEWEST_TELLING
