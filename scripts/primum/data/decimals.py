"""Decimal commas and thousands separators, rewritten as plain numbers."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from primum.study.errors import StudyError
from primum.study.wording import name_key, quote

OTHER_MARK = {".": ",", ",": "."}
GROUPING = " '’\u00a0\u202f"
ROWS_OF_EVIDENCE = 10_000


def _pattern(decimal: str) -> str:
    """A number as it is written where `decimal` is the decimal mark."""
    whole = rf"(\d*|[1-9]\d{{0,2}}([{OTHER_MARK[decimal]}{GROUPING}]\d{{3}})+)"
    return rf"^\s*[-+−]?{whole}([{decimal}]\d+)?([eE][-+]?\d+)?\s*$"


def with_plain_numbers(table: pa.Table, decimal: str | None, separator: str, verbatim: Sequence[str]) -> pa.Table:
    """The table with its numbers as `1234.5`. One mark serves the whole file; `verbatim` columns stay as they are."""
    untouched = set(map(name_key, verbatim))
    places = [index for index, name in enumerate(table.column_names) if name_key(name) not in untouched]
    written = [index for index in places if _has(table[index], f"[,{GROUPING}]")]
    if not written and separator != ";" and decimal != ",":
        return table
    if decimal is None:
        evidence = [(table.column_names[i], table[i] if i in written else table[i][:ROWS_OF_EVIDENCE]) for i in places]
        decimal = _decimal_mark(evidence, separator)
    for index in places if decimal == "," else written:
        cells = table[index]
        plain = pc.replace_substring_regex(cells, f"[{OTHER_MARK[decimal]}{GROUPING}]", "")
        plain = pc.if_else(
            pc.match_substring_regex(cells, _pattern(decimal)), pc.replace_substring(plain, ",", "."), cells
        )
        table = table.set_column(index, table.column_names[index], plain)
    return table


def _has(cells: pa.ChunkedArray, pattern: str) -> bool:
    return any(pc.match_substring_regex(_joined(chunk), pattern)[0].as_py() for chunk in cells.chunks)


def _joined(cells: pa.Array) -> pa.Array:
    """All the cells as one text, which is far quicker to search than each in turn."""
    return pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), "")


def _decimal_mark(columns: Sequence[tuple[str, pa.ChunkedArray]], separator: str) -> str:
    """The mark that the cells prove: `0,5` and `12,50` prove a comma, and `1,234` proves nothing."""
    examples: dict[str, str] = {}
    for name, cells in columns:
        point, comma = (pc.match_substring_regex(cells, _pattern(mark)) for mark in ".,")
        either = pc.and_(point, comma)
        kinds = {
            ".": pc.and_not(point, comma),
            ",": pc.and_not(comma, point),
            "unclear ,": pc.and_(either, pc.match_substring(cells, ",")),
            "unclear .": pc.and_(either, pc.match_substring(cells, ".")),
        }
        for kind, rows in kinds.items():
            if kind not in examples and len(found := cells.filter(rows)):
                examples[kind] = f"{quote(found[0].as_py())} in column {quote(name)}"
    settle = 'Set `decimal: ","` or `decimal: "."`.'
    if "." in examples and "," in examples and separator != ",":
        raise StudyError(f"The file has decimal points ({examples['.']}) and commas ({examples[',']}). {settle}")
    if proven := [mark for mark in ".," if mark in examples]:
        return proven[0]
    if unclear := examples.get("unclear ,") or (separator == ";" and examples.get("unclear .")):
        raise StudyError(f"The mark in {unclear} could stand for decimals or for thousands. {settle}")
    return "."
