"""Real trials, where a copy is at hand."""

import pandas as pd
import pytest

import primum

QUICK = {"repeats": 1, "grid": {"beta": [0]}}
HEPARIN = QUICK | {
    "covariates": ["AGE", "SEX", "RSBP", "STYPE", "RATRIAL"],
    "treatment": {"column": "RXHEP", "treated": ["L", "M", "H"], "control": ["N"], "probability": 0.5},
    "outcome": {"column": ["ISC14", "NK14"], "goal": "minimize"},
    "adverse_events": [{"column": ["H14", "TRAN14"], "name": "bleed", "max_added_risk": 0.01}],
}
DOSES = {"column": "RXHEP", "control": ["N"], "arms": {"low": ["L"], "medium": ["M", "H"]}, "probability": 0.25}
ACTG = QUICK | {
    "covariates": ["age", "wtkg", "hemo", "homo", "drugs", "karnof", "preanti", "race", "gender", "symptom", "cd40"],
    "outcome": {"column": "cd420"},
}


def test_pooled_heparin_is_over_the_cap_and_the_rule_treats_a_part(trial_file):
    summary = primum.learn(pd.read_csv(trial_file("ist.csv")), HEPARIN | {"require_benefit": False}).summary
    everyone, rule = summary["policies"]["treat_all"], summary["policies"]["recommended"]
    assert everyone["gain"]["estimate"] == pytest.approx(0.0090, abs=0.0013)
    assert everyone["added_risk"]["bleed"]["estimate"] == pytest.approx(0.0172, abs=0.0009)
    assert 0.25 < rule["treated_share"] < 0.75
    assert 0.009 < rule["added_risk"]["bleed"]["upper"] <= 0.01
    assert not summary["personalisation"]["shown"]


def test_heparin_by_dose_gives_the_low_dose(trial_file):
    summary = primum.learn(pd.read_csv(trial_file("ist.csv")), HEPARIN | {"treatment": DOSES}).summary
    for name, patients, strokes, bleeds in (("low", 4861, 128, 64), ("medium", 4856, 155, 180)):
        gain, risk = summary["arms"][name]["gain"], summary["arms"][name]["added_risk"]["bleed"]
        assert gain["estimate"] == pytest.approx(370 / 9718 - strokes / patients, abs=gain["se"] / 2)
        assert risk["estimate"] == pytest.approx(bleeds / patients - 77 / 9718, abs=risk["se"] / 2)
    assert summary["verdict"] == "certified"
    assert summary["policies"]["recommended"]["arm_shares"]["low"] > 0.5


def test_a_policy_from_one_country_is_evaluated_on_the_others(trial_file):
    trial = pd.read_csv(trial_file("ist.csv"))
    learned = primum.learn(trial, HEPARIN | {"subset": {"COUNTRY": ["UK"]}, "require_benefit": False})
    others = trial[trial.COUNTRY != "UK"]
    summary = primum.evaluate(learned.policy, others, HEPARIN)
    treated = others[learned.policy.predict(others).recommend == 1]
    rates = (treated.H14 | treated.TRAN14).groupby(treated.RXHEP != "N").mean()
    risk = summary["policies"]["recommended"]["added_risk"]["bleed"]
    assert len(treated) > 500
    assert risk["estimate"] == pytest.approx(
        (rates[True] - rates[False]) * len(treated) / len(others), abs=risk["se"] / 2
    )


@pytest.mark.parametrize("cap", [0.005, 0.03])
def test_didanosine_is_better_and_safer_for_everyone(trial_file, cap):
    study = ACTG | {
        "subset": {"arms": [0, 3]},
        "treatment": {"column": "arms", "treated": [3], "control": [0], "probability": 0.5},
        "adverse_events": [{"column": "offtrt", "max_added_risk": cap}],
    }
    summary = primum.learn(pd.read_csv(trial_file("actg175.csv")), study).summary
    assert summary["policies"]["recommended"]["treated_share"] >= 0.75


def test_four_arms_agree_with_the_trials_own_table(trial_file):
    trial = pd.read_csv(trial_file("actg175.csv"))
    study = ACTG | {
        "treatment": {"column": "arms", "arms": [1, 2, 3], "control": [0], "probability": 0.25},
        "adverse_events": [{"column": "offtrt", "max_added_risk": 0.03}],
    }
    summary, means = primum.learn(trial, study).summary, trial.groupby("arms")[["cd420", "offtrt"]].mean()
    for arm in (1, 2, 3):
        gain, risk = summary["arms"][str(arm)]["gain"], summary["arms"][str(arm)]["added_risk"]["offtrt"]
        assert gain["estimate"] == pytest.approx(means.cd420[arm] - means.cd420[0], abs=1.5 * gain["se"])
        assert risk["estimate"] == pytest.approx(means.offtrt[arm] - means.offtrt[0], abs=risk["se"] / 2)
    assert summary["policies"]["recommended"]["arm_shares"]["1"] > 0.75


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_regime_that_seven_patients_followed_is_not_certified(trial_file, seed):
    stages = [{"treatment": {"column": "A1"}, "covariates": []}, {"treatment": {"column": "A2"}, "covariates": ["O2"]}]
    study = {"stages": stages, "outcome": {"column": "Y"}, "seed": seed}
    assert primum.learn(pd.read_csv(trial_file("codiacs.csv")), study).summary["verdict"] != "certified"
