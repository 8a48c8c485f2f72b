"""Whom a rule treats: the inputs that drive it, a map over the first two, and the treated beside the rest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.encoding import Input
from primum.report.groups import HIDDEN, SMALLEST_GROUP, Bands, Patients, guarded_share, is_numeric, rounded_quantiles
from primum.report.words import exact

Decide = Callable[[Floats], Bools]

MOST_SHUFFLED = 40
SHUFFLED_ROWS = 4000
MOST_DRIVERS = 10
MOST_LEVELS = 6
CLEAR_CONTRAST = 0.2  # between the treated shares of two bands


@dataclass(frozen=True)
class Contrast:
    """The bands of one input in which the rule treats most and least often."""

    column: str
    trend: str | None  # for a number, the values that are treated most: "Low", "Middling" or "High"
    most: tuple[str, float]
    least: tuple[str, float]


@dataclass(frozen=True)
class DecisionMap:
    columns: tuple[str, ...]  # across, then up; one input has no second
    labels: tuple[tuple[str, ...], ...]
    shares: Floats  # treated, up by across; NaN where patients are too few


@dataclass(frozen=True)
class ProfileRow:
    column: str
    label: str
    treated: str
    untreated: str


@dataclass(frozen=True)
class Portrait:
    drivers: dict[str, float]  # the share of decisions that change when the input is shuffled, largest first
    contrasts: tuple[Contrast, ...]
    decision_map: DecisionMap
    profile: tuple[ProfileRow, ...]


def portrait_of(patients: Patients, decide: Decide) -> Portrait | None:
    """None if the rule gives the same decision to all but a handful."""
    treat = decide(patients.x)
    if min(treat.sum(), (~treat).sum()) < SMALLEST_GROUP:
        return None
    ranked = ranked_inputs(patients, decide, treat)[:MOST_DRIVERS]
    drivers = [(item, changed) for item, changed in ranked if changed > 0] or ranked[:1]
    leading = [item for item, changed in drivers[:3] if changed >= drivers[0][1] / 4]
    return Portrait(
        drivers={item.column: changed for item, changed in drivers},
        contrasts=tuple(filter(None, (contrast_of(patients, item, treat) for item in leading))),
        decision_map=map_of(patients, [item for item, _ in drivers[:2]], treat),
        profile=tuple(row for item, _ in ranked for row in profile_rows(patients, item, treat)),
    )


def ranked_inputs(patients: Patients, decide: Decide, treat: Bools) -> list[tuple[Input, float]]:
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(treat))[:SHUFFLED_ROWS]
    x, found = patients.x[rows], []
    for item in likely_drivers(patients, treat):
        positions = patients.encoding.positions([item.column])
        own = x[:, positions]
        x[:, positions] = np.roll(own, 1, axis=0)  # the rows are in random order
        found.append((item, float(np.average(decide(x) != treat[rows], weights=patients.weight[rows]))))
        x[:, positions] = own
    return sorted(found, key=lambda pair: -pair[1])


def likely_drivers(patients: Patients, treat: Bools) -> list[Input]:
    """Of very many inputs, those whose mean or spread differs most between the treated and the rest."""
    inputs = {item.column: item for item in patients.encoding.inputs}
    if len(inputs) <= MOST_SHUFFLED:
        return list(inputs.values())
    z = (patients.x - patients.x.mean(axis=0)) / (patients.x.std(axis=0) + 1e-300)
    gaps = [np.abs(moment[treat].mean(axis=0) - moment[~treat].mean(axis=0)) for moment in (z, np.abs(z))]
    features = patients.encoding.features
    columns = dict.fromkeys(features[index].column for index in np.argsort(-np.maximum(*gaps)))
    return [inputs[column] for column in list(columns)[:MOST_SHUFFLED]]


def treated_shares(codes: Ints, count: int, treat: Bools, weight: Floats) -> Floats:
    sizes, mass, treated = (np.bincount(codes, part, count) for part in (None, weight, weight * treat))
    return np.divide(treated, mass, out=np.full(count, np.nan), where=sizes >= SMALLEST_GROUP)


def contrast_of(patients: Patients, item: Input, treat: Bools) -> Contrast | None:
    bands = patients.bands(item, 4 if is_numeric(item) else MOST_LEVELS)
    shares = treated_shares(bands.codes, len(bands.labels), treat, patients.weight)
    shown = [(label, float(share)) for label, share in zip(bands.labels, shares, strict=True) if share >= 0]
    if is_numeric(item):
        shown = [band for band in shown if band[0] != "blank"]
    if not shown:
        return None
    least, *_, most = sorted(shown * 2, key=lambda band: band[1])
    spread, trend = most[1] - least[1], None
    if is_numeric(item):
        low, high = shown[0], shown[-1]
        if abs(high[1] - low[1]) >= 0.75 * spread:  # the ends tell the story more simply
            least, most = (low, high) if high[1] > low[1] else (high, low)
        trend = "Low" if most == low else "High" if most == high else "Middling"
    return Contrast(item.column, trend, most, least) if spread >= CLEAR_CONTRAST else None


def map_of(patients: Patients, items: list[Input], treat: Bools) -> DecisionMap:
    count = int(np.clip((len(treat) / (3 * SMALLEST_GROUP)) ** (1 / len(items)), 2, MOST_LEVELS))
    across, up, *_ = *(patients.bands(item, count) for item in items), Bands(("",), np.zeros(len(treat), np.int64))
    shape = len(up.labels), len(across.labels)
    shares = treated_shares(up.codes * shape[1] + across.codes, shape[0] * shape[1], treat, patients.weight)
    return DecisionMap(tuple(item.column for item in items), (across.labels, up.labels), shares.reshape(shape))


def profile_rows(patients: Patients, item: Input, treat: Bools) -> list[ProfileRow]:
    groups = treat, ~treat
    if is_numeric(item):
        values, known = patients.block(item)[:, 0], ~patients.blank(item)
        return [ProfileRow(item.column, "", *(quartiles(values[g & known]) for g in groups))]
    bands = patients.bands(item, MOST_LEVELS)
    treated, untreated = (level_shares(bands, group, patients.weight) for group in groups)
    rows = [ProfileRow(item.column, *cells) for cells in zip(bands.labels, treated, untreated, strict=True)]
    return rows[1:] if bands.labels == ("no", "yes") else rows


def quartiles(values: Floats) -> str:
    if len(values) < 4 * SMALLEST_GROUP:
        return HIDDEN
    low, middle, high = map(exact, rounded_quantiles(values, np.array([0.25, 0.5, 0.75])))
    return f"{middle} ({low} to {high})"


def level_shares(bands: Bands, group: Bools, weight: Floats) -> list[str]:
    counts, mass = (np.bincount(bands.codes[group], part, len(bands.labels)) for part in (None, weight[group]))
    shares = [guarded_share(share, counts.sum()) for share in mass / mass.sum()]
    few = (counts > 0) & (counts < SMALLEST_GROUP)
    if len(counts) > 2 and few.sum() == 1 and counts.sum() < 1000:  # or subtraction would give the rare level away
        shares[np.argmin(np.where(counts >= SMALLEST_GROUP, counts, np.inf))] = "hidden"
    return shares
