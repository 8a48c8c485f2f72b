"""A small trial, its settings, and shorthands for cleaning it."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from primum import StudyError
from primum.data.clean import clean
from primum.study.study_file import parse_study

SETTINGS = {
    "id": "patient",
    "covariates": ["age", "body_weight", "site", "smoker"],
    "treatment": {"column": "arm", "treated": ["active"], "control": ["placebo"], "probability": 0.5},
    "outcome": {"column": "score"},
    "adverse_events": [{"column": "bleed", "max_added_risk": 0.05}],
}
STAGES = {
    "outcome": {"column": "score"},
    "stages": [
        {"treatment": SETTINGS["treatment"], "covariates": ["age", "site"]},
        {"treatment": {"column": "second", "probability": 0.5}, "covariates": ["craving"], "randomised": "again"},
    ],
}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "txt": lambda frame, path: frame.to_csv(path, sep=" ", index=False, na_rep="NA"),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xpt": pyreadstat.write_xport,
    "sas7bdat": pyreadstat.write_sas7bdat,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
}


def trial(count=200, seed=0):
    rng = np.random.default_rng(seed)
    again = rng.random(count) < 0.6
    return pd.DataFrame(
        {
            "patient": [f"{number:05}" for number in range(count)],
            "age": rng.integers(20, 80, count),
            "body_weight": np.where(rng.random(count) < 0.1, np.nan, rng.normal(70, 9, count).round(2)),
            "site": rng.choice(["Besançon", "Orléans", "Saint Étienne"], count, p=[0.5, 0.3, 0.2]),
            "smoker": rng.choice(["yes", "no"], count),
            "arm": rng.choice(["active", "placebo"], count),
            "score": rng.normal(5, 2, count).round(3),
            "bleed": rng.integers(0, 2, count),
            "again": again.astype(int),
            "second": np.where(again, rng.integers(0, 2, count), np.nan),
            "craving": np.where(again, rng.normal(size=count).round(2), np.nan),
        }
    )


def cohort_of(frame, base=SETTINGS, **changes):
    return clean(frame, parse_study(base | changes))


def refusal(frame, base=SETTINGS, **changes):
    with pytest.raises(StudyError) as caught:
        cohort_of(frame, base, **changes)
    return str(caught.value)


def with_cell(frame, column, value, rows=3):
    changed = frame.astype({column: object})
    changed.loc[rows, column] = value
    return changed
