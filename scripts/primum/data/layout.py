"""Finding the table inside a sheet or a text file: its header, its columns, and which rows are patients."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from primum.study.wording import fold, name_key

ROWS_SEARCHED = 50
TOTALS = ("total", "totals", "grand total", "sum")
FEWEST_SUMMED = 10  # a patient's own value may be the sum of fewer by chance
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°$€£].*|(?!n/a$).*[^\W\d_]/[^\W_].*"
    r"|[kmcdμ]?[gml]|mm ?hg|bpm|lbs?|m?s|min|h|(year|yr|month|week|day|hour|minute|point|unit)s?"
)
Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    source: str  # the separator or the sheet
    row: int  # from 0
    names: Sequence[str]
    matches: int  # how many of the wanted columns it shows
    words: int  # how many different cells are not numbers


def likely_headers(sources: Mapping[str, Rows], wanted: Sequence[str] | None, header_row: int | None) -> list[Header]:
    """Each source's best row, best first: the one with the most wanted names, else with the most words."""
    keys = set(map(name_key, wanted or ()))
    best = []
    for source, rows in sources.items():
        headers = []
        for index in range(len(rows)) if header_row is None else range(header_row - 1, len(rows))[:1]:
            cells = {name_key(cell[:1000]) for cell in rows[index]} - {""}
            words = sum(not re.fullmatch(r"[-+\d.,e]+", cell) for cell in cells)
            headers += [Header(source, index, rows[index], len(cells & keys), words)] if cells else []
        best += sorted(headers, key=lambda header: (-header.matches, 0 if header.matches else -header.words))[:1]
    return sorted(best, key=lambda header: (-header.matches, -header.words))


def places_of(names: Sequence[str], wanted: Sequence[str] | None) -> list[int]:
    """Where the wanted columns stand, or all that have a name."""
    keys = None if wanted is None else set(map(name_key, wanted))
    return [index for index, name in enumerate(names) if fold(name) and (keys is None or name_key(name) in keys)]


def patient_rows(
    batches: Iterable[pa.RecordBatch], names: Sequence[str], places: Sequence[int], identifiers: Sequence[str]
) -> pa.Table:
    """The columns at `places`, without the rows that cannot be patients: empty ones, units and totals."""
    kept: list[pa.RecordBatch] = []
    first: Rows = []
    last: Rows = [[]]
    for batch in batches:
        empty = np.ones(len(batch), dtype=bool)
        for cells in batch.columns:
            if empty.any():
                empty &= np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), ""))
        batch = batch.filter(~empty) if empty.any() else batch
        kept.append(batch.select(places))
        first = first or _as_rows(batch.slice(0, 5))
        last = _as_rows(batch.slice(max(len(batch) - 1, 0))) or last
    if not first:
        return pa.table([pa.array([], pa.string())] * len(places), names=[names[place].strip() for place in places])
    table = pa.Table.from_batches(kept)
    if _ends_with_totals(table, last[0], places_of(names, identifiers)):
        table = table.slice(0, len(table) - 1)
    if _starts_with_units(first):
        table = table.slice(1)
    return table.rename_columns([names[place].strip() for place in places])


def _as_rows(batch: pa.RecordBatch) -> Rows:
    return list(zip(*(cells.to_pylist() for cells in batch.columns), strict=True))


def _ends_with_totals(table: pa.Table, row: Sequence[str], identifiers: Sequence[int]) -> bool:
    """`Total` may be an operation. It is not where it stands as the identifier, or before the sum of a column."""
    place, opening = next(((place, fold(cell)) for place, cell in enumerate(row) if fold(cell)), (-1, ""))
    if opening.rstrip(":") not in TOTALS:
        return False
    if place in identifiers and opening.rstrip(":") != "sum":  # which is also a surname
        return True
    for cells in table.columns:
        numbers = pc.extract_regex(pc.replace_substring(cells, ",", "."), r"^[^\w.-]*(?P<n>\d+(?:\.\d+)?)\s*$")
        values = pc.struct_field(numbers, "n").cast(pa.float64()).fill_null(0).to_numpy()
        if np.count_nonzero(values[:-1]) >= FEWEST_SUMMED and np.isclose(values[-1], values[:-1].sum()):
            return True
    return False


def _starts_with_units(rows: Rows) -> bool:
    """Whether the first row has nothing but words over columns of numbers, and one of them is plainly a unit."""
    filled = [(fold(top), rest) for top, *rest in zip(*rows, strict=True) if top.strip()]
    over_numbers = all(any(re.fullmatch(r"[\W_]*\d[\d\W]*", cell) for cell in rest) for _, rest in filled)
    unit = any(UNIT.fullmatch(top[:100]) and not re.search("unknown|missing|#", top) for top, _ in filled)
    return over_numbers and unit and not any(re.match(r"\W*\d", top) for top, _ in filled)


def map_columns(table: pa.Table, change: Callable[[pa.ChunkedArray], pa.ChunkedArray]) -> pa.Table:
    return pa.table(list(map(change, table.columns)), names=table.column_names) if table.num_columns else table
