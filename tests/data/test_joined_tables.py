"""Endpoints from other tables, and a submission's own folder."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import SETTINGS, trial, with_cell

import primum
from primum import StudyError, commands
from primum.data.clean import clean
from primum.data.cohort import EVENT
from primum.data.sources import files_read
from primum.data.study_table import read_study_tables
from primum.study.study_file import parse_study, parse_study_file, read_study_file

TRIAL = trial()
MAIN = TRIAL.drop(columns=["score", "bleed"])
# Long and shuffled, with identifiers that lost their zeros, and without the first patient.
VISITS = pd.concat(
    pd.DataFrame({"patient": range(200), "week": week, "value": TRIAL["score"] + week}).iloc[1:] for week in (0, 8)
).sample(frac=1, random_state=0)
EVENTS = pd.concat(
    [TRIAL.loc[TRIAL["bleed"] == 1, ["patient"]].assign(term="Bleeding")] * 2 + [TRIAL[["patient"]].assign(term="Rash")]
).reset_index(drop=True)
OUTCOME = {"data": "visits.csv", "where": {"week": [0]}, "column": "value"}
HARM = {"data": "events.csv", "where": {"term": ["bleeding"]}, "name": "bleed", "max_added_risk": 0.05}


def joined(outcome=OUTCOME, harm=HARM, main=MAIN, events=EVENTS):
    study = parse_study(SETTINGS | {"outcome": outcome, "adverse_events": [harm]})
    return clean(main, study, {"visits.csv": VISITS, "events.csv": events})


def test_a_join_gives_each_patient_their_own_values_and_changes_no_input():
    before = MAIN.copy()
    outcome, harm = (measurement.values for measurement in joined().measurements)
    np.testing.assert_array_equal(outcome, [np.nan, *TRIAL["score"][1:]])
    np.testing.assert_array_equal(harm, TRIAL["bleed"])
    assert MAIN.equals(before) and not MAIN.attrs


def test_two_endpoints_may_share_a_column():
    later = {"data": "visits.csv", "where": {"week": [8]}, "column": "value", "name": "late", "max_added_mean": 1}
    outcome, harm = (measurement.values[1:] for measurement in joined(harm=later).measurements)
    np.testing.assert_allclose(harm - outcome, 8)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outcome": OUTCOME | {"where": {"week": [0, 8]}}}, "visits.csv: 'value' needs one row a patient"),
        ({"outcome": OUTCOME | {"where": {"week": [4]}}}, "`where` asks for '4' in column 'week', but no row has it"),
        ({"harm": HARM | {"where": {"term": ["Rash", "bleding"]}}}, "'bleding' .* Did you mean 'Bleeding'"),
        ({"harm": HARM | {"where": {"term": ["Bleeding"], "patient": ["x"]}}}, "asks for 'x'"),
        ({"harm": HARM | {"where": {"trem": ["Rash"]}}}, "events.csv: There is no column 'trem'"),
        ({"harm": HARM | {"data": "other.csv"}}, "needs `tables={'other.csv': frame}`"),
        (
            {"events": with_cell(EVENTS, "patient", "P-7")},
            "matches no patient of the main table in 1 row, first in row 4",
        ),
        ({"main": with_cell(MAIN, "patient", None)}, "'patient' is blank or repeated in 1 row"),
    ],
)
def test_a_join_that_could_lose_events_is_refused(changes, message):
    with pytest.raises(StudyError, match=message):
        joined(**changes)


def test_conditions_that_no_row_meets_at_once_are_refused():
    events = EVENTS.assign(serious=np.where(EVENTS["term"] == "Rash", "Y", "N"))
    with pytest.raises(StudyError, match="No row meets `where` in 'term', 'serious' at once"):
        joined(harm=HARM | {"where": {"term": ["Bleeding"], "serious": ["Y"]}}, events=events)


def test_files_give_what_frames_do(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MAIN.to_excel("main.xlsx", index=False, sheet_name="Patients")
    VISITS.to_csv("visits.csv", index=False)
    EVENTS.to_csv("events.csv", index=False)
    keys = {"data": "main.xlsx", "sheet": "Patients", "output": "out", "outcome": OUTCOME, "adverse_events": [HARM]}
    study_file = parse_study_file(SETTINGS | keys)
    frame, tables = read_study_tables(study_file)
    assert clean(frame, study_file.study, tables).account == joined().account
    assert [path.name for path in files_read(study_file)] == ["main.xlsx", "visits.csv", "events.csv"]


def test_a_submission_is_analysed_as_it_comes(trial_file, tmp_path):
    folder = trial_file("cdisc/adsl.xpt").parent
    score = {"data": f"{folder}/adcibc.xpt", "where": {"AVISIT": ["Week 24"], "ANL01FL": ["Y"]}, "column": "AVAL"}
    skin = {"data": f"{folder}/adae.xpt", "where": {"TRTEMFL": ["Y"], "CQ01NAM": ["DERMATOLOGIC EVENTS"]}}
    timed = {"data": f"{folder}/adtte.xpt", "column": "CNSR", "event": [0], "time": "AVAL", "horizon": 100}
    arms = {"low": ["Xanomeline Low Dose"], "high": ["Xanomeline High Dose"]}
    settings = {
        "data": f"{folder}/adsl.xpt",
        "output": str(tmp_path / "results"),
        "id": "USUBJID",
        "covariates": ["AGE", "SEX", "BMIBL", "MMSETOT"],
        "treatment": {"column": "TRT01P", "control": ["Placebo"], "arms": arms, "probability": 1 / 3},
        "outcome": score | {"goal": "minimize"},
        "adverse_events": [
            {"column": "DSRAEFL", "blank_means": "no", "max_added_risk": 0.1},
            skin | {"name": "skin", "max_added_risk": 0.15},
            timed | {"name": "skin by day 100", "max_added_risk": 0.15},
        ],
    }
    (path := tmp_path / "study.yaml").write_text(json.dumps(settings))
    frame, tables = read_study_tables(study_file := read_study_file(path))
    cohort = clean(frame, study_file.study, tables)
    arm, (scores, stopped, rash, times) = cohort.decisions[0].arm, cohort.measurements
    assert np.bincount(arm).tolist() == [86, 84, 84]
    assert pd.Series(scores.values).groupby(arm).mean().round(2).tolist() == [4.29, 4.19, 4.32]
    assert np.bincount(arm, stopped.values).tolist() == [8, 44, 40]
    assert np.bincount(arm, rash.values).tolist() == np.bincount(arm, times.status == EVENT).tolist() == [29, 62, 61]
    assert cohort.labels["BMIBL"].name == "Baseline BMI (kg/m^2)"
    summary = primum.learn(frame, settings, tables).summary
    assert summary["verdict"] != "certified"
    assert summary["arms"]["high"]["added_risk"]["skin"]["estimate"] == pytest.approx(61 / 84 - 29 / 86, abs=0.04)
    by_day_100 = summary["arms"]["low"]["added_risk"]["skin by day 100"]["estimate"]
    assert by_day_100 == pytest.approx(0.798 - 0.342, abs=0.05)


def test_init_drafts_a_working_study_from_a_submission(trial_file, tmp_path):
    commands.init(trial_file("cdisc/adsl.xpt").parent, path := tmp_path / "study.yaml")
    study = read_study_file(path).study
    assert study.stages[0].treatment.names == ("Placebo", "Xanomeline Low Dose", "Xanomeline High Dose")
    assert (study.outcome.time, study.outcome.event, study.outcome.event_is) == ("AVAL", ("0",), "bad")
    assert commands.check(path).endswith("No faults found.") and "01-701" not in path.read_text()


@pytest.mark.parametrize(("parameter", "direction"), [("Overall survival", "bad"), ("Time to first response", "")])
def test_init_leaves_open_a_direction_that_the_name_does_not_give(tmp_path, monkeypatch, parameter, direction):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StudyError, match="needs one ADaM subject table"):
        commands.init(".")
    subjects = pd.DataFrame({"USUBJID": TRIAL["patient"], "TRT01P": TRIAL["arm"], "AGE": TRIAL["age"]})
    subjects.to_csv("adsl.csv", index=False)
    times = {"PARAMCD": "T", "PARAM": parameter, "AVAL": TRIAL["score"].abs(), "CNSR": TRIAL["bleed"]}
    subjects[["USUBJID"]].assign(**times).to_csv("adtte.csv", index=False)
    commands.init(".")
    assert f"event_is: {direction} # CHECK" in " ".join(Path("study.yaml").read_text().split()).replace(": #", ":  #")
