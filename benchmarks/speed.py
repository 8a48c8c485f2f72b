"""Time every feature through Python, the command line and Snakemake, and print the tables of docs/speed.md.

python benchmarks/speed.py --released FOLDER       # everything, beside the checkout of an earlier version
python benchmarks/speed.py predict "3,000"         # only the rows that contain one of these
python benchmarks/speed.py --skip EconML 10,000,000

The rows of EconML need the `benchmarks` extra, and all rows a quiet machine.
"""

import argparse
import compileall
import json
import multiprocessing
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from workloads import ROOT, Case, Cost, call_cost, command_cost

Measure = Callable[[Path], Cost]  # takes the checkout whose code it times
EMPTY = "snakemake, one empty job"
WORKFLOW = "snakemake, cohort, 3,000 × 10"
NEW_CAP = "snakemake, the same with a new cap"
MILLION = "primum run, cohort, 1,000,000 × 20, 2 cores"
TEN_MILLION = "primum run, cohort, 10,000,000 × 20, 2 cores"
RELEASED = " (released)"
SHORT_ROWS = 3000  # so short a call varies by a fifth from one process to the next


def folder_of(case: Case) -> Path:
    folder = Path(sha256(repr(case).encode()).hexdigest()[:12]).resolve()
    if not folder.exists():
        # In a process of its own, as a command's peak memory starts from that of the process that starts it.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(case.write, folder).result()
    return folder


def python(call: str, case: Case) -> Measure:
    def measure(root: Path) -> Cost:
        return call_cost(call, folder_of(case), root)

    return best_of_three(measure) if case.rows <= SHORT_ROWS else measure


def best_of_three(measure: Measure) -> Measure:
    return lambda root: min((measure(root) for _ in range(3)), key=lambda cost: cost.wall)


def empty_job(root: Path) -> Cost:
    folder = Path(tempfile.mkdtemp(dir="."))
    (folder / "Snakefile").write_text('rule empty:\n    output: "done"\n    shell: "touch done"\n')
    return command_cost(["snakemake", "--cores", "2"], folder, root)


def snakemake(case: Case, new_cap: bool = False) -> Measure:
    def measure(root: Path) -> Cost:
        folder = folder_of(case)
        command = ["snakemake", "--cores", "2", "--snakefile", root / "Snakefile", "--configfile"]
        shutil.rmtree(folder / "results", ignore_errors=True)
        cost = command_cost([*command, "study.yaml"], folder, root)
        if not new_cap:
            return cost
        study = json.loads((folder / "study.yaml").read_text())
        study["adverse_events"][0]["max_added_risk"] *= 0.8
        (folder / "tighter.yaml").write_text(json.dumps(study))
        return command_cost([*command, "tighter.yaml"], folder, root)

    return measure


def primum(case: Case, *arguments: str) -> Measure:
    def measure(root: Path) -> Cost:
        shutil.rmtree(folder_of(case) / "results", ignore_errors=True)
        return command_cost(["primum", *arguments], folder_of(case), root)

    return measure


def run(case: Case, cores: int = 2) -> Measure:
    return primum(case, "run", "study.yaml", "--cores", str(cores))


def with_policy(case: Case, command: str, *arguments: str) -> Measure:
    """A command that applies a policy, learned on 3,000 other patients, to the data of `case`."""

    def measure(root: Path) -> Cost:
        run(small := replace(case, rows=3000, seed=2))(root)
        return primum(case, command, str(folder_of(small) / "results" / "policy.json"), *arguments)(root)

    return measure


@dataclass(frozen=True)
class Comparison:
    """A measure of one row, over that of another if one is named, and the most that it should be."""

    row: str
    measure: str
    limit: float
    over: str = ""

    def line(self, costs: dict[str, Cost]) -> str:
        figure = getattr(costs[self.row], self.measure) / (getattr(costs[self.over], self.measure) if self.over else 1)
        measure = {"wall": "wall time", "cpu": "CPU time", "peak_mb": "peak MB"}[self.measure]
        shown = [f"{value:,.{3 if value < 10 else 0}f}" for value in (figure, self.limit)]
        return f"| {' | '.join([self.row, self.over, measure, *shown, 'yes' if figure <= self.limit else 'NO'])} |"


def rows_and_comparisons() -> tuple[dict[str, Measure], list[Comparison]]:
    small, large, huge = Case(3000), Case(100_000), Case(1_000_000, width=20)
    rows = {
        EMPTY: best_of_three(empty_job),
        WORKFLOW: best_of_three(snakemake(small)),
        NEW_CAP: best_of_three(snakemake(small, new_cap=True)),
        "snakemake, four arms, 3,000 × 6": snakemake(Case(3000, "doses")),
        "snakemake, censored, 3,000 × 6": snakemake(Case(3000, "survival")),
        "snakemake, two decisions, 2,000": snakemake(Case(2000, "capped")),
        "snakemake, three decisions, 3,000": snakemake(Case(3000, "pain_clinic_capped")),
    }
    comparisons = [Comparison(WORKFLOW, "wall", 3.5, EMPTY), Comparison(NEW_CAP, "wall", 3, EMPTY)]
    for size, of_released, of_peer in ((3000, 0.5, 1 / 3), (100_000, 0.4, 1 / 15)):
        trial = Case(size, "trial", settings={"treatment": {"column": "treated", "probability": 0.5}})
        for kind, case in (("trial", trial), ("cohort", Case(size))):
            ours, peer = (f"{who}, {kind}, {size:,} × 10" for who in ("learn", "EconML"))
            rows |= {ours: python("learn", case), peer: python("peer", case)}
            comparisons += [
                Comparison(ours, "cpu", of_released, ours + RELEASED),
                Comparison(ours, "cpu", of_peer, peer),
            ]
        for kind, scenario in (("four arms", "doses"), ("censored", "survival")):
            rows[name := f"learn, {kind}, {size:,} × 10"] = python("learn", Case(size, scenario, width=10))
            comparisons.append(Comparison(name, "cpu", 2.5, f"learn, trial, {size:,} × 10"))
    rows |= {
        "learn, cohort, 100,000 × 200": python("learn", replace(large, width=200)),
        "learn, alternating, 3,000 × 10": python("learn", replace(small, settings={"targeting": "alternating"})),
        "learn, tree rule, 3,000 × 10": python("learn", replace(small, settings={"rule": "tree"})),
        "learn, blanks, 3,000 × 10": python("learn", Case(3000, "trial_blanks")),
        "learn, two caps and a budget, 3,000": python("learn", Case(3000, "two_harms")),
        "learn, 200 clusters, 20,000 × 10": python("learn", Case(20_000, "trial_200_sites")),
        "learn, 100 levels, 20,000 × 11": python("learn", Case(20_000, levels=100)),
        "learn, two decisions, 2,000": python("learn", Case(2000, "capped")),
        "learn, two decisions, 100,000": python("learn", Case(100_000, "capped")),
        "learn, three decisions, 3,000": python("learn", Case(3000, "pain_clinic_capped")),
        "evaluate, 3,000 × 10": python("evaluate", Case(6000)),
        "policy.predict, 1,000,000 × 10": python("predict", Case(1_003_000)),
        "primum check, 1,000,000 × 20": primum(huge, "check", "study.yaml"),
        "primum predict, 1,000,000 × 20": with_policy(huge, "predict", "data.csv", "--output", "results/new.csv"),
        "primum evaluate, 100,000 × 10": with_policy(large, "evaluate", "study.yaml"),
        MILLION: run(huge),
        "primum run, cohort, 1,000,000 × 20, 1 core": run(huge, cores=1),
        TEN_MILLION: run(replace(huge, rows=10_000_000)),
    }
    comparisons += [
        Comparison("learn, cohort, 100,000 × 200", "cpu", 6, "learn, cohort, 100,000 × 10"),
        Comparison(MILLION, "wall", 0.5, MILLION + RELEASED),
        Comparison(MILLION, "peak_mb", 1500),
        Comparison(TEN_MILLION, "peak_mb", 16_000),
    ]
    return rows, comparisons


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""], help="run only the rows that contain one of these")
    parser.add_argument("--skip", nargs="+", default=[], help="and none that contains one of these")
    parser.add_argument("--released", type=lambda name: Path(name).resolve(), help="a checkout to compare with")
    parser.add_argument("--compared", action="store_true", help="run only the rows that a comparison needs")
    options = parser.parse_args()
    rows, comparisons = rows_and_comparisons()
    compared = {name for comparison in comparisons for name in (comparison.row, comparison.over)}
    chosen = [name for name in rows if any(word in name for word in options.words)]
    chosen = [name for name in chosen if not any(word in name for word in options.skip)]
    chosen = [name for name in chosen if name in compared or not options.compared]
    if not chosen:
        parser.error("no row matches. The rows are:\n" + "\n".join(rows))
    for root in filter(None, (ROOT, options.released)):
        compileall.compile_dir(root / "scripts", quiet=1)  # as pip leaves a package
    costs = {}
    print("| Work | Wall s | CPU s | Peak MB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in chosen:
            both = options.released and (name + RELEASED in compared or name == WORKFLOW)
            for label, root in [(name, ROOT), (name + RELEASED, options.released)][: 2 if both else 1]:
                cost = costs[label] = rows[name](root)
                print(f"| {label} | {cost.wall:.2f} | {cost.cpu:.2f} | {cost.peak_mb:,.0f} |", flush=True)
    print("\n| Work | Against | Measure | Measured | At most | Met |\n|---|---|---|--:|--:|---|")
    for comparison in comparisons:
        if {comparison.row, comparison.over or comparison.row} <= costs.keys():
            print(comparison.line(costs))


if __name__ == "__main__":
    main()
