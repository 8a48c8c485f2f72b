"""Simulated studies of any size, and what it costs to run them through each interface."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MAXRSS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mb: float  # of the largest process


@dataclass(frozen=True)
class Case:
    rows: int
    scenario: str = "linear"
    width: int = 10  # of `linear`
    settings: dict[str, Any] = field(default_factory=dict)
    blanks: bool = False

    def draw(self, seed: int = 1) -> tuple[Any, dict[str, Any]]:
        """The table and the study."""
        import numpy as np

        from primum.simulate import one_decision, two_decisions

        design: Any = one_decision if self.scenario in one_decision.SCENARIOS else two_decisions
        scenario = design.SCENARIOS[self.scenario]
        if self.scenario == "linear":
            scenario = replace(scenario, draw=partial(one_decision.linear, width=self.width))
        frame, study = design.simulate(scenario, self.rows, seed).round(4), scenario.study() | self.settings
        rng = np.random.default_rng(seed)
        if "cluster" in study:
            frame[study["cluster"]] = rng.integers(100, size=self.rows)
        if self.blanks:
            for column in ("x1", "x5", "outcome", "harm"):
                frame[column] = frame[column].mask(rng.random(self.rows) < 0.1)
        return frame, study

    def write(self, folder: Path) -> None:
        import pyarrow as pa
        from pyarrow.csv import write_csv

        frame, study = self.draw()
        folder.mkdir(parents=True)
        write_csv(pa.Table.from_pandas(frame), folder / "data.csv")
        (folder / "study.yaml").write_text(json.dumps(study | {"data": "data.csv", "output": "results"}))


def command_cost(command: list[Any], folder: Path) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", *command], cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / MAXRSS_PER_MB)


def call_cost(prepare: Callable[[Case], Callable[[], object]], case: Case) -> Cost:
    """Of the call that `prepare` returns, in a process of its own. A small run first pays for the imports."""
    prepare(replace(case, rows=1000, width=10))()
    call, costs = prepare(case), list[Cost]()
    while len(costs) < 3 and sum(cost.cpu for cost in costs) < 3:
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_PER_MB
        costs.append(Cost(time.perf_counter() - wall, time.process_time() - cpu, peak))
    return min(costs, key=lambda cost: cost.cpu)


def learning(case: Case) -> Callable[[], Any]:
    import primum

    return partial(primum.learn, *case.draw())


def peer(case: Case) -> Callable[[], object]:
    from peer import learn_peer

    return partial(learn_peer, *case.draw())


def predicting(case: Case) -> Callable[[], object]:
    policy = learning(replace(case, rows=min(case.rows, 3000)))().policy
    return partial(policy.predict, case.draw(seed=2)[0])


def evaluating(case: Case) -> Callable[[], object]:
    import primum

    policy = learning(replace(case, rows=min(case.rows, 3000)))().policy
    return partial(primum.evaluate, policy, *case.draw(seed=2))


def reporting(case: Case) -> Callable[[], object]:
    from primum.data.clean import clean
    from primum.engine import run_stages
    from primum.report import write_report
    from primum.study.study_file import parse_study

    frame, settings = case.draw()
    study = parse_study(settings)
    cohort = clean(frame, study)
    return partial(write_report, cohort, study, run_stages(cohort, study), Path.cwd())
