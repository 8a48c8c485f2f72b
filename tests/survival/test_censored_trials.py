"""Real trials with censored times, against Kaplan–Meier and Aalen–Johansen figures computed from the same files."""

import pandas as pd
import pyreadstat
import pytest

import primum

HIV_BASELINE = "age wtkg hemo homo drugs karnof oprior z30 preanti race gender str2 symptom cd40 cd80"
PROSTATE_BASELINE = "stage age wt pf hx sbp dbp ekg hg sz sg ap bm"


def assert_near(estimate, expected, errors=1):
    assert abs(estimate["estimate"] - expected) < errors * estimate["se"]


@pytest.mark.parametrize(
    ("measure", "gains"),
    [("risk", [0.370 - 0.208, 0.370 - 0.213, 0.370 - 0.242]), ("mean_time", [93.1, 90.5, 74.7])],
)
def test_four_arms_of_actg_175(trial_file, measure, gains):
    outcome = {"column": "cens", "event": [1], "time": "days", "horizon": 1000, "event_is": "bad", "measure": measure}
    study = {
        "covariates": HIV_BASELINE.split(),
        "treatment": {"column": "arms", "control": [0], "arms": [1, 2, 3], "probability": 0.25},
        "outcome": outcome,
    }
    arms = primum.learn(pd.read_csv(trial_file("actg175.csv")), study).summary["arms"]
    for name, gain in zip("123", gains, strict=True):
        assert_near(arms[name]["gain"], gain)


def test_days_to_a_skin_event_in_the_cdisc_pilot(trial_file):
    doses = {"low": ["Xanomeline Low Dose"], "high": ["Xanomeline High Dose"]}
    outcome = {"column": "CNSR", "event": [0], "time": "AVAL", "horizon": 100, "event_is": "bad", "measure": "risk"}
    study = {
        "covariates": ["AGE", "SEX"],
        "treatment": {"column": "TRTP", "control": ["Placebo"], "arms": doses, "probability": 1 / 3, "ordered": True},
        "outcome": outcome,
    }
    arms = primum.learn(pyreadstat.read_xport(trial_file("cdisc/adtte.xpt"))[0], study).summary["arms"]
    assert_near(arms["low"]["gain"], 0.342 - 0.798)
    assert_near(arms["high"]["gain"], 0.342 - 0.908)


def test_four_doses_for_prostate_cancer_with_competing_deaths(trial_file):
    frame = pd.read_csv(trial_file("prostate.csv"))
    deaths = sorted(set(frame.status) - {"alive"})
    vascular = ["dead - heart or vascular", "dead - cerebrovascular", "dead - pulmonary embolus"]
    doses = ["0.2 mg estrogen", "1.0 mg estrogen", "5.0 mg estrogen"]
    timed = {"column": "status", "time": "dtime", "horizon": 60}
    harm = {"name": "vascular", "event": vascular, "competing": [cause for cause in deaths if cause not in vascular]}
    study = {
        "covariates": PROSTATE_BASELINE.split(),
        "treatment": {"column": "rx", "control": ["placebo"], "arms": doses, "probability": 0.25, "ordered": True},
        "outcome": timed | {"event": deaths, "event_is": "bad"},
        "adverse_events": [timed | harm | {"max_added_risk": 0.05}],
    }
    arms = primum.learn(frame, study).summary["arms"]
    for dose, months, risk in zip(doses, [33.7, 38.6, 33.9], [0.220, 0.222, 0.404], strict=True):
        assert_near(arms[dose]["gain"], months - 34.2)
        assert_near(arms[dose]["added_risk"]["vascular"], risk - 0.280)
