"""Seeded and small. benchmarks/accuracy.py measures the same rates over many more studies."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

import primum
from primum.policies.policy_file import save_policy
from primum.simulate import SCENARIOS, Population

QUICK = {"grid": {"beta": [0]}, "repeats": 1}


def learn(name, frame, **settings):
    return primum.learn(frame, SCENARIOS[name].study() | QUICK | settings)


@pytest.mark.parametrize("events", [[], [1], [0], [1, 1], [0, 1], [0, 0]])
def test_few_events_leave_the_bound_wide(events):
    frame = SCENARIOS["plain"].draw(300, 1).assign(harm=0)
    frame["outcome"] += frame.treated
    for index, arm in enumerate(events):
        frame.loc[frame.index[frame.treated == arm][index], "harm"] = 1
    result = learn("plain", frame, adverse_events=[{"column": "harm", "max_added_risk": 0.002}])
    policies = result.summary["policies"]
    assert result.summary["verdict"] == "nothing_certifiable"
    decisions = result.policy.predict(frame)
    assert not decisions.recommend.any()
    # A small chance of treatment for everyone can keep the cap, as far as the unseen events allow.
    assert decisions.probability.mean() * 2.7 / frame.treated.sum() < 0.0021
    risk = policies["treat_all"]["added_risk"]["harm"]
    assert risk["upper"] - risk["estimate"] > 2.7 / frame.treated.sum()


def test_no_benefit_under_confounding_treats_no_one():
    verdicts = [learn("useless", SCENARIOS["useless"].draw(1000, s)).summary["verdict"] for s in range(20)]
    assert verdicts.count("certified") <= 2


def test_a_withheld_rule_is_only_a_candidate():
    frame = SCENARIOS["useless"].draw(3000, 1)
    withheld, forced = learn("useless", frame), learn("useless", frame, require_benefit=False)
    assert withheld.summary["verdict"] == forced.summary["verdict"] == "no_demonstrated_benefit"
    assert "no evidence to change current care" in withheld.summary["message"]
    assert withheld.summary["policies"]["recommended"] == withheld.summary["policies"]["treat_none"]
    assert withheld.summary["policies"]["candidate"] == forced.summary["policies"]["recommended"]
    assert not withheld.policy.predict(frame).recommend.any()
    assert forced.policy.predict(frame).recommend.any()


def test_a_plain_benefit_is_found_as_often_as_by_the_trial_itself():
    frames = [SCENARIOS["plain"].draw(600, seed) for seed in range(25)]
    by_trial = sum(ttest_ind(*(arm.outcome for _, arm in frame.groupby("treated"))).pvalue < 0.05 for frame in frames)
    shares = [learn("plain", frame).summary["policies"]["recommended"]["treated_share"] for frame in frames]
    found = [share for share in shares if share > 0]
    assert len(found) >= by_trial - 2
    assert np.mean(found) > 0.9


def test_the_seed_hardly_matters():
    scenario = SCENARIOS["trial"]
    frame = scenario.draw(2000, 1)
    results = [primum.learn(frame, scenario.study() | {"seed": seed, "grid": {"beta": [0]}}) for seed in range(3)]
    decisions = [result.policy.predict(frame).recommend for result in results]
    assert {result.summary["verdict"] for result in results} == {"certified"}
    assert min((one == other).mean() for one, other in combinations(decisions, 2)) > 0.85


@pytest.mark.parametrize("arm", [0, 1])
@pytest.mark.parametrize("kind", ["level", "range", "corner"])
def test_patients_who_only_ever_had_one_arm_get_no_recommendation(kind, arm, tmp_path):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"age": rng.uniform(20, 90, 2000), "size": rng.random(2000)})
    frame["site"] = rng.choice(["a", "b", "c"], 2000, p=[0.5, 0.47, 0.03])
    lone = {"level": frame.site == "c", "range": frame.age > 80, "corner": (frame.age < 45) & (frame["size"] > 0.7)}
    lone = lone[kind]
    frame["treated"] = np.where(lone, arm, rng.binomial(1, 0.5, 2000))
    frame["outcome"], frame["harm"] = rng.normal(frame.treated, 0.3), rng.binomial(1, 0.02, 2000)
    result = learn("plain", frame, covariates=["age", "size", "site"], rule_inputs=["size"])
    save_policy(result.policy, tmp_path / "policy.json")
    decisions = primum.load_policy(tmp_path / "policy.json").predict(frame)
    assert decisions.supported[lone].mean() < 0.03
    assert decisions.supported[~lone].mean() > 0.99
    assert not decisions[~decisions.supported][["recommend", "probability"]].to_numpy().any()
    delivered = result.summary["policies"]["recommended"]
    assert delivered["treated_share"] == pytest.approx(decisions.recommend.mean())
    assert delivered["gain"]["estimate"] == pytest.approx(decisions.recommend.mean(), abs=0.04)


@pytest.mark.parametrize("guideline", ["x1 > 0", "x1 + x2 > 0", "x1**2 + x2**2 > 1.4", "x1 > 0.5 and x2 < 0"])
def test_treatment_that_a_guideline_decided_is_refused(guideline):
    frame = SCENARIOS["plain"].draw(2000, 1)
    with pytest.raises(primum.StudyError, match="all but decide who got 'treated'|copies"):
        learn("plain", frame.assign(treated=frame.eval(guideline).astype(int)))


def test_a_stated_probability_does_not_hide_a_void():
    frame = SCENARIOS["plain"].draw(2000, 1)
    frame.loc[frame.x1 > 1.7, "treated"] = 0
    result = learn("plain", frame, treatment={"column": "treated", "probability": 0.5})
    assert not result.policy.predict(frame).supported[frame.x1 > 1.7].any()


def test_neither_a_small_arm_nor_randomised_clusters_are_a_lack_of_overlap():
    rng = np.random.default_rng(1)
    frame = SCENARIOS["plain"].draw(5000, 1)
    few = frame.assign(treated=rng.binomial(1, 0.008, 5000))
    assert learn("plain", few).summary["unsupported_rows"] == 0
    site = rng.integers(0, 24, 5000)
    by_site = frame.assign(site=site, treated=site % 2, x2=rng.standard_normal(24)[site])
    known = {"column": "treated", "probability": 0.5}
    assert learn("plain", by_site, cluster="site", treatment=known).summary["unsupported_rows"] == 0


def test_a_small_arm_that_happened_to_see_no_bad_outcome_shows_no_benefit():
    rng, frame = np.random.default_rng(2), SCENARIOS["plain"].draw(1000, 1)
    frame["treated"] = rng.binomial(1, 0.05, 1000)
    frame["outcome"] = -rng.binomial(1, 0.03, 1000) * rng.integers(1, 4, 1000) * (1 - frame.treated)
    assert (
        learn("plain", frame, adverse_events=[{"column": "harm", "max_added_risk": 0.3}]).summary["verdict"]
        == "no_demonstrated_benefit"
    )


@pytest.mark.parametrize("rule", ["flexible", "tree"])
def test_a_cap_of_zero_admits_a_treatment_that_lowers_harm(rule):
    rng, frame = np.random.default_rng(3), SCENARIOS["plain"].draw(3000, 1)
    frame["harm"] = rng.binomial(1, 0.3 - 0.2 * frame.treated)
    result = learn("plain", frame, adverse_events=[{"column": "harm", "max_added_risk": 0}], rule=rule)
    assert result.summary["policies"]["recommended"]["treated_share"] > 0.75


@pytest.mark.parametrize("rule", ["flexible", "tree"])
@pytest.mark.parametrize("patients", [24, 40, 120])
def test_a_tiny_study_certifies_nothing(patients, rule):
    result = learn("trial", SCENARIOS["trial"].draw(patients, 1), folds=2, rule=rule, require_benefit=False)
    assert result.summary["verdict"] == "nothing_certifiable"
    json.dumps(result.summary, allow_nan=False)


def test_a_wild_outcome_is_refused_by_name():
    frame = SCENARIOS["plain"].draw(600, 1)
    frame.loc[17, "outcome"] = 9999
    with pytest.raises(primum.StudyError, match="outcome.*9999|9999.*outcome"):
        learn("plain", frame)


def test_patients_alike_in_the_rule_inputs_are_treated_alike():
    scenario = SCENARIOS["realistic"]
    frame = scenario.draw(3000, 2)
    result = learn("realistic", frame.assign(older=frame.age > 40), covariates=["older", "woman", "u", "v"],
                   rule_inputs=["older", "woman"])  # fmt: skip
    kinds = pd.DataFrame({"older": [0, 0, 1, 1], "woman": [0, 1, 0, 1], "u": 5.0, "v": 0.0})
    assert result.policy.predict(kinds).recommend.tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("name", ["threshold", "registry", "protective"])
def test_estimates_are_near_the_truth_and_most_of_the_gain_is_won(name):
    scenario = SCENARIOS[name]
    result, population = learn(name, scenario.draw(12_000, 1)), Population(scenario, 10_000)
    decisions = result.policy.predict(population.covariates)
    benefit, harm = population.effects["outcome"][1], population.effects["harm"][1]
    delivered = {"recommended": decisions.recommend, "smooth": decisions.probability, "treat_all": np.ones(10_000)}
    for policy, treat in delivered.items():
        entry = result.summary["policies"][policy]
        risk, gain = entry["added_risk"]["harm"], entry["gain"]
        assert abs(risk["estimate"] - np.mean(treat * harm)) < 3.5 * risk["se"]
        # The estimate is that of the fold policies, on which the refit may improve.
        assert 0.85 * np.mean(treat * benefit) - 3.5 * gain["se"] < gain["estimate"]
        assert gain["estimate"] < np.mean(treat * benefit) + 3.5 * gain["se"]
        assert policy == "treat_all" or risk["upper"] <= scenario.harms[0].cap
    assert np.mean(decisions.recommend * benefit) > 0.7 * population.best_gain
    json.dumps(result.summary, allow_nan=False)


def test_units_and_goal_only_rescale_the_gain():
    frame = SCENARIOS["planted"].draw(1500, 1)
    plain = learn("planted", frame)
    mirrored = frame.assign(outcome=100 - 8 * frame.outcome)
    turned = learn("planted", mirrored, outcome={"column": "outcome", "goal": "minimize"})
    gains = [result.summary["policies"]["recommended"]["gain"]["estimate"] for result in (plain, turned)]
    assert gains[1] == pytest.approx(8 * gains[0], rel=0.02)
    assert (plain.policy.predict(frame).recommend == turned.policy.predict(frame).recommend).mean() > 0.98
