"""Boosted trees, stopped early on the inner folds."""

from functools import partial

import numpy as np
from scipy.special import expit, logit

from primum.data.arrays import Floats, Ints
from primum.estimate.learners.covariates import Singles
from primum.estimate.learners.problem import Member, Problem

REPRODUCIBLE = {
    "bin_construct_sample_cnt": 20_000,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
MOST_TREES = 60
PATIENCE = 2
SPLIT_EVIDENCE = 5.0  # the chi-square that a split must gain
WORTHWHILE = 1e-3  # of the first loss; a tree that removes less is no progress


def fit_boosting(problem: Problem, features: Ints) -> Member:
    """Trees on these features and the arm, which begin from each arm's mean."""
    import lightgbm  # slow to import, and many studies never get here

    z = problem.covariates.standardised[features]

    def inputs(rows: Ints, arm: Ints) -> Singles:
        """Each feature comes again for the treated alone, so that one split can find an interaction."""
        x = z.take(rows, axis=1)
        arms = [arm, *(arm == middle for middle in range(1, problem.arms - 1))]
        return (x if problem.arms == 1 else np.vstack([x, np.where(arm > 0, x, np.nan), *arms], dtype=x.dtype)).T

    settings = REPRODUCIBLE | {
        "objective": "binary" if problem.binary else "l2",
        "learning_rate": 0.35,
        "num_leaves": int(np.clip(len(problem.rows) ** 0.5 / 5, 4, 31)),
        "min_data_in_leaf": 10,
        "lambda_l2": 2.0,
        "max_delta_step": 4.0,
        "feature_pre_filter": False,
        "seed": problem.seed,
    }
    means = problem.arm_means()
    offset = logit(means) if problem.binary else means
    data = lightgbm.Dataset(
        inputs(problem.rows, problem.arm),
        problem.y,
        weight=problem.sampling.weight,
        init_score=offset[problem.arm],
        params=settings,
    )
    if not any(map(data.construct().feature_num_bin, range(data.num_feature()))):
        return lambda rows: np.repeat(means[:, None], len(rows), axis=1)  # no feature can be split
    halves = [data.subset(half.tolist()).construct() for half in problem.halves]
    boosters = [lightgbm.Booster(settings, half) for half in halves]
    for booster, other in zip(boosters, reversed(halves), strict=True):
        booster.add_valid(other, "inner")

    def loss() -> float:
        return float(np.mean([booster.eval_valid()[0][2] for booster in boosters]))

    best, trees = loss(), 1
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

    def predict(booster: lightgbm.Booster, rows: Ints, arm: int) -> Floats:
        x = inputs(rows, np.full(len(rows), arm))
        linear = offset[arm] + booster.predict(x, num_iteration=trees, raw_score=True, num_threads=1)
        return np.asarray(expit(linear) if problem.binary else linear)

    return partial(problem.cross_predict, [partial(predict, booster) for booster in boosters])
