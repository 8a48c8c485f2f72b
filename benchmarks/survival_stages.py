"""The promises over two decisions with censored survival, where dropout follows the second-stage history.

python benchmarks/survival_stages.py --trials 200
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

import primum
from primum.data.arrays import Floats
from primum.policies.policy import Policy

HORIZON, CAP = 30, 0.1
STRENGTHS = {"helps": 1.0, "useless": 0.0}
TIMED = {"event": ["event"], "horizon": HORIZON}
STUDY = {
    "outcome": {"column": "death", "time": "death_months", "event_is": "bad", **TIMED},
    "adverse_events": [
        {"column": "toxicity", "time": "toxicity_months", "competing": ["died"], "max_added_risk": CAP, **TIMED}
    ],
    "stages": [
        {"treatment": {"column": "a1", "probability": 0.5}, "covariates": ["marker", "frailty"]},
        {"treatment": {"column": "a2", "probability": 0.5}, "covariates": ["burden"], "time": "review_months"},
    ],
}

Rates = tuple[Floats, Floats]  # a month, before the review and after it


def patients(n: int, rng: np.random.Generator) -> pd.DataFrame:
    marker, frailty, noise = rng.normal(size=(3, n))
    columns = {"marker": marker, "frailty": frailty, "burden": 0.3 * frailty + noise}
    return pd.DataFrame(columns).assign(review_months=rng.uniform(5, 8, n))


def rates(x: pd.DataFrame, a1: Floats, a2: Floats, strength: float) -> tuple[Rates, Rates, Rates]:
    """Of death, toxicity and dropout. The sickest leave the second treatment, which makes it look good."""
    marker, frailty, burden = (x[name].to_numpy() for name in ("marker", "frailty", "burden"))
    first = 0.3 * frailty - strength * a1 * (0.2 + 0.4 * marker)
    death = 0.025 * np.exp(first), 0.03 * np.exp(first + 0.8 * burden - strength * a2 * (0.4 + 0.4 * burden))
    toxicity = 0.003 + 0.03 * a1 * expit(frailty), 0.003 + 0.025 * a2 * expit(frailty)
    return death, toxicity, (np.full(len(x), 0.01), 0.015 * np.exp(a2 * (0.3 + 0.8 * burden)))


def trial(n: int, seed: int, strength: float) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    x, (a1, a2) = patients(n, rng), rng.integers(2, size=(2, n))
    review = x.review_months.to_numpy()

    def clock(before: Floats, after: Floats) -> Floats:
        total = rng.exponential(size=n)
        return np.where(total < before * review, total / before, review + (total - before * review) / after)

    death, toxicity, dropout = (clock(*pair) for pair in rates(x, a1, a2, strength))
    end = np.minimum(death, dropout)
    frame = x.assign(a1=a1, a2=a2.astype(float), death_months=end, toxicity_months=np.minimum(toxicity, end))
    frame["death"] = np.where(death < dropout, "event", "censored")
    frame["toxicity"] = np.select([toxicity < end, death < dropout], ["event", "died"], "censored")
    frame.loc[end < review, ["a2", "burden", "review_months"]] = np.nan
    return frame


def truth(x: pd.DataFrame, a1: Floats, a2: Floats, strength: float) -> Floats:
    """Mean months alive, and the risk of toxicity, by the horizon."""
    deaths, toxicities, _ = rates(x, a1, a2, strength)
    spans = x.review_months.to_numpy(), HORIZON - x.review_months.to_numpy()
    months, risk, alive, free = 0.0, 0.0, 1.0, 1.0
    for death, toxicity, span in zip(deaths, toxicities, spans, strict=True):
        months += alive * -np.expm1(-death * span) / death
        risk += free * -np.expm1(-(death + toxicity) * span) * toxicity / (death + toxicity)
        alive, free = alive * np.exp(-death * span), free * np.exp(-(death + toxicity) * span)
    return np.array([np.mean(months), np.mean(risk)])


def decisions(policy: Policy, x: pd.DataFrame) -> tuple[Floats, Floats]:
    a1 = policy.predict(x)["recommend_1"].to_numpy(int)
    return a1, policy.predict(x.assign(a1=a1))["recommend_2"].to_numpy(int)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--worlds", nargs="+", choices=STRENGTHS, default=list(STRENGTHS))
    parser.add_argument("--patients", type=int, default=2000)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1)
    args = parser.parse_args()
    new, rows = patients(50_000, np.random.default_rng(0)), []
    for world in args.worlds:
        strength = STRENGTHS[world]
        never = truth(new, np.zeros(len(new)), np.zeros(len(new)), strength)
        for seed in range(args.first_seed, args.first_seed + args.trials):
            result = primum.learn(trial(args.patients, seed, strength), STUDY | {"seed": seed})
            gain, risk = truth(new, *decisions(result.policy, new), strength) - never
            claimed = result.summary["policies"]["recommended"]["gain"]
            certified = result.summary["verdict"] == "certified"
            rows.append((world, certified, gain, claimed["estimate"], risk > CAP, claimed["lower"] > gain + 1e-12))
    table = pd.DataFrame(rows, columns=["world", "certified", "gain", "estimated_gain", "over_cap", "overclaims"])
    print(table.groupby("world").mean().round(3).to_string())


if __name__ == "__main__":
    main()
