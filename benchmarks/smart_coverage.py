"""Coverage and error of each estimator of a fixed regime, for always treating and for the best linear rules.

python benchmarks/smart_coverage.py alcohol delayed responders
"""

import argparse

import numpy as np
import pandas as pd

import primum
from primum.search.assisted.hinge import best_threshold, trend
from primum.simulate.two_decisions import BASELINE, INTERIM, SCENARIOS, Population, simulate


def best_rule(inputs: pd.DataFrame, effect: np.ndarray) -> str:
    z = np.column_stack([np.ones(len(inputs)), inputs])
    intercept, *slopes = best_threshold(z, trend(z, effect), effect).tolist()
    return " + ".join(f"{slope:.6f} * {name}" for slope, name in zip(slopes, inputs, strict=True)) + f" > {-intercept}"


def best_linear_rules(population: Population) -> tuple[list[str], float]:
    """The conditions, as a study file would give them, and their true gain."""
    later = population.second[..., 0]
    second = best_rule(pd.concat(population.courses)[[*INTERIM, "a1"]][later.ravel() != 0], later[later != 0])
    treat2 = np.array([course.eval(second) for course in population.courses])
    advantage = population.first[:, 0] + treat2[1] * later[1] - treat2[0] * later[0]
    first = best_rule(population.courses[0][BASELINE], advantage)
    return [first, second], population.effects(np.asarray(population.courses[0].eval(first)), treat2)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="+", choices=SCENARIOS)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=10_001)
    args = parser.parse_args()
    for name in args.scenarios:
        scenario, rows = SCENARIOS[name], []
        population = Population(scenario, 1_000_000)
        conditions, best = best_linear_rules(population)
        study = scenario.study() | {"regimes": {"always": ["always", "always"], "best linear": conditions}}
        gains = {"always": population.effects(1, 1)[0], "best linear": best}
        for seed in range(args.first_seed, args.first_seed + args.trials):
            regimes = primum.learn(simulate(scenario, 500, seed), study | {"seed": seed}).evidence.regimes
            for regime in (regime for regime in regimes if regime.kind == "written"):
                true_gain, true_value = gains[regime.name], gains[regime.name] + population.never[0]
                for estimator, gain in regime.gain.items():
                    value, error = regime.value[estimator], gain.estimate - true_gain
                    covered = value.low <= true_value <= value.high, gain.low <= true_gain <= gain.high
                    rows.append((regime.name, estimator, *covered, error, error**2))
        columns = ["regime", "estimator", "value_covered", "gain_covered", "bias", "mse"]
        table = pd.DataFrame(rows, columns=columns).groupby(columns[:2]).mean()
        for reference in ("ipw", "assisted"):
            table[f"mse_over_{reference}"] = table.mse / table.mse.xs(reference, level="estimator")
        print(name, table.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
