"""How often each one-sided 95% bound from `primum.evaluate` holds, for one policy in many new studies.

python benchmarks/evaluation.py [--scenario NAME ...] [--studies 1500]
"""

import argparse

import numpy as np
from joblib import Parallel, delayed
from primum.design import Policy

import primum
from primum.simulate.one_decision import SCENARIOS, Population, Scenario, simulate


def bounds_hold(policy: Policy, scenario: Scenario, truth: tuple[float, float], patients: int, seed: int) -> list[bool]:
    study = scenario.study() | {"seed": seed, "repeats": 1}
    entry = primum.evaluate(policy, simulate(scenario, patients, seed), study)["policies"]["recommended"]
    pairs = zip((entry["gain"], *entry["added_risk"].values()), truth, strict=False)
    return [holds for found, true in pairs for holds in (found["lower"] <= true, found["upper"] >= true)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", nargs="+", choices=SCENARIOS, default=["trial", "registry"])
    parser.add_argument("--patients", type=int, default=2000)
    parser.add_argument("--studies", type=int, default=1500)
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()
    print("| scenario | gain, lower | gain, upper | added risk, lower | added risk, upper |\n" + "|---" * 5 + "|")
    for name in options.scenario:
        scenario = SCENARIOS[name]
        policy, population = (
            primum.learn(simulate(scenario, 3000, 0), scenario.study()).policy,
            Population(scenario, 1_000_000),
        )
        treat = policy.predict(population.covariates)["recommend"]
        truth = population.gain(treat), population.spent(treat)[0]
        jobs = (
            delayed(bounds_hold)(policy, scenario, truth, options.patients, 1 + seed) for seed in range(options.studies)
        )
        rates = np.mean(Parallel(options.cores)(jobs), axis=0)
        print(f"| `{name}` |", " | ".join(f"{rate:.3f}" for rate in rates), "|", flush=True)


if __name__ == "__main__":
    main()
