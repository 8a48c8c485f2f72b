"""What a policy reads from new patients besides its encoded inputs. Columns are found by name."""

import numpy as np
import pandas as pd

from primum.data.arrays import Bools, Floats
from primum.data.cells import YES_NO, level_key
from primum.data.columns import Column
from primum.data.encoding import Codes
from primum.data.frames import columns_named
from primum.data.labels import in_words
from primum.study.errors import StudyError
from primum.study.settings import Treatment
from primum.study.wording import listing, name_key, quote


def has_column(frame: pd.DataFrame, name: str) -> bool:
    return name_key(name) in map(name_key, frame.columns)


def identifiers(frame: pd.DataFrame, name: str | None) -> dict[str, pd.Series]:
    """The `id` column under the study's name for it, or nothing if the study or the table has none."""
    if name is None or not has_column(frame, name):
        return {}
    series = columns_named(frame, [name])[name].series
    if series.dtype.kind == "f" and (series.isna() | ((series % 1 == 0) & (series.abs() < 2**53))).all():
        series = series.astype("Int64")  # SAS and SPSS have no whole numbers, and 1.2e+11 identifies no one
    return {name: series}


def blank(frame: pd.DataFrame, name: str) -> Bools:
    return columns_named(frame, [name])[name].blank


def yes_no(frame: pd.DataFrame, name: str, codes: Codes = ()) -> Floats:
    """1, 0, or NaN where blank."""
    return in_words(columns_named(frame, [name])[name], codes).as_yes_no()


def recorded_treatment(frame: pd.DataFrame, treatment: Treatment, codes: Codes = ()) -> tuple[Floats, Bools]:
    """Each row's arm from 0, or NaN where it is blank or unknown; and the rows whose arm the study did not have."""
    column = in_words(columns_named(frame, [treatment.column])[treatment.column], codes)
    arm, unknown = _arms(column, treatment)
    levels = {level_key(level) for item in treatment.arms for level in item.levels}
    if all(map(str.isdigit, levels)) and not levels <= set(YES_NO):  # among the codes 1 and 2, 1 need not mean yes
        unknown = unknown | column.words
    return np.where(unknown, np.nan, arm), unknown


def arms_of(column: Column, treatment: Treatment) -> Floats:
    """Each row's arm from 0, or NaN where it is blank. Any other level is a fault."""
    control, *others = treatment.arms
    if not control.levels:
        return column.as_yes_no(" Say which levels are `control`, and which are `treated` or the other `arms`.")
    arm, unknown = _arms(column, treatment)
    if unknown.any():
        key = "`treated`" if len(others) == 1 else "one of the `arms`"
        levels = listing(level for other in others for level in other.levels)
        raise StudyError(
            f"Treatment {quote(column.name)} has {listing(column.take(unknown).levels.labels)}, which is neither "
            f"{key} ({levels}) nor `control` ({listing(control.levels)}). "
            "Add it to one of them, or leave those rows out with `subset`."
        )
    return arm


def rows_by_arm(column: Column, treatment: Treatment) -> list[Bools]:
    return [column.among(arm.levels) if arm.levels else column.yes_no == k for k, arm in enumerate(treatment.arms)]


def _arms(column: Column, treatment: Treatment) -> tuple[Floats, Bools]:
    arm = np.full(len(column), np.nan)
    for index, rows in enumerate(rows_by_arm(column, treatment)):
        if (both := rows & ~np.isnan(arm)).any():
            earlier = treatment.names[int(arm[both][0])]
            raise StudyError(
                f"Treatment {quote(column.name)} has {column.example(both)}, which is in both the arms "
                f"{quote(earlier)} and {quote(treatment.names[index])}."
            )
        arm[rows] = index
    return arm, np.isnan(arm) & ~column.blank
