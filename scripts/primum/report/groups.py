"""Patients in groups too large to reveal any one of them. Whatever the report shows of the data passes through here."""

import math
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.encoding import Encoding, Input
from primum.report.words import exact, percent

SMALLEST_GROUP = 10
HIDDEN = "too few"
MOST_ROWS = 20_000
MOST_CELLS = 4_000_000


def sample_of(eligible: Bools, most: int = MOST_ROWS, *, width: int = 1) -> Ints:
    """Enough of the eligible rows to describe them, in bounded time and memory."""
    rows, most = np.flatnonzero(eligible), min(most, MOST_CELLS // max(width, 1))
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def guarded_share(share: float, patients: int) -> str:
    """A percentage of so many patients, or only a ceiling or a floor if the exact one would single out a few."""
    least = math.ceil(100 * SMALLEST_GROUP / patients)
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


@dataclass(frozen=True)
class Bands:
    labels: tuple[str, ...]
    codes: Ints  # each patient's band


@dataclass(frozen=True)
class Patients:
    """A sample of encoded patients."""

    encoding: Encoding
    x: Floats
    weight: Floats

    def block(self, item: Input) -> Floats:
        return self.x[:, self.encoding.positions([item.column])]

    def blank(self, item: Input) -> Bools:
        return np.asarray(self.block(item)[:, [feature.kind == "blank" for feature in item.features]].any(axis=1))

    def bands(self, item: Input, count: int) -> Bands:
        blank = self.blank(item)
        if is_numeric(item):
            values = self.block(item)[:, 0]
            cuts = cuts_of(values[~blank], count)
            labels, codes = range_labels(cuts, values[~blank]), np.searchsorted(cuts, values)
        else:
            labels, codes = self._levels(item, count, blank)
        present, codes = np.unique(np.where(blank, len(labels), codes), return_inverse=True)
        return Bands(tuple([*labels, "blank"][index] for index in present), codes)

    def _levels(self, item: Input, count: int, blank: Bools) -> tuple[list[str], Ints]:
        members = {f.level: has == 1 for f, has in zip(item.features, self.block(item).T, strict=True) if f.level}
        unnamed = [level for level in item.levels or ("no", "yes") if level not in members]
        if len(unnamed) == 1:
            members = {unnamed[0]: ~np.any([blank, *members.values()], axis=0), **members}
        common = [level for level, member in members.items() if member.sum() >= SMALLEST_GROUP][:count]
        codes = np.full(len(blank), len(common))
        for code, level in enumerate(common):
            codes[members[level]] = code
        return [*common, "other"], codes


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


def histogram_of(values: Floats, groups: list[Bools], edge: float | None = None) -> Histogram | None:
    """Both tails and every thin bar are left out. No bar straddles `edge`. None if the values hardly vary."""
    if len(values) < 4 * SMALLEST_GROUP:
        return None
    low, high = rounded_quantiles(values, np.array([0.002, 0.998]))
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-3):
        return None
    edges = np.linspace(low, high, int(np.clip(len(values) // 80, 6, 30)) + 1)
    if edge is not None and low < edge < high:
        edges += edge - edges[np.abs(edges - edge).argmin()]
    counts = [np.histogram(values[group], edges)[0] for group in groups]
    shares = tuple(np.where(count >= SMALLEST_GROUP, count, 0) / len(values) for count in counts)
    return Histogram(edges, shares) if np.any(shares) else None
