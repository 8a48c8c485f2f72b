"""Kill runs at random moments, resume each with the same command, and compare the bytes with an undisturbed run's.

python benchmarks/kills.py [--kills 20] [--seed 1]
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

COMMAND = [sys.executable, "-m", "primum", "run", "study.yaml", "--cores", "2", "--quiet"]
RESULTS = ("summary.json", "policy.json", "recommendations.parquet")
# Small, so that the random moments fall on the workflow's own bookkeeping as often as on the fitting.
CASES = (
    Case(1000, settings={"folds": 2, "grid": {"beta": [0.1]}}),
    Case(500, "alcohol", settings={"folds": 2}),
)


def finish(folder: Path) -> list[bytes]:
    subprocess.run(COMMAND, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    assert (folder / "results" / "report.html").exists()
    return [(folder / "results" / name).read_bytes() for name in RESULTS]


def kill_once(folder: Path, within: float, rng: random.Random) -> float:
    """Start afresh, and kill the run's own process alone: its jobs are left to notice. Returns the moment."""
    while True:
        shutil.rmtree(folder / "results", ignore_errors=True)
        with subprocess.Popen(COMMAND, cwd=folder, stdout=subprocess.DEVNULL) as run:
            try:
                run.wait(moment := rng.uniform(0, within))
            except subprocess.TimeoutExpired:
                run.kill()
                return moment
        within = moment  # it had already finished


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng, same = random.Random(options.seed), 0
    with tempfile.TemporaryDirectory() as scratch:
        for index, case in enumerate(CASES):
            case.write(folder := Path(scratch, case.scenario))
            start = time.perf_counter()
            expected = finish(folder)
            duration = time.perf_counter() - start
            for _ in range(index, options.kills, len(CASES)):
                moment = kill_once(folder, duration, rng)
                same += (agrees := finish(folder) == expected)
                outcome = "same bytes" if agrees else "DIFFERENT"
                print(f"{case.scenario}: killed at {moment:.1f} s of {duration:.1f}: {outcome}", flush=True)
    print(f"{same} of {options.kills} killed runs resumed to the same bytes")
    sys.exit(same != options.kills)


if __name__ == "__main__":
    main()
