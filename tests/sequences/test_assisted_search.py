"""The searches, their path, and the promise under caps."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import primum
from primum import engine
from primum.data.encoding import Feature
from primum.data.history import History
from primum.estimate.arms import options_of
from primum.estimate.stage import Stage
from primum.policies.rule import best_arm
from primum.policies.terms import Factor
from primum.search.applied import PatientGroup
from primum.search.assisted import search_path
from primum.search.assisted.hinge import PENALTY, Hinge
from primum.search.assisted.linear import LinearRules, best_cut
from primum.search.assisted.objective import Objective
from primum.search.assisted.relaxed import Relaxed
from primum.search.assisted.solve import search
from primum.simulate import SCENARIOS, Population
from primum.study.study_file import parse_study

CAPPED, QUICK = SCENARIOS["capped"], {"folds": 2}


def linear_rules(x, is_open):
    features, patients = tuple(Feature(column=f"x{j}", kind="number") for j in range(x.shape[1])), len(x)
    stage = Stage(
        history=History(features, x),
        due=np.ones(patients, dtype=bool),
        arm=is_open.argmax(axis=0),
        open=is_open,
        chance=is_open / is_open.sum(axis=0),
    )
    return LinearRules(stage, tuple((Factor(feature),) for feature in features))


def first_fold(frame, mapping):
    study = parse_study(mapping)
    cohort = engine.prepare(frame, study)
    overlaps = engine.find_overlaps(cohort, study)
    (fit,) = engine.fit(cohort, study, overlaps, 0)
    return engine.training_of(cohort, study, options_of(cohort, study, overlaps), fit.take(fit.train)), study, fit


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([2, 3]))
def test_the_dual_programme_reaches_the_minimum_of_the_hinge_loss(seed, arms):
    rng = np.random.default_rng(seed)
    rules = linear_rules(rng.normal(size=(40, 2)), np.ones((arms, 40), dtype=bool))
    worth = rng.normal(size=(arms, 3)) @ rules.z.T + rng.normal(size=(arms, 40))
    pairs = [(i, best, a) for i, best in enumerate(worth.argmax(axis=0)) for a in range(arms) if a != best]
    regrets = np.array([worth[best, i] - worth[a, i] for i, best, a in pairs])
    margins = np.array([np.kron((np.eye(arms)[best] - np.eye(arms)[a])[1:], rules.z[i]) for i, best, a in pairs])
    cost = PENALTY * regrets.sum() / (arms - 1) * np.tile([0, 1, 1], arms - 1)
    constraints = np.hstack([-margins, margins, -np.eye(len(pairs))])
    primal = linprog(np.concatenate([cost, cost, regrets]), constraints, -np.ones(len(pairs)))
    hinge = Hinge(rules)
    hinge.minimise(-worth)  # the answer must not depend on where the solver last stood
    b = hinge.minimise(worth).ravel()
    assert regrets @ np.maximum(1 - margins @ b, 0) + cost @ np.abs(b) == pytest.approx(primal.fun, abs=1e-5)


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-5, 5)), min_size=1, max_size=12))
def test_the_best_cut_is_exact_with_ties(patients):
    x, weights = np.array(patients, dtype=float).T
    assert weights @ (x > best_cut(x, weights)) == max(weights @ (x > cut) for cut in range(-4, 4))


@settings(max_examples=40)
@given(st.integers(0, 1000), st.sampled_from([2, 4]), st.booleans())
def test_rounding_changes_no_decision_in_any_units(seed, arms, all_open):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(300, 3)) * 10.0 ** rng.integers(-5, 6, 3) + [0, 0, 2000]
    is_open = (rng.random((arms, 300)) < 0.7) | (np.arange(arms) == arms - 1)[:, None] | all_open
    rules, slopes = linear_rules(x, is_open), rng.normal(size=(arms - 1, 4)) * [4, 1, 1, 1]
    rounded = rules.rounded(slopes)
    assert (best_arm(rounded.scores(rules.stage.history), is_open)[0] == rules.arms(slopes)).all()
    assert all(float(f"{weight:.15g}") == weight for weights in rounded.weights for weight in weights)


@pytest.mark.parametrize("name", ["alcohol", "delayed", "responders"])
def test_the_searches_match_enumeration(name):
    mapping = SCENARIOS[name].study()
    mapping["stages"][0]["rule_inputs"], mapping["stages"][1]["rule_inputs"] = ["heavy1"], ["craving2"]
    training, _, _ = first_fold(SCENARIOS[name].draw(400, 2), mapping)
    rules = [LinearRules(stage, of.terms) for stage, of in zip(training.stages, training.terms, strict=True)]
    objective = Objective(training, rules, [effects[0] for effects in training.effects])
    first, second = (
        np.array([[[-sign * cut, sign]] for cut in np.append(of.z[:, 1] - 1e-9, 99) for sign in (1, -1)])
        for of in rules
    )
    worth = objective.worth_before(0, [first, second]) * training.mass
    best = (worth[:, 0].sum(axis=1) + rules[0].arms(first) @ (worth[:, 1] - worth[:, 0]).T).max()
    for method, shortfall in ("direct", 0.01 * best), ("relaxed", 0.01):
        assert objective.value(search(objective, Relaxed(rules), method)[0]) == pytest.approx(best, abs=shortfall)


@pytest.mark.parametrize(("method", "share"), [("relaxed", 0.96), ("direct", 0.94), ("msm", 0.5)])
def test_each_search_finds_a_first_treatment_that_pays_through_the_second(method, share):
    scenario = SCENARIOS["delayed"]
    training, study, _ = first_fold(scenario.draw(3000, 1), scenario.study() | {"search": method})
    (rules,) = search_path(training, study).knots

    def decide(table, stage):
        features = rules[stage].basis.features
        return rules[stage].scores(History(features, table[[f.column for f in features]].to_numpy(float))).argmax(0)

    population = Population(scenario, size=10_000)
    assert population.rescaled(population.following(decide).gain) > share


def test_no_held_out_outcome_shapes_a_folds_rules():
    frame = CAPPED.draw(600, 1)
    training, study, fit = first_fold(frame, CAPPED.study())
    held = frame.index.isin(fit.rows[fit.held_out])
    changed = frame.assign(outcome=frame.outcome.mask(held, -frame.outcome), nausea=frame.nausea.mask(held, 1))
    paths = search_path(training, study), search_path(first_fold(changed, CAPPED.study())[0], study)
    assert len(paths[0].knots) > 20 and paths[0].knots == paths[1].knots


@pytest.mark.parametrize(("name", "baseline"), [("capped", True), ("capped_even", True), ("capped_even", False)])
def test_the_path_climbs_in_fine_steps_even_where_patients_are_alike(name, baseline):
    mapping = SCENARIOS[name].study()
    if not baseline:  # the first decision is then all or none
        mapping["stages"][0]["covariates"] = []
    training, study, _ = first_fold(SCENARIOS[name].draw(3000, 1), mapping)
    path = search_path(training, study)
    chances = PatientGroup(training.stages).chances(path, path.levels)
    totals = training.totals(chances)
    loads = training.loads(totals, training.variances(chances))
    assert (loads <= path.levels + 0.01).all() and (np.diff(path.levels) > 0).all()
    near = np.sort(loads[np.abs(loads) < 0.3])
    assert len(near) > 30
    assert np.sum(np.diff(near) > 0.04) <= (not baseline)  # the one step at which that decision turns
    unlimited = training.totals(training.best_responses([effects[:1] for effects in training.effects]))
    assert totals[-1, 0] > 0.98 * unlimited[0, 0]


@pytest.mark.parametrize(
    ("name", "patients"), [("capped_rising", 4000), ("two_caps", 4000), ("pain_clinic_capped", 9000)]
)
def test_binding_caps_are_kept_with_most_of_the_gain(name, patients):
    scenario, population = SCENARIOS[name], Population(SCENARIOS[name], size=5000)
    result = primum.learn(scenario.draw(patients, 1), scenario.study() | QUICK)
    truth, recommended = population.score(result.policy), result.summary["policies"]["recommended"]
    assert any(limit["binds"] for limit in result.summary["limits"]) and not truth.over_a_limit
    assert all(recommended["added_risk"][harm.name]["upper"] <= harm.cap for harm in scenario.harms)
    assert truth.gain > 0.7 * population.best_gain
    assert abs(recommended["gain"]["estimate"] - truth.gain) < 3.5 * recommended["gain"]["se"]


def test_a_budget_counts_patients_treated_at_any_stage():
    scenario = replace(SCENARIOS["alcohol"], budget=0.3)
    result = primum.learn(scenario.draw(4000, 1), scenario.study() | QUICK)
    assert 0.24 < Population(scenario, size=10_000).score(result.policy).treated_share <= 0.3
    assert [(limit["kind"], limit["binds"]) for limit in result.summary["limits"]] == [("budget", True)]


def test_a_slack_cap_costs_nothing():
    scenario = replace(CAPPED, harms=(replace(CAPPED.harms[0], cap=0.6),))
    frame, population = scenario.draw(2000, 2), Population(scenario, size=5000)
    slack, free = (primum.learn(frame, each.study() | QUICK) for each in (scenario, replace(scenario, harms=())))
    assert not slack.summary["limits"][0]["binds"]
    assert population.score(slack.policy).gain >= 0.995 * population.score(free.policy).gain > 1


@pytest.mark.parametrize("events", ["as simulated", "none"])
def test_a_cap_too_tight_for_the_data_treats_no_one(events):
    frame, study = CAPPED.draw(300, 3), CAPPED.study() | {"require_benefit": False}
    frame["nausea"] *= events != "none"
    study["adverse_events"][0]["max_added_risk"] = 0.002
    result = primum.learn(frame, study)
    json.dumps(result.summary, allow_nan=False)
    assert result.summary["verdict"] == "nothing_certifiable"
    assert set(result.summary["policies"]["recommended"]["gain"].values()) == {0}
    assert not result.policy.predict(frame)[["recommend_1", "recommend_2"]].any(axis=None)


def test_a_rule_with_no_demonstrated_benefit_is_withheld():
    frame, study = SCENARIOS["flat"].draw(500, 2), SCENARIOS["flat"].study()
    withheld, delivered = primum.learn(frame, study), primum.learn(frame, study | {"require_benefit": False})
    assert withheld.summary["verdict"] == delivered.summary["verdict"] == "no_demonstrated_benefit"
    assert withheld.summary["policies"]["candidate"] == delivered.summary["policies"]["recommended"]
    assert not withheld.policy.predict(frame)[["recommend_1", "recommend_2"]].any(axis=None)
    assert delivered.policy.predict(frame)[["recommend_1", "recommend_2"]].any(axis=None)


def test_rare_counts_that_spare_a_small_arm_are_no_benefit():
    study, verdicts = SCENARIOS["flat"].study() | QUICK | {"outcome": {"column": "outcome", "goal": "minimize"}}, []
    for stage in study["stages"]:
        stage["treatment"]["probability"] = 0.25
    for seed in range(16):
        rng = np.random.default_rng([seed, 1])
        counts, (a1, a2) = (rng.random(600) < 0.04) * rng.integers(1, 4, 600), 1 * (rng.random((2, 600)) < 0.25)
        frame = SCENARIOS["flat"].draw(600, seed).assign(outcome=counts, a1=a1, a2=a2)
        frame[["craving2", "heavy2"]] = rng.normal(size=(600, 2))
        verdicts.append(primum.learn(frame, study).summary["verdict"])
    assert verdicts.count("certified") <= 1
