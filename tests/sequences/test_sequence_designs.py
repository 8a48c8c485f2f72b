"""Designs as they really are, and the policy that is delivered."""

import json
import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

import primum
from primum.policies.policy_file import save_policy
from primum.simulate import SCENARIOS
from primum.simulate.sequences import BASELINE

RESPONDERS, OBSERVED = SCENARIOS["responders"], replace(SCENARIOS["capped_confounded"], harms=())
FRAME = RESPONDERS.draw(2000, 1).assign(patient=[f"{n:05}" for n in range(2000)])


@pytest.fixture(scope="module")
def result():
    return primum.learn(FRAME, RESPONDERS.study() | {"id": "patient"})


def by_hand(text, frame):
    """What a reader would work out from a printed sum or comparison."""
    text = text.removesuffix(".").replace("×", "*").replace("−", "-").replace(" is yes]", " == 1]")
    text = re.sub(r"\[(.*?)\]", r"(1 * (\1))", re.sub(r" is (\w+)\]", r" == '\1']", text))
    return eval(text, {"max": np.maximum}, dict(frame.items())) + np.zeros(len(frame))


def test_the_printed_rules_are_the_ones_applied(result):
    first, second, otherwise = (
        by_hand(rule["text"].removeprefix("Treat if "), FRAME) for rule in result.summary["rules"]
    )
    decisions, again = result.policy.predict(FRAME), FRAME.rerandomised == 1
    assert list(decisions) == ["patient", "recommend_1", "recommend_2", "supported"]
    assert (decisions.recommend_1 == first)[decisions.supported].all()
    assert (decisions.recommend_2 == np.where(first == FRAME.a1, second, otherwise))[again & decisions.supported].all()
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
    frame = SCENARIOS["flat"].draw(600, 2)
    frame = frame.assign(rerandomised=1 - frame.a1, a2=frame.a2.where(frame.a1 == 0))
    study = SCENARIOS["flat"].study()
    result = primum.learn(frame, study)
    embedded = [regime["name"] for regime in result.summary["regimes"] if regime["kind"] == "embedded"]
    assert embedded == ["a1 = no, then a2 = no", "a1 = no, then a2 = yes", "a1 = yes"]
    assert result.summary["dropped_modifiers"] == [[], ["a1"]]
    assert (result.policy.predict(frame.drop(columns="rerandomised")).recommend_2.isna() == frame.a1).all()
    study["stages"][1]["effect_modifiers"] = ["craving2", "a1"]
    with pytest.raises(primum.StudyError, match="'a1' is constant"):
        primum.learn(frame, study)


def test_a_second_randomisation_with_one_arm_is_refused():
    frame, study = OBSERVED.draw(400, 1), OBSERVED.study()
    with pytest.raises(primum.StudyError, match="practically always got it"):
        primum.learn(frame.assign(a2=frame.a2.where(frame.a1 == 0, 1)), study)


def test_a_kind_of_patient_never_given_the_second_treatment_is_unsupported():
    frame, study = OBSERVED.draw(3000, 1), OBSERVED.study() | {"folds": 2}
    result = primum.learn(frame.assign(a2=frame.a2.where(frame.age < 60, 0)), study)
    decisions = result.policy.predict(frame)
    assert not decisions[frame.age > 61][["recommend_2", "supported"]].any(axis=None)
    assert decisions[frame.age < 59].recommend_2.mean() > 0.5
    assert result.summary["without_overlap"][1] > 500
    with pytest.raises(primum.StudyError, match="practically always got it"):
        primum.learn(frame.assign(a2=frame.a2.where(frame.age < 60, 1)), study)


def test_poats_gives_its_four_means(trial_file):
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
    regimes = primum.learn(frame.dropna(subset="clean_visits2"), study).summary["regimes"]
    assert [round(regime["value"]["ipw"]["estimate"], 2) for regime in regimes[:4]] == [8.03, 7.78, 7.17, 7.64]
    with pytest.raises(primum.StudyError, match="not randomised again"):
        primum.learn(frame, study)


@pytest.mark.parametrize(("treatment", "covariate"), [("a1", "craving1"), ("a2", "craving2")])
def test_a_treatment_given_by_a_guideline_is_refused_whatever_its_stated_probability(treatment, covariate):
    frame = SCENARIOS["flat"].draw(800, 1)
    frame[treatment] = (frame[covariate] > 1).astype(int)
    with pytest.raises(primum.StudyError, match=f"(arms of|treatment|who got) '{treatment}'"):
        primum.learn(frame, SCENARIOS["flat"].study())


def test_printed_scores_with_bends_are_the_ones_applied():
    rng = np.random.default_rng(1)
    x, z, noise = rng.standard_normal((3, 3000))
    a1, a2 = rng.choice(["none", "A", "B"], (2, 3000))
    y = (a1 == "A") * (1 - x**2) + (a1 == "B") * x + (a2 == "A") * (2 * (abs(z) < 0.7) - 1) + noise
    frame = pd.DataFrame({"x": 50 + 10 * x, "z": z, "a1": a1, "a2": a2, "y": y})
    arms = {"control": ["none"], "arms": ["A", "B"], "probability": 1 / 3}
    stages = [{"treatment": {"column": a, **arms}, "covariates": [c]} for a, c in (("a1", "x"), ("a2", "z"))]
    result = primum.learn(frame, {"stages": stages, "outcome": {"column": "y"}, "folds": 2})
    texts = [rule["text"].partition("score. ")[2] for rule in result.summary["rules"]]
    first, second, otherwise = (
        np.argmax([by_hand(score.partition(": ")[2], frame) for score in text.split("; ")], axis=0) for text in texts
    )
    decisions = result.policy.predict(frame)
    assert "max(x − " in texts[0] and np.mean(first == np.argmax([0 * x, 1 - x**2, x], axis=0)) > 0.9
    assert (decisions.recommend_1 == first)[decisions.supported].all()
    assert (decisions.recommend_2 == np.where(decisions.arm_1 == a1, second, otherwise))[decisions.supported].all()


def test_codiacs_gives_its_eight_published_values(trial_file):
    frame = pd.read_csv(trial_file("codiacs.csv"))
    frame = frame.assign(p1=frame.A1.mean(), p2=frame.groupby(["A1", "O2"]).A2.transform("mean"))
    choices = product(["never", "always"], ["never", "O2 == 1", "O2 == 0", "always"])
    study = {
        "outcome": {"column": "Y"},
        "stages": [
            {"treatment": {"column": "A1", "probability": "p1"}, "covariates": []},
            {"treatment": {"column": "A2", "probability": "p2"}, "covariates": ["O2"]},
        ],
        "regimes": {", ".join(rules): list(rules) for rules in choices},
    }
    regimes = [regime for regime in primum.learn(frame, study).summary["regimes"] if regime["kind"] == "written"]
    values = [round(regime["value"]["ipw"]["estimate"], 2) for regime in regimes]
    assert values == [6.27, 3.33, 10.69, 7.76, 15.45, 9.46, 14.23, 8.24]
    assert (regimes[4]["followers"], regimes[4]["too_few"], regimes[4]["gain"]["assisted"]["low"]) == (7, True, None)


def test_responders_and_others_have_options_of_their_own():
    rng = np.random.default_rng(1)
    (x, noise), (a1, responded, coin) = rng.standard_normal((2, 3000)), rng.integers(2, size=(3, 3000))
    a2 = np.array(["stop", "continue", "switch", "add"])[2 * (1 - responded) + coin]
    y = (a2 == "continue") * 0.6 + (a2 == "add") * x + 0.3 * a1 + noise
    frame = pd.DataFrame({"a1": a1, "responded": responded, "x": x, "age": rng.normal(size=3000), "a2": a2, "y": y})
    later = {"column": "a2", "control": ["stop", "switch"], "arms": ["continue", "add"]}
    stages = [
        {"treatment": {"column": "a1", "probability": 0.5}, "covariates": ["age"]},
        {"treatment": later, "covariates": ["responded", "x"]},
    ]
    result = primum.learn(frame, {"stages": stages, "outcome": {"column": "y"}, "folds": 2})
    regimes, given = result.summary["regimes"][:-1], result.policy.predict(frame).arm_2
    assert regimes[7]["name"] == "a1 = yes, then a2 = continue (of stop/switch, continue) or add (of stop/switch, add)"
    for regime, (first, kept, _) in zip(regimes, product([0, 1], repeat=3), strict=True):
        assert all(abs(gain["estimate"] - 0.3 * (first + kept)) <= 3.5 * gain["se"] for gain in regime["gain"].values())
    assert np.mean(given == np.where(responded, "continue", np.where(x > 0, "add", "stop/switch"))) > 0.9


def test_where_the_control_was_never_offered_effects_are_against_the_first_arm_that_was():
    rng = np.random.default_rng(1)
    (age, x, noise), (a1, coin) = rng.standard_normal((3, 3000)), rng.integers(2, size=(2, 3000))
    a2 = np.array(["none", "A", "B"])[a1 + coin]
    y = (a2 == "A") * (0.5 - a1) + (a2 == "B") * (x - 0.5) + noise
    frame = pd.DataFrame({"age": age, "a1": a1, "x": x, "a2": a2, "y": y})
    stages = [
        {"treatment": {"column": "a1", "probability": 0.5}, "covariates": ["age"]},
        {"treatment": {"column": "a2", "control": ["none"], "arms": ["A", "B"]}, "covariates": ["x"]},
    ]
    result = primum.learn(frame, {"stages": stages, "outcome": {"column": "y"}, "folds": 2})
    regimes = result.summary["regimes"][:-1]
    assert [regime["name"].partition("a2 = ")[2] for regime in regimes] == ["none", "A", "A", "B"]
    for regime, truth in zip(regimes, [0, 0.5, -0.5, -0.5], strict=True):
        assert all(abs(gain["estimate"] - truth) <= 3.5 * gain["se"] for gain in regime["gain"].values())
    assert not any(regime["like_best"] for regime in regimes if regime["name"] != "a1 = no, then a2 = A")
    given = result.policy.predict(frame).arm_2
    assert np.mean(given == np.where((a1 == 1) & (x > 0), "B", "A")) > 0.95


def test_six_stages_of_four_arms_give_a_short_list_that_says_who_is_too_few():
    rng, names = np.random.default_rng(1), np.array(["none", "A", "B", "C"])
    arms, x, due = rng.integers(4, size=(6, 3000)), rng.standard_normal((6, 3000)), rng.random(3000) < 0.5
    arms[2] *= due
    frame = pd.DataFrame({f"a{k}": names[arms[k]] for k in range(6)} | {f"x{k}": x[k] for k in range(6)})
    frame = frame.assign(y=(arms == 2).sum(axis=0) + rng.normal(size=3000), due=1 * due, a2=frame.a2.where(due))
    treatment = {"control": ["none"], "arms": ["A", "B", "C"], "probability": 0.25}
    stages = [{"treatment": {"column": f"a{k}", **treatment}, "covariates": [f"x{k}"]} for k in range(6)]
    stages[2]["randomised"] = "due"
    summary = primum.learn(frame, {"stages": stages, "outcome": {"column": "y"}, "folds": 2}).summary
    embedded = summary["regimes"][:-1]
    assert len(embedded) <= 27 and not summary["every_embedded"] and len(summary["differences"]) < 30
    assert all(regime["too_few"] and regime["like_best"] and regime["name"].count("= B") >= 4 for regime in embedded)
    assert summary["verdict"] != "certified" and len(json.dumps(summary, allow_nan=False)) < 200_000
    assert [rule["text"] for rule in summary["rules"]] == ["Give B wherever it is open."] * 7


def test_an_outcome_and_a_harm_with_one_name_keep_their_coefficients_apart():
    study = SCENARIOS["capped"].study() | {"folds": 2}
    study["adverse_events"][0]["name"] = "outcome"
    rows = primum.learn(SCENARIOS["capped"].draw(500, 1), study).summary["coefficients"]
    assert len({(row["endpoint"], row["stage"], row["term"]) for row in rows}) == len(rows) >= 16
