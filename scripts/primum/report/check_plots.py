"""Pictures for the statistician: distributions, calibration, balance and the grid."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter

from primum.report.canvas import BLUE, GREY, INK, ORANGE, PALE, RED, figure_of, label, legend, list_rows
from primum.report.diagnostics import BALANCED, Balance, Calibration
from primum.report.groups import Histogram
from primum.report.words import Scale, exact
from primum.single.evidence import Frontier

MOST_BALANCE_ROWS = 10
MOST_PATHS = 8


def draw_histogram(
    axes: Axes, histogram: Histogram, names: Sequence[str], axis: str, title: str, threshold: float | None = None
) -> None:
    """The first group is filled and the second outlined."""
    first, *rest = histogram.shares
    axes.stairs(first, histogram.edges, fill=True, color=BLUE, alpha=0.75, linewidth=0, label=names[0])
    for shares, name in zip(rest, names[1:], strict=True):
        axes.stairs(shares, histogram.edges, color=INK, linewidth=1.2, label=name)
    if threshold is not None and histogram.edges[0] < threshold < histogram.edges[-1]:
        axes.axvline(threshold, color=RED, linewidth=1.2, linestyle="--", label="Threshold")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    figure_of(axes).set_figheight(2.7)
    label(axes, axis, "Share of patients", title)
    if rest:
        legend(axes)


def draw_calibration(
    axes: Axes, calibration: Calibration, factor: float, confidence: float, unit: str, title: str
) -> None:
    x, y = factor * calibration.predicted, factor * calibration.observed.estimate
    low, high = calibration.observed.interval(confidence)
    axes.vlines(x, factor * low, factor * high, color=BLUE, linewidth=1.2)
    axes.plot(x, y, "o", color=BLUE, markersize=5)
    axes.axline((x.mean(), x.mean()), slope=1, color=GREY, linewidth=1, linestyle="--")
    axes.locator_params(nbins=5)
    axes.margins(x=0.12)
    figure_of(axes).set_figheight(2.8)
    label(axes, f"Predicted {unit}", f"Seen {unit}", title)


def draw_balance(axes: Axes, balance: Balance, title: str) -> None:
    shown = np.sort(np.argsort(-np.maximum(balance.before, balance.after), kind="stable")[:MOST_BALANCE_ROWS])
    rows = np.arange(len(shown))
    axes.plot(balance.before[shown], rows, "o", color=GREY, markerfacecolor="white", markersize=8, label="As treated")
    axes.plot(balance.after[shown], rows, "o", color=BLUE, markersize=4.5, label="Weighted")
    axes.axvline(balance.limit, color=RED, linewidth=1.2, linestyle="--", label="Limit")
    axes.set_xlim(left=-0.04 * axes.get_xlim()[1])
    axes.locator_params(axis="x", nbins=4)
    list_rows(axes, [balance.labels[index] for index in shown], each=0.21, besides=1.1)
    label(axes, "Standardised difference", title=title)
    legend(axes)


def draw_shifts(axes: Axes, differences: Mapping[str, float]) -> None:
    values = np.array(list(differences.values()))
    axes.axvspan(-BALANCED, BALANCED, color=PALE, linewidth=0)
    axes.barh(range(len(values)), values, height=0.55, color=BLUE)
    axes.axvline(0, color=GREY, linewidth=0.8)
    reach = 1.15 * max(np.abs(values).max(), 2 * BALANCED)
    axes.set_xlim(-reach, reach)
    list_rows(axes, list(differences), each=0.22, besides=0.7)
    label(axes, "Standardised difference")


def path_name(smooth: bool, beta: float) -> str:
    return f"β = {exact(beta)}" if smooth else "Yes/no rule"


def price_axis(axes: Axes, multipliers: np.ndarray) -> None:
    """Logarithmic, with a place for λ = 0."""
    positive = multipliers[multipliers > 0]
    start = 10 ** np.floor(np.log10(max(positive.min(), positive.max() / 1e4))) if len(positive) else 1.0
    axes.set_xscale("symlog", linthresh=start, linscale=0.4)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: exact(value)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(-0.4 * start, 1.5 * max(multipliers.max(), start))


def draw_grid(axes: Axes, grid: Sequence[Mapping[str, Any]], chosen: Mapping[str, Mapping[str, Any]]) -> None:
    """Every cell that was solved. `chosen` maps "recommended" and "smooth" to their entries in the summary."""
    names = [path_name(cell["policy"] == "smooth", cell["beta"]) for cell in grid]
    rows = {name: row for row, name in enumerate(dict.fromkeys(names))}
    x, y = np.array([cell["multiplier"] for cell in grid]), np.array([rows[name] for name in names])
    shares, many = [cell["treated_share"] for cell in grid], len(grid) > 500
    dots = axes.scatter(x, y, 12 if many else 70, shares, cmap="cividis_r", vmin=0, vmax=1, rasterized=many)
    doubtful = np.array([not (cell["converged"] and cell["convex"]) for cell in grid])
    if doubtful.any():
        axes.plot(x[doubtful], y[doubtful], "x", color=RED, label="Not converged, or not convex", rasterized=many)
    spots = [(e["lambda"], rows[path_name(name == "smooth", e["beta"])]) for name, e in chosen.items() if "lambda" in e]
    if spots:
        axes.plot(*zip(*spots, strict=True), "*", color=ORANGE, markeredgecolor=INK, markersize=13, label="Chosen")
    every = -(-len(rows) // 20)
    shown = [name if row % every == 0 else "" for name, row in rows.items()]
    list_rows(axes, shown, each=0.3 / every, besides=1.5)
    price_axis(axes, x)
    figure_of(axes).colorbar(dots, format=PercentFormatter(1), label="Treated", aspect=25).outline.set_visible(False)
    label(axes, "λ, the price of harm", title="The cells that were solved")
    if spots or doubtful.any():
        legend(axes)


def draw_choice(
    axes: Axes, frontiers: Sequence[Frontier], chosen: Mapping[str, Mapping[str, Any]], gain: Scale
) -> None:
    """The held-out gain along each path, solid as far as the limits were shown to hold."""
    smooth = [frontier for frontier in frontiers if frontier.smooth]
    smooth = smooth[:: -(-len(smooth) // MOST_PATHS) or 1]
    colours = [*colormaps["Greys"](np.linspace(0.45, 0.9, len(smooth))), BLUE]
    for index, (frontier, colour) in enumerate(zip([*smooth, frontiers[0]], colours, strict=True)):
        x, y = frontier.multiplier, gain.factor * frontier.gain.estimate
        name = "Yes/no rule" if not frontier.smooth else "Smooth, each β" if index == len(smooth) - 1 else ""
        axes.plot(x, y, ":", color=colour, linewidth=1)
        axes.plot(x[frontier.passed], y[frontier.passed], ".-", color=colour, label=name)
    spots = [
        (entry["lambda"], gain.factor * entry["gain"]["estimate"]) for entry in chosen.values() if "lambda" in entry
    ]
    if spots:
        axes.plot(*zip(*spots, strict=True), "*", color=ORANGE, markeredgecolor=INK, markersize=13, label="Chosen")
    price_axis(axes, np.concatenate([frontier.multiplier for frontier in frontiers]))
    label(axes, "λ, the price of harm", gain.axis, "Held-out gain along each path")
    legend(axes)
