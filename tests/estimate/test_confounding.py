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

    means = adjusted(Covariates(x, 0), arm, arms, y[None], flat_means[None], flat_chance, TRAIN, EVERYONE)[0]
    return bias(means) / bias(flat_means)


@pytest.mark.parametrize("arms", [2, 3])
@pytest.mark.parametrize("form", CONFOUNDERS)
def test_a_confounder_that_both_models_missed_is_removed(form, arms):
    assert abs(np.mean([bias_left(form, arms, seed) for seed in range(5)])) < 0.1


def test_each_endpoint_is_adjusted_as_well_beside_others_as_alone():
    """The first has eight strong confounders of its own, and the second a box of two others."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((N, 25))
    trend, box = x[:, :8].sum(axis=1) / 3, 2.0 * ((x[:, 15] > 0.2) & (x[:, 19] < 0.4))
    arm = rng.binomial(1, expit(0.5 * trend + 0.7 * box))
    truth = np.array([trend, box, np.zeros(N)])
    y = truth + [[1], [1], [0]] * rng.standard_normal((3, N))

    def errors(endpoints):
        means, chance = np.zeros((len(endpoints), 2, N)), np.full((2, N), 0.5)
        means = adjusted(Covariates(x, 0), arm, 2, y[endpoints], means, chance, TRAIN, EVERYONE)
        return np.mean((means - truth[endpoints, None])[..., ~TRAIN] ** 2, axis=(1, 2))

    together = errors([0, 1, 2])
    assert together == pytest.approx(np.concatenate([errors([0]), errors([1]), errors([2])]), abs=0.01)
    assert together.max() < 0.1


def rare_event():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((N, 5))
    return x, rng.binomial(1, expit(x[:, 0])), rng.binomial(1, expit(2 * x[:, 0] - 5)).astype(float)


def adjust(x, arm, y, train=TRAIN):
    means, chance = np.full((1, 2, N), 0.03), np.full((2, N), 0.5)
    return adjusted(Covariates(x, 0), arm, 2, y[None], means, chance, train, EVERYONE)[0]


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
