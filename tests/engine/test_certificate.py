"""The walk, the refit and the choice, on their own and in quick seeded studies."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import primum
from primum.certify.candidates import Candidates, Splits
from primum.certify.certificate import choice_among
from primum.certify.choose import choose, joint_confidences
from primum.certify.finalists import Candidate
from primum.certify.personalisation import raked
from primum.certify.refit import Refit
from primum.certify.walk import check_fixed, walk
from primum.data.encoding import Feature
from primum.data.history import History
from primum.data.sampling import Sampling
from primum.estimate.endpoint import Endpoint
from primum.estimate.intervals import Means
from primum.estimate.quantities import Quantity, ever_given
from primum.estimate.scores import Effects, Scorer
from primum.estimate.stage import Stage
from primum.policies.rule import Rule
from primum.policies.terms import Factor, Terms
from primum.search.applied import PatientGroup
from primum.search.path import Path
from primum.simulate import SCENARIOS, Population
from primum.study.study_file import parse_study

QUICK = {"grid": {"beta": [0]}, "repeats": 1}
X = Feature(column="x", kind="number")
SHARES = np.linspace(0.02, 1, 50)


def study_with(cap):
    keys = {"covariates": ["x"], "treatment": {"column": "a"}, "outcome": {"column": "y"}}
    return parse_study(keys | {"adverse_events": [{"column": "harm", "max_added_risk": cap}]})


def trial(added, rng, n=2000, believed=0.1):
    """A scorer, for a treatment that gains 1 and adds the risk `added(x)`, which the model takes for `believed`."""
    x, arm, ones = (np.arange(n) + 0.5) / n, rng.binomial(1, 0.5, n), np.ones((2, n))
    stage = Stage(history=History((X,), x[:, None]), due=ones[0] > 0, arm=arm, open=ones > 0, chance=ones / 2)
    outcome = Endpoint(values=rng.normal(arm), means=(ones * [[0], [1]],), seen=ones)
    events = rng.binomial(1, 0.2 + arm * added(x)).astype(float)
    harm = Endpoint(values=events, means=(ones * [[0.2], [0.2 + believed]],), seen=ones)
    treated = ever_given([stage], study_with(0.1), None)
    return Scorer((stage,), (Quantity(outcome), Quantity(harm, (0, 1)), Quantity(treated)), Sampling(ones[0]))


def path_to(widest=1.0):
    """Treat where x is under a threshold that rises to `widest`."""
    knots = tuple((Rule.of(Terms(((Factor(X),),)), [[edge, -1.0]]),) for edge in (0, widest))
    return Path(knots=knots, positions=SHARES, levels=SHARES)


def candidates_of(scorer):
    return Candidates([[path_to()]], Splits([[np.arange(scorer.patients)]], scorer))


def test_the_walk_stops_at_its_first_failure_though_later_candidates_would_pass():
    scorer = trial(lambda x: np.where(x < 0.4, 0.4, -0.2), np.random.default_rng(1), n=20_000)
    tested = walk("rule", [candidates_of(scorer)], study_with(0.1), 0.95)
    assert [test.passed for test in tested] == [True] * (len(tested) - 1) + [False]
    assert 0.2 < tested[-1].level < 0.28
    assert check_fixed(scorer, study_with(0.1))[0][0].passed


def test_the_walk_breaks_the_cap_in_one_study_of_twenty():
    rng, reached = np.random.default_rng(2), []
    for _ in range(300):
        tested = walk("rule", [candidates_of(trial(lambda x: 0.2, rng))], study_with(0.1), 0.95)
        reached.append(max(test.level for test in tested if test.passed))
    assert 0.01 < np.mean(np.array(reached) > 0.499) < 0.075
    assert np.mean(reached) > 0.35


@pytest.mark.parametrize(("added", "passed", "confidence"), [(0, True, 0.95), (0.1, False, 0.975), (0.3, False, 0.95)])
def test_a_fixed_policy_keeps_half_the_error_rate_only_while_it_is_in_doubt(added, passed, confidence):
    tests, needed = check_fixed(trial(lambda x: added, np.random.default_rng(3)), study_with(0.1))
    assert (tests[0].passed, needed) == (passed, pytest.approx(confidence))


@pytest.mark.parametrize("breadth", [0.8, 1.0, 1.25])
def test_evidence_moves_against_a_refit_even_where_the_model_sees_no_harm(breadth):
    scorer = trial(lambda x: 0.2, np.random.default_rng(4), believed=0.0)
    candidates, level = candidates_of(scorer), SHARES[[24]]
    tested = candidates.effects(level, candidates.held_out(level))
    refit = Refit(path_to(breadth), candidates, scorer, PatientGroup(scorer.stages))
    moved = refit.evidence(level, refit.sample.chances(refit.path, level), tested)[0]
    assert moved[1].estimate == pytest.approx(max(breadth, 1) * tested[1].estimate)
    assert moved[1].se == pytest.approx(max(breadth, 1) * tested[1].se)
    assert moved[0].estimate == pytest.approx(min(breadth, 1) * tested[0].estimate)


def test_lower_bounds_hold_jointly_along_nested_rules():
    shares, last = np.linspace(0.05, 1, 20), np.arange(20)
    covariance = np.minimum.outer(shares, shares)
    errors = np.random.default_rng(3).multivariate_normal(np.zeros(20), covariance, 100_000) / np.sqrt(shares)
    confidences = joint_confidences(covariance, last == 19, last == 15, 0.95, 1)
    assert confidences[19] == 0.975 and confidences[15] < confidences[0]
    assert (errors > stats.norm.ppf(confidences)).any(axis=1).mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("passed", [1, 3])
def test_the_arm_that_looks_best_gets_no_more_of_the_error_rate_than_the_others(passed):
    def everyone(arm, z):
        gain = replace(Means.zeros(1), estimate=np.array([z]), variance=np.ones(1), dof=np.full(1, 1e6))
        errors = np.sqrt(0.5) * np.eye(4)[[0, arm]].sum(axis=0)  # the arms share the control's noise
        return Candidate(arm=arm, effects=Effects({0: gain}, np.full(1, 99)), errors=errors, predicted=z, passed=True)

    finalists = [everyone(1, 2.0), everyone(2, 0.5), everyone(3, 0.1)][:passed]
    choice = choice_among(finalists, finalists[0], 0.95, arms=3)
    assert choice.gain_lower == pytest.approx(2 - stats.norm.ppf(1 - 0.025 / 3), abs=1e-3)


@pytest.mark.parametrize(
    ("gains", "fixed", "chosen"),
    [([6, 5], None, 1), ([7, 5], None, 0), ([3, 1], None, 0), ([0, 0.1], None, 1), ([4.5, 5], 0, 0), ([4, 5], 0, 1)],
)
def test_the_favourite_is_kept_unless_another_is_plainly_better_or_a_fixed_policy_as_good(gains, fixed, chosen):
    covariance = np.array([[0.5, 0.5], [0.5, 1]])
    gain = replace(Means.zeros(2), estimate=np.array(gains), variance=np.diag(covariance), dof=np.full(2, 1e6))
    assert choose(gain, covariance, gain.lower(0.975), np.array([1.9, 2]), np.arange(2) == fixed).index == chosen


def test_the_random_comparator_keeps_the_shares_and_the_bars():
    open_arms = np.array([[True] * 10, [True] * 10, [True] * 6 + [False] * 4])
    chances = raked(open_arms, np.array([0.2, 0.4, 0.4]), np.full(10, 0.1))
    assert chances.mean(axis=1) == pytest.approx([0.2, 0.4, 0.4], abs=1e-6)
    assert not chances[~open_arms].any() and chances.sum(axis=0) == pytest.approx(1)


def test_the_promises_hold_in_quick_studies_of_patients_who_are_all_alike():
    scenario = SCENARIOS["alike"]
    population, failures = Population(scenario, 5000), []
    for seed in range(40):
        result = primum.learn(scenario.draw(1000, seed), scenario.study() | QUICK)
        truth, summary = population.score(result.policy), result.summary
        overclaims = summary["policies"]["recommended"]["gain"]["lower"] > truth.gain + 1e-12
        failures.append((truth.over_a_limit, overclaims, summary["personalisation"]["shown"], truth.gain == 0))
    assert (np.sum(failures, axis=0) <= [5, 5, 5, 20]).all()


def test_personalisation_is_shown_where_it_is_real():
    scenario = SCENARIOS["planted"]
    summary = primum.learn(scenario.draw(3000, 1), scenario.study() | QUICK).summary
    rule, random = summary["policies"]["recommended"], summary["policies"]["random"]
    assert summary["personalisation"]["shown"] and summary["personalisation"]["gain"]["lower"] > 0
    assert random["treated_share"] == pytest.approx(rule["treated_share"], abs=0.02)


@pytest.mark.parametrize("rule", ["flexible", "tree"])
def test_a_plain_answer_is_kept_and_has_one_set_of_estimates(rule):
    rng, frame = np.random.default_rng(5), SCENARIOS["plain"].draw(1000, 1)
    frame = frame.assign(outcome=frame.outcome + frame.treated, harm=rng.binomial(1, 0.4 - 0.1 * frame.treated))
    cap = [{"column": "harm", "max_added_risk": 0.005}]
    summary = primum.learn(frame, SCENARIOS["plain"].study() | QUICK | {"adverse_events": cap, "rule": rule}).summary
    assert (summary["verdict"], summary["fixed_arm"]) == ("certified", "yes")
    assert summary["policies"]["recommended"] == summary["policies"]["treat_all"] == summary["arms"]["yes"]
    assert [entry["treated_share"] for entry in summary["path"] if entry["chosen"]] == [pytest.approx(1, abs=0.01)]
    assert not summary["personalisation"]["shown"]
