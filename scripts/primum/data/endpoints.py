"""Outcomes and adverse events, from their columns and codes."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.cohort import CENSORED, COMPETING, EVENT, Measurement
from primum.data.columns import YES_NO, Column, level_key
from primum.data.extremes import wild_value
from primum.study.errors import StudyError
from primum.study.settings import EndpointSettings, Study
from primum.study.sizes import MAX_LEVELS
from primum.study.wording import Faults, fold, listing, nearest, quote

UNKNOWN = ("?", "-", "unknown", "unk", "missing", "not known", "not recorded", "not done", "lost to follow-up")


def read_endpoint(
    columns: Mapping[str, Column], study: Study, endpoint: EndpointSettings, faults: Faults
) -> tuple[Measurement, Floats] | None:
    """An outcome or adverse event, and its parts: its columns by patients. None if a column is absent or faulty.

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
    faults += _event_code_faults(endpoint, present)
    values = np.max(parts, axis=0)
    if endpoint.time is None:
        yes_no = not endpoint.amount and np.isin(values[~np.isnan(values)], (0, 1)).all()
        return Measurement(kind="yes_no" if yes_no else "number", values=values), np.array(parts)
    if endpoint.time in columns:
        with faults.gathered():
            competing = np.any([column.among(endpoint.competing) for column in present], axis=0)
            return _timed(columns[endpoint.time], values, competing), np.array(parts)
    return None


def _timed(clock: Column, event: Floats, competing: Bools) -> Measurement:
    """A patient is blank if either the time or what happened at it is."""
    times = clock.as_finite_numbers(" Give the time since treatment began, and leave an unknown one blank.")
    if (negative := times < 0).any():
        raise StudyError(f"A time cannot be negative, but {quote(clock.name)} has {clock.example(negative)}.")
    blank = np.isnan(times) | np.isnan(event)
    status = np.select([blank, event == 1, competing], [CENSORED, EVENT, COMPETING], CENSORED)
    return Measurement(kind="time", values=np.where(blank, np.nan, times), status=status)


def _endpoint_column(column: Column, endpoint: EndpointSettings, may_be_measured: bool) -> Floats:
    known = column.without(endpoint.missing)
    if endpoint.event:
        return np.where(column.among(endpoint.event), 1.0, np.where(known.blank, np.nan, 0.0))
    advice = " List the codes that count in `event`, and those for unknown in `missing`."
    if not may_be_measured or known.is_yes_no:
        return known.as_yes_no(advice)
    if known.labels and set(known.levels.keys) & {"yes", "no"}:
        return known.as_yes_no(advice)  # its codes are not amounts
    values = known.as_finite_numbers(advice)
    if not endpoint.allow_extremes and (wild := wild_value(np.sort(values[~known.blank]))) is not None:
        raise StudyError(
            f"Outcome {quote(column.name)} has {known.example(values == wild)}, far from all its other values. If it "
            f"is a code for unknown, add `missing: [{wild:.15g}]` to `outcome`; if it is real, `allow_extremes: true`."
        )
    return values


def codes_counted_as_no(columns: Mapping[str, Column], endpoint: EndpointSettings) -> list[str]:
    """The codes that `event` leaves to mean no event or, for a time, censored."""
    return [] if not endpoint.event else _other_codes(endpoint, [columns[name] for name in endpoint.columns])


def _other_codes(endpoint: EndpointSettings, columns: Sequence[Column]) -> list[str]:
    listed = endpoint.event + endpoint.competing + endpoint.missing
    others = [column.take(~(column.blank | column.among(listed))) for column in columns]
    return list(dict.fromkeys(label for column in others for label in column.levels.labels))


def _event_code_faults(endpoint: EndpointSettings, columns: Sequence[Column]) -> Iterator[str]:
    """Any code outside `event` counts as no event, so a misspelt one could certify a harmful rule."""
    if not endpoint.event:
        return
    name = quote(endpoint.name)
    others = [column.take(~(column.blank | column.among(endpoint.event + endpoint.competing + endpoint.missing))) for column in columns]
    if any(column.has_more_levels_than(MAX_LEVELS) for column in others):
        yield f"{name} has more than {MAX_LEVELS:,} different values, so `event` cannot list its codes."
        return
    found = list(dict.fromkeys(label for column in others for label in column.levels.labels))
    words = [label for label in found if not _is_number(label)]
    numeric = all(map(_is_number, endpoint.event))
    stems = {_stem(code) for code in endpoint.event}
    for word in words:
        if fold(word) in UNKNOWN or _stem(word) in stems or (numeric and len(words) < len(found)):
            yield f"{name} has {quote(word)}, which would count as no event. Add it to `event` or `missing`."
    absent = [code for code in endpoint.event[:100] if not any(column.among([code]).any() for column in columns)]
    # A grade that no one reached is a study with no event. A word that no one has is more likely the wrong word.
    unreached = numeric and not words and not all(column.is_yes_no for column in columns)
    for code in absent:
        hint = "" if _is_number(code) else nearest(code, words, cutoff=0.8)
        if hint or (len(absent) == len(endpoint.event) and len(found) > 1 and not unreached):
            yield (
                f"No row of {name} has the `event` code {quote(code)}; it has {listing(found)}.{hint} "
                "Correct the code or, if there really was no such event, give a 0/1 column."
            )


def _is_number(level: str) -> bool:
    return level_key(level).lstrip("-").replace(".", "", 1).isdigit()


def _stem(level: str) -> str | float:
    """What a level shares with its slips of the pen: `Yes`, `yes.` and `Y`."""
    key = level_key(level).rstrip(".,;!*")
    return YES_NO.get(key, key)
