"""The bundled example: a simulated trial of a higher hormone dose in IVF. No real patient is in it.

`python -m primum.simulate.ivf data/ivf.csv` writes it again.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from primum.simulate.one_decision_model import Patients, Scenario, counts, simulate


def ivf_patients(n: int, rng: np.random.Generator) -> Patients:
    """The higher dose yields more oocytes, most at a middling ovarian reserve; a high reserve risks OHSS."""
    age = np.clip(rng.normal(34.5, 4.2, n), 21, 44).round()
    pcos = rng.random(n) < 0.14
    reserve = 0.85 * rng.standard_normal(n) - (age - 34.5) / 9 + 1.1 * pcos - 0.15
    amh = np.exp(0.9 + 0.65 * reserve).round(1).clip(0.1)
    bmi = rng.lognormal(np.log(24.5), 0.15, n).round(1)
    covariates = pd.DataFrame(
        {
            "age_years": age.astype(int),
            "amh_ng_ml": amh,
            "antral_follicle_count": rng.poisson(np.exp(2.55 + 0.35 * reserve)),
            "bmi_kg_m2": np.where(rng.random(n) < 0.04, np.nan, bmi),
            "pcos": np.where(pcos, "yes", "no"),
            "infertility_cause": rng.choice(["male factor", "unexplained", "tubal", "endometriosis"], n),
        }
    )
    level = (np.log(amh) - 0.9) / 0.65
    oocytes = np.exp(2.1 + 0.3 * level - (age - 34.5) / 70)
    extra = 4 * expit(2.5 * (level + 1)) * expit(1.4 - (age - 34.5) / 3 - level / 2) - 0.3
    ohss = expit(0.7 * level + 0.5 * pcos - 3.9), expit(1.5 * level + 0.9 * pcos - 2.5)
    return Patients(covariates, 0.5, (oocytes, oocytes + extra), {"ohss": ohss})


def example_table() -> pd.DataFrame:
    frame = simulate(Scenario(ivf_patients, counts, ()), 3000, seed=1)
    frame.insert(0, "patient", [f"SIM-{number:04}" for number in range(1, len(frame) + 1)])
    frame["treated"] = np.where(frame.treated, "high", "standard")
    frame["ohss"] = np.where(frame.ohss, "yes", "no")
    return frame.rename(columns={"treated": "fsh_dose", "outcome": "oocytes_retrieved"})


if __name__ == "__main__":
    example_table().to_csv(sys.argv[1], index=False)
