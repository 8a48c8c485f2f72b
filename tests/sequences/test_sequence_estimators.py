"""The effect models and the estimators, against short independent versions and against known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import primum
from primum.data.clean import clean
from primum.estimate.estimators import Estimators, effect_models
from primum.estimate.intervals import mean_of
from primum.estimate.quantities import GAIN
from primum.simulate import SCENARIOS, Population
from primum.simulate.sequences import ALCOHOL, smart
from primum.study.study_file import parse_study

QUICK = {"folds": 2, "require_benefit": False}


def learn(scenario, patients, seed, **keys):
    return primum.learn(scenario.draw(patients, seed), scenario.study() | QUICK | keys)


def estimators_of(scenario, patients, seed):
    frame, mapping = scenario.draw(patients, seed), scenario.study() | QUICK
    study = parse_study(mapping)
    cohort = clean(frame, study)
    scorer = primum.learn(frame, mapping).evidence.scorer(cohort, study)
    return frame, Estimators(scorer, effect_models(cohort, study, scorer, GAIN))


@pytest.fixture(scope="module")
def clinic():
    """Three stages of three arms, and a regime that reads each stage's pain."""
    frame, estimators = estimators_of(SCENARIOS["pain_clinic"], 1500, 3)
    return estimators, [np.where(frame[f"pain{visit}"] > 0, 1, 2) for visit in (1, 2, 3)]


def test_assisted_value_and_gain_match_the_stacked_sandwich(clinic):
    estimators, regime = clinic
    stages, endpoint = estimators.scorer.stages, estimators.scorer.quantities[GAIN].endpoint
    modifiers, patients = [model.equation.z for model in estimators.models], np.arange(1500)
    ends = np.cumsum([2 * z.shape[1] for z in modifiers])

    def equations(theta):
        y, gain, columns = endpoint.values, 0, []
        for k, beta in reversed(list(enumerate(np.split(theta[:-2], ends[:-1])))):
            arm, z = stages[k].arm, modifiers[k]
            effects = np.column_stack([np.zeros(1500), z @ beta.reshape(2, -1).T])
            design = np.hstack([z * ((arm == a) - 1 / 3)[:, None] for a in (1, 2)])
            columns.insert(0, design * (y - endpoint.means[k].mean(axis=0) - design @ beta)[:, None])
            y, gain = y - effects[patients, arm], effects[patients, regime[k]] + 3 * (arm == regime[k]) * gain
        return np.column_stack([*columns, gain - theta[-2], y + gain - theta[-1]])

    size = ends[-1] + 2
    at_zero = equations(np.zeros(size)).mean(axis=0)
    bread = np.linalg.inv(np.column_stack([equations(unit).mean(axis=0) - at_zero for unit in np.eye(size)]))
    theta = -bread @ at_zero
    se = np.sqrt(np.diag(bread @ np.cov(equations(theta).T) @ bread.T) / 1500)

    gain = estimators.assisted(estimators.scorer.chances_of(regime))
    ours = mean_of(np.array([gain, gain + estimators.control["assisted"]]), estimators.scorer.sampling)
    assert np.concatenate([model.estimate.coefficients for model in estimators.models]) == pytest.approx(theta[:-2])
    assert ours.estimate == pytest.approx(theta[-2:])
    assert ours.se == pytest.approx(se[-2:], rel=0.01)


def test_the_augmented_estimator_carries_each_coefficients_influence_at_its_true_rate(clinic):
    estimators, regime = clinic
    chances, rng = estimators.scorer.chances_of(regime), np.random.default_rng(0)
    steps = [rng.normal(size=len(model.estimate.coefficients)) for model in estimators.models]

    def estimate(moved, influence):
        models = []
        for model, step in zip(estimators.models, steps, strict=True):
            coefficients = model.estimate.coefficients + moved * step
            changed = replace(model.estimate, coefficients=coefficients, influence=np.outer(influence, step))
            models.append(replace(model, estimate=changed))
        return replace(estimators, models=models).augmented_assisted(chances).mean()

    assert estimate(0, np.ones(1500)) == pytest.approx(estimate(1, np.zeros(1500)))


def test_ipw_is_the_mean_of_the_followers(clinic):
    estimators, regime = clinic
    scorer = estimators.scorer
    follows = np.all([stage.arm == arm for stage, arm in zip(scorer.stages, regime, strict=True)], axis=0)
    y = scorer.quantities[GAIN].endpoint.values[follows]
    ours = mean_of(estimators.ipw(scorer.chances_of(regime)), scorer.sampling)
    assert [*ours.estimate, *ours.se] == pytest.approx([y.mean(), y.std() / np.sqrt(len(y))], rel=0.001)


@pytest.mark.parametrize("name", ["pain_clinic", "capped_confounded", "capped_blanks", "capped_weights"])
def test_every_estimator_finds_the_truth(name):
    scenario = replace(SCENARIOS[name], harms=(), blank=dict(list(SCENARIOS[name].blank.items())[:1]))
    population, summary = Population(scenario, size=10_000), learn(scenario, 4000, 5).summary
    assert summary["every_embedded"] and len(summary["regimes"]) == len(population.paths) + 1
    for regime, path in zip(summary["regimes"], population.paths, strict=False):
        truth = population.fixed(*path).gain
        for estimator, gain in regime["gain"].items():
            value = regime["value"][estimator]
            assert abs(gain["estimate"] - truth) <= 3.5 * gain["se"]
            assert abs(value["estimate"] - truth - population.control["outcome"]) <= 3.5 * value["se"]
    best = max(population.paths, key=lambda path: population.fixed(*path).gain)
    assert summary["regimes"][population.paths.index(best)]["like_best"]


def test_coefficients_are_in_the_users_units():
    rows = learn(SCENARIOS["responders"], 6000, 5).summary["coefficients"]
    for row, truth in zip(rows, [0.4, 0, -0.5, 0, 0.9, -0.7, 0, 0], strict=True):
        assert abs(row["effect"]["estimate"] - truth) <= 3.5 * row["effect"]["se"] < 0.8


@pytest.mark.parametrize(
    ("effect", "bends"),
    [
        (lambda h: 0.6 * h.heavy2, False),
        (lambda h: 1.4 * np.sin(1.5 * h.heavy2), True),
        (lambda h: 2 * (h.heavy2 > 1), True),
    ],
    ids=["line", "curve", "step"],
)
def test_an_effect_bends_only_where_the_truth_does(effect, bends):
    frame, estimators = estimators_of(smart(replace(ALCOHOL, effect2=effect)), 3000, 1)
    first, second = (
        {term[0].feature.column for term in m.terms if term[0].operation != "value"} for m in estimators.models
    )
    assert (first, second) == (set(), {"heavy2"} if bends else set())
    assert np.mean((estimators.scorer.contrasts(GAIN)[1][1] - effect(frame)) ** 2) < 0.2 * np.var(effect(frame))


def test_inverse_variance_weights_are_used_only_where_they_help():
    def precision(name):
        frame, estimators = estimators_of(replace(SCENARIOS[name], harms=()), 1500, 2)
        endpoint = estimators.scorer.quantities[GAIN].endpoint
        return frame, estimators.models[0].equation.weighted(endpoint.values - endpoint.means[0].mean(axis=0)).precision

    assert precision("capped")[1] == 1
    frame, weights = precision("capped_uneven_noise")
    assert weights[frame.age < 35].mean() > 3 * weights[frame.age > 60].mean()


def test_an_effect_that_passes_through_an_interim_covariate_is_not_taken_for_luck():
    rng = np.random.default_rng(1)
    x, luck, noise = rng.standard_normal((3, 2000))
    a1, a2 = rng.integers(2, size=(2, 2000))
    frame = pd.DataFrame({"x": x, "a1": a1, "z": a1 * x + luck, "a2": a2, "y": a1 * x + luck + noise})
    stages = [
        {"treatment": {"column": a, "probability": 0.5}, "covariates": [c]} for a, c in (("a1", "x"), ("a2", "z"))
    ]
    means = primum.learn(frame, {"stages": stages, "outcome": {"column": "y"}} | QUICK).evidence.endpoints[0].means[0]
    assert np.polyfit(x, means[1] - means[0], 1)[0] == pytest.approx(1, abs=0.2)


def test_copies_inside_a_cluster_leave_the_intervals_as_wide():
    frame, study = SCENARIOS["alcohol"].draw(500, 4).assign(patient=range(500)), SCENARIOS["alcohol"].study()
    once = primum.learn(frame, study).summary["regimes"][3]
    copies = primum.learn(pd.concat([frame] * 5), study | {"cluster": "patient"}).summary["regimes"][3]
    for estimator, gain in once["gain"].items():
        assert copies["gain"][estimator]["se"] == pytest.approx(gain["se"], rel=0.08)


def test_a_wrong_effect_model_is_flagged_and_the_default_terms_clear_it():
    scenario = SCENARIOS["curved"]
    study = scenario.study()
    for stage in study["stages"]:
        stage["effect_modifiers"] = stage["covariates"]
    named, default = learn(scenario, 20_000, 2, stages=study["stages"]), learn(scenario, 20_000, 2)
    assert named.summary["disagreement"]["flagged"] and not default.summary["disagreement"]["flagged"]
    assert {row["term"] for row in named.summary["coefficients"] if row["stage"] == 2} == {
        "intercept",
        "craving2",
        "heavy2",
    }
    population = Population(scenario, size=10_000)
    assert population.score(default.policy).gain > 0.97 * population.best_gain


def test_a_learned_rule_that_follows_noise_is_not_flattered_by_the_effect_model():
    gains = [learn(SCENARIOS["flat"], 300, seed, folds=5).summary["regimes"][-1]["gain"] for seed in range(10)]
    flattery = [gain["assisted"]["estimate"] - gain["augmented_ipw"]["estimate"] for gain in gains]
    assert abs(np.mean(flattery)) < 0.05


def test_a_learned_tree_has_the_estimate_of_its_verdict():
    summary = learn(SCENARIOS["planted_twice"], 3000, 1, rule="tree").summary
    verdict, learned = summary["policies"]["recommended"]["gain"], summary["regimes"][-1]["gain"]["augmented_ipw"]
    assert [learned["estimate"], learned["se"]] == pytest.approx([verdict["estimate"], verdict["se"]])
    (paired,) = (row for row in summary["differences"] if row["regime"] == "learned" and "yes" not in row["versus"])
    assert paired["gain"]["augmented_ipw"]["estimate"] == pytest.approx(verdict["estimate"])
    assert paired["gain"]["augmented_ipw"]["se"] == pytest.approx(verdict["se"], rel=0.1)


def test_minimising_the_negated_outcome_changes_only_signs():
    frame, study = SCENARIOS["alcohol"].draw(500, 6), SCENARIOS["alcohol"].study() | QUICK
    up = primum.learn(frame, study).summary
    negated = study | {"outcome": {"column": "outcome", "goal": "minimize"}}
    down = primum.learn(frame.assign(outcome=-frame.outcome), negated).summary
    assert down["rules"] == up["rules"]
    assert down["regimes"][1]["value"]["ipw"]["high"] == pytest.approx(-up["regimes"][1]["value"]["ipw"]["low"])
    assert down["coefficients"][1]["effect"]["estimate"] == pytest.approx(-up["coefficients"][1]["effect"]["estimate"])


def test_a_paired_difference_is_tighter_than_an_unpaired_one():
    regimes = {"over 1": ["craving1 > 1", "always"], "over 1.1": ["craving1 > 1.1", "always"]}
    summary = learn(SCENARIOS["alcohol"], 500, 7, regimes=regimes).summary
    one, other = (regime["gain"]["augmented_ipw"] for regime in summary["regimes"][4:6])
    pairs = {(row["regime"], row["versus"]): row["gain"]["augmented_ipw"] for row in summary["differences"]}
    assert len(pairs) == 21
    assert pairs["over 1.1", "over 1"]["estimate"] == pytest.approx(other["estimate"] - one["estimate"])
    assert pairs["over 1.1", "over 1"]["se"] < one["se"] / 2


def test_a_saved_policy_is_evaluated_on_another_trial():
    scenario = SCENARIOS["capped_responders"]
    policy = learn(scenario, 1500, 8).policy
    truth = Population(scenario, size=10_000).score(policy)
    found = primum.evaluate(policy, scenario.draw(6000, 9), scenario.study() | {"folds": 2})["policies"]["recommended"]
    assert truth.gain > 0.3
    for estimate, true in (found["gain"], truth.gain), (found["added_risk"]["nausea"], truth.added["nausea"]):
        assert abs(estimate["estimate"] - true) < 3 * estimate["se"]
    assert found["treated_share"] == pytest.approx(truth.treated_share, abs=0.03)
