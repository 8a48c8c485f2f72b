"""Time every feature through Python, the command line and Snakemake, and print the tables of docs/speed.md.

python benchmarks/speed.py                    # everything; needs the `benchmarks` extra and a quiet machine
python benchmarks/speed.py predict "3,000"    # only the rows that contain one of these
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from workloads import ROOT, Case, Cost, call_cost, command_cost, evaluating, learning, peer, predicting, reporting

SMALL, LARGE, HUGE = Case(3000), Case(100_000), Case(1_000_000, width=20)
SMART = Case(500, "alcohol")
PATH_ROW = "path against textbook Frank-Wolfe"  # has a table of its own


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, so that no row's memory counts towards another's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def folder_of(case: Case) -> Path:
    folder = Path(f"{case.scenario}-{case.rows}-{case.width}").resolve()
    if not folder.exists():
        apart(case.write, folder)
    return folder


def python(prepare: Callable[[Case], Callable[[], object]], case: Case, **settings: Any) -> Callable[[], Cost]:
    return partial(apart, call_cost, prepare, replace(case, settings=settings))


def workflow(case: Case, cores: int, *start: Any) -> Cost:
    shutil.rmtree(folder_of(case) / "results", ignore_errors=True)
    return command_cost([*start, "study.yaml", "--cores", str(cores)], folder_of(case))


def snakemake(case: Case) -> Callable[[], Cost]:
    return partial(workflow, case, 2, "snakemake", "--snakefile", ROOT / "Snakefile", "--configfile")


def run(case: Case, cores: int = 2) -> Callable[[], Cost]:
    return partial(workflow, case, cores, "primum", "run")


def with_policy(case: Case, command: str, *arguments: str) -> Cost:
    """A command that applies a policy, learned on 3,000 patients, to the data of `case`."""
    small = replace(case, rows=SMALL.rows)
    if not (policy := folder_of(small) / "results" / "policy.json").exists():
        run(small)()
    return command_cost(["primum", command, policy, *arguments], folder_of(case))


ROWS: dict[str, Callable[[], Cost]] = {
    "learn, 3,000 × 10": python(learning, SMALL),
    "EconML, 3,000 × 10": python(peer, SMALL),
    "learn, 3,000 × 10, alternating": python(learning, SMALL, targeting="alternating"),
    "learn, 3,000 × 10, clusters": python(learning, SMALL, cluster="clinic"),
    "learn, 3,000 × 10, blanks": python(learning, replace(SMALL, blanks=True)),
    "learn, 3,000 × 10, tree rule": python(learning, SMALL, rule="tree"),
    "learn, 3,000 × 8, two caps and a budget": python(learning, Case(3000, "two_harms")),
    "learn, 100,000 × 10": python(learning, LARGE),
    "EconML, 100,000 × 10": python(peer, LARGE),
    "learn, 100,000 × 10, alternating": python(learning, LARGE, targeting="alternating"),
    "learn, 100,000 × 200": python(learning, replace(LARGE, width=200)),
    "learn, two decisions, 500": python(learning, SMART),
    "learn, two decisions, 2,000, with a cap": python(learning, Case(2000, "capped")),
    "learn, two decisions, 10,000": python(learning, replace(SMART, rows=10_000)),
    "learn, two decisions, 100,000": python(learning, replace(SMART, rows=100_000)),
    "write_report, 3,000 × 10": python(reporting, SMALL),
    "write_report, two decisions, 500": python(reporting, SMART),
    "evaluate, 3,000 × 10": python(evaluating, SMALL),
    "policy.predict, 1,000,000 × 10": python(predicting, replace(HUGE, width=10)),
    "snakemake, 3,000 × 10, 2 cores": snakemake(SMALL),
    "snakemake, two decisions, 500, 2 cores": snakemake(SMART),
    "primum run, 100,000 × 20, 2 cores": run(replace(LARGE, width=20)),
    "primum run, 1,000,000 × 20, 2 cores": run(HUGE),
    "primum run, 1,000,000 × 20, 1 core": run(HUGE, cores=1),
    "primum check, 1,000,000 × 20": lambda: command_cost(["primum", "check", "study.yaml"], folder_of(HUGE)),
    "primum predict, 1,000,000 × 10": partial(
        with_policy, replace(HUGE, width=10), "predict", "data.csv", "--output", "decisions.csv"
    ),
    "primum evaluate, 100,000 × 10": partial(with_policy, LARGE, "evaluate", "study.yaml"),
}


@dataclass(frozen=True)
class Target:
    """A measure of one row, alone or over that of another, and its limit."""

    row: str
    measure: str
    limit: float
    over: str | None = None
    at_least: bool = False

    def line(self, costs: dict[str, Cost]) -> str:
        figure = getattr(costs[self.row], self.measure) / (getattr(costs[self.over], self.measure) if self.over else 1)
        met = figure >= self.limit if self.at_least else figure <= self.limit
        unit = "×" if self.over else "MB" if self.measure == "peak_mb" else "s"
        cells = (
            self.row,
            self.over or "",
            {"wall": "wall time", "cpu": "CPU time", "peak_mb": "peak memory"}[self.measure],
            f"{'≥' if self.at_least else '≤'} {self.limit:,g} {unit}",
            f"{figure:,.{2 if figure < 10 else 0}f} {unit}",
            "yes" if met else "no",
        )
        return f"| {' | '.join(cells)} |"


TARGETS = (
    Target("learn, 3,000 × 10", "cpu", 1, "EconML, 3,000 × 10"),
    Target("learn, 100,000 × 10", "cpu", 0.25, "EconML, 100,000 × 10"),
    Target("learn, 3,000 × 10, alternating", "cpu", 3, "learn, 3,000 × 10"),
    Target("learn, 100,000 × 10, alternating", "cpu", 3, "learn, 100,000 × 10"),
    Target("learn, 100,000 × 200", "cpu", 20, "learn, 100,000 × 10"),
    Target("learn, two decisions, 100,000", "cpu", 12, "learn, two decisions, 10,000"),
    Target("snakemake, 3,000 × 10, 2 cores", "wall", 30),
    Target("primum run, 1,000,000 × 20, 1 core", "wall", 1.6, "primum run, 1,000,000 × 20, 2 cores", at_least=True),
    Target("primum run, 1,000,000 × 20, 2 cores", "wall", 12, "primum run, 100,000 × 20, 2 cores"),
    Target("primum run, 1,000,000 × 20, 2 cores", "peak_mb", 4000),
    Target("primum predict, 1,000,000 × 10", "wall", 10),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""], help="run only the rows that contain one of these")
    words = parser.parse_args().words
    chosen = [name for name in (*ROWS, PATH_ROW) if any(word in name for word in words)]
    if not chosen:
        parser.error("no row matches. The rows are:\n" + "\n".join((*ROWS, PATH_ROW)))
    # For the peer too: threads that wait would count as CPU time.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    costs = {}
    print("| Work | Wall s | CPU s | Peak MB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in filter(ROWS.__contains__, chosen):
            cost = costs[name] = ROWS[name]()
            print(f"| {name} | {cost.wall:.1f} | {cost.cpu:.1f} | {cost.peak_mb:,.0f} |", flush=True)
    print("\n| Work | Against | Measure | Target | Measured | Met |\n|---|---|---|--:|--:|---|")
    for target in TARGETS:
        if {target.row, target.over or target.row} <= costs.keys():
            print(target.line(costs))
    if PATH_ROW in chosen:
        print(flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name("path_speed.py")], check=True)


if __name__ == "__main__":
    main()
