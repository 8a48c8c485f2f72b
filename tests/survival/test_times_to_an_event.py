"""Y* and the curves, against Kaplan–Meier, Aalen–Johansen and known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.duration.survfunc import CumIncidenceRight

import primum
from primum.data.clean import clean
from primum.estimate import survival
from primum.estimate.curves import curves
from primum.estimate.learners import Covariates
from primum.estimate.survival import fit_time
from primum.study.study_file import parse_study

STATUSES = np.array(["censored", "event", "other"])


def study_of(horizon, measure="risk", **keys):
    """The outcome counts every event, and the adverse event has a competing one."""
    timed = {"column": "status", "time": "time", "horizon": horizon}
    return {
        "covariates": ["x", "z"],
        "treatment": {"column": "arm", "probability": 0.5},
        "outcome": timed | {"event": ["event", "other"], "event_is": "bad", "measure": measure},
        "adverse_events": [timed | {"name": "own", "event": ["event"], "competing": ["other"], "max_added_risk": 0.1}],
    } | keys


def patients(n, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"x": rng.uniform(-1, 1, n), "z": rng.uniform(-1, 1, n), "arm": rng.integers(2, size=n)}), rng


def observed(frame, event, other, leaving):
    """At a tie the events come first."""
    times = np.array([event, other, leaving])
    return frame.assign(time=times.min(axis=0), status=STATUSES[[1, 2, 0]][times.argmin(axis=0)])


def cohort_of(frame, mapping):
    study = parse_study(mapping)
    return clean(frame, study), study


def fitted(cohort, study, index=0, train=None, blind=False):
    everyone = np.ones(len(cohort), dtype=bool)
    covariates = [Covariates(history.x[:, :0] if blind else history.x, 1) for history in cohort.histories]
    return fit_time(cohort, index, study, covariates, everyone if train is None else train, everyone)


def assert_unbiased(errors):
    assert abs(errors.mean()) < 3 * stats.sem(errors)


def plain_trial(tied):
    """Tied times are whole numbers from 0, so there are events at time 0 and at the horizon."""
    frame, rng = patients(2000, 1)
    times = rng.exponential([8 + 4 * frame.arm, np.full(2000, 15), 6 + 8 * frame.arm])
    return observed(frame, *(np.floor(times) if tied else times))


def kaplan_meier(arm):
    return stats.ecdf(stats.CensoredData.right_censored(arm.time, arm.status == "censored")).sf


def aalen_johansen(arm, times, cause=0):
    fit = CumIncidenceRight(arm.time.to_numpy(), pd.Categorical(arm.status, STATUSES).codes)
    return np.append(0, fit.cinc[cause])[np.searchsorted(fit.times, times, side="right")]


@pytest.mark.parametrize(("tied", "tolerance"), [(True, 1e-4), (False, 1e-3)])
def test_without_covariates_the_estimates_are_kaplan_meier_and_aalen_johansen(tied, tolerance):
    frame = plain_trial(tied)
    risk, own = (fitted(*cohort_of(frame, study_of(7)), index, blind=True) for index in (0, 1))
    time = fitted(*cohort_of(frame, study_of(7, "mean_time")), blind=True)
    for _, arm in frame.groupby("arm"):
        alive = kaplan_meier(arm)
        restricted_mean = 7 * alive.evaluate((np.arange(7000) + 0.5) / 1000).mean()
        assert risk.values[arm.index].mean() == pytest.approx(1 - alive.evaluate(7), abs=tolerance)
        assert time.values[arm.index].mean() == pytest.approx(restricted_mean, abs=7 * tolerance)
        assert own.values[arm.index].mean() == pytest.approx(aalen_johansen(arm, 7), abs=tolerance)


@pytest.mark.parametrize("tied", [True, False])
def test_the_curves_are_aalen_johansen(tied):
    frame = plain_trial(tied)
    follows = {str(arm): 2.0 * (frame.arm == arm).to_numpy() for arm in (0, 1)}
    drawn = curves(*cohort_of(frame, study_of(6)), 1, follows)
    for name, arm in frame.groupby("arm"):
        curve = drawn.policies[str(name)]
        assert curve.event == pytest.approx(aalen_johansen(arm, drawn.times), abs=3e-3)
        assert curve.competing == pytest.approx(aalen_johansen(arm, drawn.times, cause=1), abs=3e-3)
        assert curve.at_risk == [(arm.time >= time).sum() for time in range(7)]


def informative_dropout(n=20_000):
    """The sickest leave the treated arm. Returns the table, and each patient's true risk by time 3 in either arm."""
    frame, rng = patients(n, 2)
    rate = 0.25 * np.exp(1.5 * frame.x.to_numpy())
    leaving = rng.exponential(1 / (0.1 * np.exp(frame.arm * (0.7 + 1.4 * frame.x))))
    return observed(frame, rng.exponential(1 / rate), np.full(n, np.inf), leaving), -np.expm1(-3 * rate)


@pytest.mark.parametrize("wrong", [(), ("event",), ("censoring",), ("event", "censoring")])
def test_one_right_model_is_enough(monkeypatch, wrong):
    def spoiled(*arguments, fit_leg=survival.fit_leg):
        model = fit_leg(*arguments)
        hazards = {name: getattr(model, name) for name in wrong}
        return replace(model, **{name: replace(of, ratios=np.ones_like(of.ratios)) for name, of in hazards.items()})

    monkeypatch.setattr(survival, "fit_leg", spoiled)
    frame, risk = informative_dropout(40_000)
    train = np.arange(len(frame)) % 2 == 0
    values = fitted(*cohort_of(frame, study_of(3, adverse_events=[])), train=train).values
    errors = (values - risk)[~train & (frame.arm == 1)]
    assert (abs(errors.mean()) < 3 * stats.sem(errors)) == (len(wrong) < 2)


def test_the_curves_allow_for_informative_dropout():
    frame, risk = informative_dropout()
    drawn = curves(*cohort_of(frame, study_of(3, adverse_events=[])), 0, {"all": 2.0 * frame.arm.to_numpy()})
    assert 1 - kaplan_meier(frame[frame.arm == 1]).evaluate(3) < risk.mean() - 0.04
    assert drawn.policies["all"].event[-1] == pytest.approx(risk.mean(), abs=0.015)


def test_seen_gives_the_variance_of_a_rare_event():
    frame, rng = patients(40_000, 3)
    frame = observed(frame, *rng.exponential([np.full(40_000, 60), np.full(40_000, 20), 2 + 4 * frame.arm]))
    fit = fitted(*cohort_of(frame, study_of(3)), index=1)
    for arm, rows in frame.groupby("arm").indices.items():
        mean, seen = fit.means[arm, rows], fit.seen[arm, rows]
        assert fit.values[rows].var() == pytest.approx(np.mean(mean * (1 - mean) / seen), rel=0.06)


def test_held_out_outcomes_shape_no_model():
    frame, _ = informative_dropout(1500)
    train = np.arange(len(frame)) % 3 > 0
    changed = frame.assign(time=frame.time.where(train, frame.time * 0.7), status=frame.status.where(train, "event"))
    first, second = (fitted(*cohort_of(f, study_of(3, adverse_events=[])), train=train) for f in (frame, changed))
    np.testing.assert_array_equal(first.means, second.means)
    np.testing.assert_array_equal(first.values[train], second.values[train])


def test_an_early_harm_to_some_is_found_where_curves_cross():
    frame, rng = patients(8000, 4)

    def hazards(arm):
        return 0.2 * np.exp(arm * (0.5 + frame.x.to_numpy())), 0.2 * np.exp(-0.7 * arm)

    def mean_time(early, late):
        return -np.expm1(-early) / early - np.exp(-early) * np.expm1(-7 * late) / late

    (early, late), total = hazards(frame.arm.to_numpy()), rng.exponential(size=8000)
    event = np.where(total < early, total / early, 1 + (total - early) / late)
    frame = observed(frame, event, np.full(8000, np.inf), rng.exponential(20, 8000))
    means = fitted(*cohort_of(frame, study_of(8, "mean_time", adverse_events=[]))).means
    gain = mean_time(*hazards(1)) - mean_time(*hazards(0))
    assert np.mean((means[1] - means[0] - gain) ** 2) < 0.15 * gain.var()


def test_a_weight_counts_as_so_many_patients():
    frame = plain_trial(tied=True).assign(w=lambda f: 1 + 2 * (f.time > 4))
    cohort, study = cohort_of(frame, study_of(7, weight="w"))
    values = fitted(cohort, study, blind=True).values
    for _, arm in frame.loc[frame.index.repeat(frame.w)].groupby("arm"):
        assert values[arm.index].mean() == pytest.approx(1 - kaplan_meier(arm).evaluate(7), abs=1e-4)


def test_a_blank_time_is_censored_before_any_follow_up():
    frame, risk = informative_dropout()
    cohort, study = cohort_of(frame, study_of(3, adverse_events=[]))
    blank = np.random.default_rng(5).random(len(frame)) < 0.2 + 0.15 * frame.x
    (outcome,) = cohort.measurements
    outcome = replace(
        outcome, values=np.where(blank, np.nan, outcome.values), status=np.where(blank, 0, outcome.status)
    )
    fit = fitted(replace(cohort, measurements=(outcome,)), study)
    assert fit.values[blank] == pytest.approx(fit.means[frame.arm[blank], blank])
    assert_unbiased(fit.values - risk)


@pytest.mark.parametrize("spread", [0, 1])
def test_dropout_may_follow_the_second_stage_history(spread):
    """The second treatment does nothing, but the sickest leave it. It is decided at one time for all, or not."""
    frame, rng = patients(30_000, 6)
    n, second, review = len(frame), rng.integers(2, size=len(frame)), 1 + spread * rng.random(len(frame))
    rate = 0.3 * np.exp(1.5 * frame.z.to_numpy())

    def clock(before, after):
        total = rng.exponential(size=n)
        return np.where(total < before * review, total / before, review + (total - before * review) / after)

    leaving = clock(0.1, 0.1 * np.exp(second * (0.7 + 1.4 * frame.z.to_numpy())))
    frame = observed(frame, clock(0.2, rate), np.full(n, np.inf), leaving).assign(second=1.0 * second, review=review)
    due = (frame.time >= review).to_numpy()
    frame.loc[~due, ["second", "review", "z"]] = np.nan
    stages = [
        {"treatment": {"column": "arm", "probability": 0.5}, "covariates": ["x"]},
        {"treatment": {"column": "second", "probability": 0.5}, "covariates": ["z"], "time": "review"},
    ]
    fit = fitted(*cohort_of(frame, {"outcome": study_of(4)["outcome"], "stages": stages}))

    risk = -np.expm1(-0.2 * review - rate * (4 - review))
    for arm in (0, 1):
        assert_unbiased(fit.values * np.where(due, 2 * (second == arm), 1) - risk)
    assert_unbiased(((fit.values - fit.expected[1]) * frame.z)[due])
    assert (fit.values - fit.expected[1]).var() < 0.75 * fit.values.var()
    np.testing.assert_array_equal(fit.expected[1][~due], fit.values[~due])


def test_a_named_learner_adds_what_the_hazards_miss():
    frame, rng = patients(6000, 7)
    rate = np.where(frame.x.abs() + frame.z.abs() < 0.6, 0.7, 0.1)
    frame = observed(frame, rng.exponential(1 / rate), np.full(6000, np.inf), rng.exponential(20, 6000))

    def error(**keys):
        means = fitted(*cohort_of(frame, study_of(3, adverse_events=[], **keys))).means
        return np.mean((means + np.expm1(-3 * rate)) ** 2)

    neighbours = {"estimator": "sklearn.neighbors.KNeighborsRegressor", "params": {"n_neighbors": 40}}
    assert error(learners={"outcome": [neighbours]}) < 0.9 * error()


@pytest.mark.parametrize("statuses", [[0], [1], [2], [0, 1], [0, 1, 2]])
@pytest.mark.parametrize("times", [[0.0], [7.0], [9.0], [0.0, 3.0, 7.0, 9.0], [np.nan, 1.0]])
def test_degenerate_follow_up_gives_finite_values(statuses, times):
    cohort, study = cohort_of(plain_trial(tied=True)[:200], study_of(7))
    rng = np.random.default_rng(8)
    time, status = rng.choice(times, 200), rng.choice(statuses, 200)
    cohort = replace(cohort, measurements=(replace(cohort.measurements[0], values=time, status=status),))
    fit = fitted(cohort, study, train=np.arange(200) < 150)
    assert np.isfinite(fit.values).all()
    assert ((fit.means >= 0) & (fit.means <= 1) & (fit.seen > 0) & (fit.seen < 1 + 1e-9)).all()
    if 0 not in statuses and not np.isnan(times).any():
        assert fit.values == pytest.approx(1.0 * (status == 1) * (time <= 7))


def test_a_date_of_entry_among_the_covariates_leaves_the_variance_as_it_was():
    frame, rng = patients(6000, 9)
    frame = observed(frame, rng.exponential(6 * np.exp(-frame.x)), np.full(6000, np.inf), 3 + 2 * frame.z)
    dated, undated = (
        fitted(*cohort_of(frame, study_of(3, adverse_events=[], covariates=names))) for names in (["x", "z"], ["x"])
    )
    assert dated.values.var() == pytest.approx(undated.values.var(), rel=0.03)
    assert dated.seen.mean() == pytest.approx(undated.seen.mean(), rel=0.03)


def test_a_tree_is_learned_and_evaluated_with_times_clusters_and_weights():
    def trial(seed):
        """Treatment helps where x > 0, and harms elsewhere."""
        frame, rng = patients(3000, seed)
        rate = 0.2 * np.exp(-2 * frame.x * frame.arm)
        frame = observed(frame, rng.exponential(1 / rate), np.full(3000, np.inf), rng.exponential(8, 3000))
        return frame.assign(site=rng.integers(60, size=3000), w=rng.uniform(1, 3, 3000))

    study = study_of(3, adverse_events=[], rule="tree", tree_depth=1, cluster="site", weight="w")
    policy, new = primum.learn(trial(10), study).policy, trial(11)
    assert (policy.predict(new)["recommend"] == (new.x > 0)).mean() > 0.95
    gain = primum.evaluate(policy, new, study)["policies"]["recommended"]["gain"]
    benefit = np.exp(-0.6 * np.exp(-2 * new.x)) - np.exp(-0.6)
    assert gain["estimate"] == pytest.approx(benefit.clip(0).mean(), abs=3 * gain["se"])
