"""Outcomes and adverse events, from their columns and codes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.cells import YES_NO, level_key
from primum.data.cohort import CENSORED, COMPETING, EVENT, Measurement
from primum.data.columns import Column, Columns
from primum.data.extremes import likely_code, odd_code, says_unknown
from primum.study.errors import StudyError
from primum.study.settings import EndpointSettings, Study
from primum.study.sizes import MAX_LEVELS
from primum.study.wording import Faults, listing, nearest, quote

SMALLEST_CODE_FOR_A_TIME = 999  # a smaller one could as well be a late visit


def read_endpoint(columns: Columns, study: Study, endpoint: EndpointSettings, faults: Faults) -> Measurement | None:
    """An outcome or adverse event, or None if a column is absent or faulty.

    Several columns mean any of them, which is blank wherever one of them is.
    """
    present = [columns[name] for name in endpoint.columns if name in columns]
    measured = endpoint.amount or (endpoint is study.outcome and len(endpoint.columns) == 1 and not endpoint.time)
    parts = []
    for column in present:
        with faults.gathered():
            parts.append(_endpoint_column(column, endpoint, measured))
    if len(parts) < len(endpoint.columns):
        return None
    others: tuple[str, ...] = ()
    if endpoint.event:
        with faults.gathered():
            others = _other_codes(endpoint, present)
            faults += _event_code_faults(endpoint, present, others)
    values = np.max(parts, axis=0)
    yes_no = not endpoint.amount and np.isin(values[~np.isnan(values)], (0, 1)).all()
    measurement = Measurement(
        kind="yes_no" if yes_no else "number",
        values=values,
        parts=np.array(parts) if len(parts) > 1 or endpoint.time else None,
        codes_for_no=others,
    )
    if endpoint.time is None:
        return measurement
    if endpoint.time in columns:
        with faults.gathered():
            competing = np.any([column.among(endpoint.competing) for column in present], axis=0)
            times, status = _timed(columns[endpoint.time], endpoint, values, competing)
            return replace(measurement, kind="time", values=times, status=status)
    return None


def _timed(clock: Column, endpoint: EndpointSettings, event: Floats, competing: Bools) -> tuple[Floats, Ints]:
    """Each patient's time, and what happened at it. The time is NaN if either is blank."""
    times = clock.as_finite_numbers(" Give the time since treatment began, and leave an unknown one blank.")
    if (negative := times < 0).any():
        raise StudyError(f"A time cannot be negative, but {quote(clock.name)} has {clock.example(negative)}.")
    # A code among the censored, such as 9999 for never, is as good as any time past the horizon.
    ended = clock.take((event == 1) | competing)
    code = None if endpoint.allow_extremes else likely_code(ended)
    if code is not None and (code >= SMALLEST_CODE_FOR_A_TIME or code in clock.labelled_numbers):
        raise StudyError(_code_fault(ended, code, "leave those cells blank"))
    blank = np.isnan(times) | np.isnan(event)
    status = np.select([blank, event == 1, competing], [CENSORED, EVENT, COMPETING], CENSORED)
    return np.where(blank, np.nan, times), status


def _endpoint_column(column: Column, endpoint: EndpointSettings, may_be_measured: bool) -> Floats:
    values = _recorded(column, endpoint, may_be_measured)
    if endpoint.blank_means_no:
        values = np.where(column.blank & np.isnan(values) & ~column.among(endpoint.missing), 0.0, values)
    blank = np.isnan(values)
    if blank.any() and not blank.all() and (values[~blank] == 1).all():
        raise StudyError(
            f"Column {quote(column.name)} is only ever yes or blank, so everyone would seem to have had the event. "
            f"If a blank means that it did not happen, add `blank_means: no` to {quote(endpoint.name)}."
        )
    return values


def _recorded(column: Column, endpoint: EndpointSettings, may_be_measured: bool) -> Floats:
    known = column.without(endpoint.missing)
    if endpoint.event:
        return np.where(column.among(endpoint.event), 1.0, np.where(known.blank, np.nan, 0.0))
    advice = " List the codes that count in `event`, and those for unknown in `missing`."
    if not may_be_measured or known.is_yes_no:
        return known.as_yes_no(advice)
    if known.labels and set(known.levels.keys) & {"yes", "no"}:
        return known.as_yes_no(advice)  # its codes are not amounts
    values = known.as_finite_numbers(advice)
    if not endpoint.allow_extremes and (code := likely_code(known)) is not None:
        raise StudyError(_code_fault(known, code))
    return values


def _code_fault(column: Column, code: float, remedy: str | None = None) -> str:
    remedy = remedy or f"add `missing: [{code:.15g}]`"
    return (
        f"Column {quote(column.name)} has {column.example(column.numbers == code)}, which looks like a code for "
        f"unknown. If it is, {remedy}; if it is real, add `allow_extremes: true`."
    )


def _other_codes(endpoint: EndpointSettings, columns: Sequence[Column]) -> tuple[str, ...]:
    """The codes that `event` leaves to mean no event or, for a time, censored."""
    if any(column.has_more_levels_than(MAX_LEVELS) for column in columns):
        raise StudyError(
            f"{quote(endpoint.name)} has more than {MAX_LEVELS:,} different values, so `event` cannot list its codes."
        )
    listed = endpoint.event + endpoint.competing + endpoint.missing
    others = [column.take(~(column.blank | column.among(listed))) for column in columns]
    return tuple(dict.fromkeys(label for column in others for label in column.levels.labels))


def _event_code_faults(endpoint: EndpointSettings, columns: Sequence[Column], found: Sequence[str]) -> Iterator[str]:
    """The other codes, `found`, count as no event, so a misspelt one could certify a harmful rule."""
    name = quote(endpoint.name)
    words = [label for label in found if not _is_number(label)]
    numeric = all(map(_is_number, endpoint.event))
    stray_words = numeric and len(words) < len(found)
    stems = {_stem(code) for code in endpoint.event + endpoint.competing}
    # Follow-up that ended for an unknown reason is censored like any other.
    for word in words:
        if (says_unknown(word) and not endpoint.time) or _stem(word) in stems or stray_words:
            yield f"{name} has {quote(word)}, which would count as no event. Add it to `event` or `missing`."
    if not (endpoint.time or endpoint.allow_extremes):
        yield from _numbers_for_unknown(endpoint, columns)
    listed = (endpoint.event + endpoint.competing)[:100]
    absent = [code for code in listed if not any(column.among([code]).any() for column in columns)]
    # A grade that no one reached is a study with no event. A word that no one has is more likely the wrong word.
    unreached = numeric and not words and not all(column.is_yes_no for column in columns)
    for code in absent:
        hint = "" if _is_number(code) else nearest(code, words, cutoff=0.8)
        key, codes = ("event", endpoint.event) if code in endpoint.event else ("competing", endpoint.competing)
        if hint or (set(codes) <= set(absent) and len(found) > 1 and not unreached):
            yield (
                f"No row of {name} has the `{key}` code {quote(code)}; it has {listing(found)}.{hint} "
                "Correct the code or, if there really was no such event, give a 0/1 column."
            )


def _numbers_for_unknown(endpoint: EndpointSettings, columns: Sequence[Column]) -> Iterator[str]:
    for column in columns:
        known = column.without(endpoint.missing)
        code = odd_code(known, coded=True)
        if code is not None and not known.among(endpoint.event)[known.numbers == code].any():
            yield _code_fault(known, code)


def _is_number(level: str) -> bool:
    return level_key(level).lstrip("-").replace(".", "", 1).isdigit()


def _stem(level: str) -> str | float:
    """What a level shares with its slips of the pen: `Yes`, `yes.` and `Y`."""
    key = level_key(level).rstrip(".,;!*")
    return YES_NO.get(key, key)
