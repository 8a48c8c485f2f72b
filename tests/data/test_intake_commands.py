import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import SETTINGS, STAGES, WRITERS, cohort_of, refusal, trial, with_cell

import primum
from primum import StudyError, commands
from primum.data.clean import clean
from primum.data.study_table import read_study_tables, study_decisions
from primum.policies.policy_file import save_policy
from primum.study.study_file import parse_study, parse_study_file, read_study_file

TRIAL = trial(400).assign(score=lambda frame: (frame["score"] + 2 * (frame["arm"] == "active")).round(3))
LOOSE = SETTINGS | {"adverse_events": [{"column": "bleed", "max_added_risk": 0.5}]}
FILES = {"data": "trial.csv", "output": "results"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRIAL.to_csv("trial.csv", index=False)


@pytest.fixture(scope="module", params=[LOOSE, STAGES | {"id": "patient"}], ids=["one decision", "two decisions"])
def learned(request):
    return request.param, primum.learn(TRIAL, request.param)


def checked(settings):
    Path("study.yaml").write_text(json.dumps(settings))
    return re.sub(" +", " ", commands.check("study.yaml"))


def test_check_prints_what_a_run_would_use():
    text, active = checked(SETTINGS | FILES), TRIAL[TRIAL["arm"] == "active"]
    assert "Rows: 400 read, 400 used" in text
    assert f"arm = active {len(active)} mean {active['score'].mean():.4g} {active['bleed'].sum()} events" in text
    assert f"body_weight number {TRIAL['body_weight'].isna().sum()} 0" in text and "smoker yes/no" in text
    assert f"not randomised again {(TRIAL['again'] == 0).sum()}" in checked(STAGES | FILES)


def test_check_gives_the_faults_of_settings_and_data_together():
    faulty = {"fold": 3, "covariates": ["agee", "score"], "adverse_events": [{"column": "bleed", "max_added_risk": 5}]}
    with pytest.raises(StudyError) as caught:
        checked(SETTINGS | FILES | faulty)
    parts = ["study.yaml has 4 faults", "'folds'", "write 0.05", "is the outcome", "In trial.csv: There is no column"]
    assert all(part in str(caught.value) for part in parts)


def test_init_writes_a_study_that_runs_once_it_is_filled_in():
    with_cell(TRIAL, "site", "Only One").rename(columns={"age": "age: #1"}).to_csv("odd name.csv", index=False)
    commands.init("odd name.csv")
    text = Path("study.yaml").read_text("utf-8")
    assert "text: 'Besançon', 'Orléans', 'Saint Étienne'\n" in text and "00001" not in text
    with pytest.raises(StudyError, match="The key `column` is missing in `treatment`"):
        commands.check("study.yaml")
    for column in ("again", "score", "bleed"):
        text = text.replace("column:\n", f"column: {column}\n", 1)
    text = text.replace("max_added_risk:", "max_added_risk: 0.1").replace("goal: ", "goal: maximize")
    text = text.replace('# - "age', '- "age')
    Path("study.yaml").write_text(text, "utf-8")
    assert commands.check("study.yaml").endswith("No faults found.")
    assert read_study_file("study.yaml").study.stages[0].covariates == ("age: #1",)
    with pytest.raises(StudyError, match="study.yaml already exists"):
        commands.init("trial.csv")


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_decisions(learned, suffix):
    save_policy(learned[1].policy, "policy.json")
    WRITERS[suffix](TRIAL, Path(f"new.{suffix}"))
    commands.predict("policy.json", f"new.{suffix}", "decisions.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("decisions.parquet"), learned[1].policy.predict(TRIAL))


def test_a_file_gives_the_summary_that_its_frame_does(learned):
    TRIAL.to_excel("trial.xlsx", index=False)
    frame, _ = read_study_tables(parse_study_file(learned[0] | FILES | {"data": "trial.xlsx"}))
    assert primum.learn(frame, learned[0]).summary == learned[1].summary


def test_predict_says_who_is_unlike_those_studied(learned):
    save_policy(learned[1].policy, "policy.json")
    with_cell(TRIAL.head(5), "age", 400).to_csv("new.csv", index=False)
    said = commands.predict("policy.json", "new.csv", "out/decisions.csv")
    decisions = pd.read_csv("out/decisions.csv", dtype={"patient": str})
    assert decisions["patient"].tolist() == TRIAL["patient"].head(5).tolist()
    assert decisions["supported"].tolist() == [True, True, True, False, True] and decisions.iloc[3, 1] == 0
    assert "no recommendation: keep current care" in said
    with pytest.raises(StudyError, match="is an input"):
        commands.predict("policy.json", "new.csv", "new.csv")


def test_unreadable_rows_outside_the_study_are_unsupported(learned):
    policy, frame = learned[1].policy, with_cell(with_cell(TRIAL, "arm", "third"), "age", "<5")
    decisions = study_decisions(policy.predict, frame, np.delete(np.arange(400), 3), policy.id)
    pd.testing.assert_frame_equal(decisions.drop(index=3), policy.predict(TRIAL).drop(index=3))
    assert decisions.iloc[3, :2].tolist() == ["00003", 0] and not decisions["supported"][3]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_predict_replaces_its_own_decisions_and_no_other_file(learned, suffix):
    save_policy(learned[1].policy, "policy.json")
    target = Path(f"out.{suffix}")
    for _ in range(2):
        commands.predict("policy.json", "trial.csv", target)
    for mine in (TRIAL, learned[1].policy.predict(TRIAL).assign(my_note="seen")):
        WRITERS[suffix](mine, target)
        before = target.read_bytes()
        with pytest.raises(StudyError, match="exists, and is not a table of decisions"):
            commands.predict("policy.json", "trial.csv", target)
        assert target.read_bytes() == before


def test_evaluate_replaces_its_own_files_and_no_other():
    save_policy(primum.learn(TRIAL, LOOSE).policy, "policy.json")
    trial(400, seed=1).to_csv("second.csv", index=False)
    Path("study.yaml").write_text(json.dumps(LOOSE | FILES | {"data": "second.csv"}))
    commands.evaluate("policy.json", "study.yaml")
    (picture := Path("results/evaluation/figures/mine.svg")).parent.mkdir(exist_ok=True)
    picture.write_text("mine")
    commands.evaluate("policy.json", "study.yaml")
    Path("results/evaluation/report.html").write_text("mine")
    with pytest.raises(StudyError, match="holds report.html, which Primum did not write"):
        commands.evaluate("policy.json", "study.yaml")
    assert picture.read_text() == Path("results/evaluation/report.html").read_text() == "mine"


def test_a_last_patient_whose_operation_is_total_gets_a_decision():
    frame = TRIAL.assign(site=np.where(TRIAL["age"] % 2, "Total", "Partial"))
    save_policy(primum.learn(frame, LOOSE | {"covariates": ["site", "age"]}).policy, "policy.json")
    Path("new.csv").write_text("site,age\nPartial,25\nPartial,35\nTotal,60\n")
    assert "for 3 patients" in commands.predict("policy.json", "new.csv", "decisions.csv")


def test_a_first_treatment_that_the_study_left_out_is_unsupported():
    frame = with_cell(TRIAL, "arm", "third", range(30))
    policy = primum.learn(frame, STAGES | {"subset": {"arm": ["active", "placebo"]}}).policy
    decisions = policy.predict(frame)
    assert not decisions["supported"][:30].any() and decisions["supported"][30:].mean() > 0.9


def test_init_leaves_the_goal_to_the_user_and_suggests_arms_and_times():
    frame = with_cell(TRIAL, "arm", "third", range(30)).rename(columns={"score": "AVAL", "bleed": "CNSR"})
    frame.to_csv("adtte.csv", index=False)
    commands.init("adtte.csv")
    text = Path("study.yaml").read_text("utf-8")
    assert "# arm has [active, placebo, third]: make one the `control`, and the rest `arms`" in text
    assert all(f"  # {key}" in text for key in ("column: CNSR", "event: [0]", "time: AVAL", "horizon:", "event_is:"))
    for column in ("again", "AVAL", "CNSR"):
        text = text.replace("column:\n", f"column: {column}\n", 1)
    Path("study.yaml").write_text(text.replace("risk:", "risk: 0.1").replace("# - age", "- age"), "utf-8")
    with pytest.raises(StudyError, match="`outcome.goal` is empty"):
        commands.check("study.yaml")


def test_check_sees_deaths_in_a_column_that_the_study_does_not_name():
    died = np.arange(400) % 8 == 0
    TRIAL.assign(score=TRIAL["score"].mask(died), died=died).to_csv("trial.csv", index=False)
    with pytest.raises(StudyError, match="who died, by column 'died'"):
        checked(SETTINGS | FILES)


def test_predict_says_why_a_later_decision_is_withheld():
    frame = TRIAL.assign(craving=TRIAL["craving"].fillna(0.5))
    save_policy(primum.learn(frame, STAGES).policy, "policy.json")
    frame.drop(columns=["again", "second"]).to_csv("new.csv", index=False)
    assert "Add the column 'again' to say who is due" in commands.predict("policy.json", "new.csv", "decisions.csv")


def test_predict_needs_every_column():
    save_policy(primum.learn(TRIAL, LOOSE).policy, "policy.json")
    TRIAL.drop(columns="age").to_csv("new.csv", index=False)
    with pytest.raises(StudyError, match="new.csv: There is no column 'age'"):
        commands.predict("policy.json", "new.csv", "decisions.csv")
    assert not Path("decisions.csv").exists()


def test_a_policy_survives_saving_and_a_change_of_line_ends(learned):
    save_policy(learned[1].policy, "policy.json")
    saved = Path("policy.json").read_bytes()
    Path("policy.json").write_bytes(saved.replace(b"\n", b"\r\n"))
    assert primum.load_policy("policy.json") == learned[1].policy
    save_policy(primum.load_policy("policy.json"), "policy.json")
    assert Path("policy.json").read_bytes() == saved


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "is damaged: it is not whole JSON"),
        (lambda text: text.replace('"patient"', '"record"'), "is damaged: its contents do not match its checksum"),
        (
            lambda text: re.sub(r'format": \d', 'format": 99', text),
            "has format 99; this release reads up to .* Upgrade",
        ),
        (lambda text: '{"verdict": "certified"}', "is not a Primum policy"),
    ],
)
def test_damaged_and_later_policies_are_refused(learned, damage, message):
    save_policy(learned[1].policy, "policy.json")
    Path("policy.json").write_text(damage(Path("policy.json").read_text()))
    with pytest.raises(StudyError, match=f"policy.json: .*{message}"):
        primum.load_policy("policy.json")


def test_the_stroke_trial_is_read_unedited(trial_file):
    settings = {
        "data": trial_file("ist.csv"),
        "output": "results",
        "covariates": ["AGE", "SEX", "RSBP", "STYPE", "RATRIAL", "RDEF1", "COUNTRY"],
        "treatment": {"column": "RXHEP", "treated": ["L", "M", "H"], "control": "N", "probability": 0.5},
        "outcome": {"column": "OCCODE", "event": [1, 2], "missing": [0, 9], "goal": "minimize"},
        "adverse_events": [{"column": ["H14", "TRAN14"], "max_added_risk": 0.01}],
        "cluster": "HOSPNUM",
    }
    frame, _ = read_study_tables(parse_study_file(settings))
    cohort = clean(frame, parse_study(settings))
    outcome, bleed = (measurement.values for measurement in cohort.measurements)
    assert (len(cohort), np.isnan(outcome).sum(), np.nansum(outcome)) == (19_435, 150, 12_125)
    assert (bleed @ cohort.decisions[0].arm, cohort.sampling.cluster.max()) == (244, 465)
    british = clean(frame, parse_study(settings | {"subset": {"COUNTRY": ["UK"]}}))
    assert (len(british), british.account["ignored_covariates"]) == (6_257, {"COUNTRY": "constant"})


def test_the_opioid_trial_is_refused_whole_and_read_where_it_has_outcomes(trial_file):
    frame = pd.read_csv(trial_file("poats.csv"))
    stages = [
        {"treatment": {"column": f"counselling{stage}", "treated": "EMM", "control": "SMM"}, "covariates": names}
        for stage, names in ((1, ["age", "race", "marital"]), (2, ["visits1", "days_to_phase2"]))
    ]
    settings = {"outcome": {"column": "clean_visits2"}, "stages": stages}
    assert "blank for all 135 patients with counselling1 = SMM who were not randomised" in refusal(frame, settings)
    assert len(cohort_of(frame.dropna(subset="clean_visits2"), settings)) == 360
