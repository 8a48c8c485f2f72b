import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from primum.data.history import History
from primum.data.sampling import Sampling
from primum.estimate.endpoint import Endpoint
from primum.estimate.folds import assign_folds
from primum.estimate.intervals import mean_of
from primum.estimate.propensity import pooled_tail
from primum.estimate.quantities import Quantity
from primum.estimate.scores import Scorer
from primum.estimate.stage import Stage


def stage_of(arm, chance, x=None):
    history = History((), np.empty((len(arm), 0)) if x is None else x)
    chance = np.broadcast_to(chance, (len(chance), len(arm)))
    return Stage(history=history, due=np.ones(len(arm), bool), arm=arm, open=np.ones(chance.shape, bool), chance=chance)


def treat_all(y, arm, chance, model, sampling=None, **quantity):
    """The effect of treating everyone on a yes/no endpoint."""
    stage, model = stage_of(arm, np.array([1 - chance, chance]).reshape(2, -1)), np.reshape(model, (2, -1))
    ones = np.ones((2, len(y)))
    endpoint = Endpoint(values=y.astype(float), means=(model * ones,), seen=ones)
    scorer = Scorer((stage,), (Quantity(endpoint, (0, 1), **quantity),), sampling or Sampling(ones[0]))
    return scorer.effects(scorer.chances_of([1]), [0])[0]


def test_plain_means_give_students_interval():
    values = np.random.default_rng(1).standard_normal(30)
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.9)
    assert np.ravel(mean_of(values, Sampling(np.ones(30))).interval(0.9)) == pytest.approx(expected)


def test_copies_inside_a_cluster_add_nothing():
    values = np.random.default_rng(2).exponential(size=40)
    once = mean_of(values, Sampling(np.ones(40))).entry(0, 0.95)
    copied = mean_of(np.repeat(values, 5), Sampling(np.ones(200), np.repeat(np.arange(40), 5))).entry(0, 0.95)
    assert copied == pytest.approx(once)


@pytest.mark.parametrize("events", [0, 1, 5, 40])
def test_with_no_risk_under_control_the_bound_is_wilsons(events):
    arm, y = np.arange(2000) % 2, np.zeros(2000)
    y[1 : 2 * events : 2] = 1
    wilson = stats.binomtest(events, 1000).proportion_ci(0.9, method="wilson").high
    assert treat_all(y, arm, 0.5, [0, 0.01]).upper(0.95)[0] == pytest.approx(wilson, rel=0.03)


def test_a_common_event_gets_the_usual_bound():
    rng, arm = np.random.default_rng(1), np.arange(4000) % 2
    y = rng.binomial(1, 0.4, 4000)
    rates = np.array([y[arm == 0].mean(), y[arm == 1].mean()])
    wald = rates[1] - rates[0] + 1.645 * np.sqrt((rates * (1 - rates)).sum() / 2000)
    assert treat_all(y, arm, 0.5, [0.4, 0.4]).upper(0.95)[0] == pytest.approx(wald, abs=2e-4)


def test_the_bound_misses_far_less_than_walds_where_the_seldom_treated_bear_a_harm_that_the_model_missed():
    """Closing the arm to such patients does the rest; see test_overlap.py."""
    rng, rare, misses, wald_misses = np.random.default_rng(2), np.arange(1500) < 150, 0, 0
    chance, risk = np.where(rare, 0.05, 0.5), np.where(rare, 0.2, 0.02)
    for _ in range(400):
        arm = rng.binomial(1, chance)
        y = rng.binomial(1, np.where(arm, risk, 0.01))
        misses += treat_all(y, arm, chance, [0.01, 0.03]).upper(0.95)[0] < risk.mean() - 0.01
        scores = y * (arm / chance - (1 - arm) / (1 - chance))
        wald_misses += scores.mean() + 1.645 * stats.sem(scores) < risk.mean() - 0.01
    assert misses < 0.7 * wald_misses


def test_the_bound_covers_with_twelve_randomised_sites_that_differ():
    rng, site, misses = np.random.default_rng(3), np.arange(1200) % 12, 0
    arm, truth = site % 2, 0.06 * np.exp(0.32) - 0.02
    for _ in range(400):
        y = rng.binomial(1, np.where(arm, np.minimum(0.06 * rng.lognormal(0, 0.8, 12), 1)[site], 0.02))
        model = [y[arm == 0].mean(), y[arm == 1].mean()]
        misses += treat_all(y, arm, 0.5, model, Sampling(np.ones(1200), site)).upper(0.95)[0] < truth
    assert misses <= 28


def test_a_risk_among_some_is_that_of_those_patients_alone():
    rng, arm, among = np.random.default_rng(4), np.arange(3000) % 2, np.arange(3000) < 900
    y = rng.binomial(1, 0.1 + 0.2 * arm * among)
    alone = treat_all(y[among], arm[among], 0.5, [0.1, 0.25]).entry(0, 0.95)
    assert treat_all(y, arm, 0.5, [0.1, 0.25], among=among).entry(0, 0.95) == pytest.approx(alone, rel=0.01)


@pytest.mark.parametrize("wrong", ["model", "chances"])
def test_scores_over_two_stages_and_three_arms_are_doubly_robust(wrong):
    rng, n, effects = np.random.default_rng(5), 200_000, np.array([[0], [0.5], [1]])
    x = rng.random(n)
    chance = np.array([0.6 - 0.4 * x, np.full(n, 0.3), 0.1 + 0.4 * x])
    first, second = (rng.random((2, 1, n)) > chance.cumsum(axis=0)[:2]).sum(axis=1)
    y = rng.normal(3 * x + effects[first, 0] + effects[second, 0] * x)
    means = 3 * x + effects, 3 * x + effects[first, 0] + effects * x
    if wrong == "model":
        means = (np.zeros((3, n)),) * 2
    stages = [
        stage_of(arm, np.full((3, 1), 1 / 3) if wrong == "chances" else chance, x[:, None]) for arm in (first, second)
    ]
    quantity = Quantity(Endpoint(values=y, means=means, seen=np.ones((3, n))))
    scorer = Scorer(tuple(stages), (quantity,), Sampling(np.ones(n)))
    gain = scorer.effects(scorer.chances_of([1, np.where(x > 0.5, 2, 0)]), [0])[0]
    assert abs(gain.estimate[0] - (0.5 + 0.375)) < 3 * gain.se[0] < 0.15


@given(st.integers(0, 1000), st.integers(2, 10))
def test_folds_balance_the_arms_and_keep_clusters_whole(seed, count):
    rng = np.random.default_rng(seed)
    treated, cluster = rng.binomial(1, 0.3, 200), rng.integers(0, 30, 200)
    assert np.ptp(np.bincount(assign_folds(treated, None, count, seed), treated)) <= 1
    folds = assign_folds(treated, cluster, count, seed)
    assert len(set(zip(cluster, folds, strict=True))) == len(set(cluster))


def test_pooling_keeps_the_expected_size_of_the_arm_and_touches_only_its_tail():
    chance = np.random.default_rng(5).uniform(0.01, 0.9, 4000)
    pooled = pooled_tail(chance)
    assert pooled.sum() == pytest.approx(chance.sum())
    assert pooled.min() > 0.04
    assert chance[pooled != chance].sum() < 0.02 * chance.sum()
