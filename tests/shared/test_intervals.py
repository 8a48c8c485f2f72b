import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from primum.certify import choose, count_passed, joint_confidences
from primum.estimate.folds import assign_folds
from primum.estimate.intervals import Means, Sampling, mean_of
from primum.estimate.scores import Nuisance, doubly_robust, pooled_tail


def test_plain_means_give_students_interval():
    values = np.random.default_rng(1).standard_normal(30)
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.9)
    assert np.ravel(mean_of(values, Sampling(np.ones(30))).interval(0.9)) == pytest.approx(expected)


def test_copies_inside_a_cluster_add_nothing():
    values = np.random.default_rng(2).exponential(size=40)
    once = mean_of(values, Sampling(np.ones(40))).entry(0, 0.95)
    copied = mean_of(np.repeat(values, 5), Sampling(np.ones(200), np.repeat(np.arange(40), 5))).entry(0, 0.95)
    assert copied == pytest.approx(once)


def test_the_upper_bound_covers_a_rare_event():
    n, rates = 1000, np.linspace(0.0005, 0.03, 60)
    events = (np.arange(n)[:, None] < np.arange(80)).astype(float)
    upper = mean_of(events, Sampling(np.ones(n))).with_unseen_events(np.full(80, 1 / n)).upper(0.95)
    misses = [stats.binom.pmf(np.flatnonzero(upper < rate), n, rate).sum() for rate in rates]
    assert upper[0] == pytest.approx(3 / n, rel=0.01)
    assert np.mean(misses) < 0.05 and max(misses) < 0.075


def test_the_walk_stops_at_the_first_failure():
    assert count_passed(np.array([True, True, False, True])) == 2


def test_lower_bounds_hold_jointly_along_nested_rules():
    shares = np.linspace(0.05, 1, 20)
    covariance = np.minimum.outer(shares, shares)
    errors = np.random.default_rng(3).multivariate_normal(np.zeros(20), covariance, 100_000) / np.sqrt(shares)
    confidences = joint_confidences(covariance, 0.95)
    assert confidences[-1] == 0.975
    assert (errors > stats.norm.ppf(confidences)).any(axis=1).mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize(("gains", "chosen"), [([5.2, 5], 1), ([7, 5], 0), ([3, 1], 0), ([0, 0.1], 1)])
def test_the_boldest_is_kept_unless_another_is_clearly_better(gains, chosen):
    covariance = np.array([[0.5, 0.5], [0.5, 1]])
    assert choose(Means(np.array(gains), np.diag(covariance), np.zeros(2), 1e6), covariance, 0.95).index == chosen


@given(st.integers(0, 1000), st.integers(2, 10))
def test_folds_balance_the_arms_and_keep_clusters_whole(seed, count):
    rng = np.random.default_rng(seed)
    treated, cluster = rng.binomial(1, 0.3, 200), rng.integers(0, 30, 200)
    assert np.ptp(np.bincount(assign_folds(treated, None, count, seed), treated)) <= 1
    folds = assign_folds(treated, cluster, count, seed)
    assert len(set(zip(cluster, folds, strict=True))) == len(set(cluster))


@pytest.mark.parametrize("wrong", ["mean", "chance"])
def test_scores_are_doubly_robust_with_blank_outcomes(wrong):
    rng, n = np.random.default_rng(4), 200_000
    x = rng.random(n)
    propensity, observed = 0.2 + 0.6 * x, 1 - 0.5 * x
    treated = rng.binomial(1, propensity).astype(float)
    y = np.where(rng.random(n) < observed, rng.normal(3 * x + treated * x), np.nan)
    models = {"mean": np.c_[3 * x, 4 * x], "chance": np.c_[1 - propensity, propensity] * observed[:, None]}
    models[wrong] = np.full((n, 2), 0.4)
    assert doubly_robust(y, treated, Nuisance(**models)).mean() == pytest.approx(0.5, abs=0.04)


def test_pooling_keeps_the_expected_size_of_the_arm_and_touches_only_its_tail():
    chance = np.random.default_rng(5).uniform(0.01, 0.9, 4000)
    pooled = pooled_tail(chance, np.ones(4000, dtype=bool))
    assert pooled.sum() == pytest.approx(chance.sum())
    assert pooled.min() > 0.04
    assert chance[pooled != chance].sum() < 0.02 * chance.sum()
