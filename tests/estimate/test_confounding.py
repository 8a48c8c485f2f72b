import numpy as np
import pytest
from scipy.special import expit, softmax

from primum.data.sampling import Sampling
from primum.estimate.confounding import adjusted
from primum.estimate.learners import Covariates

N = 12_000
TRAIN = np.arange(N) < 3000
EVERYONE = Sampling(np.ones(N))


def levels(count):
    def confounder(x, rng):
        level = rng.integers(count, size=N)
        return np.column_stack([x, np.eye(count)[level]]), rng.standard_normal(count)[level]

    return confounder


CONFOUNDERS = {
    "50 hospitals": levels(50),
    "200 practices": levels(200),
    "a product with no main effect": lambda x, rng: (x, x[:, 17] * x[:, 23]),
    "a threshold": lambda x, rng: (x, x[:, 5] > 0.8),
    "two thresholds": lambda x, rng: (x, (x[:, 5] > 0.2) & (x[:, 9] < 0.4)),
    "a ratio": lambda x, rng: (np.exp(x / 2), np.exp((x[:, 5] - x[:, 9]) / 2)),
}


def bias_left(form, arms, seed):
    """As a share of that with models that know of no covariate. Chance moves it by about 0.035."""
    rng = np.random.default_rng(seed)
    x, u = CONFOUNDERS[form](rng.standard_normal((N, 25)), rng)
    u = (u - u.mean()) / u.std()
    chance = softmax(np.outer(np.linspace(0, 0.7, arms), u), axis=0)
    arm = (rng.random(N) > chance.cumsum(axis=0)[:-1]).sum(axis=0)
    y = rng.normal(0.7 * u)
    flat_means = np.array([np.full(N, y[arm == each].mean()) for each in range(arms)])
    flat_chance = np.repeat(chance.mean(axis=1, keepdims=True), N, axis=1)

    def bias(means):
        by_arm = np.mean(((chance / flat_chance - 1) * (0.7 * u - means))[:, ~TRAIN], axis=1)
        return by_arm[-1] - by_arm[0]

    means = adjusted(Covariates(x, 0), arm, arms, y, flat_means, flat_chance, TRAIN, EVERYONE)
    return bias(means) / bias(flat_means)


@pytest.mark.parametrize("arms", [2, 3])
@pytest.mark.parametrize("form", CONFOUNDERS)
def test_a_confounder_that_both_models_missed_is_removed(form, arms):
    assert abs(np.mean([bias_left(form, arms, seed) for seed in range(5)])) < 0.1


def rare_event():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((N, 5))
    return x, rng.binomial(1, expit(x[:, 0])), rng.binomial(1, expit(2 * x[:, 0] - 5)).astype(float)


def adjust(x, arm, y, train=TRAIN):
    return adjusted(Covariates(x, 0), arm, 2, y, np.full((2, N), 0.03), np.full((2, N), 0.5), train, EVERYONE)


def test_risks_stay_between_0_and_1():
    means = adjust(*rare_event())
    assert 0 < means.min() < 0.002 and 0.1 < means.max() < 1


def test_no_held_out_outcome_is_seen_and_training_rows_keep_their_means():
    x, arm, y = rare_event()
    means = adjust(x, arm, y)
    assert np.array_equal(means, adjust(x, arm, np.where(TRAIN, y, np.nan)))
    assert (means[:, TRAIN] == 0.03).all()


@pytest.mark.parametrize("patients", [0, 3, 7, 30])
@pytest.mark.parametrize("features", [0, 1, 5])
def test_few_patients_or_constant_covariates_give_finite_means(patients, features):
    x, arm, _ = rare_event()
    for known in x[:, :features], 0 * x[:, :features]:
        assert np.abs(adjust(known, arm, x[:, 0], np.arange(N) < patients)).max() < 50
