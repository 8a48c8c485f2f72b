"""How good the learned two-decision rules are, and how often each promise fails, against known truth.

python benchmarks/smart_learning.py alcohol delayed responders curved flat
python benchmarks/smart_learning.py capped two_caps --patients 2000 --trials 200
python benchmarks/smart_learning.py capped --patients 2000 --data blanks
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd

import primum
from primum.simulate.two_decisions import SCENARIOS, Population
from primum.simulate.two_decisions_data import KINDS


@cache
def population_of(name: str) -> Population:
    return Population(SCENARIOS[name], 20_000)


def one_trial(name: str, kind: str, patients: int, seed: int) -> dict[str, float]:
    population = population_of(name)
    frame, study = KINDS[kind](population.scenario, patients, seed)
    # With no cap the rule is judged whatever its verdict, as in the poster.
    study |= {"seed": seed, "require_benefit": bool(population.scenario.harms)}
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
    parser.add_argument("--data", nargs="+", choices=KINDS, default=["plain"])
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.trials)
    with ProcessPoolExecutor(args.cores) as pool:
        for name, kind in product(args.scenarios, args.data):
            means = pd.DataFrame(pool.map(partial(one_trial, name, kind, args.patients), seeds)).mean()
            print(f"{name:18}{kind:13}", *(f"{key} {value:.3f} " for key, value in means.items()), flush=True)


if __name__ == "__main__":
    main()
