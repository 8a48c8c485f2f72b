import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import SETTINGS, STAGES, cohort_of, refusal, trial, with_cell

from primum import StudyError

TRIAL = trial()


def test_every_row_is_accounted_for_and_the_frame_is_untouched():
    frame = TRIAL.assign(region=["north"] * 180 + ["south"] * 20, w=[0.0] * 3 + [2.0] * 197, constant=1, empty=None)
    frame.loc[[5, 6, 190], "arm"] = None
    frame.loc[[7, 8], "score"] = np.nan
    frame.index = frame.index[::-1]
    before = frame.copy()
    cohort = cohort_of(frame, subset={"Region": "NORTH"}, weight="w", covariates=["age", "constant", "empty"])
    left_out = {"outside the subset": 20, "with no treatment recorded": 2, "with a weight of zero": 3}
    assert cohort.account["rows"] == {
        **{"read": 200, "used": 175, "left_out": left_out},
        **{"blank_outcome": 2, "blank_adverse_events": {"bleed": 0}},
    }
    assert cohort.account["ignored_covariates"] == {"constant": "constant", "empty": "blank"}
    np.testing.assert_array_equal(cohort.measurements[0].values, frame["score"].iloc[cohort.rows])
    np.testing.assert_array_equal(cohort.sampling.weight, 1)
    pd.testing.assert_frame_equal(frame, before)


def test_settings_of_the_analysis_leave_the_cohort_alone():
    events = [{"column": "bleed", "max_added_risk": 0.2}]
    assert cohort_of(TRIAL, adverse_events=events, seed=9, folds=3).account == cohort_of(TRIAL).account


@pytest.mark.parametrize(
    "words", [("N", "Y"), (" no", "YES "), ("FALSE", "true"), ("F", "T"), ("0.0", "1"), (False, True)]
)
def test_yes_and_no_as_people_type_them(words):
    frame = TRIAL.assign(bleed=np.array(words)[TRIAL["bleed"]], smoker=np.array(words)[1 * (TRIAL["smoker"] == "yes")])
    assert cohort_of(frame).account == cohort_of(TRIAL).account


@pytest.mark.parametrize(
    "convert",
    [lambda f: f.convert_dtypes(), lambda f: f.astype(object), lambda f: f.astype("category"), lambda f: f.astype(str)],
)
def test_the_types_of_a_frame_do_not_matter(convert):
    for base in (SETTINGS, STAGES):
        assert cohort_of(convert(TRIAL), base).account == cohort_of(TRIAL, base).account


def test_codes_any_of_and_goal():
    frame = TRIAL.assign(state=[1, 2, 3, 4, 9] * 40, other=[1, None, 0, 0] * 50)
    outcome = {"column": "state", "event": ["1", 2.0], "missing": 9, "goal": "minimize"}
    cohort = cohort_of(frame, outcome=outcome, adverse_events=[{"column": ["bleed", "other"], "max_added_risk": 0.1}])
    np.testing.assert_array_equal(cohort.measurements[0].values[:5], [1, 1, 0, 0, np.nan])
    np.testing.assert_array_equal(cohort.measurements[1].values, np.maximum(frame["bleed"], frame["other"]))


def test_a_word_for_blank_is_a_level_where_the_study_names_it():
    frame = TRIAL.replace({"arm": {"placebo": "NA"}})
    assert len(cohort_of(frame, treatment={"column": "arm", "treated": "active", "control": "NA"})) == 200


def test_an_adverse_event_that_never_happened_is_accepted():
    assert not cohort_of(TRIAL.assign(bleed=0)).measurements[1].values.any()
    graded = [{"column": "grade", "event": [4, 5], "max_added_risk": 0.1}]
    assert not cohort_of(TRIAL.assign(grade=[0, 1, 2, 3] * 50), adverse_events=graded).measurements[1].values.any()


def test_codes_in_patients_who_were_not_randomised_again_are_ignored():
    frame = TRIAL.copy()
    frame.loc[frame["again"] == 0, ["craving", "second"]] = [999.0, 1.0]
    frame.loc[frame.index[frame["again"] == 1][:2], "second"] = np.nan
    cohort = cohort_of(frame, STAGES)
    second = cohort.decisions[1]
    assert cohort.account["rows"]["left_out"] == {"randomised again with no second treatment recorded": 2}
    assert second.encoding.inputs[0].high < 10 and len(second.encoding.features) == 1
    assert np.isfinite(second.x).all() and not second.arm[~second.due].any()


def test_names_that_differ_in_case_may_be_different_columns():
    frame = TRIAL.rename(columns={"score": "Y", "age": "y"})
    np.testing.assert_array_equal(
        cohort_of(frame, covariates=["y"], outcome={"column": "Y"}).measurements[0].values, TRIAL["score"]
    )


def harm(**keys):
    return {"adverse_events": [{"column": "bleed", "max_added_risk": 0.1, **keys}]}


def chance(probability):
    return {"treatment": SETTINGS["treatment"] | {"probability": probability}}


def learner(name, **params):
    return {"learners": {"outcome": [{"estimator": name, "params": params}]}}


def blanked(column, rows):
    return TRIAL.assign(**{column: TRIAL[column].mask(rows)})


ACTIVE = TRIAL["arm"] == "active"
WORDED = TRIAL.assign(bleed=["none", "mild", "severe", "fatal"] * 50)
REFUSALS = [
    (TRIAL.rename(columns={"smoker": "smokes"}), {}, "There is no column 'smoker'. Did you mean 'smokes'?"),
    (TRIAL.rename(columns={"craving": "age"}), {}, "The table has 2 columns named 'age'."),
    (TRIAL, {"covariates": ["age", "SCORE"]}, "'SCORE' is the outcome, so it cannot be a covariate"),
    (TRIAL, {"subset": {"BLEED": 0}}, "`subset` uses 'BLEED', which is an adverse event"),
    (TRIAL.head(0), {}, "The table has no rows."),
    (TRIAL.to_numpy(), {}, "must be a pandas DataFrame, not"),
    (with_cell(TRIAL, "patient", "00001 "), {}, "Identifier 'patient' repeats in 1 row, first in row 4."),
    (TRIAL, {"id": None, "covariates": ["patient"]}, "'patient' is a different whole number in every row"),
    (TRIAL.assign(site="P" + TRIAL["patient"]), {}, "200 different values in 200 rows, like an identifier"),
    (trial(3003).assign(site=[f"s{n}" for n in range(1001)] * 3), {}, "has 1,001 levels; the limit is 1,000"),
    (with_cell(TRIAL, "age", "<5"), {}, "'age' looks numeric, but has '<5' in row 4."),
    (TRIAL.assign(age=["<5"] * 150 + list(range(50))), {}, "'age' looks numeric, but has '<5' in row 1 (150 rows"),
    (TRIAL.assign(age=TRIAL["age"].astype(str) + " years"), {}, "'age' looks numeric"),
    (TRIAL.assign(age=["1,5", "2,5"] * 100), {}, "'age' looks numeric, but has '1,5'"),
    (TRIAL.assign(age=pd.date_range("2020-01-01", periods=200)), {}, "'age' holds dates or times"),
    (TRIAL.assign(age=["01/02/2024", "03JAN2024"] * 100), {}, "'age' holds dates or times"),
    (with_cell(TRIAL, "age", 999, range(9)), {}, "looks like a code for unknown. Add `missing: {age: [999]}`"),
    (TRIAL.assign(age=[20240131, 20231201] * 100), {}, "'age' holds dates or times"),
    (with_cell(TRIAL, "age", np.inf), {}, "'age' has an infinite value: 'inf' in row 4."),
    (with_cell(TRIAL, "score", -np.inf), {}, "'score' has an infinite value"),
    (TRIAL.assign(age=1), {"rule_inputs": "age"}, "A rule has nothing to go on"),
    (with_cell(TRIAL, "arm", "low dose"), {}, "'arm' has 'low dose', which is neither `treated` ('active') nor"),
    (TRIAL, {"treatment": {"column": "arm"}}, "Say which levels are `control`, and which are `treated`"),
    (TRIAL.assign(arm=["active"] * 9 + ["placebo"] * 191), chance(None), "arm = active has 9 patients, and each arm"),
    (TRIAL, chance(0.2), "at odds with the data: it says 20.0% of 200 patients get 'active'"),
    (TRIAL.assign(p=np.where(ACTIVE, 0.3, 0.7)), chance("p"), "at odds with the data"),
    (TRIAL.assign(p=50), chance("p"), "must be from 0 to 1, but 'p' has '50' in row 1"),
    (TRIAL.assign(score=2), {}, "Outcome 'score' is constant: every patient has 2."),
    (with_cell(TRIAL, "score", "dead"), {}, "'score' should hold numbers, but has 'dead' in row 4. List the codes"),
    (with_cell(TRIAL, "score", 9999), {}, "'9999' in row 4, which looks like a code"),
    (with_cell(TRIAL, "score", -99, range(20)), {}, "add `missing: [-99]`"),
    (with_cell(TRIAL.assign(score=[0, 1] * 100), "score", 9), {}, "add `missing: [9]`"),
    (with_cell(TRIAL, "bleed", 9), {}, "'bleed' should hold yes/no or 1/0, but has '9', first in row 4."),
    (TRIAL, harm(event=2), "No row of 'bleed' has the `event` code '2'"),
    (WORDED, harm(event=["sever", "fatal"]), "Did you mean 'severe'?"),
    (with_cell(WORDED, "bleed", "Unknown"), harm(event="fatal"), "has 'Unknown', which would count as no event"),
    (with_cell(TRIAL, "bleed", "x"), harm(event=1), "has 'x', which would count as no event"),
    (TRIAL.assign(score=np.nan), {}, "Outcome 'score' is blank in every row."),
    (blanked("score", ACTIVE), {}, f"is blank for all {ACTIVE.sum()} patients with arm = active. Weighting cannot"),
    (blanked("bleed", TRIAL["site"] == "Orléans"), {}, "patients with site = Orléans and arm = active"),
    (blanked("score", ACTIVE & (TRIAL["smoker"] == "no")), {}, "patients with smoker = no and arm = active"),
    (blanked("score", ACTIVE & (ACTIVE.cumsum() > 9)), {"covariates": "age"}, "with arm = active in only 9 patients"),
    (TRIAL, {"subset": {"site": ["Orleans", "Besançon"]}}, "no row has it. Did you mean 'Orléans'?"),
    (TRIAL.assign(arm=None), {}, "No row is left: 200 with no treatment recorded."),
    (TRIAL, {"cluster": "site"}, "'site' has 3 clusters, too few for 5 folds"),
    (TRIAL.assign(c=np.where(ACTIVE, 0, TRIAL["age"])), {"cluster": "c"}, "arm = active is in 1 cluster, too few"),
    (
        with_cell(TRIAL, "age", None),
        {"cluster": "age"},
        "Every patient needs a cluster, but 'age' has a blank in row 4",
    ),
    (TRIAL.assign(w=-1), {"weight": "w"}, "Weights must be positive, but 'w' has '-1' in row 1"),
    (TRIAL.assign(w=[1e6] + [1] * 199), {"weight": "w"}, "is worth only 1.0 patients. Trim them."),
    (TRIAL.assign(c=np.minimum(np.arange(200), 40)), {"cluster": "c"}, "A cluster or two outweigh the rest"),
    (TRIAL.assign(smoker=~ACTIVE), {}, "Covariate 'smoker' gives away 'arm' exactly"),
    (TRIAL.assign(age=10 * TRIAL["score"] + 1), {}, "Covariate 'age' gives away 'score' exactly"),
    (TRIAL, learner("sklearn.pipeline.Pipeline"), "needs `steps` in its `params`"),
    (TRIAL, learner("sklearn.utils.Bunch"), "is not a scikit-learn regressor or classifier"),
    (TRIAL, learner("sklearn.absent.Model"), "is not a scikit-learn regressor or classifier"),
    (TRIAL, learner("sklearn.svm.SVR", kernal="rbf"), "has no parameter 'kernal'. Did you mean 'kernel'?"),
]


@pytest.mark.parametrize(("frame", "changes", "message"), REFUSALS, ids=[case[2][:40] for case in REFUSALS])
def test_faulty_data_are_named(frame, changes, message):
    assert message in refusal(frame, **changes)


def test_faulty_second_stages_are_named():
    assert "who were not randomised again. Weighting cannot" in refusal(blanked("score", TRIAL["again"] == 0), STAGES)
    assert "where 'second' is recorded" in refusal(TRIAL.assign(again=None), STAGES)


def test_all_faults_come_at_once():
    frame = with_cell(with_cell(TRIAL, "age", "<5"), "arm", "other").drop(columns="smoker").assign(score=1)
    assert refusal(frame).startswith("The study has 4 faults:")


def test_extreme_outcomes_can_be_declared():
    frame = with_cell(TRIAL, "score", 9999)
    assert np.isnan(cohort_of(frame, outcome={"column": "score", "missing": 9999}).measurements[0].values[3])
    assert cohort_of(frame, outcome={"column": "score", "allow_extremes": True}).measurements[0].values[3] == 9999


SKEWED = {
    "costs": lambda rng: rng.lognormal(7, 2, 200).round(2),
    "counts": lambda rng: rng.negative_binomial(0.3, 0.05, 200),
    "mostly zero": lambda rng: rng.lognormal(7, 1.5, 200) * (rng.random(200) < 0.1),
    "power law": lambda rng: rng.pareto(1.5, 200),
    "percent": lambda rng: np.minimum(rng.exponential(25, 200).round(), 99),
}


@pytest.mark.parametrize("draw", SKEWED.values(), ids=SKEWED)
def test_honestly_skewed_outcomes_pass(draw):
    for seed in range(20):
        values = draw(np.random.default_rng(seed))
        np.testing.assert_array_equal(
            cohort_of(TRIAL.assign(score=values), covariates="age").measurements[0].values, values
        )


CELLS = (
    st.none() | st.floats() | st.integers() | st.text(max_size=4) | st.dates() | st.binary(max_size=2) | st.decimals()
)


@settings(max_examples=150)
@given(st.sampled_from([SETTINGS, STAGES]), st.sampled_from(list(TRIAL)), CELLS, st.sampled_from([1, 30, 200]))
def test_any_cells_give_a_sound_cohort_or_a_study_error(base, column, cell, count):
    try:
        cohort = cohort_of(with_cell(TRIAL, column, cell, range(count)).infer_objects(), base)
    except StudyError:
        return
    rows = cohort.account["rows"]
    assert rows["used"] + sum(rows["left_out"].values()) == 200 and not np.isinf(cohort.measurements[0].values).any()
    assert all(np.isfinite(d.x).all() and np.isin(d.arm, (0, 1)).all() for d in cohort.decisions)
