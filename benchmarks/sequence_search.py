"""With one input at each of two stages, each search against the enumeration of every pair of rules.

python benchmarks/sequence_search.py alcohol delayed responders curved
"""

import argparse
import time

import numpy as np
import pandas as pd

from primum import engine
from primum.estimate.arms import options_of
from primum.search.assisted.linear import LinearRules
from primum.search.assisted.objective import Objective
from primum.search.assisted.relaxed import Relaxed
from primum.search.assisted.solve import search
from primum.simulate import SCENARIOS
from primum.study.study_file import parse_study

INPUTS = {"delayed": ("craving1", "heavy2"), "responders": ("heavy1", "craving2"), "curved": ("craving1", "heavy2")}


def first_fold(name: str, seed: int) -> Objective:
    settings = SCENARIOS[name].study() | {"seed": seed}
    for stage, column in zip(settings["stages"], INPUTS.get(name, ("craving1", "craving2")), strict=True):
        stage["rule_inputs"] = [column]
    study = parse_study(settings)
    cohort = engine.prepare(SCENARIOS[name].draw(500, seed), study)
    overlaps = engine.find_overlaps(cohort, study)
    (fit,) = engine.fit(cohort, study, overlaps, 0)
    training = engine.training_of(cohort, study, options_of(cohort, study, overlaps), fit.take(fit.train))
    rules = [LinearRules(stage, of.terms) for stage, of in zip(training.stages, training.terms, strict=True)]
    return Objective(training, rules, [effects[0] for effects in training.effects])


def every_rule(rules: LinearRules) -> np.ndarray:
    """Each threshold, in both directions."""
    cuts = np.append(np.unique(rules.z[:, 1]) - 1e-9, 1e9)
    above = np.column_stack([-cuts, np.ones(len(cuts))])[:, None]
    return np.vstack([above, -above])


def enumerated(objective: Objective) -> float:
    first, second = map(every_rule, objective.rules)
    worth, treated = (
        objective.worth_before(0, [first, second]) * objective.training.mass,
        objective.rules[0].arms(first),
    )
    return float((worth[:, 0].sum(axis=1) + treated @ (worth[:, 1] - worth[:, 0]).T).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="+", choices=SCENARIOS)
    parser.add_argument("--trials", type=int, default=25)
    parser.add_argument("--first-seed", type=int, default=10_001)
    args = parser.parse_args()
    rows = []
    for name in args.scenarios:
        for seed in range(args.first_seed, args.first_seed + args.trials):
            objective = first_fold(name, seed)
            best = enumerated(objective)
            if best <= 0:  # never treating is best, so there is no percentage
                continue
            for method in ("relaxed", "direct", "msm"):
                start = time.process_time()
                slopes, _ = search(objective, Relaxed(objective.rules), method)
                milliseconds = 1000 * (time.process_time() - start)
                rows.append((method, 100 * (best - float(objective.value(slopes))) / best, milliseconds))
    table = pd.DataFrame(rows, columns=["search", "percent_short", "cpu_ms"])
    table["within_1_percent"] = table.percent_short <= 1
    summary = {"percent_short": ["mean", "median", "max"], "within_1_percent": "mean", "cpu_ms": "median"}
    print(table.groupby("search").agg(summary).round(3).to_string())


if __name__ == "__main__":
    main()
