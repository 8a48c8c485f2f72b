"""Outcomes and adverse events, from their columns and codes."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from primum.arrays import Floats
from primum.errors import StudyError
from primum.intake.columns import YES_NO, Column, level_key
from primum.intake.limits import MAX_LEVELS
from primum.intake.wording import Faults, fold, listing, nearest, quote
from primum.study import Endpoint, Study

UNKNOWN = ("?", "-", "unknown", "unk", "missing", "not known", "not recorded", "not done", "lost to follow-up")


def read_endpoint(columns: Mapping[str, Column], study: Study, endpoint: Endpoint, faults: Faults) -> Floats | None:
    """An outcome or adverse event, with NaN wherever one of its columns is blank."""
    parts = []
    present = [columns[name] for name in endpoint.columns if name in columns]
    for column in present:
        with faults.gathered():
            measured = endpoint is study.outcome and len(endpoint.columns) == 1
            parts.append(_endpoint_column(column, endpoint, measured))
    if len(parts) < len(endpoint.columns):
        return None
    faults += _event_code_faults(endpoint, present)
    return np.asarray(np.max(parts, axis=0))


def _endpoint_column(column: Column, endpoint: Endpoint, may_be_measured: bool) -> Floats:
    known = column.without(endpoint.missing)
    if endpoint.event:
        return np.where(column.among(endpoint.event), 1.0, np.where(known.blank, np.nan, 0.0))
    advice = " List the codes that count in `event`, and those for unknown in `missing`."
    if not may_be_measured or known.is_yes_no:
        return known.as_yes_no(advice)
    if known.labels and set(known.levels.keys) & {"yes", "no"}:
        return known.as_yes_no(advice)  # its codes are not amounts
    values = known.as_finite_numbers(advice)
    if not endpoint.allow_extremes:
        _refuse_wild_values(known)
    return values


def _event_code_faults(endpoint: Endpoint, columns: Sequence[Column]) -> Iterator[str]:
    """Any code outside `event` counts as no event, so a misspelt one could certify a harmful rule."""
    if not endpoint.event:
        return
    name = quote(endpoint.name)
    others = [column.take(~(column.blank | column.among(endpoint.event + endpoint.missing))) for column in columns]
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


def _refuse_wild_values(column: Column) -> None:
    """Refuse up to three extreme values if the gap below them is more than the rest of that tail can explain.

    Distances are taken from the far side of the bulk, on a log scale. There, the top gap of any tail up
    to a power law is at most exponential, with a mean that the next values give (Hill's estimator).
    """
    values = np.sort(column.numbers[~column.blank])
    if len(values) < 20:
        return
    for sign, ordered in ((1, values), (-1, -values[::-1])):
        distance = ordered - ordered[len(ordered) // 10]
        distance = distance[distance > 0]
        for extreme in np.unique(distance)[:-4:-1]:
            rest = np.log(distance[distance < extreme][-51:])
            if len(rest) < 5 or len(distance[distance >= extreme]) > len(values) / 4:
                break
            gap, count = np.log(extreme) - rest[-1], len(rest) - 1
            by_chance = np.mean(rest[1:] - rest[0]) * count * (1e4 ** (1 / count) - 1)
            value = sign * ordered[-int((distance >= extreme).sum())]
            all_nines = set(f"{abs(value):.15g}") <= set("9.")
            if gap > (np.log(3) if all_nines else max(np.log(8), by_chance)):
                raise StudyError(
                    f"Outcome {quote(column.name)} has {column.example(column.numbers == value)}, far from all its "
                    f"other values. If it is a code for unknown, add `missing: [{value:.15g}]` to `outcome`; "
                    "if it is real, add `allow_extremes: true`."
                )
