"""The estimators, against short independent versions and against known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from primum.evaluation import evaluate
from primum.smart import stages
from primum.smart.model import cross_fitted, pooled
from primum.smart.trial import trial_of
from primum.smart.values import Evaluator, Regime

import primum
from primum.data.clean import clean
from primum.estimate.gestimation import g_estimate
from primum.estimate.intervals import mean_of
from primum.simulate.two_decisions import SCENARIOS, Population, simulate
from primum.simulate.two_decisions_data import KINDS
from primum.study.study_file import parse_study

ALCOHOL, RESPONDERS = SCENARIOS["alcohol"], SCENARIOS["responders"]


@pytest.fixture(scope="module")
def fitted():
    frame, study = simulate(RESPONDERS, 600, seed=3), parse_study(RESPONDERS.study())
    cohort = clean(frame, study)
    trial, fits = trial_of(cohort, study), [stages.fit(cohort, study, fold) for fold in range(study.folds)]
    y, working = pooled(fits, 0)
    regime = Regime((frame.heavy1 < 1).to_numpy(), ((frame.craving2 < 1) & (frame.rerandomised == 1)).to_numpy())
    return Evaluator.of(trial, cross_fitted(trial, fits)), y, working, regime


def test_assisted_value_and_gain_match_the_stacked_sandwich(fitted):
    evaluator, y, (w1, w2), regime = fitted
    first, second = evaluator.trial.stages
    s1, s2, a1, a2 = first.modifiers.z, second.modifiers.z, first.treated, second.treated
    follows = (a1 == regime.treat1) / np.where(a1 == 1, 0.4, 0.6)

    def equations(theta):
        g1, g2 = s1 @ theta[:4], s2 @ theta[4:8]
        d1, d2 = a1 - w1.propensity, a2 - w2.propensity
        gain = regime.treat1 * g1 + follows * regime.treat2 * g2
        u1 = s1 * (w1.precision * d1 * (y - a2 * g2 - w1.mean - d1 * g1))[:, None]
        u2 = s2 * (w2.precision * d2 * (y - w2.mean - d2 * g2))[:, None]
        return np.column_stack([u1, u2, gain - theta[8], y - a1 * g1 - a2 * g2 + gain - theta[9]])

    at_zero = equations(np.zeros(10)).mean(axis=0)
    bread = np.linalg.inv(np.column_stack([equations(unit).mean(axis=0) - at_zero for unit in np.eye(10)]))
    theta = -bread @ at_zero
    se = np.sqrt(np.diag(bread @ np.cov(equations(theta).T) @ bread.T) / len(y))

    estimates = g_estimate(evaluator.trial, (w1, w2), y, np.ones(len(y), dtype=bool))
    gain = evaluator.assisted_gain(regime, estimates, augmented=False)
    ours = mean_of(np.column_stack([gain, gain + evaluator.assisted_baseline(y, estimates)]), evaluator.trial.sampling)
    assert np.concatenate([e.coefficients for e in estimates]) == pytest.approx(theta[:8])
    assert ours.estimate == pytest.approx(theta[8:])
    assert ours.se == pytest.approx(se[8:], rel=0.01)


def test_augmented_ipw_matches_the_textbook_form(fitted):
    evaluator, y, _, regime = fitted
    model, (first, second) = evaluator.model, evaluator.trial.stages
    q1, g1, g2 = model.baseline[:, 0], model.effect1[:, 0], model.effect2[:, 0]
    q2 = y - model.residual[:, 0] - second.treated * g2 + regime.treat2 * g2
    control, treatment, _ = evaluator.continuation.expect((regime.treat2 * g2)[:, None])
    q1 = q1 + np.where(regime.treat1, g1 + treatment[:, 0], control[:, 0])
    w1 = (first.treated == regime.treat1) / np.where(first.treated == 1, 0.4, 0.6)
    w2 = w1 * np.where(second.randomised, 2 * (second.treated == regime.treat2), 1)
    assert evaluator.augmented_ipw_value(regime)[:, 0] == pytest.approx(q1 + w1 * (q2 - q1) + w2 * (y - q2))
    assert evaluator.ipw_value(regime).mean() == pytest.approx(w2 @ y / w2.sum())


@pytest.mark.parametrize("kind", ["plain", "confounded", "blanks", "200_sites", "weighted", "uneven_noise"])
def test_every_estimator_finds_the_truth(kind):
    population = Population(RESPONDERS)
    evidence = primum.learn(*KINDS[kind](RESPONDERS, 6000, 5)).evidence
    for regime, decisions in zip(evidence.regimes, [(0, 0), (0, 1), (1, 0), (1, 1)], strict=False):
        for estimator, gain in regime.gain.items():
            truth, value = population.effects(*decisions)[0], regime.value[estimator]
            assert abs(gain.estimate - truth) <= 3.5 * gain.se
            assert abs(value.estimate - truth - population.never[0]) <= 3.5 * value.se
    truth = [0.4, 0, -0.5, 0, 0.9, -0.7, 0, 0]
    for row, coefficient in zip(evidence.coefficients, truth, strict=True):
        assert abs(row.effect.estimate - coefficient) <= 3.5 * row.effect.se


def test_inverse_variance_weights_are_used_only_where_they_help():
    def precision(kind):
        frame, settings = KINDS[kind](ALCOHOL, 1500, 2)
        study = parse_study(settings)
        return frame, stages.fit(clean(frame, study), study, 0).endpoints[0].working[1].precision

    assert (precision("plain")[1] == 1).all()
    frame, weights = precision("uneven_noise")
    assert weights[frame.age < 35].mean() > 3 * weights[frame.age > 60].mean()


def test_copies_inside_a_cluster_leave_the_intervals_as_wide():
    frame = simulate(ALCOHOL, 500, seed=4).assign(patient=range(500))
    once = primum.learn(frame, ALCOHOL.study()).evidence
    copies = primum.learn(pd.concat([frame] * 5), ALCOHOL.study() | {"cluster": "patient"}).evidence
    for estimator, gain in once.regimes[3].gain.items():
        assert copies.regimes[3].gain[estimator].se == pytest.approx(gain.se, rel=0.08)


def test_a_wrong_effect_model_is_flagged_and_the_right_terms_clear_it():
    scenario = replace(SCENARIOS["curved"], effect1=lambda h: 1.5 - h.craving1**2, effect2=ALCOHOL.effect2)
    frame, study = simulate(scenario, 20_000, seed=1), scenario.study()
    assert primum.learn(frame, study).summary["disagreement"]["flagged"]
    study["stages"][0]["effect_modifiers"] = ["craving1", "I(craving1**2)"]
    result = primum.learn(frame, study)
    assert not result.evidence.disagreement.flagged
    assert Population(scenario).effects_of(result.policy)[0] > 0.98 * Population(scenario).best_gain


def test_wrong_models_at_both_stages_do_not_hide_each_other():
    scenario = SCENARIOS["curved"]
    assert primum.learn(simulate(scenario, 20_000, seed=1), scenario.study()).evidence.disagreement.flagged


def test_minimising_the_negated_outcome_changes_only_signs():
    frame = simulate(ALCOHOL, 500, seed=6)
    study = ALCOHOL.study() | {"require_benefit": False}
    up = primum.learn(frame, study)
    down = primum.learn(
        frame.assign(outcome=-frame.outcome), study | {"outcome": {"column": "outcome", "goal": "minimize"}}
    )
    assert down.evidence.rules == up.evidence.rules
    assert down.summary["policies"] == up.summary["policies"]
    assert down.evidence.regimes[1].value["ipw"].high == pytest.approx(-up.evidence.regimes[1].value["ipw"].low)
    assert down.evidence.coefficients[1].effect.estimate == pytest.approx(-up.evidence.coefficients[1].effect.estimate)


def test_a_paired_difference_is_tighter_than_an_unpaired_one():
    regimes = {"over 1": ["craving1 > 1", "always"], "over 1.1": ["craving1 > 1.1", "always"]}
    evidence = primum.learn(simulate(ALCOHOL, 500, seed=7), ALCOHOL.study() | {"regimes": regimes}).evidence
    one, other = (regime.gain["augmented_ipw"] for regime in evidence.regimes[4:6])
    (paired,) = (
        d.gain["augmented_ipw"] for d in evidence.differences if (d.regime, d.versus) == ("over 1.1", "over 1")
    )
    assert paired.estimate == pytest.approx(other.estimate - one.estimate)
    assert paired.se < one.se / 2


def test_a_saved_policy_is_evaluated_on_another_trial():
    scenario = SCENARIOS["capped_responders"]
    policy = primum.learn(simulate(scenario, 1500, seed=8), scenario.study()).policy
    gain, risk = Population(scenario).effects_of(policy)
    decisions = policy.predict(Population(scenario).courses[0])
    found = evaluate(policy, simulate(scenario, 8000, seed=9), scenario.study())["policies"]["recommended"]
    assert gain > 0.3
    for estimate, truth in (found["gain"], gain), (found["added_risk"]["nausea"], risk):
        assert abs(estimate["estimate"] - truth) < 3 * estimate["se"]
    assert found["treated_share"] == pytest.approx(
        (decisions.recommend_1 | decisions.recommend_2.fillna(0)).mean(), abs=0.03
    )
