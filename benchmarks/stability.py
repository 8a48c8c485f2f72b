"""How much the seed matters on real trials: the International Stroke Trial, and ACTG 175.

python benchmarks/stability.py ist.csv actg175.csv [--seeds 10]
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import primum
from primum.data.arrays import Ints

STROKE_COVARIATES = "AGE SEX RDELAY RCONSC RSLEEP RATRIAL RCT RVISINF RHEP24 RASP3 RSBP STYPE"
HIV_COVARIATES = "age wtkg hemo homo drugs karnof oprior z30 preanti race gender str2 symptom cd40 cd80"


def stroke(cap: float, **treatment: Any) -> dict[str, Any]:
    return {
        "covariates": STROKE_COVARIATES.split(),
        "treatment": {"control": ["N"], "probability": 0.5} | treatment,
        "outcome": {"column": ["ISC14", "NK14"], "goal": "minimize"},
        "adverse_events": [{"column": ["H14", "TRAN14"], "name": "bleed", "max_added_risk": cap}],
        "require_benefit": False,  # so that two seeds cannot agree merely by both treating no one
    }


def didanosine(cap: float) -> dict[str, Any]:
    return {
        "subset": {"arms": [0, 3]},
        "covariates": HIV_COVARIATES.split(),
        "treatment": {"column": "arms", "treated": [3], "control": [0], "probability": 0.5},
        "outcome": {"column": "cd420"},
        "adverse_events": [{"column": "offtrt", "max_added_risk": cap}],
    }


CASES = {
    "ist.csv": [
        ("heparin", stroke(0.01, column="RXHEP", treated=["L", "M", "H"])),
        (
            "heparin by dose",
            stroke(0.01, column="RXHEP", arms={"low": ["L"], "medium": ["M", "H"]}, probability=0.25, ordered=True),
        ),
        *(("aspirin", stroke(cap, column="RXASP", treated=["Y"])) for cap in (0.005, 0.0075, 0.01)),
    ],
    "actg175.csv": [("didanosine", didanosine(cap)) for cap in (0.005, 0.01, 0.03, 0.05)],
}


def one_seed(trial: pd.DataFrame, study: dict[str, Any], seed: int) -> tuple[bool, str, Ints]:
    result = primum.learn(trial, study | {"seed": seed})
    shown = bool(result.summary["personalisation"] and result.summary["personalisation"]["shown"])
    return shown, result.summary["verdict"], result.policy.predict(trial)["recommend"].to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", type=Path, help=f"files named {' or '.join(CASES)}")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()
    print("| drug | cap | verdicts | personalisation shown | share given each arm | agreement |\n" + "|---" * 6 + "|")
    with ProcessPoolExecutor(options.cores) as pool:
        for path in options.trials:
            for drug, study in CASES[path.name]:
                runs = pool.map(partial(one_seed, pd.read_csv(path), study), range(1, 1 + options.seeds))
                shown, verdicts, rules = zip(*runs, strict=True)
                counted = ", ".join(f"{count} `{verdict}`" for verdict, count in Counter(verdicts).most_common())
                shares = [(np.array(rules) == arm).mean(axis=1) for arm in range(1, 1 + max(np.max(rules), 1))]
                ranges = "; ".join(f"{share.min():.2f} to {share.max():.2f}" for share in shares)
                agreement = np.mean([np.mean(a == b) for a, b in combinations(rules, 2)])
                cap = study["adverse_events"][0]["max_added_risk"]
                print(f"| {drug} | {cap} | {counted} | {sum(shown)} | {ranges} | {agreement:.3f} |", flush=True)


if __name__ == "__main__":
    main()
