"""Write a bundled IVF trial, in which no patient is real.

python -m primum.simulate.ivf data/ivf.csv
python -m primum.simulate.ivf data/ivf_doses.csv --doses
"""

import argparse

import pandas as pd

from primum.simulate import SCENARIOS


def example_table(*, doses: bool = False) -> pd.DataFrame:
    frame = SCENARIOS["ivf_doses" if doses else "ivf"].draw(3000, seed=1)
    frame.insert(0, "patient", [f"SIM-{number:04}" for number in range(1, len(frame) + 1)])
    frame["treated"] = frame.treated.map({"none": 150, "A": 225, "B": 300} if doses else {0: "standard", 1: "high"})
    frame["ohss"] = frame.ohss.map({0: "no", 1: "yes"})
    return frame.rename(columns={"treated": "fsh_dose", "outcome": "oocytes_retrieved"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--doses", action="store_true", help="three doses instead of two")
    options = parser.parse_args()
    example_table(doses=options.doses).to_csv(options.output, index=False, lineterminator="\n")
