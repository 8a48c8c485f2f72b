"""Write the bundled two-decision example: `python -m primum.simulate.alcohol data/alcohol.csv`."""

import sys

import numpy as np
import pandas as pd

from primum.simulate import SCENARIOS

PATIENTS = 2000


def example() -> pd.DataFrame:
    scenario, rng = SCENARIOS["alcohol"], np.random.default_rng(1)
    visits, means = scenario.run(PATIENTS, rng, lambda stage, chances: rng.random(PATIENTS) < chances[1])
    trial = scenario.with_endpoints(scenario.table(visits), means, rng).drop(columns="rerandomised").round(2)
    trial.insert(0, "patient", [f"SIM{number:04}" for number in range(1, PATIENTS + 1)])
    return trial.assign(
        age=trial.age.astype(int),
        a1=trial.a1.map({0: "placebo", 1: "naltrexone"}),
        a2=trial.a2.map({0: "brief", 1: "intensive"}),
    ).rename(columns={"a1": "medication", "a2": "therapy", "outcome": "improvement"})


if __name__ == "__main__":
    example().to_csv(sys.argv[1], index=False, lineterminator="\n")
