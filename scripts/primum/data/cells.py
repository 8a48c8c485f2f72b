"""Cells as people type them: numbers, blanks, yes/no, and the spellings of a level."""

import string
from re import fullmatch

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from primum.data.arrays import Bools, Floats
from primum.study.wording import INVISIBLE, fold

NUMBER = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?|inf|infinity)"
SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?")
BLANK_WORDS = ("", ".", "na", "n/a", "<na>", "nan", "null", "\\n", *SPREADSHEET_ERRORS)
PADDING = string.whitespace + "".join(map(chr, INVISIBLE))
YES_NO = {"1": 1.0, "y": 1.0, "yes": 1.0, "true": 1.0, "0": 0.0, "n": 0.0, "no": 0.0, "false": 0.0}
T_OR_F = {"t": 1.0, "f": 0.0}  # only on their own: beside other letters, F is a sex or a grade


def level_key(level: object, *, keep_case: bool = False) -> str:
    """What one level's spellings share: `Male ` and `male`, or `1.0` and `01`, but not `1.1` and `1.10`."""
    text = fold(level, keep_case=keep_case)
    if len(text) < 100 and (whole := fullmatch(r"\+?(-?)0*(\d+?)(\.0*)?", text)):
        return whole[1] + whole[2]
    return text.removesuffix(".") or text


def parse_numbers(cells: pa.ChunkedArray) -> tuple[Floats, Bools]:
    """Each cell's number, and whether it is blank."""
    usual_blanks = pc.is_in(cells, pa.array(["", "NA"], cells.type))
    try:
        plain = pc.if_else(usual_blanks, None, cells) if pc.any(usual_blanks).as_py() else cells
        plain[:100].cast(pa.float64())  # a cast that fails is slow to say so
        numbers = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return numbers, np.isnan(numbers)
    except pa.ArrowInvalid:
        encoded = cells.fill_null("").combine_chunks().dictionary_encode()
    distinct = pc.ascii_lower(pc.utf8_trim(pc.utf8_normalize(encoded.dictionary, "NFKC"), PADDING))
    distinct = pc.replace_substring(distinct, "\N{MINUS SIGN}", "-")
    numeric = pc.if_else(pc.match_substring_regex(distinct, f"^{NUMBER}$"), distinct, None).cast(pa.float64())
    blank, rows = pc.is_in(distinct, pa.array(BLANK_WORDS, distinct.type)), encoded.indices.to_numpy()
    return numeric.to_numpy(zero_copy_only=False)[rows], np.asarray(blank)[rows]


def as_text(series: pd.Series) -> pa.ChunkedArray:
    if series.dtype.kind == "f":  # 7.0 is the identifier or level 7, in a column that a blank made fractional
        values = series.to_numpy(dtype=np.float64, na_value=np.nan)
        whole = (np.abs(values) < 2**53) & (values == np.round(values))
        integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.large_string())
        return pa.chunked_array([pc.if_else(whole, integers, pa.array(values, from_pandas=True).cast(integers.type))])
    return pa.table({"": series.astype("string[pyarrow]").array})[0].cast(pa.large_string())
