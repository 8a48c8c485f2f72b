"""The International Stroke Trial, where a copy is at hand."""

import pandas as pd
import pytest

import primum

HEPARIN = {
    "covariates": ["AGE", "SEX", "RSBP", "STYPE", "RATRIAL"],
    "treatment": {"column": "RXHEP", "treated": ["L", "M", "H"], "control": ["N"], "probability": 0.5},
    "outcome": {"column": ["ISC14", "NK14"], "goal": "minimize"},
    "adverse_events": [{"column": ["H14", "TRAN14"], "name": "bleed", "max_added_risk": 0.01}],
    "repeats": 1,
}


def test_treating_everyone_matches_the_trial(trial_file):
    policies = primum.learn(pd.read_csv(trial_file("ist.csv")), HEPARIN).summary["policies"]
    assert policies["treat_all"]["gain"]["estimate"] == pytest.approx(0.0090, abs=0.0013)
    assert policies["treat_all"]["added_risk"]["bleed"]["estimate"] == pytest.approx(0.0172, abs=0.0009)
    assert policies.get("candidate", policies["recommended"])["added_risk"]["bleed"]["upper"] <= 0.01


def test_a_policy_from_one_country_is_evaluated_on_the_others(trial_file):
    trial = pd.read_csv(trial_file("ist.csv"))
    learned = primum.learn(trial, HEPARIN | {"subset": {"COUNTRY": ["UK"]}, "require_benefit": False})
    others = trial[trial.COUNTRY != "UK"]
    summary = primum.evaluate(learned.policy, others, HEPARIN)
    treated = others[learned.policy.predict(others).recommend == 1]
    rates = (treated.H14 | treated.TRAN14).groupby(treated.RXHEP != "N").mean()
    risk = summary["policies"]["recommended"]["added_risk"]["bleed"]
    assert risk["estimate"] == pytest.approx(
        (rates[True] - rates[False]) * len(treated) / len(others), abs=risk["se"] / 2
    )
