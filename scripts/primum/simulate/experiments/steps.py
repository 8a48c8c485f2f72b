"""The jobs of `rules/experiments.smk`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import matplotlib.style
import pandas as pd

from primum.simulate.experiments import assisted, constrained, plots

FIRST_SEED = 10_001
EXPERIMENTS = {"constrained": constrained, "assisted": assisted}


def draw(runs: Sequence[pd.DataFrame], folder: Path) -> None:
    """Each run holds the replicates of one scenario and method. The densities are those of the first."""
    trials = pd.concat(run for run in runs if "targeting" in run).groupby(["scenario", "targeting"], sort=False)
    searches = pd.concat(run for run in runs if "search" in run)
    trials.mean(numeric_only=True).round(4).to_csv(folder / "policies.csv")
    searches.groupby(["scenario", "search"], sort=False).agg(
        mean_value=("value", "mean"),
        se=("value", "sem"),
        tenth_percentile=("value", lambda values: values.quantile(0.1)),
        median_seconds=("seconds", "median"),
    ).round(4).to_csv(folder / "search.csv")
    with matplotlib.style.context(["default", plots.STYLE]):
        plots.effects_figure(trials.head(1)).savefig(folder / "effects.svg", metadata={"Date": None})
        plots.policies_figure(trials.head(1)).savefig(folder / "policies.svg", metadata={"Date": None})
        plots.search_figure(searches).savefig(folder / "search.svg", metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=[*EXPERIMENTS, "draw"])
    parser.add_argument("--scenario")
    parser.add_argument("--method")
    parser.add_argument("--replicates", type=int)
    parser.add_argument("--runs", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, required=True)
    job = parser.parse_args()
    if job.step == "draw":
        draw([pd.read_parquet(path) for path in job.runs], job.output)
    else:
        seeds = range(FIRST_SEED, FIRST_SEED + job.replicates)
        pd.DataFrame(EXPERIMENTS[job.step].run(job.scenario, job.method, seeds)).to_parquet(job.output)
