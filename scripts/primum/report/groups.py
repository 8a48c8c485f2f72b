"""Patients in groups too large to reveal any one of them. Whatever the report shows of the data passes through here."""

import math
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats, Ints, some_rows
from primum.data.cohort import Cohort
from primum.data.encoding import Input
from primum.data.history import History, given_features
from primum.report.names import Names
from primum.report.words import exact, percent

SMALLEST_GROUP = 10
HIDDEN = "too few"
MOST_ROWS = 20_000
MOST_CELLS = 4_000_000
MOST_PROFILED, MOST_LEVELS = 40, 6


def guarded_share(share: float, patients: int) -> str:
    """A percentage of so many patients, or only a ceiling or a floor if the exact one would single out a few."""
    least = math.ceil(100 * SMALLEST_GROUP / max(patients, 1))
    if min(share, 1 - share) * patients >= SMALLEST_GROUP - 1e-6 or share in (0, 1):
        return percent(share)
    return HIDDEN if least > 50 else f"under {least}%" if share < 0.5 else f"over {100 - least}%"


def rounded_quantiles(values: Floats, levels: Floats) -> Floats:
    """To about a tenth of the spread, and never from among the most extreme patients."""
    margin = min(SMALLEST_GROUP / len(values), 0.5)
    low, high = np.quantile(values, [max(margin, 0.1), min(1 - margin, 0.9)])
    spread = high - low or abs(high) or 1.0
    quantiles = np.quantile(values, np.clip(levels, margin, 1 - margin), method="inverted_cdf")
    return np.asarray(np.round(quantiles, 1 - math.floor(math.log10(spread))) + 0.0)


def cuts_of(values: Floats, count: int) -> Floats:
    """At most `count` − 1 cuts into bands of about equal size. A value on a cut belongs below it."""
    if len(values) < 2 * SMALLEST_GROUP:
        return np.empty(0)
    distinct = np.unique(values)
    wanted = distinct if len(distinct) <= count else rounded_quantiles(values, np.arange(1, count) / count)
    cuts, below = [], 0
    for cut in np.unique(wanted):
        reached = int((values <= cut).sum())
        if min(reached - below, len(values) - reached) >= SMALLEST_GROUP:
            cuts.append(cut)
            below = reached
    return np.array(cuts)


def sample_of(eligible: Bools, history: History) -> Ints:
    return some_rows(eligible, min(MOST_ROWS, MOST_CELLS // max(len(history.features), 1)))


@dataclass(frozen=True)
class Patients:
    """A sample of those who faced one decision."""

    inputs: dict[str, Input]  # all that was known by then, earlier treatments included
    history: History
    weight: Floats
    rows: Ints  # in the cohort

    @staticmethod
    def at(cohort: Cohort, stage: int, eligible: Bools) -> "Patients":
        inputs = [item for decision in cohort.decisions[: stage + 1] for item in decision.encoding.inputs]
        for earlier in (decision.treatment for decision in cohort.decisions[:stage]):
            features = given_features(earlier)
            inputs.append(Input(column=earlier.column, kind="text", features=features, levels=earlier.names))
        history = cohort.histories[stage]
        rows = sample_of(eligible, history)
        return Patients({item.column: item for item in inputs}, history.take(rows), cohort.sampling.weight[rows], rows)

    def blank(self, item: Input) -> Bools:
        return np.asarray(self.history.matrix([f for f in item.features if f.kind == "blank"]).any(axis=1))

    def numbers(self, item: Input) -> Floats:
        """NaN where blank, and throughout if the input is no number that varies."""
        if not is_numeric(item):
            return np.full(len(self.rows), np.nan)
        return np.where(self.blank(item), np.nan, self.history[item.features[0]])

    def quantiles(self, item: Input, levels: tuple[float, ...]) -> tuple[float, ...]:
        """Nothing, where the values are too few."""
        values = self.numbers(item)
        values = values[~np.isnan(values)]
        return tuple(rounded_quantiles(values, np.array(levels)).tolist()) if len(values) >= 4 * SMALLEST_GROUP else ()

    def bands(self, item: Input, count: int, names: Names) -> dict[str, Bools]:
        """At most `count` ranges or levels, and then the blanks. Small groups are left out."""
        blank = self.blank(item)
        if is_numeric(item):
            values = self.numbers(item)
            cuts = cuts_of(values[~blank], count)
            codes = np.where(blank, -1, np.searchsorted(cuts, values))
            bands = {label: codes == code for code, label in enumerate(range_labels(cuts, values[~blank]))}
        else:
            members = {f.level: self.history[f] == 1 for f in item.features if f.level is not None}
            unnamed = [level for level in item.levels or ("no", "yes") if level not in members]
            if len(unnamed) == 1:
                members = {unnamed[0]: ~np.any([blank, *members.values()], axis=0), **members}
            bands = {}
            for level, rows in list(members.items())[:count]:
                label = names.level(item.column, level)  # which two levels may share
                bands[label] = bands.get(label, False) | rows
        return {label: rows for label, rows in (bands | {"blank": blank}).items() if rows.sum() >= SMALLEST_GROUP}

    def share(self, rows: Bools) -> float:
        return float(self.weight[rows].sum() / self.weight.sum())


def profile_of(patients: Patients, names: Names) -> dict[str, str]:
    """A line for each of the first inputs: a number's median and middle half, or the commonest levels' shares."""
    lines = {}
    for item in [item for item in patients.inputs.values() if item.features][:MOST_PROFILED]:
        bands = patients.bands(item, MOST_LEVELS, names)
        hidden = len(patients.rows) - sum(rows.sum() for rows in bands.values())
        if is_numeric(item):
            bands = {label: rows for label, rows in bands.items() if label == "blank"}
        elif 0 < hidden < SMALLEST_GROUP and len(bands) > 1:  # subtraction would give the rare level away
            del bands[min(bands, key=lambda label: bands[label].sum())]
        parts = [f"{label} {guarded_share(patients.share(rows), len(rows))}" for label, rows in bands.items()]
        if quartiles := patients.quantiles(item, (0.5, 0.25, 0.75)):
            parts.insert(0, "median {} ({} to {})".format(*map(exact, quartiles)))
        lines[names.with_unit(item.column)] = "; ".join(parts) or HIDDEN
    return lines


def is_numeric(item: Input) -> bool:
    return any(feature.kind == "number" for feature in item.features)


def range_labels(cuts: Floats, values: Floats) -> list[str]:
    if len(cuts) == 0:
        return ["recorded"]
    whole = bool((values == np.round(values)).all())
    cuts = np.floor(cuts) if whole else cuts
    spans = [(exact(low + whole), exact(high)) for low, high in zip(cuts, cuts[1:], strict=False)]
    middle = [low if low == high else f"{low} to {high}" for low, high in spans]
    return [f"up to {exact(cuts[0])}", *middle, f"over {exact(cuts[-1])}"]


@dataclass(frozen=True)
class Histogram:
    edges: Floats
    shares: tuple[Floats, ...]  # of all patients, for each group


def histogram_of(values: Floats, groups: list[Bools]) -> Histogram | None:
    """Both tails and every thin bar are left out. None if the values hardly vary."""
    if len(values) < 4 * SMALLEST_GROUP:
        return None
    low, high = rounded_quantiles(values, np.array([0.002, 0.998]))
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-3):
        return None
    edges = np.linspace(low, high, int(np.clip(len(values) // 80, 6, 30)) + 1)
    counts = [np.histogram(values[group], edges)[0] for group in groups]
    shares = tuple(np.where(count >= SMALLEST_GROUP, count, 0) / len(values) for count in counts)
    return Histogram(edges, shares) if np.any(shares) else None
