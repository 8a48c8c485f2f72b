"""Share of the best gain, and how often each promise fails, on simulated studies with known truth.

python benchmarks/accuracy.py [--scenario NAME ...] [--patients N] [--studies 200] [--set KEY=VALUE ...] [--peer]
"""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from ruamel.yaml import YAML

import primum
from primum.simulate.one_decision import SCENARIOS, Population, Scenario, simulate

# On fewer patients the truth's own error would pass for a broken bound. The peer's forests are too slow for so many.
JUDGED_ON, PEER_JUDGED_ON = 1_000_000, 50_000


def judge(population: Population, treat: Any) -> dict[str, float]:
    spent = population.spent(treat)
    return {
        "share": population.gain(treat) / population.best_gain if population.best_gain > 1e-9 else np.nan,
        "over a limit": (spent > population.limits + 1e-12).any(),
        "treated": spent[-1],
        "treats": spent[-1] > 0,
    }


def one_study(scenario: Scenario, population: Population, seed: int, options: argparse.Namespace) -> dict[str, float]:
    frame = simulate(scenario, options.patients, seed)
    study = scenario.study() | {"seed": seed} | options.settings
    start = time.process_time()
    if options.peer:
        from peer import learn_peer

        rule = learn_peer(frame, study, seed)
        return {"CPU s": time.process_time() - start} | judge(population, rule(population.covariates))
    result = primum.learn(frame, study)
    seconds, decisions = time.process_time() - start, result.policy.predict(population.covariates)
    claimed = result.summary["policies"]["recommended"]["gain"]["lower"]
    smooth = judge(population, decisions["probability"])
    return judge(population, decisions["recommend"]) | {
        "overclaims": claimed > population.gain(decisions["recommend"]) + 1e-12,
        "smooth share": smooth["share"],
        "smooth over": smooth["over a limit"],
        "CPU s": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", nargs="+", choices=SCENARIOS)
    parser.add_argument("--patients", type=int, default=3000)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=10_001)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    parser.add_argument("--peer", action="store_true", help="score EconML instead")
    options = parser.parse_args()
    options.settings = {key: YAML(typ="safe").load(text) for key, text in (item.split("=", 1) for item in options.set)}
    seeds = range(options.first_seed, options.first_seed + options.studies)
    for index, name in enumerate(options.scenario or [name for name in SCENARIOS if len(SCENARIOS[name].caps) == 1]):
        population = Population(SCENARIOS[name], PEER_JUDGED_ON if options.peer else JUDGED_ON)
        assert population.best_gain > -1e-9  # solved once, before the workers copy it
        runs = Parallel(options.cores)(delayed(one_study)(SCENARIOS[name], population, seed, options) for seed in seeds)
        means = pd.DataFrame(runs).astype(float).mean()
        if index == 0:
            print("| scenario |", " | ".join(means.index), "|\n|---" + "|---" * len(means) + "|")
        print(f"| `{name}` |", " | ".join(f"{mean:.3f}" for mean in means), "|", flush=True)


if __name__ == "__main__":
    main()
