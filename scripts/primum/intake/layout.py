"""Finding the table inside a sheet or a text file: its header, its columns, and which rows are patients."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from primum.intake.wording import fold, name_key

ROWS_SEARCHED = 50
TOTALS = ("total", "totals", "grand total", "sum")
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


def patient_rows(batches: Iterable[pa.RecordBatch], names: Sequence[str], places: Sequence[int]) -> pa.Table:
    """The columns at `places`, without rows that are wholly empty or a closing row of totals."""
    kept, last = [], []
    for batch in batches:
        empty = np.ones(len(batch), dtype=bool)
        for cells in batch.columns:
            if empty.any():
                empty &= np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), ""))
        batch = batch.filter(~empty) if empty.any() else batch
        if len(batch):
            kept.append(batch.select(places))
            last = [*last, *zip(*(cells[-2:].to_pylist() for cells in batch.columns), strict=True)][-2:]
    table = (
        pa.Table.from_batches(kept) if kept else pa.table({str(place): pa.array([], pa.string()) for place in places})
    )
    openings = [next(filter(None, map(fold, row)), "").rstrip(":") for row in last]
    if [opening in TOTALS for opening in openings] == [False, True]:
        table = table.slice(0, len(table) - 1)
    return table.rename_columns([names[place].strip() for place in places])
