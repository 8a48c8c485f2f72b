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
    names, untouched = table.column_names, set(map(name_key, verbatim))
    places = [index for index, name in enumerate(names) if name_key(name) not in untouched]
    written = [index for index in places if _has(table[index], rf",\d|\d[{GROUPING}]\d")]
    if not written and separator == "," and decimal != ",":
        return table
    whole = written or decimal == ","  # else no cell will change, and the opening rows are proof enough
    evidence = [_evidence(names[i], table[i] if whole else table[i][:ROWS_OF_EVIDENCE]) for i in places]
    examples = {kind: example for in_column in reversed(evidence) for kind, example in in_column.items()}
    decimal = decimal or _decimal_mark(examples, separator)
    _refuse_other_mark(evidence, examples, decimal)
    columns = table.columns
    for index in places if decimal == "," else written:
        columns[index] = _rewritten(columns[index], decimal)
    return pa.table(columns, names=names) if columns else table


def _rewritten(cells: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    ungrouped = pc.replace_substring_regex(cells, f"[{OTHER_MARK[decimal]}{GROUPING}]", "")
    numeric = pc.match_substring_regex(cells, _pattern(decimal))
    return pc.if_else(numeric, pc.replace_substring(ungrouped, ",", "."), cells)


def _has(cells: pa.ChunkedArray, pattern: str) -> bool:
    return any(pc.match_substring_regex(_joined(chunk), pattern)[0].as_py() for chunk in cells.chunks)


def _joined(cells: pa.Array) -> pa.Array:
    """All the cells as one text, which is far quicker to search than each in turn."""
    return pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), "")


def _evidence(name: str, cells: pa.ChunkedArray) -> dict[str, str]:
    """An example of each way in which a column uses marks: `12,50` proves a comma, and `1,234` is unclear."""
    point, comma = (pc.match_substring_regex(cells, _pattern(mark)) for mark in ".,")
    either = pc.and_(point, comma)
    kinds = {
        ".": pc.and_not(point, comma),
        ",": pc.and_not(comma, point),
        "unclear ,": pc.and_(either, pc.match_substring(cells, ",")),
        "unclear .": pc.and_(either, pc.match_substring(cells, ".")),
    }
    found = {kind: cells.filter(rows) for kind, rows in kinds.items()}
    return {kind: f"{quote(some[0].as_py())} in column {quote(name)}" for kind, some in found.items() if len(some)}


def _refuse_other_mark(evidence: Sequence[dict[str, str]], in_file: dict[str, str], decimal: str) -> None:
    """With decimal commas, `1.253` is a thousand and more only if `1.25` does not show otherwise."""
    other = OTHER_MARK[decimal]
    for in_column in evidence:
        witness = in_column if decimal in in_file else in_file
        if other in witness and (unclear := in_column.get(f"unclear {other}")):
            raise StudyError(
                f"With {quote(decimal)} as the decimal mark, {unclear} would be in the thousands, but the file also "
                f"has {witness[other]}. Write all numbers with one mark, and give it as `decimal`."
            )


def _decimal_mark(examples: dict[str, str], separator: str) -> str:
    """The mark that the cells prove. Only in a file that commas separate is a point taken on trust."""
    settle = 'Set `decimal: ","` or `decimal: "."`.'
    if "." in examples and "," in examples and separator != ",":
        raise StudyError(f"The file has decimal points ({examples['.']}) and commas ({examples[',']}). {settle}")
    if proven := [mark for mark in ".," if mark in examples]:
        return proven[0]
    if unclear := examples.get("unclear ,") or (separator != "," and examples.get("unclear .")):
        raise StudyError(f"The mark in {unclear} could stand for decimals or for thousands. {settle}")
    return "."
