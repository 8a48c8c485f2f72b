"""Simulated studies of any size, and what it costs to run them through each interface.

`python workloads.py CALL` times one call on the study in the working directory. It uses only Primum's public
functions, so that it can time another version too.
"""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MAXRSS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024
PIECE = 1_000_000  # rows drawn at a time


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mb: float  # of the largest process


@dataclass(frozen=True)
class Case:
    rows: int
    scenario: str = "linear"
    width: int = 0  # uniform noise fills the covariates up to this many
    levels: int = 0  # of one more covariate, which is text
    settings: dict[str, Any] = field(default_factory=dict)
    seed: int = 1

    def write(self, folder: Path) -> None:
        """As data.csv and study.yaml."""
        import numpy as np
        import pyarrow as pa
        from pyarrow.csv import WriteOptions, write_csv

        from primum.simulate import SCENARIOS

        scenario, rng = SCENARIOS[self.scenario], np.random.default_rng(self.seed)
        study = scenario.study() | self.settings | {"data": "data.csv", "output": "results"}
        noise = [f"z{index}" for index in range(len(study.get("covariates", [])), self.width)]
        folder.mkdir(parents=True)
        with (folder / "data.csv").open("wb") as file:
            for start in range(0, self.rows, PIECE):
                frame = scenario.draw(size := min(PIECE, self.rows - start), self.seed + start).round(4)
                added = {name: rng.random(size).round(4) for name in noise}
                if self.levels:
                    added["hospital"] = np.char.add("H", rng.integers(self.levels, size=size).astype(str))
                table = pa.table({name: frame[name] for name in frame} | added)
                write_csv(table, file, WriteOptions(include_header=not start))
        if added:
            study["covariates"] += list(added)
        (folder / "study.yaml").write_text(json.dumps(study))


def environment(root: Path) -> dict[str, str]:
    """For the code under `root`, on one thread: threads that wait would count as CPU time."""
    return os.environ | {"PYTHONPATH": str(root / "scripts"), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def command_cost(command: list[Any], folder: Path, root: Path) -> Cost:
    start = time.perf_counter()
    with (folder / "said.txt").open("w") as said:
        options: Any = {"cwd": folder, "env": environment(root), "stdout": said, "stderr": said}
        _, status, usage = os.wait4(subprocess.Popen([sys.executable, "-m", *command], **options).pid, 0)
    if status:
        raise SystemExit(f"{command} failed:\n{(folder / 'said.txt').read_text()}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / MAXRSS_PER_MB)


def call_cost(name: str, folder: Path, root: Path) -> Cost:
    said = subprocess.check_output([sys.executable, __file__, name], cwd=folder, env=environment(root))
    return Cost(*json.loads(said))


def prepared(name: str, frame: Any, study: dict[str, Any]) -> Callable[[], object]:
    import primum

    if name == "learn":
        return partial(primum.learn, frame, study)
    if name == "peer":
        from peer import learn_peer

        return partial(learn_peer, frame, study)
    policy = primum.learn(frame[:3000], study).policy
    rest = frame[3000:]
    return partial(policy.predict, rest) if name == "predict" else partial(primum.evaluate, policy, rest, study)


def main(name: str) -> None:
    import pandas as pd

    frame, study = pd.read_csv("data.csv"), json.loads(Path("study.yaml").read_text())
    prepared(name, frame[: 1000 if name in ("learn", "peer") else 4000], study)()  # pays for the imports
    call, costs = prepared(name, frame, study), list[Cost]()
    while sum(cost.cpu for cost in costs) < 2:
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        costs.append(Cost(time.perf_counter() - wall, time.process_time() - cpu, 0))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_PER_MB
    print(json.dumps(astuple(replace(min(costs, key=lambda cost: cost.cpu), peak_mb=peak))))


if __name__ == "__main__":
    main(sys.argv[1])
