"""Reading a user's table, whatever its format."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from primum.data.delimited import read_delimited
from primum.data.frames import HEADER
from primum.data.typed_tables import PACKAGE_READERS, read_package_file, read_parquet
from primum.study.errors import StudyError
from primum.study.sizes import refuse_oversize
from primum.study.study_file import ReadOptions
from primum.study.wording import naming, tidy

TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat", ".gz")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
OPTIONS_TAKEN = {
    TEXT: ("encoding", "separator", "decimal", "header_row"),
    WORKBOOKS: ("decimal", "header_row", "sheet"),
    PARQUET: (),
    tuple(PACKAGE_READERS): ("encoding",),
}
SUFFIXES = [suffix for suffixes in OPTIONS_TAKEN for suffix in suffixes]


def options_taken(path: Path) -> tuple[str, ...]:
    return next((keys for suffixes, keys in OPTIONS_TAKEN.items() if path.suffix.lower() in suffixes), ())


def read_table(
    path: str | os.PathLike[str],
    wanted: Sequence[str] | None,
    options: ReadOptions | None = None,
    *,
    verbatim: Sequence[str] = (),
) -> pd.DataFrame:
    """Those of the wanted columns that the file has, or all for None. Text and workbooks are read as text.

    Numbers are not rewritten in `verbatim` columns, which are identifiers.
    """
    path, options = Path(path), options or ReadOptions()
    with naming(path):
        _refuse_unreadable(path, options)
        if path.suffix.lower() in TEXT:
            table, header = read_delimited(path, wanted, options, verbatim)
            frame = table.to_pandas()
            del table
            pa.default_memory_pool().release_unused()  # numpy, which works next, cannot reuse what Arrow keeps
        else:
            frame, header = _read_binary(path, wanted, options, verbatim)
        refuse_oversize(rows=len(frame))
    frame.attrs[HEADER] = "\n".join(filter(None, map(tidy, header)))  # one text, as pandas copies `attrs` at every step
    return frame


def _refuse_unreadable(path: Path, options: ReadOptions) -> None:
    if not os.path.isfile(path):
        raise StudyError("This is a folder, not a file." if os.path.isdir(path) else "There is no such file.")
    if path.suffix.lower() not in SUFFIXES:
        raise StudyError(f"The name does not end in a known format. Save the table as one of: {' '.join(SUFFIXES)}")
    for key, value in vars(options).items():
        if value is not None and key not in options_taken(path):
            raise StudyError(f"`{key}` does nothing for a {path.suffix} file. Remove it.")


def _read_binary(
    path: Path, wanted: Sequence[str] | None, options: ReadOptions, verbatim: Sequence[str]
) -> tuple[pd.DataFrame, Sequence[str]]:
    try:
        if path.suffix.lower() in PARQUET:
            return read_parquet(path, wanted)
        if path.suffix.lower() in PACKAGE_READERS:
            return read_package_file(path, wanted, options)
        from primum.data.workbooks import read_workbook

        table, header = read_workbook(path, wanted, options, verbatim)
        return table.to_pandas(), header
    except (StudyError, ImportError, MemoryError):
        raise
    except Exception as error:  # each library has many kinds of error for a damaged file
        advice = "Set `encoding`, or export" if path.suffix.lower() in PACKAGE_READERS else "Export"
        cause = str(error).partition("\n")[0][:200]
        raise StudyError(f"The file cannot be read as {path.suffix} ({cause}). {advice} it again.") from None
