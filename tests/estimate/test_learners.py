import numpy as np
import pytest
from scipy.integrate import trapezoid
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from primum import StudyError
from primum.data.sampling import Sampling
from primum.estimate.learners import Covariates, predict_arms, predict_mean, priors
from primum.estimate.learners.problem import Problem
from primum.estimate.learners.regression import own_pull, regress
from primum.study.settings import Learner

N = 3000
EVERYONE = Sampling(np.ones(N))
TRAIN = np.arange(N) < 2400
EFFECTS = {
    "linear": lambda x: 1 + x[:, 0] - x[:, 1],
    "curved": lambda x: np.cos(3 * x[:, 0]),
    "stepped": lambda x: 2.0 * (x[:, 0] > 0) * (x[:, 1] > 0),
    "product": lambda x: 3 * x[:, 0] * x[:, 1],
}
NEAREST = Learner(estimator="sklearn.neighbors.KNeighborsRegressor", params={"n_neighbors": 1})
ENSEMBLES = [
    (),
    (Learner(estimator="linear"),),
    (Learner(estimator="boosting"),),
    (Learner(estimator="spline"), NEAREST),
]


def draw(seed=0, features=6, arms=2):
    rng = np.random.default_rng(seed)
    return rng, rng.uniform(-1, 1, (N, features)), rng.integers(arms, size=N)


def fitted(x, arm, y, arms=2, train=TRAIN, sampling=EVERYONE, **options):
    return predict_arms(Covariates(x, 0), arm, arms, y, train, sampling, **options)


@pytest.mark.parametrize("features", [6, 80])
@pytest.mark.parametrize("shape", EFFECTS)
def test_an_effect_is_recovered(shape, features):
    rng, x, arm = draw(features=features)
    effect = EFFECTS[shape](x[:, ::-1])
    means = fitted(x, arm, rng.normal(x[:, 2] + arm * effect, 0.3))
    assert np.mean((means[1] - means[0] - effect)[~TRAIN] ** 2) < 0.07 * effect.var()


def test_probabilities_are_recovered_however_the_two_values_are_coded():
    rng, x, _ = draw()
    chance = expit(2 * x[:, 0] - 1)
    means = predict_mean(Covariates(x, 0), -1.0 * rng.binomial(1, chance), TRAIN, EVERYONE)
    assert np.abs(means + chance).mean() < 0.02


def test_noise_does_not_carve_up_a_plain_winner():
    rng, x, arm = draw(features=10, arms=6)
    means = fitted(x, arm, rng.normal(x[:, 0] + np.array([0, 0.1, 0.4, 0.1, 0, 0.1])[arm]), arms=6)
    assert np.mean(means.argmax(axis=0) == 2) > 0.97


def test_doses_share_strength_and_the_best_may_be_in_the_middle():
    errors = np.zeros(2)
    for seed in range(6):
        rng, x, arm = draw(seed, arms=8)
        dose = np.linspace(0, 1, 8)[:, None]
        truth = dose * (4 + 0.8 * x[:, 0]) - 4 * dose**2
        y = rng.normal(truth[arm, np.arange(N)])
        apart, ordered = (fitted(x, arm, y, arms=8, ordered=ordered) for ordered in (False, True))
        errors += [np.mean((means - truth) ** 2) for means in (apart, ordered)]
        assert 2 <= ordered.mean(axis=1).argmax() <= 5
    assert errors[1] < 0.8 * errors[0]


def test_a_lognormal_covariate_acts_linearly_on_its_log():
    rng, _, arm = draw()
    log = rng.standard_normal(N)
    means = fitted(np.exp(log)[:, None], arm, rng.normal(log), learners=[Learner(estimator="linear")])
    assert np.mean((means - log) ** 2) < 0.01


def test_faint_evidence_still_ranks_patients():
    rng, x, arm = draw()
    means = fitted(x, arm, rng.normal(arm * (1 + 0.15 * x[:, 0])))
    assert np.corrcoef(means[1] - means[0], x[:, 0])[0, 1] > 0.5


@pytest.mark.parametrize("learners", ENSEMBLES)
def test_no_outcome_outside_the_training_rows_is_seen_and_blanks_are_left_out(learners):
    rng, x, arm = draw()
    y = rng.normal(arm * EFFECTS["stepped"](x), 0.3)
    blanked = np.where(TRAIN, y, np.nan)
    expected = fitted(x, arm, y, learners=learners)
    assert np.array_equal(fitted(x, arm, blanked, train=np.ones(N, dtype=bool), learners=learners), expected)


def test_sharing_covariates_or_wanting_fewer_rows_changes_no_prediction():
    rng, x, arm = draw()
    y, shared = rng.normal(arm * EFFECTS["stepped"](x), 0.3), Covariates(x, 0)
    predict_mean(shared, rng.normal(x[:, 3] ** 2), ~TRAIN, EVERYONE)
    expected, wanted = fitted(x, arm, y), rng.random(N) < 0.3
    assert np.array_equal(predict_arms(shared, arm, 2, y, TRAIN, EVERYONE), expected)
    assert fitted(x, arm, y, wanted=wanted)[:, wanted] == pytest.approx(expected[:, wanted], abs=1e-12)


def test_training_rows_are_predicted_out_of_fold():
    rng, x, _ = draw()
    noise = rng.standard_normal(N)
    means = predict_mean(Covariates(x, 0), noise, TRAIN, EVERYONE, [NEAREST])
    assert abs(np.corrcoef(means[TRAIN], noise[TRAIN])[0, 1]) < 0.08


def test_weights_decide_whom_the_model_is_about():
    rng, x, arm = draw()
    hidden = rng.random(N) < 0.5
    means = fitted(x, arm, rng.normal(arm * hidden, 0.1), sampling=Sampling(np.where(hidden, 1.8, 0.2)))
    assert np.mean(means[1] - means[0]) == pytest.approx(0.9, abs=0.03)


def test_a_covariate_of_the_cluster_is_not_trusted_as_if_its_patients_were_independent():
    spread = np.zeros(2)
    for seed in range(6):
        rng, x, arm = draw(seed)
        site = rng.integers(40, size=N)
        x, y = x[site], rng.normal(rng.standard_normal(40)[site])
        spread += [fitted(x, arm, y, sampling=Sampling(np.ones(N), s))[0, ~TRAIN].var() for s in (None, site)]
    assert spread[1] < 0.25 * spread[0]


def small_problem(binary, cluster=None):
    rng = np.random.default_rng(1)
    design, weight = rng.standard_normal((4, 200)), rng.uniform(0.5, 1.5, 200)
    problem = Problem(
        covariates=Covariates(design.T, 0),
        rows=np.arange(200),
        y=rng.binomial(1, expit(design[0])).astype(float),
        arm=np.zeros(200, dtype=np.int64),
        alike=priors.alike(1, ordered=False),
        binary=binary,
        sampling=Sampling(weight / weight.mean(), cluster),
        seed=0,
    )
    return problem, design, regress(problem, design, np.ones((4, 1, 1)), np.zeros((1, 4)))


def test_logistic_slopes_match_scikit_learn():
    problem, design, fit = small_problem(binary=True)
    weight = problem.sampling.weight / np.mean(problem.sampling.weight**2)
    model = LogisticRegression(fit_intercept=False, tol=1e-8).fit(design.T, problem.y, weight)
    assert fit.slopes == pytest.approx(model.coef_, abs=0.02)


def test_closed_form_leave_one_out_matches_refitting():
    problem, design, fit = small_problem(binary=False)

    def without(row):
        weighted = design * fit.curvature * (np.arange(200) != row)
        return design[:, row] @ np.linalg.solve(weighted @ design.T + np.eye(4), weighted @ problem.y)

    assert fit.linear - own_pull(problem, design, fit) == pytest.approx([without(row) for row in range(200)])


@pytest.mark.parametrize("estimate", [0.05, 0.25, 0.6])
def test_the_adapted_penalty_gives_the_mixture_s_posterior_mean(estimate, monkeypatch):
    monkeypatch.setattr(priors, "MAIN_COUNTS", 1e9 * priors.MAIN_COUNTS)  # so that one term does not move them
    slope = np.linspace(-3, 3, 60_001)
    posterior = norm.pdf(slope[:, None], 0, priors.SCALES) @ priors.MAIN_COUNTS * norm.pdf(estimate, slope, 0.1)
    score, information = np.array([[100 * estimate]]), np.array([[[100.0]]])
    precision = priors.adapted_precision(score, information, np.ones((1, 1), bool), np.ones(1), np.zeros((1, 1)))
    expected = trapezoid(slope * posterior) / trapezoid(posterior)
    assert (score / (precision + information)).item() == pytest.approx(expected, rel=1e-3)


def test_a_named_estimator_earns_its_weight():
    rng, x, arm = draw()
    y = rng.normal(x[:, 0] * x[:, 1] * 3, 0.2)
    forest = Learner(estimator="sklearn.ensemble.ExtraTreesRegressor", params={"n_estimators": 10})
    means = fitted(x, arm, y, learners=[Learner(estimator="linear"), forest])
    assert np.mean((means[0] - y)[~TRAIN] ** 2) < 0.3 * y.var()


def test_a_classifier_for_a_measurement_is_refused():
    rng, x, arm = draw()
    with pytest.raises(StudyError, match="LogisticRegression could not be fitted: a classifier needs a yes/no"):
        fitted(x, arm, rng.random(N), learners=[Learner(estimator="sklearn.linear_model.LogisticRegression")])


def test_alternating_arms_in_a_long_table_are_both_sampled():
    rng = np.random.default_rng(0)
    x, arm = rng.uniform(-1, 1, (60_002, 2)), np.arange(60_002) % 2
    effect = EFFECTS["stepped"](x)
    means = fitted(x, arm, rng.normal(arm * effect), train=arm >= 0, sampling=Sampling(np.ones(60_002)))
    assert np.mean((means[1] - means[0] - effect) ** 2) < 0.05 * effect.var()


AWKWARD = {
    "no covariate": lambda x, arm, y: (x[:, :0], arm, y),
    "constant covariates": lambda x, arm, y: (0 * x, arm, y),
    "copied covariates": lambda x, arm, y: (x[:, [0, 0, 0, 1]], arm, y),
    "an empty arm": lambda x, arm, y: (x, 0 * arm, y),
    "separation": lambda x, arm, y: (x, arm, (x[:, 0] > 0.9).astype(float)),
    "no event in an arm": lambda x, arm, y: (x, arm, arm * (y > 1.0)),
    "a constant endpoint": lambda x, arm, y: (x, arm, 0 * y + 3),
    "no noise": lambda x, arm, y: (x, arm, x[:, 0] + arm),
    "an outlier": lambda x, arm, y: (np.vstack([x[:1] * 1e12, x[1:]]), arm, np.append(1e6, y[1:])),
}


@pytest.mark.parametrize("learners", ENSEMBLES[::2])
@pytest.mark.parametrize("patients", [8, 40, 600])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_get_finite_predictions_of_the_right_size(case, patients, learners):
    rng, x, arm = draw(features=50)
    x, arm, y = AWKWARD[case](x, arm, rng.normal(x[:, 0] * x[:, 1]))
    train, clustered = np.arange(N) < patients, Sampling(np.ones(N), np.arange(N) // 10)
    for sampling in EVERYONE, clustered:
        means = fitted(x, arm, y, train=train, sampling=sampling, learners=learners)
        assert np.abs(means - y[train].mean()).max() <= 3 * np.ptp(y[train])
