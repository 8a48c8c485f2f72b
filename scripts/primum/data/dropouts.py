"""Patients randomised again whose treatment is blank. They are left out, which must not undo randomisation."""

from collections.abc import Iterator

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.cohort import EVENT, Cohort
from primum.data.columns import Columns
from primum.data.endpoints import read_endpoint
from primum.data.patients import rows_by_arm
from primum.data.selection import Selection
from primum.study.settings import Study
from primum.study.wording import Faults, counted, quote

BEYOND_CHANCE = 3.3  # standard errors
LARGEST_SHIFT = 0.5  # of a mean, in its standard errors


def dropout_faults(table: Columns, study: Study, cohort: Cohort, selection: Selection) -> Iterator[str]:
    for stage, lost in selection.dropouts.items():
        due = lost.copy()
        due[cohort.rows] = cohort.decisions[stage].due
        columns = {name: column.take(due) for name, column in table.items()}
        if apart := next(_differences(columns, study, stage, lost[due]), None):
            yield (
                f"Column {quote(study.stages[stage].treatment.column)} is blank for "
                f"{counted(int(lost.sum()), 'patient')} randomised again, who differ from the rest in {quote(apart)}, "
                "so leaving them out would bias the result. Give the treatment that they were assigned or, if they "
                "left before that, mark them as not `randomised`."
            )


def _differences(columns: Columns, study: Study, stage: int, lost: Bools) -> Iterator[str]:
    """The earlier treatments in which the lost differ, then the endpoints in which they do after one first arm."""
    treatments = [earlier.treatment for earlier in study.stages[:stage]]
    groups = {treatment.column: rows_by_arm(columns[treatment.column], treatment) for treatment in treatments}
    yield from (name for name, arms in groups.items() if any(differ(lost, given.astype(float)) for given in arms))
    for endpoint in study.endpoints:
        # Among these rows alone a column may have faults that the study has not, such as a code that no one has.
        if read := read_endpoint(columns, study, endpoint, Faults()):
            values = read.values if read.status is None else (read.status == EVENT).astype(float)
            in_arms = (given & ~np.isnan(values) for given in groups[study.stages[0].treatment.column])
            if any(differ(lost[rows], values[rows]) for rows in in_arms):
                yield endpoint.name


def differ(lost: Bools, values: Floats, beyond: float = BEYOND_CHANCE) -> bool:
    """Beyond chance, and by enough to move the mean."""
    if not 0 < lost.sum() < len(lost) or np.ptp(values) == 0:
        return False
    z = abs(np.corrcoef(lost, values)[0, 1]) * np.sqrt(len(lost))
    return bool(z > max(beyond, LARGEST_SHIFT / np.sqrt(lost.mean())))
