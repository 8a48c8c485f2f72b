"""Finding a study's columns in a DataFrame, with what their file said of them."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from primum.data.columns import Column
from primum.study.errors import StudyError
from primum.study.wording import Faults, listing, name_key, nearest, quote

HEADER = "header"  # in `DataFrame.attrs`: all the file's column names, one on each line
VALUE_LABELS = "value_labels"  # in `DataFrame.attrs`: for each column, its labels by code
TITLES = "column_labels"  # in `DataFrame.attrs`: what the file calls each column


def header_of(frame: pd.DataFrame) -> list[str]:
    """The names of all the columns of the frame's file, whether or not they were read."""
    return frame.attrs[HEADER].split("\n") if HEADER in frame.attrs else list(frame.columns)


def columns_named(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, Column]:
    faults = Faults()
    found = find_columns(frame, names, faults)
    faults.refuse()
    return found


def find_columns(frame: pd.DataFrame, names: Iterable[str], faults: Faults) -> dict[str, Column]:
    """Those of the named columns that the table has once, whatever their case and spacing. The rest are faults."""
    if not isinstance(frame, pd.DataFrame):
        kind = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}".removeprefix("builtins.")
        advice = " Convert it with `.to_pandas()`." if hasattr(frame, "to_pandas") else ""
        raise StudyError(f"The data must be a pandas DataFrame, not a {kind}.{advice}")
    places = defaultdict(list)
    for index, title in enumerate(frame.columns):
        places[name_key(title)].append(index)
    labels, titles, header = frame.attrs.get(VALUE_LABELS, {}), frame.attrs.get(TITLES, {}), header_of(frame)
    bare = pd.DataFrame(frame)  # without `attrs`, which pandas would copy whole for each column
    found, absent, rows = {}, [], np.arange(len(frame))
    for name in names:
        matches = places.get(name_key(name), [])
        matches = [index for index in matches if frame.columns[index] == name] or matches
        if len(matches) == 1:
            series = bare.iloc[:, matches[0]]
            try:
                found[name] = Column(name, _plain(series), rows, labels.get(series.name, {}), titles.get(series.name))
            except (UnicodeError, ArithmeticError):  # bytes in another encoding, or a decimal that signals
                faults.append(f"Column {quote(name)} holds values that are neither numbers nor UTF-8 text.")
        elif matches:
            faults.append(f"The table has {len(matches)} columns named {quote(name)}. Rename or remove all but one.")
        else:
            hint = nearest(name, header) if len(faults) < 20 else ""
            faults.append(f"There is no column {quote(name)}.{hint}")
            absent.append(name)
    if not places and len(absent) > 1 and HEADER in frame.attrs:
        faults[-len(absent) :] = [
            f"None of the columns {listing(absent)} is there. The header was read as {listing(header)}. "
            "If that is wrong, set `separator`, `header_row`, `sheet` or `encoding`."
        ]
    return found


def _plain(series: pd.Series) -> pd.Series:
    """The series as text, numbers, dates or categories, which can all be filtered and compared."""
    if series.dtype.kind == "f" and series.dtype.itemsize == 4:  # 0.1 in single precision is 0.1, not 0.100000001
        decimals = pa.array(series, from_pandas=True).cast(pa.string()).cast(pa.float64())
        return pd.Series(decimals.to_numpy(zero_copy_only=False), series.index, name=series.name)
    if isinstance(series.dtype, pd.ArrowDtype):
        kind = series.dtype.pyarrow_dtype
        if not (pa.types.is_primitive(kind) or kind in (pa.string(), pa.large_string())):
            series = pd.Series(pa.array(series).to_pylist(), series.index, object, series.name)
    return series.astype("string[pyarrow]") if series.dtype == object else series
