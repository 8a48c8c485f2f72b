"""Write the bundled two-decision example: `python -m primum.simulate.alcohol data/alcohol.csv`."""

import sys

import pandas as pd

from primum.simulate.two_decisions import SCENARIOS, simulate

PATIENTS = 2000


def example() -> pd.DataFrame:
    trial = simulate(SCENARIOS["alcohol"], PATIENTS, seed=1).drop(columns="rerandomised").round(2)
    trial.insert(0, "patient", [f"SIM{number:04}" for number in range(1, PATIENTS + 1)])
    return trial.assign(
        age=trial.age.astype(int),
        a1=trial.a1.map({0: "placebo", 1: "naltrexone"}),
        a2=trial.a2.map({0: "brief", 1: "intensive"}),
    ).rename(columns={"a1": "medication", "a2": "therapy", "outcome": "improvement"})


if __name__ == "__main__":
    example().to_csv(sys.argv[1], index=False, lineterminator="\n")
