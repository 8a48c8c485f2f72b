"""Designs as they really are, and the policy that is delivered."""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import primum
from primum.policies.policy_file import save_policy
from primum.simulate.alcohol import example
from primum.simulate.two_decisions import BASELINE, SCENARIOS, simulate
from primum.simulate.two_decisions_data import confounded

RESPONDERS = SCENARIOS["responders"]
FRAME = simulate(RESPONDERS, 2000, seed=1).assign(patient=[f"{n:05}" for n in range(2000)])


@pytest.fixture(scope="module")
def result():
    return primum.learn(FRAME, RESPONDERS.study() | {"id": "patient"})


def test_the_printed_rules_are_the_ones_applied(result):
    def by_hand(rule):
        text = rule.text.removeprefix("Treat if ").removesuffix(".")
        return FRAME.eval(text.replace("×", "*").replace("−", "-").replace("[a1 is yes]", "a1"))

    first, second, otherwise = map(by_hand, result.evidence.rules)
    decisions, again = result.policy.predict(FRAME), FRAME.rerandomised == 1
    assert list(decisions) == ["patient", "recommend_1", "recommend_2", "supported"]
    assert (decisions.recommend_1 == first)[decisions.supported].all()
    assert (decisions.recommend_2 == second.where(first == FRAME.a1, otherwise))[again & decisions.supported].all()
    assert (decisions.recommend_2.isna() == ~again).all()


def test_a_saved_policy_decides_the_same_in_any_order(result, tmp_path):
    save_policy(result.policy, tmp_path / "policy.json")
    loaded = primum.load_policy(tmp_path / "policy.json")
    pd.testing.assert_frame_equal(loaded.predict(FRAME.iloc[::-1, ::-1]), result.policy.predict(FRAME).iloc[::-1])
    assert loaded.predict(FRAME.head(0)).empty


def test_the_second_decision_waits_for_its_history(result):
    first = result.policy.predict(FRAME).recommend_1
    for early in (FRAME[BASELINE], FRAME.assign(craving2=np.nan, heavy2=np.nan), FRAME.assign(a1=np.nan)):
        decisions = result.policy.predict(early)
        assert decisions.recommend_2.isna().all() and (decisions.recommend_1 == first).all()
    with pytest.raises(primum.StudyError, match="heavy2"):
        result.policy.predict(FRAME.drop(columns="heavy2"))


def test_an_unfamiliar_patient_gets_no_recommendation(result):
    again = FRAME[FRAME.rerandomised == 1]
    at_baseline, later = (result.policy.predict(again.assign(**{name: -50})) for name in ("heavy1", "craving2"))
    assert not at_baseline[["recommend_1", "recommend_2", "supported"]].any(axis=None)
    assert not later[["recommend_2", "supported"]].any(axis=None)
    assert (later.recommend_1 == result.policy.predict(again).recommend_1).all()


def test_a_design_that_randomises_one_arm_again_has_three_regimes():
    frame = simulate(SCENARIOS["flat"], 600, seed=2)
    frame = frame.assign(rerandomised=1 - frame.a1, a2=frame.a2.where(frame.a1 == 0))
    study = SCENARIOS["flat"].study()
    result = primum.learn(frame, study)
    embedded = [regime.name for regime in result.evidence.regimes if regime.kind == "embedded"]
    assert embedded == ["a1 = no, then a2 = no", "a1 = no, then a2 = yes", "a1 = yes"]
    assert result.summary["dropped_modifiers"] == [[], ["a1"]]
    assert (result.policy.predict(frame.drop(columns="rerandomised")).recommend_2.isna() == frame.a1).all()
    study["stages"][1]["effect_modifiers"] = ["craving2", "a1"]
    with pytest.raises(primum.StudyError, match="'a1' is constant"):
        primum.learn(frame, study)


def test_a_second_randomisation_with_one_arm_is_refused():
    frame, study = confounded(SCENARIOS["flat"], 400, 1)
    with pytest.raises(primum.StudyError, match="too few to compare"):
        primum.learn(frame.assign(a2=frame.a2.where(frame.a1 == 0, 1)), study)


def test_a_kind_of_patient_never_given_the_second_treatment_is_unsupported():
    frame, study = confounded(SCENARIOS["capped"], 3000, 1)
    del study["adverse_events"]
    result = primum.learn(frame.assign(a2=frame.a2.where(frame.age < 60, 0)), study)
    decisions = result.policy.predict(frame)
    assert not decisions[frame.age > 61][["recommend_2", "supported"]].any(axis=None)
    assert decisions[frame.age < 59].recommend_2.mean() > 0.5
    assert result.evidence.without_overlap[1] > 500
    with pytest.raises(primum.StudyError, match="practically always got it"):
        primum.learn(frame.assign(a2=frame.a2.where(frame.age < 60, 1)), study)


def test_the_bundled_example_is_what_its_simulator_writes():
    bundled = pd.read_csv(Path(__file__).parents[2] / "data" / "alcohol.csv")
    pd.testing.assert_frame_equal(bundled, pd.read_csv(StringIO(example().to_csv(index=False))))


def test_a_real_trial(trial_file):
    frame = pd.read_csv(trial_file("poats.csv"))
    arms = {"treated": ["EMM"], "control": ["SMM"], "probability": 0.5}
    baseline = ["age", "is_hispanic", "race", "job", "is_living_stable", "education", "marital", "is_male"]
    stages = [
        {"treatment": {"column": "counselling1", **arms}, "covariates": baseline},
        {
            "treatment": {"column": "counselling2", **arms},
            "covariates": ["visits1", "positive_tests1", "days_to_phase2"],
        },
    ]
    study = {"outcome": {"column": "clean_visits2"}, "stages": stages}
    regimes = primum.learn(frame.dropna(subset="clean_visits2"), study).evidence.regimes
    assert [round(regime.value["ipw"].estimate, 2) for regime in regimes[:4]] == [8.03, 7.78, 7.17, 7.64]
    with pytest.raises(primum.StudyError, match="not randomised again"):
        primum.learn(frame, study)


@pytest.mark.parametrize(("treatment", "covariate"), [("a1", "craving1"), ("a2", "craving2")])
def test_a_treatment_given_by_a_guideline_is_refused_whatever_its_stated_probability(treatment, covariate):
    frame = simulate(SCENARIOS["flat"], 800, seed=1)
    frame[treatment] = (frame[covariate] > 1).astype(int)
    with pytest.raises(primum.StudyError, match=f"all but decide who got '{treatment}'"):
        primum.learn(frame, SCENARIOS["flat"].study())
