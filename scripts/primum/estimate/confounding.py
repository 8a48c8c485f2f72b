"""The model behind the scores where treatment was not randomised."""

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.learners import Covariates


def adjusted(
    covariates: Covariates,
    arm: Ints,
    arms: int,
    y: Floats,
    means: Floats,
    chance: Floats,
    train: Bools,
    sampling: Sampling,
) -> Floats:
    """`means` plus an unpenalised fit of the training residuals. Arms by patients."""
    rows = np.flatnonzero(train & ~np.isnan(y))
    design = np.column_stack([arm[rows, None] == np.arange(arms), covariates.x[rows]])
    root = np.sqrt(sampling.weight[rows])
    slopes = np.linalg.lstsq(design * root[:, None], (y[rows] - means[arm[rows], rows]) * root)[0]
    result = means + slopes[:arms, None] + covariates.x @ slopes[arms:]
    low, high = y[rows].min(), y[rows].max()
    margin = 1e-3 * (high - low)
    return np.asarray(np.clip(result, low + margin, high - margin) if np.isin(y[rows], (low, high)).all() else result)
