"""The model behind the scores where treatment was not randomised.

A doubly robust score is biased by mean[(g / ĝ − 1)(μ − μ̂)]. Learners that predict well shrink or drop the same weak
terms from both g and μ, so those errors line up. An unpenalised fit of such terms leaves only noise in μ̂.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy.linalg import block_diag

from primum.data.arrays import Bools, Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.intervals import ratio
from primum.estimate.learners import Covariates
from primum.estimate.learners.boosting import REPRODUCIBLE
from primum.estimate.learners.covariates import ModelTerm, blocks_of
from primum.estimate.learners.priors import alike, prior_precision
from primum.estimate.learners.problem import Problem, training_rows, two_valued
from primum.estimate.learners.regression import by_arm_and_term
from primum.estimate.learners.screening import MOST_PAIRED, SCREENED_ROWS, Screen, strongest

ROWS_PER_TERM = 2  # with fewer, only the strongest confounders are fitted
PAIRED, SPLIT = 5, 8  # leading confounders: those whose products are all fitted, and those that trees may split on
INDEXED = 4  # and those whose weighted sums a tree may split on
CURVES, PRODUCTS = 3, 6  # picked by screening
TREES, LEAVES, ROWS_PER_TREE = 4, 6, 400
STRATA, ROWS_PER_STRATUM = 16, 150  # of the chance of an arm, for a confounder that is a bent function of an index
SPLIT_EVIDENCE = 3.0  # chi-square
# Prior scales, in residual standard deviations. A term's slope is free, and the arms' differences in it are not.
CONSTANT_SCALES, TERM_SCALES = (10.0, 10.0), (1.0, 0.1)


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
    """Arms by patients: outside `train`, `means` plus a least-squares fit of their residuals on the `train` rows."""
    rows = training_rows(arm, arms, y, train, covariates.seed)
    residual = y[rows] - means[arm[rows], rows]
    if len(rows) < ROWS_PER_TERM * arms or covariates.x.shape[1] == 0 or not (spread := residual.std()):
        return means
    problem = Problem(
        covariates=covariates,
        rows=rows,
        y=residual / spread,
        arm=arm[rows],
        alike=alike(arms, ordered=False),
        binary=False,
        sampling=sampling.take(rows),
        seed=covariates.seed,
    )
    sample = problem.sample(SCREENED_ROWS)[0]
    terms, leading = confounding_terms(sample, y[sample.rows], chance[:, sample.rows])
    leaves = treatment_leaves(sample, leading, chance[:, sample.rows])
    strata = max(min(len(rows) // ROWS_PER_STRATUM, STRATA) // (arms - 1), 2)
    cuts = np.quantile(chance[1:, sample.rows], np.arange(1, strata) / strata, axis=1, keepdims=True)

    def design(rows: Ints) -> Floats:
        return np.vstack([covariates.design(terms, rows), leaves(rows), *(chance[1:, rows] > cuts)])

    slopes = spread * least_squares(problem, design)
    result = means.copy()
    for block in blocks_of(np.flatnonzero(~train)):
        result[:, block] += slopes @ design(block)
    if two_valued(y[rows]):
        margin = 1e-3 * np.ptp(y[rows])
        np.clip(result, y[rows].min() + margin, y[rows].max() - margin, out=result)
    return result


def least_squares(problem: Problem, design: Callable[[Ints], Floats]) -> Floats:
    """Slopes, arms by terms, from sums over a few rows at a time: there may be hundreds of terms."""
    count = len(design(problem.rows[:1]))
    grams, totals = np.zeros((problem.arms, count, count)), np.zeros((problem.arms, count))
    for arm in range(problem.arms):
        for block in blocks_of(np.flatnonzero(problem.arm == arm)):
            root = np.sqrt(problem.sampling.weight[block])
            terms = design(problem.rows[block]) * root
            grams[arm] += terms @ terms.T
            totals[arm] += terms @ (problem.y[block] * root)
    main, effect = np.transpose([CONSTANT_SCALES, *[TERM_SCALES] * (count - 1)])
    precision = prior_precision(main, effect, problem.alike)
    return np.linalg.solve(block_diag(*grams) + by_arm_and_term(precision), totals.ravel()).reshape(totals.shape)


def confounding_terms(problem: Problem, y: Floats, chance: Floats) -> tuple[list[ModelTerm], Ints]:
    """The terms to fit, and the leading confounders. A term confounds by its evidence on the arm times that on y.

    The terms are every feature, the products of the leading ones, and the curves and products that both models
    still leave something to.
    """
    together = Screen(problem.covariates, problem.rows, [slice(None)])
    given = (problem.arm == np.arange(problem.arms)[:, None]).astype(float)
    given, chance = (given[1:], chance[1:]) if problem.arms == 2 else (given, chance)  # two arms mirror each other

    def confounding(test: Callable[[Floats, Floats], Floats], of_arms: Floats, of_y: Floats) -> Floats:
        first, *others = (test(each, each**2) for each in problem.sampling.weight * np.vstack([of_y, of_arms]))
        return np.asarray((1 + first) * (1 + sum(others)))

    within_arm = y - np.bincount(problem.arm, y)[problem.arm] / np.bincount(problem.arm)[problem.arm]
    strength = confounding(together.linear, given - given.mean(axis=1, keepdims=True), within_arm)
    ranked = strongest(strength, len(problem.rows) // ROWS_PER_TERM)
    paired = np.sort(ranked[:MOST_PAIRED])
    curves = confounding(together.curves, given - chance, problem.y)
    products = confounding(partial(together.products, features=paired), given - chance, problem.y)
    pairs = [*combinations_with_replacement(np.sort(ranked[:PAIRED]), 2), *paired[positions(products, PRODUCTS)]]
    terms = [
        ModelTerm("constant"),
        *(ModelTerm("linear", feature) for feature in ranked),
        *(ModelTerm("curve", *position) for position in positions(curves, CURVES)),
        *(ModelTerm("product", *pair) for pair in pairs),
    ]
    return list(dict.fromkeys(terms)), ranked[:SPLIT]


def positions(table: Floats, most: int) -> Ints:
    """Rows and columns of the strongest entries. One that has no evidence on either side is 1."""
    return np.column_stack(np.unravel_index(strongest(table.ravel(), most, above=1), table.shape))


def treatment_leaves(problem: Problem, features: Ints, chance: Floats) -> Callable[[Ints], Bools]:
    """From patients to whether they are in each leaf of small trees, which find steps, boxes and ratios.

    The trees predict the arm, and again what `chance` leaves of it, since a strong trend can hide a box.
    """
    import lightgbm

    z = problem.covariates.standardised[features]
    settings = REPRODUCIBLE | {
        "num_leaves": LEAVES,
        "learning_rate": 1,
        "min_gain_to_split": SPLIT_EVIDENCE,
        "max_bin": 127,
        "bin_construct_sample_cnt": 1000,
        "feature_pre_filter": False,
    }
    given = problem.arm == np.arange(1, problem.arms)[:, None]
    unexplained = given - chance[1:]
    trees = max(min(len(problem.rows) // ROWS_PER_TREE, TREES) // (problem.arms - 1), 1)

    def grown(axes: Floats, targets: Floats, trees: int) -> Callable[[Ints], Ints]:
        data = lightgbm.Dataset((axes @ z.take(problem.rows, axis=1)).T, params=settings)
        boosters = [
            lightgbm.train(settings, data.set_label(ratio(target, target.std())), trees, keep_training_booster=True)
            for target in targets
        ]
        return lambda rows: np.column_stack(
            [booster.predict((axes @ z.take(rows, axis=1)).T, pred_leaf=True, num_threads=1) for booster in boosters]
        )

    forests = [grown(np.eye(len(z)), np.vstack([given, unexplained]), trees)]
    if len(z) > 1:
        forests.append(grown(partial_indices(z[:INDEXED].take(problem.rows, axis=1), given, len(z)), unexplained, 1))
    return lambda rows: np.array(
        [tree == leaf for forest in forests for tree in forest(rows).T for leaf in range(1, LEAVES)]
    )


def partial_indices(z: np.ndarray, given: Bools, width: int) -> Floats:
    """Weights for each two or more of these features: their slopes on the arm. Treatment may follow such a score."""
    slopes = np.linalg.lstsq((z - z.mean(axis=1, keepdims=True)).T, given.T.astype(float), rcond=None)[0]
    slopes = slopes[:, np.argmax((slopes**2).sum(axis=0))]
    subsets = [list(subset) for size in range(2, len(z) + 1) for subset in combinations(range(len(z)), size)]
    weights = np.zeros((len(subsets), width))
    for index, subset in zip(weights, subsets, strict=True):
        index[subset] = slopes[subset]
    return weights
