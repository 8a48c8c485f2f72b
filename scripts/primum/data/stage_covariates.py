"""What was measured before a decision: one stage's covariates, read and encoded."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.columns import Column, Columns
from primum.data.covariates import FEWEST_VALUES, encode, fit_input
from primum.data.encoding import Encoding, Input
from primum.study.errors import StudyError
from primum.study.settings import Study
from primum.study.wording import Faults


@dataclass(frozen=True)
class StageCovariates:
    encoding: Encoding
    x: Floats
    familiar: Bools
    measured: Bools  # whether a patient has any of the covariates; all true where there are none
    ignored: dict[str, str]  # the covariates that say nothing, each as `blank` or `constant`


def read_covariates(
    table: Columns, used: Bools, study: Study, due: Bools, deciding: Bools, faults: Faults
) -> StageCovariates:
    """The `used` rows of each column. They are taken and encoded one column at a time, as text is bulky."""
    count = len(due)
    inputs, ignored, measured = [], {}, np.full(count, not table)
    blocks, familiar = [np.empty((count, 0))], [np.empty((count, 0), dtype=bool)]
    for name, column in table.items():
        with faults.gathered():
            # A new Column, so that what it caches is freed with it.
            item, cells = _fit_covariate(replace(column).take(used), study, due, deciding)
            measured |= ~cells.blank
            if not item.features:
                ignored[name] = "blank" if (~cells.blank).sum() < FEWEST_VALUES else "constant"
                continue
            block, known = encode(Encoding((item,)), {name: cells}, count)
            inputs.append(item)
            blocks.append(block)
            familiar.append(known)
    return StageCovariates(Encoding(tuple(inputs)), np.hstack(blocks), np.hstack(familiar), measured, ignored)


def _fit_covariate(column: Column, study: Study, due: Bools, deciding: Bools) -> tuple[Input, Column]:
    """Learned from all who have a value. A blank is familiar only if a patient with a decision to come had one."""
    categorical, missing = column.name in study.categorical, study.missing.get(column.name, ())

    def fitted(cells: Column) -> tuple[Input, Column]:
        cells = cells.without(missing)
        return fit_input(cells.take(deciding | ~cells.blank), categorical=categorical, missing=missing), cells

    if not due.all():
        # Those not due often hold a note or a code such as 999, which is no fault of the study.
        with suppress(StudyError):
            return fitted(column if categorical else column.only(due | _reads_like(column.without(missing), due)))
    return fitted(column.only(due))


def _reads_like(column: Column, due: Bools) -> Bools:
    """The cells of the kind that the due patients have: numbers, yes/no or any text."""
    theirs = column.take(due)
    if not theirs.words.any():
        return ~column.words
    if theirs.is_yes_no and len(np.unique(theirs.yes_no[~theirs.blank])) > 1:
        return ~np.isnan(column.yes_no)
    return np.ones(len(column), dtype=bool)
