"""The experiments' figures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from primum.simulate.experiments.constrained import DRAWN_BETA

BLUE, ORANGE, INK, GREY, PALE = "#0072b2", "#e69f00", "#1c2733", "#66727f", "#e4e8ec"
STYLE = {
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "svg.fonttype": "none",
    "svg.hashsalt": "primum",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
ALGORITHMS = {"none": ("Plug-in", BLUE, "o"), "alternating": ("Alternating", ORANGE, "x")}
SEARCHES = {"relaxed": "Relaxed", "direct": "Direct", "msm": "MSM"}


def draw_densities(axes: Axes, found: Any, truth: Any, names: tuple[str, str], colour: str) -> None:
    edges = np.histogram_bin_edges(np.append(found, truth), 40).tolist()
    axes.hist(truth, edges, density=True, histtype="stepfilled", color=PALE, edgecolor=GREY, label=names[1])
    axes.hist(found, edges, density=True, histtype="step", color=colour, linewidth=1.6, label=names[0])
    axes.margins(y=0.3)
    axes.set_ylabel("Density")
    axes.legend(ncols=2, loc="upper right")


def effects_figure(trials: pd.DataFrame) -> Figure:
    """Both algorithms start from the same estimates."""
    firsts = trials.drop_duplicates("scenario").to_dict("records")
    figure = Figure((8.5, 2.7 * len(firsts)))
    for panels, trial in zip(figure.subplots(len(firsts), 2, squeeze=False), firsts, strict=True):
        for axes, effects, symbol in zip(panels, ("benefits", "harms"), ("Δμ", "Δν"), strict=True):
            draw_densities(axes, trial[f"estimated_{effects}"], trial[f"true_{effects}"], ("Estimated", "True"), BLUE)
            axes.set(xlabel=symbol, title=f"{trial['scenario']}: {symbol}")
    return figure


def policies_figure(trials: pd.DataFrame) -> Figure:
    scenarios = trials.groupby("scenario", sort=False)
    figure = Figure((10.5, 2.9 * len(scenarios)))
    panels = figure.subplots(len(scenarios), len(ALGORITHMS) + 1, squeeze=False)
    for (*densities, path), (name, own) in zip(panels, scenarios, strict=True):
        path.plot(own["multipliers"].iloc[0], own["oracle_path_chances"].iloc[0], color=GREY, label="Oracle")
        for axes, trial in zip(densities, own.to_dict("records"), strict=True):
            algorithm, colour, marker = ALGORITHMS[trial["targeting"]]
            draw_densities(axes, trial["chances"], trial["oracle_chances"], ("Learned", "Oracle"), colour)
            axes.set(xlabel="Probability of treatment", title=f"{name}: {algorithm.lower()}")
            path.plot(trial["multipliers"], trial["path_chances"], marker, color=colour, label=algorithm)
        path.set(xlabel="λ", ylabel="Mean probability of treatment", title=f"{name}: along the path, β = {DRAWN_BETA}")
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
        value.set(ylabel="0 is randomised, 1 optimal", title=f"{name}: rescaled value")
        time.boxplot([1000 * group["seconds"] for _, group in groups], tick_labels=names, **look)
        time.set_ylim(bottom=0)
        time.set(ylabel="Milliseconds of CPU", title=f"{name}: time for one search")
    return figure
