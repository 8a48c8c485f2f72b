"""Whom a rule gives which arm: the inputs that drive it, and the groups whose decision is all but fixed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.encoding import Input
from primum.data.history import History
from primum.report.groups import SMALLEST_GROUP, Patients, guarded_share, is_numeric, rounded_quantiles
from primum.report.names import Names
from primum.report.words import capital, exact

Decide = Callable[[History, Ints], Ints]  # the arms, for a history of these of the patients

MOST_SHUFFLED, SHUFFLED_ROWS = 40, 2000
MOST_DRIVERS, MOST_BANDS = 5, 8
OF_A_LEVEL, OF_A_RANGE = 0.95, 0.98  # "nearly all". A range is widened until it meets the mark, so its mark is higher
SURPRISE = 0.15  # how far from all but fixed the decision must be among the other patients


@dataclass(frozen=True)
class FixedGroup:
    who: str
    share: str  # of the patients
    how_many: str  # "all", "nearly all", "almost none" or "none"
    arm: int


@dataclass(frozen=True)
class Description:
    drivers: dict[str, float]  # the share of decisions that change when the input is shuffled, largest first
    shares: dict[str, dict[str, list[float]]]  # for each driver and each of its bands, the share given each arm
    fixed: list[FixedGroup]


def describe(patients: Patients, read: Sequence[str], decide: Decide, arms: int, names: Names) -> Description | None:
    """`read` are the rule's columns. None if it gives the same arm to all but a handful."""
    given = decide(patients.history, np.arange(len(patients.rows)))
    if len(given) - np.bincount(given, minlength=1).max() < SMALLEST_GROUP:
        return None
    changed = shuffled(patients, likely_drivers(patients, read, given), decide, given)
    ranked = sorted(changed, key=changed.__getitem__, reverse=True)
    drivers = [column for column in ranked[:MOST_DRIVERS] if changed[column] >= changed[ranked[0]] / 10]
    shares = {}
    for column in drivers:
        item = patients.inputs[column]
        bands = patients.bands(item, 5 if is_numeric(item) else MOST_BANDS, names)
        shares[names.with_unit(column)] = {
            label: (np.bincount(given[rows], patients.weight[rows], arms) / patients.weight[rows].sum()).tolist()
            for label, rows in bands.items()
        }
    # Levels come first, so that a diagnosis that settles the matter reaches the first screen.
    asked = [item for item in patients.inputs.values() if not is_numeric(item)]
    asked += [patients.inputs[column] for column in drivers if is_numeric(patients.inputs[column])]
    fixed = [group for item in asked for group in fixed_groups(patients, item, given, arms, names)]
    return Description({names.column(column): changed[column] for column in drivers}, shares, fixed)


def likely_drivers(patients: Patients, read: Sequence[str], given: Ints) -> list[str]:
    """Of very many inputs, those whose mean or spread differs most between the commonest arm and the rest."""
    if len(read) <= MOST_SHUFFLED:
        return list(read)
    x, usual = patients.history.x, given == np.bincount(given).argmax()
    z = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)
    gaps = [np.abs(moment[usual].mean(axis=0) - moment[~usual].mean(axis=0)) for moment in (z, np.abs(z))]
    columns = dict.fromkeys(patients.history.features[index].column for index in np.argsort(-np.maximum(*gaps)))
    return [column for column in columns if column in read][:MOST_SHUFFLED]


def shuffled(patients: Patients, columns: Sequence[str], decide: Decide, given: Ints) -> dict[str, float]:
    rows = np.random.default_rng(0).permutation(len(given))[:SHUFFLED_ROWS]
    history, changed = patients.history.take(rows), {}
    for column in columns:
        positions = [index for index, feature in enumerate(history.features) if feature.column == column]
        own = history.x[:, positions]
        history.x[:, positions] = np.roll(own, 1, axis=0)  # the rows are in random order
        changed[column] = float(np.average(decide(history, rows) != given[rows], weights=patients.weight[rows]))
        history.x[:, positions] = own
    return changed


def fixed_groups(patients: Patients, item: Input, given: Ints, arms: int, names: Names) -> Iterator[FixedGroup]:
    """Each level, and the widest range at each end of a number, that all but settles the arm."""
    name, mark = capital(names.column(item.column)), OF_A_RANGE if is_numeric(item) else OF_A_LEVEL
    choices = [{f"{name}: {label}": rows} for label, rows in patients.bands(item, len(item.levels) + 2, names).items()]
    if is_numeric(item):
        choices = ends_of(patients.numbers(item), name, names.unit(item.column))
    for widest_first in choices:
        widest: dict[bool, FixedGroup] = {}  # of those who all get an arm, and of those who never do
        for who, rows in widest_first.items():
            if rows.sum() >= 2 * SMALLEST_GROUP and not rows.all() and (found := settled(given, rows, arms, mark)):
                group = FixedGroup(who, guarded_share(patients.share(rows), len(rows)), *found)
                widest.setdefault(group.how_many.endswith("all"), group)
        yield from widest.values()


def ends_of(values: Floats, name: str, unit: str) -> list[dict[str, Bools]]:
    cuts = np.unique(rounded_quantiles(values[~np.isnan(values)], np.arange(1, 20) / 20))
    low = {f"{name} ≤ {exact(cut)} {unit}".strip(): values <= cut for cut in cuts[::-1]}
    return [low, {f"{name} > {exact(cut)} {unit}".strip(): values > cut for cut in cuts}]


def settled(given: Ints, rows: Bools, arms: int, mark: float) -> tuple[str, int] | None:
    """The arm that nearly all of these patients get, or else the last that almost none do."""
    inside, others = (np.bincount(given[part], minlength=arms) / part.sum() for part in (rows, ~rows))
    if inside.max() >= mark and others[inside.argmax()] <= 1 - SURPRISE:
        return "all" if inside.max() == 1 else "nearly all", int(inside.argmax())
    for arm in range(arms - 1, 0, -1):
        if inside[arm] <= 1 - mark and others[arm] >= SURPRISE and others[arm] * rows.sum() >= SMALLEST_GROUP:
            return "almost none" if inside[arm] else "none", arm
    return None
