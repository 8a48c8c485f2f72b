"""The experiments' figures."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from primum.data.arrays import Floats
from primum.experiments.constrained import DRAWN_BETA, Trial
from primum.report.canvas import BLUE, GREY, INK, ORANGE, PALE, label

ALGORITHMS = {"none": ("Plug-in", BLUE, "o"), "alternating": ("Alternating", ORANGE, "x")}
SEARCHES = {"relaxed": "Relaxed", "direct": "Direct", "msm": "MSM"}


def by_scenario(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    return {name: [t for t in trials if t.scenario == name] for name in dict.fromkeys(t.scenario for t in trials)}


def draw_densities(axes: Axes, pair: tuple[Floats, Floats], names: tuple[str, str], colour: str) -> None:
    found, truth = pair
    edges = np.histogram_bin_edges(np.concatenate(pair), 40).tolist()
    axes.hist(truth, edges, density=True, histtype="stepfilled", color=PALE, edgecolor=GREY, label=names[1])
    axes.hist(found, edges, density=True, histtype="step", color=colour, linewidth=1.6, label=names[0])
    axes.margins(y=0.3)
    axes.legend(ncols=2, loc="upper right")


def effects_figure(trials: Sequence[Trial]) -> Figure:
    """Both algorithms start from the same estimates."""
    scenarios = by_scenario(trials)
    figure = Figure((8.5, 2.7 * len(scenarios)))
    for row, (name, (trial, *_)) in zip(
        figure.subplots(len(scenarios), 2, squeeze=False), scenarios.items(), strict=True
    ):
        for axes, pair, axis in zip(row, (trial.benefits, trial.harms), ("Δμ", "Δν"), strict=True):
            draw_densities(axes, pair, ("Estimated", "True"), BLUE)
            label(axes, axis, "Density", f"{name}: {axis}")
    return figure


def policies_figure(trials: Sequence[Trial]) -> Figure:
    scenarios, columns = by_scenario(trials), len(ALGORITHMS) + 1
    figure = Figure((10.5, 2.9 * len(scenarios)))
    rows = figure.subplots(len(scenarios), columns, squeeze=False)
    for (*densities, path), (name, own) in zip(rows, scenarios.items(), strict=True):
        path.plot(own[0].multipliers, own[0].mean_chances[1], color=GREY, label="Oracle")
        for axes, trial in zip(densities, own, strict=True):
            algorithm, colour, marker = ALGORITHMS[trial.targeting]
            draw_densities(axes, trial.chances, ("Learned", "Oracle"), colour)
            label(axes, "Probability of treatment", "Density", f"{name}: {algorithm.lower()}")
            path.plot(trial.multipliers, trial.mean_chances[0], marker, color=colour, label=algorithm)
        label(path, "λ", "Mean probability of treatment", f"{name}: along the path, β = {DRAWN_BETA}")
        path.legend()
    return figure


def search_figure(searches: pd.DataFrame) -> Figure:
    scenarios = searches.groupby("scenario", sort=False)
    figure = Figure((8.5, 2.9 * len(scenarios)))
    look = {
        "patch_artist": True,
        "widths": 0.5,
        "boxprops": {"facecolor": PALE, "edgecolor": INK},
        "medianprops": {"color": BLUE, "linewidth": 2},
        "flierprops": {"marker": ".", "markeredgecolor": GREY},
    }
    for (value, time), (name, own) in zip(figure.subplots(len(scenarios), 2, squeeze=False), scenarios, strict=True):
        groups = own.groupby("search", sort=False)
        names = [SEARCHES[str(search)] for search, _ in groups]
        value.boxplot([group["value"] for _, group in groups], tick_labels=names, **look)
        value.axhline(1, color=GREY, linestyle="--", linewidth=1)
        label(value, y="0 is randomised, 1 optimal", title=f"{name}: rescaled value")
        time.boxplot([1000 * group["seconds"] for _, group in groups], tick_labels=names, **look)
        time.set_ylim(bottom=0)
        label(time, y="Milliseconds of CPU", title=f"{name}: time for one search")
    return figure
