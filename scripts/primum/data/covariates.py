"""Learning each covariate's encoding from the study's patients, and applying it to any patients."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from primum.data.arrays import Bools, Floats
from primum.data.cells import YES_NO, level_key
from primum.data.columns import Column, Columns
from primum.data.encoding import Encoding, Feature, Input
from primum.data.extremes import labelled_unknown, likely_code
from primum.data.frames import columns_named
from primum.data.labels import as_in_study, codes_of
from primum.study.errors import StudyError
from primum.study.sizes import MAX_LEVEL_CELLS, MAX_LEVELS, SMALLEST_SPREAD
from primum.study.wording import Faults, listing, quote

FEWEST_VALUES = 5  # a covariate with fewer counts as blank
SMALLEST_FAMILIAR_LEVEL = 2  # a level that one patient has could identify them

MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d{{1,2}}\2\d{{1,4}}|\d{{1,2}}[-/ ]?{MONTH}[-/ ]?\d{{2,4}}"
    rf"|{MONTH} \d{{1,2}},? \d{{4}})([ t:].*)?"
    r"|(19|20)\d\d-(0\d|1[012])|(\d+ days? )?\d{1,2}:\d\d(:\d\d\S*)?( [ap]m)?",
    re.IGNORECASE,
)
WRITTEN_NUMBER = re.compile(r"[-+(]?[$€£]? ?\d[\d.,'’ ]*[$€£%)]?")
QUANTITY = re.compile(r"[-+<>≤≥=~ ]*[\d.,/]+ ?(?P<unit>.*)")
MOST_QUANTITIES = 15  # so few, such as doses, serve as levels
IDENTIFIER_NAME = re.compile(
    r"(.*[\W_])?(id|patient|subject|participant|record|mrn)([\W_]?(id|no|number))?|u?subjid|pa?t?id"
)


def fit_input(column: Column, *, categorical: bool = False, missing: tuple[str, ...] = ()) -> Input:
    """How to encode a covariate. One that is constant or wholly blank gets no features."""
    column = column.without(missing)
    present = ~column.blank
    if present.sum() < FEWEST_VALUES:
        return Input(column=column.name, kind="number", features=())
    if not categorical and column.is_yes_no and (not column.fully_labelled or set(column.levels.keys) <= set(YES_NO)):
        item = _yes_no_input(column)
    elif categorical or column.words.any() or column.fully_labelled:
        item = _text_input(column, categorical)
    else:
        item = _number_input(column)
    blank = () if present.all() else (Feature(column=column.name, kind="blank"),)
    return replace(item, features=item.features + blank, missing=missing)


def _yes_no_input(column: Column) -> Input:
    low, high = float(np.nanmin(column.yes_no)), float(np.nanmax(column.yes_no))
    features = (Feature(column=column.name, kind="level", level="yes"),) if low < high else ()
    codes = codes_of(column, YES_NO)
    return Input(column=column.name, kind="yes_no", features=features, low=low, high=high, codes=codes)


def _text_input(column: Column, categorical: bool) -> Input:
    if not categorical:
        _refuse_false_categories(column)
    column = _with_case_if_it_matters(column.take(~column.blank), categorical)
    levels, featured = _common_levels(column)
    features = tuple(Feature(column=column.name, kind="level", level=level) for level in featured)
    item = Input(column=column.name, kind="text", features=features, levels=levels)
    return replace(item, codes=codes_of(column, levels), keep_case=column.keep_case)


def _number_input(column: Column) -> Input:
    values = np.sort(column.as_finite_numbers()[~column.blank])
    if values[0] > 19e6 and values[-1] < 21e6 and (values % 100 <= 31).all() and (values % 10_000 <= 1231).all():
        raise _dates_fault(column.name)  # such as 20240131
    _refuse_serial_numbers(column.name, values)
    _refuse_undeclared_code(column)
    fill, low, high = _fill_and_range(values)
    features = (Feature(column=column.name, kind="number"),) if low < high else ()
    return Input(column=column.name, kind="number", features=features, fill=fill, low=low, high=high)


def _with_case_if_it_matters(column: Column, categorical: bool) -> Column:
    if column.has_more_levels_than(10 * MAX_LEVELS):
        return column
    cased = column.with_case()
    if len(cased.levels.keys) == len(column.levels.keys):
        return column
    if categorical:
        return cased
    if merged := cased.levels.labels if len(column.levels.keys) == 1 else column.genotypes:
        raise StudyError(
            f"Covariate {quote(column.name)} has {listing(merged)}, which differ only in case. "
            "If they are different levels, add the column to `categorical`; if not, spell them alike."
        )
    return column


def _common_levels(column: Column) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The familiar levels, commonest first, and those that get a feature."""
    too_many = column.has_more_levels_than(10 * MAX_LEVELS)
    distinct = column.series.nunique() if too_many else len(column.levels.keys)
    if len(column) >= 20 and distinct > len(column) / 2:
        raise StudyError(
            f"Covariate {quote(column.name)} has {distinct:,} different values in {len(column):,} rows, like an "
            "identifier or free text. Remove it from `covariates`."
        )
    if distinct > MAX_LEVELS:
        raise StudyError(
            f"Covariate {quote(column.name)} has {distinct:,} levels; the limit is {MAX_LEVELS:,}. Group them."
        )
    if distinct * len(column) > MAX_LEVEL_CELLS:
        raise StudyError(
            f"Covariate {quote(column.name)} has {distinct:,} levels in {len(column):,} rows; the limit is "
            f"{MAX_LEVEL_CELLS:,} levels times rows. Group them into at most {MAX_LEVEL_CELLS // len(column):,}."
        )
    counts = column.levels.counts
    ranked = [column.levels.labels[index] for index in np.argsort(-counts, kind="stable")]
    familiar = tuple(ranked[: (counts >= SMALLEST_FAMILIAR_LEVEL).sum()])
    return familiar, familiar[distinct <= 2 :]  # with two levels, the second says all that the first would


def _refuse_false_categories(column: Column) -> None:
    """Dates, and numbers with something stray among or around them, are not levels."""
    if column.labels or not (words := column.words).any():
        return
    sample = column.take(words & (np.cumsum(words) <= 2000)).levels

    def mostly(pattern: re.Pattern[str]) -> bool:
        return bool(
            sample.counts @ [bool(pattern.fullmatch(key[:60])) for key in sample.keys] > sample.counts.sum() / 2
        )

    numbers = column.numbers[~np.isnan(column.numbers)]
    if column.series.dtype.kind in "Mm" or (mostly(DATE) and len(numbers) < words.sum()):
        raise _dates_fault(column.name)
    measured = len(numbers) >= words.sum() or len(np.unique(numbers)) >= 5
    units = [found["unit"] for key in sample.keys if (found := QUANTITY.fullmatch(key))]
    quantities = mostly(QUANTITY) and len(units) > max(MOST_QUANTITIES, 3 * len(set(units)))
    if measured or quantities or mostly(WRITTEN_NUMBER):
        raise StudyError(
            f"Covariate {quote(column.name)} looks numeric, but has {column.example(words)}. Write plain numbers, list "
            f"codes for unknown in `missing: {{{column.name}: [CODE]}}`, or add the column to `categorical`."
        )


def _dates_fault(name: str) -> StudyError:
    return StudyError(
        f"Covariate {quote(name)} holds dates or times, which a rule cannot carry over to future patients. "
        "Replace it with a number, such as age or days since onset, or remove it."
    )


def _refuse_serial_numbers(name: str, ordered: Floats) -> None:
    if len(ordered) < 30 or (np.diff(ordered) == 0).any() or (ordered != np.round(ordered)).any():
        return
    if np.median(np.diff(ordered)) <= 2 or IDENTIFIER_NAME.fullmatch(name.casefold()):
        raise StudyError(
            f"Covariate {quote(name)} is a different whole number in every row, like an identifier. "
            "Remove it from `covariates`; `id` takes it."
        )


def _refuse_undeclared_code(column: Column) -> None:
    """One or two extreme values are merely unfamiliar. More of one would pass for part of the range."""
    code = likely_code(column)
    if code is not None and ((rows := column.numbers == code).sum() > 2 or code in column.labelled_numbers):
        raise StudyError(
            f"Covariate {quote(column.name)} has {column.example(rows)}, which looks like a code for unknown. "
            f"Add `missing: {{{column.name}: [{code:.15g}]}}`, or add the column to `categorical`."
        )


def _fill_and_range(ordered: Floats) -> tuple[float, float, float]:
    """The median, and a range that reaches past the data by as much as each tail suggests. All are rounded.

    The range starts from the third value at each end, so that an extreme value or two cannot stretch it.
    """
    edge = 2 if len(ordered) >= 20 else 0
    inner = min(max(len(ordered) // 10, edge), 25)
    low, high = float(ordered[edge]), float(ordered[-1 - edge])
    span = high - low
    if span < SMALLEST_SPREAD:
        return low, low, low
    whole = bool((ordered == np.round(ordered)).all())
    least_margin = max(span / 10, float(whole))
    low -= max(2 * (ordered[inner] - low), least_margin)
    high += max(2 * (high - ordered[-1 - inner]), least_margin)
    if whole and ordered[0] >= 0:  # below a count or an age lie only codes
        low = max(low, 0.0)
    quartiles = ordered[[len(ordered) // 4, len(ordered) // 2, 3 * len(ordered) // 4]]
    fill = _rounded(quartiles[1], quartiles[2] - quartiles[0] or span, round)
    low, high = _rounded(low, span, math.floor), _rounded(high, span, math.ceil)
    return min(max(fill, low), high), low, high


def _rounded(value: float, spread: float, to_whole: Callable[[float], int]) -> float:
    """To the second significant digit of `spread`."""
    digits = min(1 - math.floor(math.log10(spread)), 100)
    return round(to_whole(value * 10.0**digits) / 10.0**digits, digits) + 0.0


def transform(encoding: Encoding, frame: pd.DataFrame) -> tuple[Floats, Bools]:
    """Patients by features, and patients by inputs: whether the study had values like this one."""
    return encode(encoding, columns_named(frame, encoding.columns), len(frame))


def encode(encoding: Encoding, columns: Columns, count: int) -> tuple[Floats, Bools]:
    x = np.zeros((count, len(encoding.features)))
    familiar = np.empty((count, len(encoding.inputs)), dtype=bool)
    faults = Faults()
    for index, (item, block) in enumerate(encoding.blocks(x)):
        with faults.gathered():
            familiar[:, index] = _encode_input(item, columns[item.column].without(item.missing), block)
    faults.refuse()
    return x, familiar


def _encode_input(item: Input, column: Column, x: Floats) -> Bools:
    """Fill in one input's features, which start as zeros, and say which patients' values are familiar."""
    column = column if item.kind == "number" else as_in_study(column, item)
    known = _encode_levels(item, column, x) if item.kind == "text" else _encode_values(item, column, x)
    for index, feature in enumerate(item.features):
        if feature.kind == "blank":
            x[:, index] = column.blank
            known |= column.blank
    return known


def _encode_levels(item: Input, column: Column, x: Floats) -> Bools:
    key = partial(level_key, keep_case=item.keep_case)
    levels, familiar = (column.with_case() if item.keep_case else column).levels, set(map(key, item.levels))
    place = {key(feature.level): index for index, feature in enumerate(item.features) if feature.kind != "blank"}
    positions = levels.spread([place.get(found, -1) for found in levels.keys], -1).astype(np.int64)
    rows = np.flatnonzero(positions >= 0)
    x[rows, positions[rows]] = 1
    return levels.spread([found in familiar for found in levels.keys], False) > 0


def _encode_values(item: Input, column: Column, x: Floats) -> Bools:
    values = column.yes_no if item.kind == "yes_no" else column.as_numbers()
    for index, feature in enumerate(item.features):
        if feature.kind != "blank":
            x[:, index] = np.where(np.isnan(values), item.fill, np.clip(values, item.low, item.high)) + 0.0
    return (values >= item.low) & (values <= item.high) & ~np.isin(column.numbers, labelled_unknown(column))
