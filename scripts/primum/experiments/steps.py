"""The jobs of `rules/experiments.smk`."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from primum.experiments import assisted, constrained, plots
from primum.report.canvas import styled
from primum.workflow.store import load, save

FIRST_SEED = 10_001
EXPERIMENTS = {"constrained": constrained, "assisted": assisted}


def draw(runs: Sequence[Sequence[constrained.Trial | assisted.Search]], folder: Path) -> None:
    """Each run holds the replicates of one scenario and method. The densities are those of the first."""
    trials = [record for run in runs for record in run if isinstance(record, constrained.Trial)]
    firsts = [run[0] for run in runs if isinstance(run[0], constrained.Trial)]
    searches = pd.DataFrame(asdict(record) for run in runs for record in run if isinstance(record, assisted.Search))
    measures = pd.DataFrame({"scenario": t.scenario, "targeting": t.targeting, **t.measures} for t in trials)
    measures.groupby(["scenario", "targeting"], sort=False).mean().round(4).to_csv(folder / "policies.csv")
    searches.groupby(["scenario", "search"], sort=False).agg(
        mean_value=("value", "mean"),
        se=("value", "sem"),
        tenth_percentile=("value", lambda values: values.quantile(0.1)),
        median_seconds=("seconds", "median"),
    ).round(4).to_csv(folder / "search.csv")
    with styled():
        plots.effects_figure(firsts).savefig(folder / "effects.svg", metadata={"Date": None})
        plots.policies_figure(firsts).savefig(folder / "policies.svg", metadata={"Date": None})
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
        draw([load(path) for path in job.runs], job.output)
    else:
        seeds = range(FIRST_SEED, FIRST_SEED + job.replicates)
        save(EXPERIMENTS[job.step].run(job.scenario, job.method, seeds), job.output)


if __name__ == "__main__":
    main()
