"""How good the learned two-decision rules are, and how often each promise fails, against known truth.

python benchmarks/smart_learning.py alcohol delayed responders curved flat
python benchmarks/smart_learning.py capped two_caps --patients 2000 --trials 200
python benchmarks/smart_learning.py capped --patients 2000 --data blanks
"""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd

import primum
from primum.simulate.two_decisions import SCENARIOS, Population
from primum.simulate.two_decisions_data import KINDS


def one_trial(population: Population, frame: pd.DataFrame, study: dict[str, Any]) -> dict[str, float]:
    start = time.process_time()
    result = primum.learn(frame, study)
    seconds = time.process_time() - start
    gain, *risks = population.effects_of(result.policy)
    claimed = result.summary["policies"]["recommended"]["gain"]
    always = result.evidence.regimes[3].gain["augmented_ipw"]
    truth = population.effects(1, 1)[0]
    row = {
        "overclaims": claimed["lower"] > gain + 1e-12,
        "certified": result.summary["verdict"] == "certified",
        "flagged": result.evidence.disagreement.flagged,
        "always_bias": always.estimate - truth,
        "always_covered": always.low <= truth <= always.high,
        "cpu_s": seconds,
    }
    if not risks:
        return {"share": population.share(gain)} | row
    used = np.max(np.array(risks) / [harm.cap for harm in population.scenario.harms.values()])
    return {"share": gain / population.best_gain, "cap_used": used, "over_cap": used > 1} | row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="+", choices=SCENARIOS)
    parser.add_argument("--patients", type=int, default=500)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=10_001)
    parser.add_argument("--data", choices=KINDS, default="plain")
    args = parser.parse_args()
    for name in args.scenarios:
        scenario, rows = SCENARIOS[name], []
        population = Population(scenario)
        for seed in range(args.first_seed, args.first_seed + args.trials):
            frame, study = KINDS[args.data](scenario, args.patients, seed)
            # With no cap the rule is judged whatever its verdict, as in the poster.
            rows.append(one_trial(population, frame, study | {"seed": seed, "require_benefit": bool(scenario.harms)}))
        means = pd.DataFrame(rows).mean()
        print(f"{name:18}{args.data:13}", *(f"{key} {value:.3f} " for key, value in means.items()), flush=True)


if __name__ == "__main__":
    main()
