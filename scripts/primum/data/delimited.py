"""CSV, TSV and TXT files, as tables of text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from primum.data.cells import BLANK_WORDS
from primum.data.decimals import with_plain_numbers
from primum.data.layout import ROWS_SEARCHED, Header, Rows, likely_headers, map_columns, patient_rows, places_of
from primum.study.errors import StudyError
from primum.study.files import as_utf8, read_bytes, unpack
from primum.study.sizes import MAX_TEXT_BYTES, refuse_oversize
from primum.study.study_file import ReadOptions
from primum.study.wording import fold

SEPARATORS = {",": ",", ";": ";", "tab": "\t", "|": "|", "space": " "}
SAMPLE_CHARACTERS = 1_000_000
BLOCK_BYTES = 2**23


def read_delimited(
    path: Path, wanted: Sequence[str] | None, options: ReadOptions, verbatim: Sequence[str]
) -> tuple[pa.Table, Sequence[str]]:
    """The wanted columns, and the whole header."""
    raw = unpack(path) if path.suffix.lower() == ".gz" else read_bytes(path, MAX_TEXT_BYTES, "a text table")
    refuse_oversize(rows=raw.count(b"\n") - 1000)  # before any parsing; the exact count comes after
    raw = as_utf8(raw, options.encoding).removesuffix(b"\x1a")
    sample = _opening(raw)
    if "\0" in sample[:2]:
        raise StudyError("The file is not plain text. If it is UTF-16 with no mark, set `encoding: utf-16-le`.")
    header, start = _header(sample, wanted, options)
    if header.source == "space" and "" in header.names:  # columns lined up with runs of spaces
        raw = re.sub(rb"(?m)^ | (?=\r?$)", b"", re.sub(rb"  +", b" ", raw))
        sample = _opening(raw)
        header, start = _header(sample, wanted, options)
    refuse_oversize(columns=len(header.names))
    if wanted and not header.matches:  # the caller says which columns are missing
        return pa.table({}), header.names
    separator = SEPARATORS[header.source]
    offset = len(sample[:start].encode())
    body, quoted = memoryview(raw)[offset:], raw.find(b'"', offset) >= 0

    # A separator may close each row though it does not close the header, or the reverse.
    first = next((row for row in _rows(sample[start:], separator) if "".join(row).strip()), header.names)
    width = len(header.names)
    if not "".join([*first[width:], *header.names[len(first) :]]).strip():
        width = len(first)
    batches = _batches(body, separator, width, header, quoted=quoted)
    table = patient_rows(batches, header.names, places_of(header.names, wanted), verbatim)
    if f'{separator} "' in sample:  # the parser takes a quote after a space for part of the value
        table = map_columns(table, lambda cells: pc.replace_substring_regex(cells, r'^ +"(.*)" *$', r"\1"))
    if separator != "," or options.decimal or quoted:
        table = with_plain_numbers(table, options.decimal, separator, verbatim)
    return table, header.names


def _opening(raw: bytes) -> str:
    return raw[: 4 * SAMPLE_CHARACTERS].decode(errors="ignore")[:SAMPLE_CHARACTERS]


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return _parsed(io.StringIO(text, newline=""), separator)


def _parsed(lines: io.StringIO, separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    except csv.Error:  # with the wrong separator, a quote may open and never close
        return


def _header(sample: str, wanted: Sequence[str] | None, options: ReadOptions) -> tuple[Header, int]:
    """The header, and where the text after it starts."""
    count = options.header_row or ROWS_SEARCHED
    names = [options.separator] if options.separator else list(SEPARATORS)
    sources: dict[str, Rows] = {name: list(islice(_rows(sample, SEPARATORS[name]), count)) for name in names}
    headers = likely_headers(sources, wanted, options.header_row)
    if not headers:
        raise StudyError(f"Row {count}, the `header_row`, is empty." if options.header_row else "The file is empty.")
    # Titles and names have spaces in them too, so a space separates only if nothing else does.
    others = [header for header in headers if header.source != "space" and header.words > 1]
    header = others[0] if others and (others[0].matches or not headers[0].matches) else headers[0]
    lines = io.StringIO(sample, newline="")
    list(islice(_parsed(lines, SEPARATORS[header.source]), header.row + 1))
    if lines.tell() == SAMPLE_CHARACTERS:
        refuse_oversize(columns=len(header.names))
        raise StudyError(f"No header ends within the first {SAMPLE_CHARACTERS:,} characters.")
    return header, lines.tell()


def _batches(body: memoryview, separator: str, width: int, header: Header, *, quoted: bool) -> Iterator[pa.RecordBatch]:
    if not re.search(rb"\S", body):
        return
    uneven = []

    def on_uneven_row(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        uneven.append(row)
        return "error"

    names = [str(index) for index in range(width)]
    try:
        for batch in arrow_csv.open_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven_row,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ):
            if quoted and separator != " ":
                _refuse_swallowed_rows(batch, separator)
            _refuse_cells_past(header, batch)
            yield batch
    except pa.ArrowInvalid:  # its own message would show a patient's row
        if not uneven:
            raise StudyError("A row never ends. Look for a quotation mark that is not closed.") from None
        raise StudyError(
            f"Line {uneven[0].number + header.row + 1} has {uneven[0].actual_columns} cells, but the header has "
            f"{width}. Look for a stray separator or quotation mark, a note under the table or a file cut short; or "
            "set `separator` and `header_row`."
        ) from None


def _refuse_cells_past(header: Header, batch: pa.RecordBatch) -> None:
    """Rows with one cell more than the header may open with it, which shifts every column."""
    if any(pc.any(pc.match_substring_regex(cells, r"\S")).as_py() for cells in batch.columns[len(header.names) :]):
        raise StudyError(
            f"Rows have {batch.num_columns} cells, but the header has {len(header.names)}. Name every column, "
            "including one of row names."
        )


def _refuse_swallowed_rows(batch: pa.RecordBatch, separator: str) -> None:
    """A quote that is left open makes one cell of the rows after it. The lines of a note are not shaped like rows."""
    for index, cells in enumerate(batch.columns):
        for place in np.flatnonzero(pc.match_substring(cells, "\n")).tolist():
            lines = [line.split(separator) for line in cells[place].as_py().splitlines()[1:]]
            # The last swallowed row may end at a second stray quote in the same column.
            rows = [line for line in lines if len(line) > 1 and len(line) in (batch.num_columns, index + 1)]
            host = [column[place].as_py() for column in batch.columns] if rows else []
            if any(_shaped_alike(host, line, index) for line in rows):
                raise StudyError(f"A cell in column {index + 1} holds whole rows. Close its quotation mark.")


def _shaped_alike(row: Sequence[str], line: Sequence[str], skipped: int) -> bool:
    """Whether a line has digits where a row has them, and no space after a separator where the row has none."""
    pairs = [(a, b) for index, (a, b) in enumerate(zip(row, line, strict=False)) if index != skipped]
    known = [(a, b) for a, b in pairs if fold(a) not in BLANK_WORDS and fold(b) not in BLANK_WORDS]
    same_digits = all(bool(re.search(r"\d", a)) == bool(re.search(r"\d", b)) for a, b in known)
    spaced = [cell.startswith(" ") for cell in line[1:]]
    prose = all(spaced) and not any(cell.startswith(" ") for cell in row)
    return same_digits and not prose
