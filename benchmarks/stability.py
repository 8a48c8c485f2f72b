"""How much the seed matters on the International Stroke Trial.

python benchmarks/stability.py ist.csv [--covariates NAME ...]
"""

import argparse
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import primum
from primum.data.arrays import Bools

COVARIATES = "AGE SEX RDELAY RCONSC RSLEEP RATRIAL RCT RVISINF RHEP24 RASP3 RSBP STYPE"
DRUGS = {
    "heparin": {"column": "RXHEP", "treated": ["L", "M", "H"], "control": ["N"], "probability": 0.5},
    "aspirin": {"column": "RXASP", "treated": ["Y"], "control": ["N"], "probability": 0.5},
}
CASES = (("heparin", 0.01), ("aspirin", 0.005), ("aspirin", 0.0075), ("aspirin", 0.01))


def one_seed(trial: pd.DataFrame, covariates: list[str], drug: str, cap: float, seed: int) -> tuple[str, Bools]:
    study = {
        "covariates": covariates,
        "treatment": DRUGS[drug],
        "outcome": {"column": ["ISC14", "NK14"], "goal": "minimize"},
        "adverse_events": [{"column": ["H14", "TRAN14"], "name": "bleed", "max_added_risk": cap}],
        "require_benefit": False,  # so that two seeds cannot agree merely by both treating no one
        "seed": seed,
    }
    result = primum.learn(trial, study)
    return result.summary["verdict"], result.policy.predict(trial)["recommend"].to_numpy() == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial")
    parser.add_argument("--covariates", nargs="+", default=COVARIATES.split())
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()
    trial = pd.read_csv(options.trial)
    print("| drug | cap | verdicts | share treated by the rule | agreement of two seeds |\n" + "|---" * 5 + "|")
    for drug, cap in CASES:
        jobs = (delayed(one_seed)(trial, options.covariates, drug, cap, 1 + seed) for seed in range(options.seeds))
        verdicts, rules = zip(*Parallel(options.cores)(jobs), strict=True)
        counted = ", ".join(f"{count} `{verdict}`" for verdict, count in Counter(verdicts).most_common())
        shares, agreement = np.mean(rules, axis=1), np.mean([np.mean(a == b) for a, b in combinations(rules, 2)])
        print(
            f"| {drug} | {cap} | {counted} | {shares.min():.2f} to {shares.max():.2f} | {agreement:.3f} |", flush=True
        )


if __name__ == "__main__":
    main()
