import numpy as np
import pytest
from scipy.special import expit

from primum import StudyError
from primum.estimate.intervals import Sampling
from primum.estimate.learners import predict_arms, predict_mean
from primum.estimate.learners.ridge import own_pull
from primum.study.settings import Learner

N = 3000
EVERYONE = Sampling(np.ones(N))
TRAIN = np.arange(N) < 2400
EFFECTS = {
    "linear": lambda x: 1 + x[:, 0] - x[:, 1],
    "curved": lambda x: np.cos(3 * x[:, 0]),
    "stepped": lambda x: 2.0 * (x[:, 0] > 0) * (x[:, 1] > 0),
}


def draw(seed=0):
    rng = np.random.default_rng(seed)
    return rng, rng.uniform(-1, 1, (N, 6)), rng.binomial(1, 0.5, N).astype(float)


@pytest.mark.parametrize("shape", EFFECTS)
def test_the_ensemble_recovers_an_effect(shape):
    rng, x, treated = draw()
    effect = EFFECTS[shape](x)
    means = predict_arms(x, treated, rng.normal(x[:, 2] + treated * effect, 0.3), TRAIN, EVERYONE)
    assert np.mean((np.diff(means)[:, 0] - effect)[~TRAIN] ** 2) < 0.1 * effect.var()


def test_probabilities_are_recovered_however_the_two_values_are_coded():
    rng, x, _ = draw()
    chance = expit(2 * x[:, 0] - 1)
    assert np.abs(predict_mean(x, -1.0 * rng.binomial(1, chance), TRAIN, EVERYONE) + chance).mean() < 0.03


def test_training_rows_are_predicted_out_of_fold():
    rng, x, _ = draw()
    noise = rng.standard_normal(N)
    learners = [Learner(estimator="sklearn.neighbors.KNeighborsRegressor", params={"n_neighbors": 1})]
    assert abs(np.corrcoef(predict_mean(x, noise, TRAIN, EVERYONE, learners)[TRAIN], noise[TRAIN])[0, 1]) < 0.08


def test_closed_form_leave_one_out_matches_refitting():
    rng = np.random.default_rng(1)
    design, y, weight = rng.standard_normal((30, 4)), rng.standard_normal(30), rng.uniform(0.5, 2, 30)
    full = np.c_[design, np.ones(30)]

    def fitted(weight):
        return full @ np.linalg.solve((full.T * weight) @ full + np.diag([1, 1, 1, 1, 0]), full.T @ (weight * y))

    refitted = [fitted(weight * (np.arange(30) != row))[row] for row in range(30)]
    pull = own_pull(design, weight * (y - fitted(weight)), weight, Sampling(np.ones(30)))
    assert fitted(weight) - pull == pytest.approx(refitted, abs=1e-5)


def test_a_named_estimator_earns_its_weight():
    rng, x, treated = draw()
    y = rng.normal(x[:, 0] * x[:, 1] * 3, 0.2)
    forest = Learner(estimator="sklearn.ensemble.ExtraTreesRegressor", params={"n_estimators": 10})
    means = predict_arms(x, treated, y, TRAIN, EVERYONE, [Learner(estimator="linear"), forest])
    assert np.mean((means[:, 0] - y)[~TRAIN] ** 2) < 0.3 * y.var()


def test_a_classifier_for_a_measurement_is_refused():
    rng, x, _ = draw()
    with pytest.raises(StudyError, match="LogisticRegression could not be fitted: a classifier needs a yes/no"):
        predict_mean(x, rng.random(N), TRAIN, EVERYONE, [Learner(estimator="sklearn.linear_model.LogisticRegression")])
