"""Check that every design gives the same bytes on two cores, on one, and after being killed at a random moment.

python benchmarks/kills.py [--kills 20] [--seed 1]
python benchmarks/kills.py --kills 0 -- --slurm     # the flags after -- make one more run of each design
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workloads import Case

COMMAND = [sys.executable, "-m", "primum", "run", "study.yaml"]
TWO_CORES = ["--cores", "2"]
RESULTS = ("summary.json", "policy.json", "recommendations.parquet")
# Small, so that the random moments fall on the workflow's own bookkeeping as often as on the fitting.
FEW = {"folds": 2}
CASES = {
    "one decision": Case(1000, settings=FEW),
    "four arms": Case(1500, "doses", settings=FEW),
    "censored times": Case(1000, "survival", settings=FEW),
    "a tree": Case(1500, "planted_arms", settings=FEW | {"rule": "tree"}),
    "two decisions": Case(1000, "capped", settings=FEW),
    "three decisions": Case(1500, "pain_clinic_capped", settings=FEW),
}


def finish(folder: Path, flags: list[str], afresh: bool) -> list[bytes]:
    if afresh:
        shutil.rmtree(folder / "results", ignore_errors=True)
    subprocess.run([*COMMAND, *flags], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    assert (folder / "results" / "report.html").exists()
    return [(folder / "results" / name).read_bytes() for name in RESULTS]


def kill_once(folder: Path, within: float, rng: random.Random) -> float:
    """Start afresh, and kill the run's own process alone: its jobs are left to notice. Returns the moment."""
    while True:
        shutil.rmtree(folder / "results", ignore_errors=True)
        with subprocess.Popen([*COMMAND, *TWO_CORES], cwd=folder, stdout=subprocess.DEVNULL) as run:
            try:
                run.wait(moment := rng.uniform(0, within))
            except subprocess.TimeoutExpired:
                run.kill()
                return moment
        within = moment  # it had already finished


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--folder", help="for the studies; a cluster's nodes must see it")
    parser.add_argument("flags", nargs="*")
    options = parser.parse_args()
    rng, agreements = random.Random(options.seed), []

    def note(run: str, same: bool) -> None:
        agreements.append(same)
        print(f"{run}: {'same bytes' if same else 'DIFFERENT'}", flush=True)

    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        for index, (name, case) in enumerate(CASES.items()):
            case.write(folder := Path(scratch, case.scenario))
            start = time.perf_counter()
            expected = finish(folder, TWO_CORES, afresh=True)
            duration = time.perf_counter() - start
            for flags in filter(None, (["--cores", "1"], options.flags)):
                note(f"{name}, {' '.join(flags[:2])}", finish(folder, flags, afresh=True) == expected)
            for _ in range(index, options.kills, len(CASES)):
                moment = kill_once(folder, duration, rng)
                resumed = finish(folder, TWO_CORES, afresh=False)
                note(f"{name}, killed at {moment:.1f} s of {duration:.1f}", resumed == expected)
    print(f"{sum(agreements)} of {len(agreements)} runs gave the bytes of an undisturbed run on two cores")
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
