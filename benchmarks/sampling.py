"""Bias and broken promises in one decision, with blank endpoints, clusters and weights.

python benchmarks/sampling.py [--kind NAME ...] [--studies 200] [--cores 2]
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

import primum
from primum.simulate.one_decision import SCENARIOS, Population, simulate

SCENARIO = SCENARIOS["trial"]
PATIENTS = 3000
Data = tuple[pd.DataFrame, dict[str, Any]]


def blanks(seed: int) -> Data:
    """Treated patients who stand to gain, or to be harmed, are the likeliest to have that endpoint missing."""
    frame, rng = simulate(SCENARIO, PATIENTS, seed), np.random.default_rng([seed, 1])
    for name, cause in (("outcome", frame.x1 + frame.x3 - 1), ("harm", 2 * frame.x2 - 1)):
        frame[name] = frame[name].mask(rng.random(PATIENTS) < special.expit(-1.3 + 2 * frame.treated * cause))
    return frame, {}


def clustered(seed: int, sites: int) -> Data:
    """Each site tilts the treated arm's outcome and harm up or down. The tilts average out over all sites."""
    pool, rng = simulate(SCENARIO, 20 * PATIENTS, seed), np.random.default_rng([seed, 2])
    endpoints = pool[["outcome", "harm"]]
    departures = (endpoints - endpoints[pool.treated == 1].mean()).mul(pool.treated, axis=0).to_numpy()
    site = rng.integers(sites, size=len(pool))
    tilt = (rng.uniform(-0.55, 0.55, (sites, 2))[site] * departures).sum(axis=1)
    return pool.assign(site=site)[2 * rng.random(len(pool)) < 1 + tilt].head(PATIENTS), {"cluster": "site"}


def weighted(seed: int) -> Data:
    """Patients at high risk of harm are sampled a third as often."""
    pool, rng = simulate(SCENARIO, 3 * PATIENTS, seed), np.random.default_rng([seed, 3])
    pool["weight"] = np.where(pool.x2 > 0.5, 3.0, 1.0)
    return pool[rng.random(len(pool)) < 1 / pool.weight].head(PATIENTS), {"weight": "weight"}


KINDS: dict[str, Callable[[int], Data]] = {
    "blanks": blanks,
    "20_sites": partial(clustered, sites=20),
    "200_sites": partial(clustered, sites=200),
    "weights": weighted,
}


def one_study(kind: str, population: Population, seed: int) -> dict[str, float]:
    frame, keys = KINDS[kind](seed)
    result = primum.learn(frame, SCENARIO.study() | keys | {"seed": seed, "grid": {"beta": [0]}})
    treat, policies = result.policy.predict(population.covariates)["recommend"], result.summary["policies"]
    return {
        "gain bias": policies["treat_all"]["gain"]["estimate"] - population.benefit.mean(),
        "risk bias": policies["treat_all"]["added_risk"]["harm"]["estimate"] - population.harms.mean(),
        "over the cap": population.spent(treat)[0] > SCENARIO.caps[0],
        "overclaims": policies["recommended"]["gain"]["lower"] > population.gain(treat) + 1e-12,
        "share of best gain": population.gain(treat) / population.best_gain,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=10_001)
    parser.add_argument("--cores", type=int, default=2)
    options, population = parser.parse_args(), Population(SCENARIO, 1_000_000)
    assert population.best_gain > 0  # solved once, before the workers copy it
    seeds = range(options.first_seed, options.first_seed + options.studies)
    for kind in options.kind:
        studies = Parallel(options.cores)(delayed(one_study)(kind, population, seed) for seed in seeds)
        runs = pd.DataFrame(studies).astype(float)
        if kind == options.kind[0]:
            print("| data |", " | ".join(runs), "|\n|---" + "|---" * runs.shape[1] + "|")
        figures = [f"{runs[name].mean():.4f} ({runs[name].sem():.4f})" for name in runs]
        print(f"| `{kind}` |", " | ".join(figures), "|", flush=True)


if __name__ == "__main__":
    main()
