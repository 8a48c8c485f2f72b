"""What a policy reads from new patients besides its encoded inputs. Columns are found by name."""

import numpy as np
import pandas as pd

from primum.data.arrays import Bools, Floats
from primum.data.columns import Column, columns_named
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


def yes_no(frame: pd.DataFrame, name: str) -> Floats:
    """1, 0, or NaN where blank."""
    return columns_named(frame, [name])[name].as_yes_no()


def recorded_treatment(frame: pd.DataFrame, treatment: Treatment) -> Floats:
    """1 for treated, 0 for control, and NaN where blank."""
    return arms_of(columns_named(frame, [treatment.column])[treatment.column], treatment)


def arms_of(column: Column, treatment: Treatment) -> Floats:
    if not treatment.treated:
        return column.as_yes_no(" Say which levels are `treated` and which are `control`.")
    treated, control = column.among(treatment.treated), column.among(treatment.control)
    if (both := treated & control).any():
        raise StudyError(f"Treatment {quote(column.name)} has {column.example(both)}: both `treated` and `control`.")
    if (neither := ~(treated | control | column.blank)).any():
        raise StudyError(
            f"Treatment {quote(column.name)} has {listing(column.take(neither).levels.labels)}, which is neither "
            f"`treated` ({listing(treatment.treated)}) nor `control` ({listing(treatment.control)}). "
            "Add it to one of them, or leave those rows out with `subset`."
        )
    return np.where(treated, 1.0, np.where(control, 0.0, np.nan))
