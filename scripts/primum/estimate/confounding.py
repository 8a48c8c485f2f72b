"""The model behind the scores where treatment was not randomised.

A doubly robust score is biased by mean[(g / ĝ − 1)(μ − μ̂)]. Learners that predict well shrink or drop the same weak
terms from both g and μ, so those errors line up. An unpenalised fit of such terms leaves only noise in μ̂.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, combinations_with_replacement, product

import numpy as np
from scipy.linalg import block_diag

from primum.data.arrays import Bools, Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.folds import subsample
from primum.estimate.intervals import ratio
from primum.estimate.learners import Covariates
from primum.estimate.learners.boosting import REPRODUCIBLE
from primum.estimate.learners.covariates import ModelTerm, Singles, blocks_of
from primum.estimate.learners.priors import alike, prior_precision
from primum.estimate.learners.problem import training_rows, two_valued
from primum.estimate.learners.regression import by_arm_and_term, gram_of
from primum.estimate.learners.screening import MOST_PAIRED, SCREENED_ROWS, Screen, strongest

ROWS_PER_TERM = 2  # with fewer, only the strongest confounders are fitted
PAIRED, SPLIT = 5, 8  # leading confounders: those whose products are all fitted, and those that trees may split on
INDEXED = 4  # and those whose weighted sums a tree may split on
EVIDENT_SLOPE = 2.0  # standard errors; a smaller slope would bring only noise into such a sum
CURVES, PRODUCTS = 3, 6  # picked by screening
TREES, LEAVES, ROWS_PER_TREE = 4, 6, 400
STRATA, ROWS_PER_STRATUM = 16, 150  # of the chance of an arm, for a confounder that is a bent function of an index
SMALL_TREES = REPRODUCIBLE | {
    "num_leaves": LEAVES,
    "learning_rate": 1,
    "min_gain_to_split": 3.0,  # a chi-square
    "max_bin": 127,
    "bin_construct_sample_cnt": 1000,
    "feature_pre_filter": False,
}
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
    """Outside `train`, `means` plus a least-squares fit of their residuals on the `train` rows.

    `y` is endpoints by patients, and `means` endpoints by arms by patients. Endpoints share the trees and the sums.
    """
    rows = training_rows(arm, arms, y.sum(axis=0), train, covariates.seed)
    if len(rows) < ROWS_PER_TERM * arms or covariates.x.shape[1] == 0:
        return means
    residual = y - means[:, arm, np.arange(len(arm))]
    weight = sampling.weight / sampling.weight[rows].mean()
    drawn = rows[subsample(np.arange(len(rows)), SCREENED_ROWS, covariates.seed)]
    sample = ScreenedRows(covariates, drawn, arm[drawn], chance[:, drawn], weight[drawn])
    ranked = sample.ranked(y[:, drawn])
    own_terms = sample.terms(ranked, residual[:, drawn])
    terms, leaves = list(dict.fromkeys(chain(*own_terms))), sample.leaves(ranked)
    strata = max(min(len(rows) // ROWS_PER_STRATUM, STRATA) // (arms - 1), 2)
    cuts = np.quantile(sample.chance[1:], np.arange(1, strata) / strata, axis=1, keepdims=True)

    def design(rows: Ints) -> Floats:
        return np.vstack([covariates.design(terms, rows), leaves(rows), *(chance[1:, rows] > cuts)])

    grams, totals = sums_by_arm(design, rows, arm, arms, residual, weight)
    slopes = np.zeros_like(totals)
    for endpoint, own in enumerate(own_terms):
        used = [*map(terms.index, own), *range(len(terms), grams.shape[1])]
        slopes[endpoint][:, used] = least_squares(grams[:, used][:, :, used], totals[endpoint][:, used])
    result = means.copy()
    for block in blocks_of(np.flatnonzero(~train)):
        result[..., block] += slopes @ design(block)
    for fitted, known in zip(result, y[:, rows], strict=True):
        if two_valued(known):
            margin = 1e-3 * np.ptp(known)
            np.clip(fitted, known.min() + margin, known.max() - margin, out=fitted)
    return result


def sums_by_arm(
    design: Callable[[Ints], Floats], rows: Ints, arm: Ints, arms: int, y: Floats, weight: Floats
) -> tuple[Floats, Floats]:
    """Each arm's XᵀWX, and XᵀWy by endpoint and arm, from a few `rows` at a time: there may be hundreds of terms."""
    grams = totals = np.zeros(1)
    for block in blocks_of(rows):
        root, terms = np.sqrt(weight[block]), design(block)
        terms *= root
        starts = np.searchsorted(arm[block], range(1, arms))
        terms_by_arm, y_by_arm = np.hsplit(terms, starts), np.hsplit(y[:, block] * root, starts)
        grams = grams + np.stack([gram_of(x) for x in terms_by_arm])
        totals = totals + np.stack([own @ x.T for x, own in zip(terms_by_arm, y_by_arm, strict=True)], axis=1)
    return grams, totals


def least_squares(grams: Floats, totals: Floats) -> Floats:
    """Slopes, arms by terms. The first term is the constant."""
    arms, terms = totals.shape
    main, effect = np.transpose([CONSTANT_SCALES, *[TERM_SCALES] * (terms - 1)])
    penalty = by_arm_and_term(prior_precision(main, effect, alike(arms, ordered=False)))
    return np.linalg.solve(block_diag(*grams) + penalty, totals.ravel()).reshape(arms, terms)


@dataclass(frozen=True)
class ScreenedRows:
    """The training patients on whom confounders are sought."""

    covariates: Covariates
    rows: Ints
    arm: Ints
    chance: Floats
    weight: Floats

    @cached_property
    def screen(self) -> Screen:
        return Screen(self.covariates, self.rows, [slice(None)])

    @cached_property
    def given(self) -> Floats:
        """1{A = a}."""
        return np.asarray(self.arm == np.arange(len(self.chance))[:, None], dtype=float)

    def strength(self, test: Callable[[Floats, Floats], Floats], of_arms: Floats, of_y: Floats) -> Floats:
        """Endpoints by terms: a term confounds by its evidence on the arm times that on the endpoint."""
        of_arms = of_arms[1:] if len(of_arms) == 2 else of_arms  # two arms mirror each other
        of_y = ratio(of_y, of_y.std(axis=1, keepdims=True))
        on_arm = sum(test(each, each**2) for each in self.weight * of_arms)
        return np.array([(1 + test(each, each**2)) * (1 + on_arm) for each in self.weight * of_y])

    def ranked(self, y: Floats) -> Ints:
        """For each endpoint, the features to fit, from the strongest confounder down."""
        within_arm = y - ratio(y @ self.given.T, self.given.sum(axis=1)) @ self.given
        strength = self.strength(self.screen.linear, self.given - self.given.mean(axis=1, keepdims=True), within_arm)
        return np.array([strongest(each, len(self.rows) // ROWS_PER_TERM) for each in strength])

    def terms(self, ranked: Ints, residual: Floats) -> list[list[ModelTerm]]:
        """For each endpoint: its features, the leading ones' products, and the bends that both models left over."""
        in_turn = list(dict.fromkeys(ranked.T.ravel()))
        paired, unexplained = np.sort(in_turn[:MOST_PAIRED]), self.given - self.chance
        all_curves = self.strength(self.screen.curves, unexplained, residual)
        all_products = self.strength(partial(self.screen.products, features=paired), unexplained, residual)
        found = []
        for features, curves, products in zip(ranked, all_curves, all_products, strict=True):
            leading_pairs = combinations_with_replacement(np.sort(features[:PAIRED]), 2)
            terms = [
                ModelTerm("constant"),
                *(ModelTerm("linear", feature) for feature in features),
                *(ModelTerm("curve", *position) for position in positions(curves, CURVES)),
                *(ModelTerm("product", *pair) for pair in [*leading_pairs, *paired[positions(products, PRODUCTS)]]),
            ]
            found.append(list(dict.fromkeys(terms)))
        return found

    def leaves(self, ranked: Ints) -> Callable[[Ints], Bools]:
        """From patients to whether they are in each leaf of small trees, which find steps, boxes and ratios.

        The trees predict the arm, and again what `chance` leaves of it, since a strong trend can hide a box.
        """
        given, unexplained = self.given[1:], (self.given - self.chance)[1:]
        trees = max(min(len(self.rows) // ROWS_PER_TREE, TREES) // len(given), 1)
        features = np.unique(ranked[:, :SPLIT])
        forests = [self.forest(features, np.eye(len(features)), np.vstack([given, unexplained]), trees)]
        for features in np.unique(np.sort(ranked[:, :INDEXED]), axis=0):
            if len(indices := partial_indices(self.screen.z[features], given)):
                forests.append(self.forest(features, indices, unexplained, 1))
        return lambda rows: np.array(
            [tree == leaf for forest in forests for tree in forest(rows).T for leaf in range(1, LEAVES)]
        )

    def forest(self, features: Ints, axes: Floats, targets: Floats, trees: int) -> Callable[[Ints], Ints]:
        """From patients to their leaf in each tree. Trees split on `axes`, which are weighted sums of the features."""
        import lightgbm

        z = self.covariates.standardised[features]

        def inputs(rows: Ints) -> Floats:
            return np.asarray(z.take(rows, axis=1).T @ axes.T)

        data = lightgbm.Dataset(inputs(self.rows), params=SMALL_TREES)
        boosters = [
            lightgbm.train(SMALL_TREES, data.set_label(ratio(target, target.std())), trees, keep_training_booster=True)
            for target in targets
        ]
        return lambda rows: np.column_stack(
            [booster.predict(inputs(rows), pred_leaf=True, num_threads=1) for booster in boosters]
        )


def positions(table: Floats, most: int) -> Ints:
    """Rows and columns of the strongest entries. One that has no evidence on either side is 1."""
    return np.column_stack(np.unravel_index(strongest(table.ravel(), most, above=1), table.shape))


def partial_indices(z: Singles, given: Floats) -> Floats:
    """Weights for each two or more features with evident slopes on the arm. Treatment may follow such a score."""
    smoother = np.linalg.pinv((z - z.mean(axis=1, keepdims=True)).T)
    by_arm = given @ smoother.T
    arm = np.argmax((by_arm**2).sum(axis=1))
    slopes, se = by_arm[arm], given[arm].std() * np.linalg.norm(smoother, axis=1)
    choices = [(1, 0) if evident else (0,) for evident in np.abs(slopes) > EVIDENT_SLOPE * se]
    return np.array([slopes * included for included in product(*choices) if sum(included) >= 2])
