"""With one input at each stage, each search against the enumeration of every pair of rules, on the same objective.

python benchmarks/smart_search.py alcohol delayed responders curved
"""

import argparse
import time

import numpy as np
import pandas as pd
from primum.smart import stages
from primum.smart.model import model_of
from primum.smart.problem import Problem, problem_of
from primum.smart.search import Search
from primum.smart.trial import rule_inputs_of, trial_of

from primum.data.clean import clean
from primum.simulate.two_decisions import SCENARIOS, simulate
from primum.study.study_file import parse_study

GAIN = np.array([1.0, 0.0])
INPUTS = {"delayed": ("craving1", "heavy2"), "responders": ("heavy1", "craving2"), "curved": ("craving1", "heavy2")}


def first_fold(name: str, seed: int) -> Problem:
    settings = SCENARIOS[name].study()
    for stage, column in zip(settings["stages"], INPUTS.get(name, ("craving1", "craving2")), strict=True):
        stage["rule_inputs"] = [column]
    study = parse_study(settings)
    cohort = clean(simulate(SCENARIOS[name], 500, seed), study)
    trial, fit = trial_of(cohort, study), stages.fit(cohort, study, 0)
    inputs = rule_inputs_of(cohort, study, trial, fit.overlaps)
    return problem_of(trial, inputs, model_of(trial, fit.endpoints), trial.fold != 0, seed)


def enumerated(problem: Problem) -> float:
    """The highest objective over every threshold, in both directions, at both stages."""
    decisions = []
    for z in (problem.z1, problem.z2):
        above = z[:, 1:] > np.append(-np.inf, z[:, 1])
        decisions.append(np.hstack([above, ~above]) & (z[:, :1] > 0))
    rest, advantage = problem.first_stage(GAIN, decisions[1])
    return float((rest.sum(axis=0) + decisions[0].T @ advantage).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="+", choices=SCENARIOS)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=10_001)
    args = parser.parse_args()
    rows = []
    for name in args.scenarios:
        for seed in range(args.first_seed, args.first_seed + args.trials):
            problem = first_fold(name, seed)
            best = enumerated(problem)
            if best <= 0:  # never treating is best, so there is no percentage
                continue
            for method in ("relaxed", "direct", "msm"):
                start = time.process_time()
                rules = Search(problem, method, seed).rules(GAIN)
                milliseconds = 1000 * (time.process_time() - start)
                rows.append((method, 100 * (best - problem.predicted(rules)[0]) / best, milliseconds))
    table = pd.DataFrame(rows, columns=["search", "percent_short", "cpu_ms"])
    table["within_1_percent"] = table.percent_short <= 1
    summary = {"percent_short": ["mean", "median", "max"], "within_1_percent": "mean", "cpu_ms": "median"}
    print(table.groupby("search").agg(summary).round(3).to_string())


if __name__ == "__main__":
    main()
