"""Boosted trees, stopped early on the inner folds."""

from functools import partial

import lightgbm
import numpy as np
from scipy.special import expit, logit

from primum.data.arrays import Floats, Ints
from primum.estimate.learners.problem import Problem

REPRODUCIBLE = {
    "bin_construct_sample_cnt": 20_000,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
MOST_TREES = 60
PATIENCE = 4
SPLIT_EVIDENCE = 5.0  # the chi-square that a split must gain
WORTHWHILE = 1e-4  # of the endpoint's variance; a tree that explains less is no progress


def features(problem: Problem, rows: Ints, arm: Ints) -> Floats:
    """With two arms, each covariate comes again for the treated alone, so that one split can find an interaction."""
    x = problem.x[rows]
    return x if problem.arms == 1 else np.column_stack([x, np.where(arm[:, None] > 0, x, np.nan), arm])


def fit_boosting(problem: Problem, start: Floats) -> Floats:
    """Trees on covariates and arm, which begin from the predictions `start`."""
    size = len(problem.rows)
    settings = REPRODUCIBLE | {
        "objective": "binary" if problem.binary else "l2",
        "learning_rate": 0.35,
        "num_leaves": int(np.clip(size**0.5 / 5, 4, 31)),
        "min_data_in_leaf": 10,
        "lambda_l2": 2.0,
        "max_delta_step": 4.0,
        "feature_pre_filter": False,
        "seed": problem.seed,
    }
    offset = logit(np.clip(start, 1e-4, 1 - 1e-4)) if problem.binary else start
    link = expit if problem.binary else np.asarray
    data = lightgbm.Dataset(
        features(problem, problem.rows, problem.arm),
        problem.y,
        weight=problem.sampling.weight,
        init_score=problem.observed(offset),
        params=settings,
    )
    if not any(map(data.construct().feature_num_bin, range(data.num_feature()))):
        return start  # too few rows for any feature to be split
    halves = [data.subset(half.tolist()).construct() for half in problem.halves]
    boosters = [lightgbm.Booster(settings, half) for half in halves]
    for booster, other in zip(boosters, reversed(halves), strict=True):
        booster.add_valid(other, "inner")

    def loss() -> float:
        return float(np.mean([booster.eval_valid()[0][2] for booster in boosters]))

    best, trees = loss(), 0
    step = WORTHWHILE * best
    for count in range(1, MOST_TREES + 1):
        for booster in boosters:
            if count == 1 or not problem.binary:
                booster.reset_parameter({"min_gain_to_split": SPLIT_EVIDENCE * (1 if problem.binary else best)})
            booster.update()
        if (current := loss()) < best - step:
            best, trees = current, count
        elif count - trees >= PATIENCE:
            break
    if trees == 0:
        return start

    def predict(booster: lightgbm.Booster, rows: Ints, arm: int) -> Floats:
        x = features(problem, rows, np.full(len(rows), arm))
        return link(offset[rows, arm] + booster.predict(x, num_iteration=trees, raw_score=True, num_threads=1))

    return problem.cross_predict([partial(predict, booster) for booster in boosters])
