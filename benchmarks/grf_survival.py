"""Primum beside grf's causal survival forest with a plug-in price of harm, on the same censored trials.

python benchmarks/grf_survival.py primum grf --trials 10        # grf needs Rscript, with the package grf
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import primum
from primum.data.arrays import Bools, Floats

COVARIATES = ["marker", "frailty", "stage", *(f"x{k}" for k in range(4, 11))]
HORIZON, CAP, SCALE, SHAPE = 60, 0.04, 50, 1.3
LOG_HAZARD_RATIOS = {
    "smooth": lambda x: -0.35 - 0.3 * x.marker,
    "subgroup": lambda x: -0.8 * ((x.marker > 0) & (x.x4 > -0.5)),
}
STUDY = {
    "covariates": COVARIATES,
    "treatment": {"column": "treated", "probability": 0.5},
    "outcome": {"column": "died", "event": [1], "time": "months", "horizon": HORIZON, "event_is": "bad"},
    "adverse_events": [{"column": "toxicity", "max_added_risk": CAP}],
}


def patients(n: int, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(rng.normal(size=(n, len(COVARIATES))), columns=COVARIATES)


def relative_hazard(world: str, x: pd.DataFrame, treated: Floats | int) -> Floats:
    return np.exp(0.5 * x.stage + 0.3 * x.frailty + treated * LOG_HAZARD_RATIOS[world](x)).to_numpy()


def added_risk(x: pd.DataFrame) -> Floats:
    return 0.3 * expit(2 * x.frailty.to_numpy() - 1)


def trial(world: str, n: int, seed: int) -> pd.DataFrame:
    """Weibull deaths, recorded by the month. Entry is staggered, and the frail leave the treated arm."""
    rng = np.random.default_rng(seed)
    x, treated = patients(n, rng), rng.integers(2, size=n)
    death = np.ceil(SCALE * (rng.exponential(size=n) / relative_hazard(world, x, treated)) ** (1 / SHAPE))
    leaving = np.ceil(np.minimum(rng.exponential(150 * np.exp(-0.5 * treated * x.frailty)), rng.uniform(36, 120, n)))
    toxicity = rng.binomial(1, 0.05 + treated * added_risk(x))
    return x.assign(treated=treated, months=np.minimum(death, leaving), died=1 * (death <= leaving), toxicity=toxicity)


def months_gained(world: str, x: pd.DataFrame) -> Floats:
    cumulative = (np.arange(HORIZON) / SCALE) ** SHAPE
    control, treated = (np.exp(-np.outer(relative_hazard(world, x, arm), cumulative)).sum(axis=1) for arm in (0, 1))
    return treated - control


def price_of_harm(benefit: Floats, harm: Floats) -> float:
    """The lowest that keeps these effects within the cap."""
    low, high = 0.0, 1e6
    for _ in range(60):
        price = (low + high) / 2
        low, high = (price, high) if np.mean(harm * (benefit > price * harm)) > CAP else (low, price)
    return high


def by_primum(data: pd.DataFrame, new: pd.DataFrame) -> tuple[Bools, float]:
    start = time.process_time()
    policy = primum.learn(data, STUDY).policy
    seconds = time.process_time() - start
    return policy.predict(new)["recommend"].to_numpy(bool), seconds


def by_grf(data: pd.DataFrame, new: pd.DataFrame) -> tuple[Bools, float]:
    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder, f"{name}.csv")) for name in ("study", "new", "effects")]
        data.to_csv(files[0], index=False)
        new.to_csv(files[1], index=False)
        command = ["Rscript", str(Path(__file__).with_name("grf_peer.R")), *files[:2], str(HORIZON), files[2]]
        seconds = float(subprocess.check_output(command, text=True))
        benefit, harm = pd.read_csv(files[2]).to_numpy().T
    price = price_of_harm(benefit[: len(data)], harm[: len(data)])
    return (benefit > price * harm)[len(data) :], seconds


def main() -> None:
    methods = {"primum": by_primum, "grf": by_grf}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("methods", nargs="+", choices=methods)
    parser.add_argument("--worlds", nargs="+", choices=LOG_HAZARD_RATIOS, default=list(LOG_HAZARD_RATIOS))
    parser.add_argument("--patients", type=int, default=3000)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1)
    args = parser.parse_args()
    new, rows = patients(10_000, np.random.default_rng(0)), []
    for world in args.worlds:
        benefit, harm = months_gained(world, new), added_risk(new)
        best = np.mean(benefit * (benefit > price_of_harm(benefit, harm) * harm))
        for seed in range(args.first_seed, args.first_seed + args.trials):
            for method in args.methods:
                treat, seconds = methods[method](trial(world, args.patients, seed), new)
                risk = np.mean(harm * treat)
                rows.append((world, method, np.mean(benefit * treat) / best, risk / CAP, risk > CAP, seconds))
    table = pd.DataFrame(rows, columns=["world", "method", "share", "cap_used", "over_cap", "cpu_s"])
    print(table.groupby(["world", "method"]).mean().round(3).to_string())


if __name__ == "__main__":
    main()
