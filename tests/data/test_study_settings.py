import copy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import SETTINGS, STAGES

from primum import StudyError
from primum.study.roles import columns_of
from primum.study.schema import schema
from primum.study.settings import Learner, Study
from primum.study.study_file import parse_read_options, parse_study, parse_study_file, read_study_file
from primum.study.syntax import rule_columns

STUDY_FILE = """\
data: trial.csv
output: results
covariates: [age, 010]
treatment: {column: arm, treated: [Yes, 010, 1.10], control: No, probability: 0.50}
outcome: {column: score, goal: Minimise}
adverse_events:
  - {column: [bleed, stroke], max_added_risk: 5e-2}
require_benefit: no
cluster:
learners: {outcome: [spline, {estimator: sklearn.svm.SVR, params: {C: 2, kernel: rbf, shrinking: false, gamma: "1"}}]}
"""


@pytest.fixture
def study_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("trial.csv").touch()
    return tmp_path / "study.yaml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_kept_as_typed(study_path, encoding):
    study_path.write_text(STUDY_FILE, encoding)
    read = read_study_file(study_path)
    study, stage = read.study, read.study.stages[0]
    assert stage.covariates == ("age", "010")
    assert [arm.levels for arm in stage.treatment.arms] == [("No",), ("Yes", "010", "1.10")]
    assert stage.treatment.names == ("No", "Yes/010/1.10")
    assert (stage.treatment.probability, study.caps, study.goal) == ((0.5,), (0.05,), "minimize")
    assert (study.require_benefit, study.cluster, study.adverse_events[0].name) == (False, None, "bleed or stroke")
    params = {"C": 2, "kernel": "rbf", "shrinking": False, "gamma": "1"}
    assert study.learners.outcome == (Learner(estimator="spline"), Learner(estimator="sklearn.svm.SVR", params=params))
    assert read.data == study_path.with_name("trial.csv").resolve()
    assert parse_study_file(read.settings) == read


def test_python_callers_may_pass_numpy_values_and_tuples():
    given = SETTINGS | {"seed": np.int64(7), "covariates": np.array(["age"]), "grid": {"beta": (np.float32(0.5), 0)}}
    study = parse_study(given | {"data": Path("ignored.csv")})
    assert (study.seed, study.stages[0].covariates, study.betas, study.lambdas) == (7, ("age",), (0.0, 0.5), None)
    assert (study.folds, study.confidence) == (Study.folds, Study.confidence)


def treatment(**keys):
    return {"treatment": SETTINGS["treatment"] | keys}


def arms(**keys):
    return treatment(**{"treated": None, "arms": ["low", "high"], "probability": None} | keys)


def harm(**keys):
    return {"adverse_events": [SETTINGS["adverse_events"][0] | keys]}


TIMED = {"column": "end", "time": "days", "horizon": 365, "event_is": "bad"}
NEW_KEYS = """\
data: trial.csv
output: results
id: patient
title: Heparin after stroke
covariates: [age, nyha]
treatment: {column: rx, control: [N], arms: {low: [L], 2: [M, H]}, probability: {2: p, low: 0.25}, ordered: true}
max_treated_share: {2: 0.2, low: 1}
outcome: {column: end, event: [dead], time: months, horizon: 60, event_is: bad}
adverse_events:
  - {column: end, event: [bleed], competing: [dead], time: months, horizon: 12, max_added_risk: 0.02}
  - {column: flag, blank_means: no, max_added_risk: 0.1, among: Treated}
  - {column: days, max_added_mean: 1.5, among: age > 65}
  - {data: trial.csv, where: {term: [rash]}, name: skin, max_added_risk: 0.15}
subset: age >= 65 and country == 'UK'
regimes: {guideline: {2: nyha >= 3, low: always}, none: never}
labels: {AGE: {name: age at entry, unit: years}, rx: {levels: {N: none}}, nyha: NYHA class}
"""


def test_arms_times_and_conditions(study_path):
    study_path.write_text(NEW_KEYS)
    read = read_study_file(study_path)
    study, given = read.study, read.study.stages[0].treatment
    assert (given.names, given.probability, given.ordered, given.listed) == (("N", "low", "2"), (0.25, "p"), True, True)
    assert study.limits == (0.02, 0.1, 1.5, 0.15, 0.2) and study.budgets[0].arm == "2"
    bleed, flag, days, skin = study.adverse_events
    assert (study.outcome.measure, bleed.measure, bleed.horizon) == ("mean_time", "risk", 12)
    assert (study.outcome.name, bleed.name) == ("end (outcome)", "end")
    assert (flag.blank_means_no, flag.among, days.amount, skin.where) == (True, "treated", True, {"term": ("rash",)})
    assert study.regimes == {"guideline": (((2, "nyha >= 3"), (1, "always")),), "none": (((1, "never"),),)}
    assert [label.name for label in study.labels.values()] == ["age at entry", None, "NYHA class"]
    assert study.labels["age"].unit == "years" and study.labels["rx"].levels == {"N": "none"}
    assert set(columns_of(study)) == {"rx", "p", "age", "nyha", "end", "months", "flag", "days", "patient", "country"}
    assert parse_study_file(read.settings) == read
    assert parse_study(yaml.safe_load(NEW_KEYS)) == study


@pytest.mark.parametrize(
    ("event_is", "measure", "goal"),
    [("bad", None, "maximize"), ("bad", "risk", "minimize"), ("good", None, "minimize"), ("good", "risk", "maximize")],
)
def test_the_goal_of_a_time_follows_from_its_event(event_is, measure, goal):
    assert parse_study(SETTINGS | {"outcome": TIMED | {"event_is": event_is, "measure": measure}}).goal == goal


def test_the_columns_that_each_rule_may_read():
    third = {"treatment": {"column": "third"}, "effect_modifiers": ["age:second", "I(craving > 1)"]}
    study = parse_study(STAGES | {"stages": [*STAGES["stages"], third], "rule": "tree"})
    expected = [("age", "site"), ("craving", "arm"), ("age", "second", "craving")]
    assert [rule_columns(study, stage) for stage in range(3)] == expected
    assert rule_columns(parse_study(SETTINGS | {"rule_inputs": "Body Weight"}), 0) == ("body_weight",)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"covariate": ["age"]}, "Unknown key 'covariate'. Did you mean 'covariates'?"),
        (treatment(probabilty=0.5), "Unknown key 'probabilty' in `treatment`. Did you mean 'probability'?"),
        ({"outcome": {}}, "The key `column` is missing in `outcome`."),
        ({"outcome": {"column": "score", "goal": None}}, "`outcome.goal` is empty, but must be one of"),
        ({"outcome": TIMED | {"event_is": None}}, "`outcome.event_is` is empty"),
        ({"outcome": {"column": "end", "time": "days", "horizon": 1}}, "so it needs `event_is`"),
        ({"outcome": TIMED | {"goal": "minimize"}}, "`event_is` replaces `outcome.goal`"),
        ({"outcome": TIMED | {"horizon": None}}, "so it needs a `horizon`"),
        ({"outcome": TIMED | {"time": None}}, "`outcome.horizon` does nothing without `time`"),
        ({"outcome": TIMED | {"event": "a", "competing": "A"}}, "'a' in both `event` and `competing`"),
        ({"outcome": TIMED | {"time": "age"}}, "'age' is an endpoint's time, so it cannot be a covariate"),
        ({"outcome": TIMED, "subset": "days > 30"}, "`subset` uses 'days', which is an endpoint's time"),
        ({"outcome": {"column": "score", "where": {"visit": 1}}}, "so it needs `data`"),
        ({"outcome": {"column": "score", "data": "other.csv"}, "id": None}, "needs an `id` to join it on"),
        ({"adverse_events": [{"column": "bleed"}]}, "`max_added_risk` is missing in `adverse_events[1]`"),
        (harm(max_added_mean=1), "so it cannot have `max_added_risk`"),
        (harm(among="score > 1"), "condition on the baseline: 'score' is not a covariate"),
        (harm(among="arm == 'active'"), "'arm' is not a covariate or treatment recorded before"),
        (harm(blank_means="yes"), "must be one of 'no'"),
        (treatment(arms=["a"]), "has both `arms` and `treated`"),
        (arms(control=None), "so it needs `control`"),
        (arms(arms=list("abcdefghijk")), "has 11 entries; the limit is 10"),
        (arms(arms={"low": ["a"], "high": ["A"]}), "has 'a' in two arms"),
        (arms(arms={"placebo": ["a"]}), "two arms named 'placebo'"),
        (arms(probability=0.5), "adds up to 1 over its arms, which leaves nothing for the control"),
        (arms(probability={"low": 25, "high": 0.2}), "If 25% was meant, write 0.25."),
        (arms(probability={"low": 0.2}), "must name each of 'low', 'high' once"),
        (arms(probability="p"), "needs a column for each"),
        (arms() | {"max_treated_share": {"hihg": 0.2}}, "'hihg', which is not one of the arms 'low', 'high'"),
        (arms() | {"regimes": {"mine": "age > 1"}}, "must say which arm to give"),
        (arms() | {"regimes": {"mine": {"medium": "age > 1"}}}, "'medium', which is not one of the arms"),
        ({"regimes": {"mine": ["always", "never"]}}, "one rule for each decision: 1, not 2"),
        ({"subset": "age >> 1"}, "`subset`: write always, never, or comparisons"),
        ({"adverse_events": [{"column": "bleed", "max_added_risk": 5}]}, "If 5% was meant, write 0.05."),
        ({"adverse_events": [{"column": "bleed", "max_added_risk": "5%"}]}, "Write a share, such as 0.05 for 5%."),
        ({"adverse_events": [{"column": "bleed", "max_added_risk": float("nan")}]}, "is 'nan', but must be a number"),
        ({"adverse_events": SETTINGS["adverse_events"] * 2}, "Two adverse events are named 'bleed'."),
        ({"confidence": 95}, "If 95% was meant, write 0.95."),
        ({"folds": 2.5}, "`folds` is '2.5', but must be a whole number."),
        ({"rule": "forest"}, "must be one of 'flexible', 'tree'"),
        (treatment(probability=1), "`treatment.probability` is 1, but must be above 0 and below 1."),
        (treatment(control=["Active"]), "has 'active' in two arms"),
        (treatment(control=None), "needs both `treated` and `control`"),
        ({"outcome": {"column": "score", "event": 1, "missing": 1}}, "has '1' in both `event` and `missing`"),
        ({"covariates": ["age", "score"]}, "'score' is the outcome, so it cannot be a covariate"),
        ({"covariates": ["age", "arm"]}, "'arm' is a treatment, so it cannot be a covariate"),
        ({"covariates": ["age", "bleed"]}, "'bleed' is an adverse event, so it cannot be a covariate"),
        ({"covariates": ["age", "patient"]}, "'patient' is the identifier, so it cannot be a covariate"),
        ({"covariates": ["age", "age"]}, "'age' is listed twice as a covariate"),
        ({"weight": "score"}, "'score' cannot be both the outcome and the weight"),
        ({"subset": {"score": [1]}}, "`subset` uses 'score', which is the outcome."),
        ({"rule_inputs": ["agee"]}, "`rule_inputs` has 'agee', which is not a covariate. Did you mean 'age'?"),
        ({"categorical": ["sight"]}, "`categorical` has 'sight', which is not a covariate."),
        ({"id": "supported"}, "`id` is 'supported', which is also a column of the decisions."),
        ({"learners": {"outcome": [{"estimator": "linear", "params": {"a": 1}}]}}, "takes no `params`"),
        ({"search": "direct"}, "`search` does nothing without `stages`."),
        ({"learners": {"outcome": ["os.system"]}}, "`learners.outcome` has 'os.system'. Use linear, spline, boosting"),
        ({"learners": {"outcome": [{"estimator": "linear", "params": {"f": print}}]}}, "must be plain numbers"),
        ({"grid": {"lambda": "automatic"}}, "`grid.lambda[1]` is 'automatic', but must be a number."),
        (
            {"grid": {"beta": range(100), "lambda": range(101)}},
            "has 10,100 cells (beta by lambda); the limit is 10,000",
        ),
    ],
)
def test_faulty_settings_are_named(changes, message):
    with pytest.raises(StudyError) as caught:
        parse_study(SETTINGS | changes)
    assert message in str(caught.value)


def with_stage(index, **keys):
    return {"stages": [stage | keys if place == index else stage for place, stage in enumerate(STAGES["stages"])]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"subset": {"craving": [1]}}, "'craving', which is a column of a later stage"),
        ({"stages": [{"treatment": {"column": f"a{n}"}} for n in range(7)]}, "has 7 entries; the limit is 6"),
        ({"outcome": TIMED}, "Stage 2 needs `time`"),
        (with_stage(1, time="visit"), "does nothing where no endpoint has a `time`"),
        (with_stage(0, rule_inputs=["craving"]), "Stage 1, `rule_inputs` entry 'craving': 'craving' is not a"),
        (with_stage(0, covariates=["craving"]), "'craving' is listed twice as a covariate"),
        ({"targeting": "none"}, "`targeting` does nothing with `stages`"),
        ({"covariates": ["age"]}, "`covariates` belongs inside a stage"),
        ({"stages": STAGES["stages"][:1]}, "`stages` needs 2 entries, and has 1"),
        ({"stages": STAGES["stages"][::-1]}, "`randomised` belongs to the later stages"),
        ({"regimes": {"mine": ["craving > 1", "always"]}}, "stage 1: 'craving' is not a covariate or treatment"),
    ],
)
def test_faulty_stages_are_named(changes, message):
    with pytest.raises(StudyError, match=message):
        parse_study(STAGES | changes)


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STUDY_FILE + "output: other\n", "the key 'output' is given twice, the second time on line 11"),
        (STUDY_FILE.replace("  - {", "\t- {"), "at line 7.*Indent with spaces"),
        (STUDY_FILE.replace("trial.csv", "absent.csv"), "there is no file .*absent.csv"),
        (STUDY_FILE.replace("results", "."), "holds the data file, which a run could overwrite"),
        (STUDY_FILE.replace("results", "trial.csv/results"), "must be a folder, but .*trial.csv is a file"),
        (STUDY_FILE + "#" * 1_000_000, "larger than 1 MB, the limit for a study file"),
        (ALIASES, "more than 25,000 values"),
        ("a: &a [*a]", "nested too deeply"),
        ("", "A study is a set of keys and values"),
    ],
    ids=range(9),
)
def test_faulty_study_files_are_named(study_path, text, message):
    study_path.write_text(text)
    with pytest.raises(StudyError, match=f"(?s)study.yaml.*{message}"):
        read_study_file(study_path)


def test_reading_options_are_checked():
    assert parse_read_options({"separator": "\\t", "header_row": "3", "sheet": None}).separator == "tab"
    with pytest.raises(StudyError, match="`decimal` is 'comma'"):
        parse_read_options({"decimal": "comma"})


def test_settings_are_read_without_heavy_libraries():
    code = "import sys, primum.study.study_file, primum.study.yaml_text; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


KEYS = st.sampled_from(
    [*schema()["properties"], "column", "estimator", "params", "beta", "lambda", "arms", "time", "among"]
)
WORDS = st.sampled_from(["age", "auto", "tree", "linear", "1e999", "0.5", " "])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=500)
@given(st.sampled_from([SETTINGS, STAGES, yaml.safe_load(NEW_KEYS)]), st.data())
def test_any_settings_give_a_sound_study_or_a_study_error(base, data):
    mapping = copy.deepcopy(base)
    for _ in range(data.draw(st.integers(1, 3))):
        *path, last = data.draw(st.sampled_from(list(places(mapping))[1:]) | st.tuples(KEYS))
        holder = mapping
        for step in path:
            holder = holder[step]
        holder[last] = data.draw(ANYTHING)
    try:
        study = parse_study(mapping)
    except StudyError:
        return
    assert len(study.caps) == len(study.adverse_events) and all(cap >= 0 for cap in study.caps)
    assert 0.5 <= study.confidence < 1 and type(study.folds) is int
    assert all(type(name) is str and name for stage in study.stages for name in stage.covariates)


@settings(max_examples=200)
@given(st.integers(0, len(STUDY_FILE)), st.integers(0, 9), st.text(":-[]{},&*!|>'\"%@`#?\n\t \0é\\", max_size=4))
def test_any_edit_of_a_study_file_gives_a_study_or_a_study_error(tmp_path_factory, start, length, typed):
    path = tmp_path_factory.getbasetemp() / "edited.yaml"
    path.write_text((STUDY_FILE[:start] + typed + STUDY_FILE[start + length :]).replace("trial.csv", __file__))
    try:
        assert read_study_file(path).study.outcome.columns
    except StudyError as error:
        assert "edited.yaml" in str(error)
