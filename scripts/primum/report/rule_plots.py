"""Pictures of a rule: what it trades, and whom it treats."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap

from primum.report.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE_BLUE,
    PALE_RED,
    RED,
    figure_of,
    fitted,
    label,
    legend,
    list_rows,
)
from primum.report.portrait import DecisionMap
from primum.report.words import Scale, exact, percent
from primum.summary import Candidate

TREATED = LinearSegmentedColormap.from_list("treated", ["#f1f3f5", "#7db7d8", "#005c90"])
SIDES = "lower", "estimate", "upper"


def draw_frontier(
    axes: Axes, path: Sequence[Candidate], marks: Mapping[str, Candidate], gain: Scale, harm: Scale | None, limit: float
) -> None:
    """Gain against one added risk, or against the treated share if `harm` is None."""
    factor = 100 if harm is None else harm.factor

    def place(candidate: Candidate) -> np.ndarray:
        """Across and up, each by SIDES."""
        across = [candidate.added_risk[harm.name][side] if harm else candidate.treated_share for side in SIDES]
        return np.array([across, [candidate.gain[side] for side in SIDES]]) * [[factor], [gain.factor]]

    x, y = np.array([np.zeros((2, 3)), *map(place, path)]).transpose(1, 0, 2)
    corners = np.stack([x[:, [0, 2, 2, 0]], y[:, [0, 0, 2, 2]]], axis=-1)
    sweeps = [np.vstack([corners[:, side], corners[::-1, side + 2]]) for side in (0, 1)]
    axes.add_collection(PolyCollection([*corners, *sweeps], color=PALE_BLUE, linewidth=0.3, zorder=1))
    reached = 1 + max((index for index, candidate in enumerate(path, start=1) if candidate.passed), default=0)
    axes.plot(x[:reached, 1], y[:reached, 1], color=BLUE, linewidth=2, label="Within the limits" if reached > 1 else "")
    if reached < len(x):
        axes.plot(
            x[reached - 1 :, 1], y[reached - 1 :, 1], "--", color=GREY, linewidth=1.3, label="Not shown to be within"
        )
    for (name, candidate), style in zip(marks.items(), mark_styles(marks), strict=True):
        across, up = place(candidate)
        errors = {"xerr": np.abs(np.diff(across))[:, None], "yerr": np.abs(np.diff(up))[:, None]}
        axes.errorbar(across[1], up[1], **errors, fmt="none", color=INK, linewidth=1, capsize=2, zorder=4)
        axes.plot(across[1], up[1], linestyle="", markeredgecolor=INK, zorder=5, label=name, **style)
    axes.axhline(0, color=GREY, linewidth=0.6)
    mark_limit(axes, limit * factor, f"Cap: {exact(limit * factor)}" if harm else f"Budget: {exact(limit * factor)}%")
    label(axes, harm.axis if harm else "Patients treated (%)", gain.axis)
    figure_of(axes).set_figheight(3.8)
    legend(axes, 2)


def mark_styles(marks: Mapping[str, Candidate]) -> list[dict[str, Any]]:
    chosen = {"marker": "o", "markersize": 9, "color": ORANGE}
    other = {"marker": "s", "markersize": 7, "color": "white"}
    return [chosen if candidate.passed else other for candidate in marks.values()]


def mark_limit(axes: Axes, limit: float, text: str) -> None:
    axes.autoscale_view()
    left, right = axes.get_xlim()
    if limit < left + 3 * (right - left):  # a limit further off would squash the curve
        axes.axvline(limit, color=RED, linewidth=1.3)
        right = max(right, limit + 0.06 * (limit - left))
        axes.axvspan(limit, right, color=PALE_RED, linewidth=0, zorder=0)
    else:
        text += " →"
    axes.set_xlim(left, right)
    spot = min(limit, right)
    align = "right" if spot > left + 0.88 * (right - left) else "center"
    axes.text(spot, 1.02, text, transform=axes.get_xaxis_transform(), ha=align, color=RED, fontweight="bold")


def draw_drivers(axes: Axes, drivers: Mapping[str, float]) -> None:
    bars = axes.barh(range(len(drivers)), list(drivers.values()), height=0.62, color=BLUE)
    axes.bar_label(bars, [percent(share) for share in drivers.values()], padding=3, fontsize=9)
    list_rows(axes, list(drivers), besides=0.7)
    axes.margins(x=0.2)
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)
    label(axes, title="Decisions that hang on each input")


def draw_map(axes: Axes, decisions: DecisionMap, title: str) -> None:
    across, up = decisions.labels
    shares = np.ma.masked_invalid(decisions.shares)
    axes.pcolormesh(shares, cmap=TREATED, vmin=0, vmax=1, edgecolors="white", linewidth=1.5)
    for (row, column), share in np.ndenumerate(decisions.shares):
        text = "·" if np.isnan(share) else f"{share:.0%}"
        axes.text(
            column + 0.5, row + 0.5, text, ha="center", va="center", color="white" if share > 0.72 else INK, size=9
        )
    crowded = len(across) * max(len(word) for name in across for word in name.split()) > 40
    names = [fitted(name, 16, 1) if crowded else fitted(name, max(42 // len(across), 5), 3) for name in across]
    tilt: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(np.arange(len(across)) + 0.5, names, **tilt)
    axes.set_yticks(np.arange(len(up)) + 0.5, [fitted(name, 14) for name in up])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure_of(axes).set_figheight(1.3 + 0.4 * len(up) + 0.4 * crowded)
    label(axes, decisions.columns[0], "".join(decisions.columns[1:]), title)


def draw_forest(
    axes: Axes,
    rows: Mapping[str, Mapping[str, Sequence[float]]],
    axis: str,
    title: str = "",
    limit: float | None = None,
) -> None:
    """Each row holds an estimate and its interval for each series. The last series is the main one."""
    series = list(next(iter(rows.values())))
    looks = [(ORANGE, "^"), (RED, "v"), (GREY, "s"), (BLUE, "o")][-len(series) :]
    for index, (name, (colour, marker)) in enumerate(zip(series, looks, strict=True)):
        estimate, low, high = np.array([row[name] for row in rows.values()]).T
        y = np.arange(len(rows)) + 0.17 * (index - (len(series) - 1) / 2)
        main = name == series[-1]
        axes.hlines(y, low, high, color=colour, linewidth=2 if main else 1)
        axes.plot(estimate, y, marker, color=colour, markersize=6 if main else 4, label=name)
    for row in range(0, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f6f8", linewidth=0, zorder=0)
    axes.axvline(0, color=GREY, linewidth=0.8)
    if limit is not None:
        mark_limit(axes, limit, f"Cap: {exact(limit)}")
    several, long = len(series) > 1, max(map(len, rows)) > 26
    list_rows(
        axes, list(rows), each=0.56 if several else 0.36 if long else 0.27, besides=1 + 0.4 * several, lines=2 + several
    )
    axes.locator_params(axis="x", nbins=5)
    label(axes, title=title)
    axes.set_xlabel(fitted(axis, 36))
    if several:
        legend(axes, 2)
