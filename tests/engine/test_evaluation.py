import json

import numpy as np
import pytest

import primum
from primum.cli import main
from primum.policies.policy_file import save_policy
from primum.simulate import SCENARIOS, Population

SCENARIO = SCENARIOS["planted"]
STUDY = SCENARIO.study() | {"repeats": 1}


@pytest.fixture(scope="module")
def policy():
    return primum.learn(SCENARIO.draw(3000, 1), STUDY).policy


def test_estimates_are_near_the_truth(policy):
    truth = Population(SCENARIO, 20_000).score(policy)
    summary = primum.evaluate(policy, SCENARIO.draw(8000, 2), STUDY)
    gain, risk = summary["policies"]["recommended"]["gain"], summary["policies"]["recommended"]["added_risk"]["harm"]
    assert summary["verdict"] == "confirmed"
    assert abs(gain["estimate"] - truth.gain) < 3 * gain["se"]
    assert abs(risk["estimate"] - truth.added["harm"]) < 3 * risk["se"]


def test_a_different_population_and_a_broken_cap_are_reported(policy):
    frame = SCENARIO.draw(4000, 3).query("x3 > 0.5")
    summary = primum.evaluate(policy, frame.assign(harm=frame.treated), STUDY)
    assert summary["verdict"] == "limits_not_shown"
    assert "above the cap on harm" in summary["message"]
    assert [row["input"] for row in summary["populations"] if abs(row["standardised_difference"]) > 0.2] == ["x3"]


def test_patients_who_cannot_be_assessed_count_as_harmed(policy):
    frame = SCENARIO.draw(4000, 4)
    summary = primum.evaluate(policy, frame.assign(treated=np.where(frame.x1 > 0.8, 0, frame.treated)), STUDY)
    blind = (policy.predict(frame).recommend * (frame.x1 > 0.8)).mean()
    assert blind > 0.1 and summary["unassessed_share"] == pytest.approx(blind, abs=0.005)
    assert summary["verdict"] == "limits_not_shown"


def test_among_the_treated_they_also_dilute_a_fall_in_risk(policy):
    frame = SCENARIO.draw(4000, 4)
    treated = np.where(frame.x1 > 0.8, 0, frame.treated)
    harm = (1 - treated) * (np.random.default_rng(4).random(4000) < 0.5)
    study = STUDY | {"adverse_events": [{"column": "harm", "max_added_risk": 0.05, "among": "treated"}]}
    summary = primum.evaluate(policy, frame.assign(treated=treated, harm=harm), study)
    entry = summary["policies"]["recommended"]
    blind = summary["unassessed_share"] / entry["treated_share"]
    assert entry["added_risk"]["harm"]["upper"] == pytest.approx(blind - 0.5 * (1 - blind), abs=0.08)
    assert summary["verdict"] == "limits_not_shown"


def test_the_patients_that_it_was_learned_on_are_refused(policy):
    frame = SCENARIO.draw(3000, 1)
    for again in (frame, frame.sample(2990, random_state=1)):
        with pytest.raises(primum.StudyError, match="learned on these very patients"):
            primum.evaluate(policy, again, STUDY)


def test_a_study_of_another_shape_is_refused(policy):
    frame, smart = SCENARIO.draw(500, 5), SCENARIOS["alcohol"]
    with pytest.raises(primum.StudyError, match="same goal"):
        primum.evaluate(policy, frame, STUDY | {"outcome": {"column": "outcome", "goal": "minimize"}})
    with pytest.raises(primum.StudyError, match="names as control"):
        primum.evaluate(policy, frame, STUDY | {"treatment": {"column": "treated", "treated": [0], "control": [1]}})
    with pytest.raises(primum.StudyError, match="1 decision"):
        primum.evaluate(policy, smart.draw(300, 1), smart.study())


def test_two_decisions():
    scenario = SCENARIOS["alcohol"]
    policy = primum.learn(scenario.draw(1500, 1), scenario.study()).policy
    summary = primum.evaluate(policy, scenario.draw(4000, 2), scenario.study())
    gain = summary["policies"]["recommended"]["gain"]
    assert abs(gain["estimate"] - Population(scenario, 20_000).score(policy).gain) < 3 * gain["se"]


def test_the_command_writes_a_summary_and_a_report(policy, tmp_path, capsys):
    frame = SCENARIO.draw(2000, 6)
    frame.to_csv(tmp_path / "new.csv", index=False)
    save_policy(policy, tmp_path / "policy.json")
    paths = {"data": str(tmp_path / "new.csv"), "output": str(tmp_path / "out")}
    (tmp_path / "study.yaml").write_text(json.dumps(STUDY | paths))
    main(["evaluate", str(tmp_path / "policy.json"), str(tmp_path / "study.yaml")])
    summary = json.loads((tmp_path / "out/evaluation/summary.json").read_text("utf-8"))
    assert summary == primum.evaluate(policy, frame, STUDY)
    assert summary["message"] in capsys.readouterr().out
    assert (tmp_path / "out/evaluation/report.html").stat().st_size > 0


def test_the_same_patients_are_recognised_by_text_inputs_alone():
    frame = SCENARIOS["registry"].draw(1500, 1)
    frame["smoker"] = frame.smoker.map({"yes": "current", "no": "never"})
    study = SCENARIOS["registry"].study() | {"covariates": ["kind", "smoker"], "repeats": 1, "grid": {"beta": [0]}}
    with pytest.raises(primum.StudyError, match="learned on these very patients"):
        primum.evaluate(primum.learn(frame, study).policy, frame.sample(frac=1, random_state=1), study)


def test_an_independent_trial_with_the_same_share_of_women_is_not_taken_for_the_first():
    def trial(seed):
        frame = SCENARIOS["plain"].draw(600, seed).assign(sex=["F", "M"] * 300)
        return frame.assign(outcome=frame.outcome + frame.treated)

    study = SCENARIOS["plain"].study() | {"covariates": ["sex"], "repeats": 1, "grid": {"beta": [0]}}
    assert primum.evaluate(primum.learn(trial(1), study).policy, trial(2), study)["populations"]


def test_a_rule_that_treats_a_seldom_treated_kind_is_not_confirmed(policy):
    frame = SCENARIO.draw(4000, 7)
    seldom = (frame.x1 > 0.85) & (np.random.default_rng(7).random(4000) > 0.02)
    study = STUDY | {"treatment": {"column": "treated"}}
    summary = primum.evaluate(policy, frame.assign(treated=frame.treated.mask(seldom, 0), harm=0), study)
    assert summary["unassessed_share"] > 0.08
    assert summary["verdict"] == "limits_not_shown"


def test_arms_are_matched_by_name_whatever_their_order():
    scenario = SCENARIOS["planted_arms"]
    study = scenario.study() | {"repeats": 1, "grid": {"beta": [0]}}
    policy, frame = primum.learn(scenario.draw(2000, 1), study).policy, scenario.draw(3000, 2)
    turned = study | {"treatment": study["treatment"] | {"arms": study["treatment"]["arms"][::-1]}}
    gains = [primum.evaluate(policy, frame, keys)["policies"]["recommended"]["gain"] for keys in (study, turned)]
    assert gains[0]["estimate"] == pytest.approx(gains[1]["estimate"], abs=gains[0]["se"])
    assert abs(gains[0]["estimate"] - Population(scenario, 20_000).score(policy).gain) < 3 * gains[0]["se"]
