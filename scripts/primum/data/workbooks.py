"""Excel and OpenDocument workbooks, as tables of text."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum

from primum.data.decimals import with_plain_numbers
from primum.data.layout import ROWS_SEARCHED, likely_headers, map_columns, patient_rows, places_of
from primum.study.errors import StudyError
from primum.study.files import refuse_overgrowth
from primum.study.sizes import MAX_SHEET_CELLS, refuse_oversize
from primum.study.study_file import ReadOptions
from primum.study.wording import fold, listing, quote

LAST_CELL = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
ROWS_AT_ONCE = 10_000
TRUE_NUMBER = "\ue000"  # marks a numeric cell, whose point is a decimal point whatever the text cells use
Range = tuple[tuple[int, int], tuple[int, int]]  # its first and last cells, as row and column


def read_workbook(
    path: Path, wanted: Sequence[str] | None, options: ReadOptions, verbatim: Sequence[str]
) -> tuple[pa.Table, Sequence[str]]:
    """The wanted columns, and the whole header."""
    if zipfile.is_zipfile(path):
        _refuse_vast_sheets(path)
    with CalamineWorkbook.from_path(path) as book:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        chosen = [name for name in names if options.sheet is None or fold(name) == fold(options.sheet)]
        if options.sheet is not None and not chosen:
            raise StudyError(f"There is no `sheet` {quote(options.sheet)}. The workbook has {listing(names)}.")
        merges = path.suffix.lower() != ".ods"  # the library cannot tell which of its cells are merged
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merges) for name in chosen}
    count = options.header_row or ROWS_SEARCHED
    openings = {name: [list(map(_text, row)) for row in islice(_rows(sheet), count)] for name, sheet in sheets.items()}
    headers = likely_headers(openings, wanted, options.header_row)
    if not headers:
        raise StudyError(
            f"Row {count}, the `header_row`, is empty." if options.header_row else "The workbook is empty."
        )
    header = headers[0]
    if wanted is None:
        rivals = [other.source for other in headers if other.words == header.words]
    else:
        rivals = [other.source for other in headers if other.matches == header.matches > 0]
    if len(rivals) > 1:
        raise StudyError(f"The sheets {listing(rivals)} could each be the table. Name one as `sheet`.")
    refuse_oversize(columns=len(header.names))
    sheet = sheets[header.source]
    rows = _filled_down(sheet, header.row + 1, sheet.merged_cell_ranges if merges else [])
    batches = map(_batch, iter(lambda: list(islice(rows, ROWS_AT_ONCE)), []))
    table = patient_rows(batches, header.names, places_of(header.names, wanted), verbatim)
    if not merges and any(pc.any(pc.equal(cells, "")).as_py() for cells in table.columns):
        _refuse_spanned_rows(path)
    table = with_plain_numbers(table, options.decimal, "", verbatim)
    return map_columns(table, lambda cells: pc.utf8_ltrim(cells, TRUE_NUMBER)), header.names


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    return iter(()) if sheet.start is None else iter(sheet.iter_rows())


def _filled_down(sheet: CalamineSheet, start: int, merged: Sequence[Range]) -> Iterator[Sequence[object]]:
    """The rows from `start` on. A cell that is merged down a column holds its value for every row that it spans."""
    left = sheet.start[1] if sheet.start else 0
    below: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for (top, column), (bottom, _) in merged:
        if top >= start and 0 <= column - left < sheet.width:
            below[top].append((column - left, bottom))
    spanning: dict[int, tuple[object, int]] = {}
    for number, cells in enumerate(islice(_rows(sheet), start, None), start):
        spanning |= {place: (cells[place], bottom) for place, bottom in below.get(number, ())}
        for place, (value, bottom) in spanning.items():
            if number <= bottom:
                cells[place] = value
        yield cells


def _refuse_spanned_rows(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if re.search(rb'number-rows-spanned="(?!1")', archive.read("content.xml")):
            raise StudyError("Cells that are merged down a column would be read as blanks. Save the file as .xlsx.")


def _batch(rows: Sequence[Sequence[object]]) -> pa.RecordBatch:
    columns = zip(*rows, strict=True)
    return pa.record_batch({str(i): pa.array(map(_marked_text, cells), pa.string()) for i, cells in enumerate(columns)})


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _marked_text(cell: object) -> str:
    return TRUE_NUMBER + _text(cell) if isinstance(cell, float) else _text(cell)


def _refuse_vast_sheets(path: Path) -> None:
    """The reader holds every cell up to the last one, empty or not."""
    with zipfile.ZipFile(path) as archive:
        refuse_overgrowth(path, sum(part.file_size for part in archive.infolist()))
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as part:
                corner = LAST_CELL.search(part.read(4096))
            letters, rows = corner.groups() if corner else (b"", b"0")
            columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
            if columns * int(rows) > MAX_SHEET_CELLS:
                raise StudyError(
                    f"A sheet reaches to cell {(letters + rows).decode()}, over the limit, {MAX_SHEET_CELLS:,} cells. "
                    "Delete the stray rows and columns, or save the table as CSV."
                )
