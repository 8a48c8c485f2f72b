"""Writing decisions as a table, in which users' text stays text."""

import os
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from primum.data.frames import header_of
from primum.data.tables import read_table
from primum.study.errors import StudyError
from primum.study.files import writing

SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
ROWS_IN_A_SHEET = 1_048_575
DECISION_COLUMNS = re.compile(
    r"(recommend probability score|recommend_1( recommend_\d)+) supported( (smooth_)?arm(_\d)?)*"
)


def refuse_bad_target(path: Path, inputs: Iterable[str | os.PathLike[str]]) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise StudyError(f"{path}: the output's name must end in one of {', '.join(SUFFIXES)}.")
    if os.path.exists(path) and any(os.path.exists(source) and path.samefile(source) for source in inputs):
        raise StudyError(f"{path} is an input, and would be overwritten. Choose another name for the output.")
    if os.path.exists(path) and path.stat().st_size and not _holds_decisions(path):
        raise StudyError(
            f"{path} exists, and is not a table of decisions as Primum writes it. Choose another name, or remove it."
        )


def _holds_decisions(path: Path) -> bool:
    """Whether the file has Primum's columns and no other, but for an identifier before them."""
    try:
        names = header_of(read_table(path, ["supported"]))
    except StudyError:
        return False
    return bool(DECISION_COLUMNS.fullmatch(" ".join(names)) or DECISION_COLUMNS.fullmatch(" ".join(names[1:])))


def write_table(
    frame: pd.DataFrame, path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]] = ()
) -> None:
    """Write the whole table or nothing, in the format that the name ends in. It may replace only earlier decisions."""
    path = Path(path)
    refuse_bad_target(path, inputs)
    frame = frame.copy(deep=False)
    frame.attrs = {}
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with writing(path) as scratch:
        match path.suffix.lower():
            case ".parquet":
                import pyarrow.parquet as pq

                pq.write_table(table, scratch)
            case ".xlsx":
                _write_workbook(table, scratch)
            case suffix:
                _write_delimited(table, scratch, "," if suffix == ".csv" else "\t")


def _write_delimited(table: pa.Table, path: Path, separator: str) -> None:
    import pyarrow.csv as arrow_csv

    columns = [
        cells.cast(pa.large_string()) if pa.types.is_dictionary(cells.type) else cells for cells in table.columns
    ]
    columns = [_defused(c) if c.type in (pa.string(), pa.large_string()) else c for c in columns]
    names = _defused(pa.array(table.column_names, pa.string())).to_pylist()
    arrow_csv.write_csv(pa.table(columns, names=names), path, arrow_csv.WriteOptions(delimiter=separator))


def _defused(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """An apostrophe before any text that a spreadsheet would run as a formula."""
    number = pc.match_substring_regex(cells, r"^[-+]\d+(\.\d+)?$")
    return pc.if_else(number, cells, pc.replace_substring_regex(cells, r"^(\s*[-+=@]|[\t\r])", r"'\1"))


def _write_workbook(table: pa.Table, path: Path) -> None:
    import xlsxwriter

    if len(table) > ROWS_IN_A_SHEET:
        raise StudyError(f"{len(table):,} rows do not fit in an Excel sheet. Write a .csv or .parquet file.")
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet = book.add_worksheet("decisions")
        rows = chain([table.column_names], zip(*(cells.to_pylist() for cells in table.columns), strict=True))
        for index, row in enumerate(rows):
            for place, cell in enumerate(row):
                # Excel keeps 15 digits of a number, which would change a long identifier.
                if isinstance(cell, int | float) and abs(cell) < 1e15:
                    sheet.write(index, place, cell)
                elif cell is not None:
                    sheet.write_string(index, place, str(cell))
