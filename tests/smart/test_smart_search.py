"""The searches, and the promise under caps."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from primum.smart import stages
from primum.smart.model import model_of
from primum.smart.problem import problem_of
from primum.smart.search import Search
from primum.smart.selection import Selection, carried_to_refit
from primum.smart.trial import rule_inputs_of, trial_of
from scipy.optimize import linprog

import primum
from primum.certify import Choice
from primum.data.clean import clean
from primum.estimate.intervals import Means
from primum.search.assisted.hinge import Hinge, best_threshold
from primum.simulate.two_decisions import SCENARIOS, Population, simulate
from primum.study.study_file import parse_study

CAPPED = SCENARIOS["capped"]


@settings(max_examples=20)
@given(st.integers(0, 1000), st.sampled_from([0.0003, 0.03]))
def test_the_dual_programme_reaches_the_minimum_of_the_hinge_loss(seed, penalty):
    rng = np.random.default_rng(seed)
    z = np.column_stack([np.ones(40), rng.normal(size=(40, 2))])
    weights = z @ rng.normal(size=3) + rng.normal(size=40)
    cost, margins = penalty * np.abs(weights).sum() * np.array([0, 1, 1]), np.sign(weights)[:, None] * z
    primal = linprog(
        np.concatenate([cost, cost, np.abs(weights)]), np.hstack([-margins, margins, -np.eye(40)]), -np.ones(40)
    )
    hinge = Hinge(z)
    hinge.minimise(-weights, 0.1)  # the answer must not depend on where the solver last stood
    b = hinge.minimise(weights, penalty)
    assert np.abs(weights) @ np.maximum(1 - margins @ b, 0) + cost @ np.abs(b) == pytest.approx(primal.fun, abs=1e-5)


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-5, 5)), min_size=1, max_size=12))
def test_the_best_threshold_is_exact_with_ties(patients):
    x, weights = np.array(patients, dtype=float).T
    z = np.column_stack([np.ones(len(x)), x])
    rule = best_threshold(z, np.array([0.0, 1.0]), weights)
    assert weights @ (z @ rule > 0) == max(weights @ (x > cut) for cut in range(-4, 4))


@pytest.mark.parametrize("name", ["alcohol", "delayed", "responders"])
def test_direct_search_matches_enumeration(name):
    mapping = SCENARIOS[name].study()
    mapping["stages"][0]["rule_inputs"], mapping["stages"][1]["rule_inputs"] = ["heavy1"], ["craving2"]
    study = parse_study(mapping)
    cohort = clean(simulate(SCENARIOS[name], 400, seed=2), study)
    trial, fit, gain = trial_of(cohort, study), stages.fit(cohort, study, 0), np.array([1.0, 0.0])
    inputs = rule_inputs_of(cohort, study, trial, fit.overlaps)
    problem = problem_of(trial, inputs, model_of(trial, fit.endpoints), trial.fold != 0, 1)
    first, second = (
        np.hstack([sign * z[:, 1:] >= np.append(sign * z[:, 1], np.inf) for sign in (1, -1)])
        for z in (problem.z1, problem.z2)
    )
    rest, advantage = problem.first_stage(gain, second)
    best = (rest.sum(axis=0) + first.T @ advantage).max()
    assert problem.predicted(Search(problem, "direct", 1).rules(gain))[0] == pytest.approx(best, rel=0.01)


@pytest.mark.parametrize(("search", "share"), [("relaxed", 0.96), ("direct", 0.94), ("msm", 0.5)])
def test_each_search_finds_a_first_treatment_that_pays_through_the_second(search, share):
    scenario = SCENARIOS["delayed"]
    result = primum.learn(simulate(scenario, 5000, seed=1), scenario.study() | {"search": search, "folds": 2})
    population = Population(scenario)
    assert result.summary["verdict"] == "certified"
    assert population.share(population.effects_of(result.policy)[0]) > share


def test_no_held_out_outcome_shapes_a_folds_rules():
    frame, study = simulate(CAPPED, 600, seed=1), parse_study(CAPPED.study())
    held = trial_of(clean(frame, study), study).fold == 0
    changed = frame.assign(outcome=frame.outcome.mask(held, -frame.outcome), nausea=frame.nausea.mask(held, 1))
    cohorts = clean(frame, study), clean(changed, study)
    paths = [stages.solve(cohort, study, stages.fit(cohort, study, 0), "search") for cohort in cohorts]
    for one, other in zip(*paths, strict=True):
        assert np.append(one.first, one.second) == pytest.approx(np.append(other.first, other.second))


@pytest.mark.parametrize("name", ["capped_rising", "two_caps"])
def test_binding_caps_are_kept_with_most_of_the_gain(name):
    scenario, population = SCENARIOS[name], Population(SCENARIOS[name])
    result = primum.learn(simulate(scenario, 4000, seed=1), scenario.study())
    caps = [harm.cap for harm in scenario.harms.values()]
    gain, *risks = population.effects_of(result.policy)
    recommended = result.summary["policies"]["recommended"]
    assert (population.optimum()[1:] > caps).all()
    loosened = [limit["loosened"]["extra_gain"] for limit in result.summary["limits"] if limit["binds"]]
    assert loosened and 0 < min(loosened) < gain / 2
    assert (np.array(risks) <= caps).all()
    assert all(risk["upper"] <= cap for risk, cap in zip(recommended["added_risk"].values(), caps, strict=True))
    assert gain > max(0.7 * population.best_gain, recommended["gain"]["lower"])


def test_a_budget_counts_patients_treated_at_either_stage():
    scenario = SCENARIOS["alcohol"]
    result = primum.learn(simulate(scenario, 4000, seed=1), scenario.study() | {"max_treated_share": 0.3})
    decisions = result.policy.predict(Population(scenario).courses[0])
    assert 0.24 < (decisions.recommend_1 | decisions.recommend_2).mean() <= 0.3
    assert [(limit["kind"], limit["binds"]) for limit in result.summary["limits"]] == [("budget", True)]


def test_a_slack_cap_costs_nothing():
    frame, study = simulate(CAPPED, 2000, seed=2), CAPPED.study()
    study["adverse_events"][0]["max_added_risk"] = 0.6
    result, population = primum.learn(frame, study), Population(CAPPED)
    assert not result.summary["limits"][0]["binds"]
    assert population.effects_of(result.policy)[0] > 0.96 * population.optimum()[0]


@pytest.mark.parametrize("events", ["as simulated", "none"])
def test_a_cap_too_tight_for_the_data_treats_no_one(events):
    frame, study = simulate(CAPPED, 300, seed=3), CAPPED.study() | {"require_benefit": False}
    frame["nausea"] *= events != "none"
    study["adverse_events"][0]["max_added_risk"] = 0.002
    result = primum.learn(frame, study)
    json.dumps(result.summary, allow_nan=False)
    assert result.summary["verdict"] == "nothing_certifiable"
    assert "no evidence to change current care" in result.summary["message"]
    assert set(result.summary["policies"]["recommended"]["gain"].values()) == {0}
    assert not result.policy.predict(frame)[["recommend_1", "recommend_2"]].any(axis=None)


def test_a_rule_with_no_demonstrated_benefit_is_withheld():
    frame, study = simulate(SCENARIOS["flat"], 500, seed=1), SCENARIOS["flat"].study()
    withheld, delivered = primum.learn(frame, study), primum.learn(frame, study | {"require_benefit": False})
    assert withheld.summary["verdict"] == delivered.summary["verdict"] == "no_demonstrated_benefit"
    assert withheld.summary["policies"]["candidate"] == delivered.summary["policies"]["recommended"]
    assert not withheld.policy.predict(frame)[["recommend_1", "recommend_2"]].any(axis=None)
    assert delivered.policy.predict(frame)[["recommend_1", "recommend_2"]].any(axis=None)


def test_rare_counts_that_spare_a_small_arm_are_no_benefit():
    scenario = replace(SCENARIOS["flat"], probability1=0.25, probability2=0.25)
    study = scenario.study() | {"outcome": {"column": "outcome", "goal": "minimize"}}
    verdicts = []
    for seed in range(16):
        rng = np.random.default_rng([seed, 1])
        counts = (rng.random(600) < 0.04) * rng.integers(1, 4, 600)
        verdicts.append(primum.learn(simulate(scenario, 600, seed).assign(outcome=counts), study).summary["verdict"])
    assert verdicts.count("certified") <= 1


def test_estimates_move_only_against_the_refit():
    ones = np.ones(3)
    selection = Selection((), (Means(ones, ones, ones, 10.0),), 1, Choice(0, 0.5))
    worse, better = (carried_to_refit(selection, sign * np.array([-0.2, 0.1, 0.3])) for sign in (1, -1))
    assert [*worse.effects[0].estimate, worse.choice.gain_lower] == pytest.approx([0.8, 1.1, 1.3, 0.3])
    assert [*better.effects[0].estimate, better.choice.gain_lower] == [1, 1, 1, 0.5]
