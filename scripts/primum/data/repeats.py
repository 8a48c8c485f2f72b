"""Rows that stand for one patient, as in stacked imputations or a long table, and would count as many.

Rows alike by chance are no fault, however many: few discrete covariates make them certain. But chance does not give
them the same treatment too.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from primum.data.arrays import Floats, Ints
from primum.data.cohort import Cohort
from primum.study.settings import Study

Keys = NDArray[np.uint64]
MOST_COLUMNS, MOST_ROWS = 25, 20_000
FEWEST_PAIRS = 40
SMALLEST_SURPLUS = 0.1  # the share of rows that repeat an earlier one
BEYOND_CHANCE = 5.5  # standard errors
# How much of the disagreement in treatment must vanish. Where doctors chose it, like patients rightly agree somewhat.
ALIKE_IN_A_TRIAL, ALIKE_IN_RECORDS = 0.25, 0.75


def repeat_faults(cohort: Cohort, study: Study) -> Iterator[str]:
    first = cohort.decisions[0]
    treated, needed = (first.arm > 0).astype(float), ALIKE_IN_RECORDS
    if first.probability is not None:
        treated, needed = treated - (1 - first.probability[:, 0]), ALIKE_IN_A_TRIAL
    blocks = (block for _, block in islice(first.encoding.blocks(first.x), MOST_COLUMNS))
    # One number for each value. An input with one feature needs no copy.
    columns = [x[:, 0] if x.shape[1] == 1 else x @ np.sqrt(np.arange(1, x.shape[1] + 1)) for x in blocks]
    columns.append(np.nan_to_num(cohort.measurements[0].values, nan=np.inf))
    for key in _keys(columns):
        one, other, surplus = _pairs(key, cohort.sampling.cluster)
        if len(one) >= FEWEST_PAIRS and surplus >= SMALLEST_SURPLUS and _alike(treated, one, other, columns, needed):
            advice = "name the patient's column as `cluster`" + (", or one that holds it" if study.cluster else "")
            yield (
                f"Rows repeat far beyond chance: {surplus:.0%} of them share an earlier row's values, and its "
                f"treatment too, such as rows {cohort.rows[one.min()] + 1} and {cohort.rows[other[one.argmin()]] + 1}. "
                "Stacked imputations and long tables count each patient many times. Keep one row for each patient, "
                f"or {advice}. If whole sites had one treatment, name the site as `cluster`."
            )
            return


def _keys(columns: list[Floats]) -> Iterator[Keys]:
    """Ways to recognise a patient. An imputed value, a visit or the outcome may differ between their rows."""
    hashes = [pd.util.hash_array(column + 0.0) * np.uint64(2 * index + 1) for index, column in enumerate(columns)]
    *covariates, outcome = hashes
    everything = sum(covariates, np.zeros_like(outcome))
    yield from (everything, everything + outcome)
    yield from (everything - one for one in covariates)
    yield from hashes


def _pairs(key: Keys, cluster: Ints | None) -> tuple[Ints, Ints, float]:
    """Two rows from each set that shares a key across clusters, and the share of rows that are repeats."""
    rng = np.random.default_rng(0)
    # Sampling keys, not rows, keeps the copies together.
    rows = np.flatnonzero(key <= np.iinfo(np.uint64).max // (len(key) // MOST_ROWS + 1))
    if len(rows) > 4 * MOST_ROWS:  # a few keys hold most rows, so any of them will do
        rows = rng.choice(rows, 4 * MOST_ROWS, replace=False)
    count = max(len(rows), 1)
    rows = rng.permutation(rows)
    if cluster is not None:
        rows = rows[~pd.DataFrame({"key": key[rows], "cluster": cluster[rows]}).duplicated().to_numpy()]
    rows = rows[np.argsort(key[rows], kind="stable")]
    again = key[rows[1:]] == key[rows[:-1]]
    starts = np.flatnonzero(again & ~np.r_[False, again[:-1]][: len(again)])
    return np.minimum(rows[starts], rows[starts + 1]), np.maximum(rows[starts], rows[starts + 1]), again.sum() / count


def _alike(treated: Floats, one: Ints, other: Ints, columns: list[Floats], needed: float) -> bool:
    """Whether paired rows agree in treatment far more than rows that are only near one another in some column."""
    within = float(np.mean((treated[one] - treated[other]) ** 2))
    for column in columns:
        between = float(np.mean(np.diff(treated[one[np.argsort(column[one], kind="stable")]]) ** 2))
        # Each squared difference is about 0 or 1, and both means have that noise.
        noise = np.sqrt((between + within) * (1 - (between + within) / 2) / len(one))
        if between - within <= max(needed * between, BEYOND_CHANCE * noise):
            return False
    return True
