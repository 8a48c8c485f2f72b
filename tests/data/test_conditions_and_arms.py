from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from samples import SETTINGS, STAGES, cohort_of, refusal, trial

from primum.data.conditions import holds, written_arms
from primum.data.describe import describe
from primum.data.frames import VALUE_LABELS
from primum.study.study_file import parse_study

TRIAL = trial(400).assign(dose=np.random.default_rng(1).choice(["N", "L", "M", "H"], 400, p=[0.5, 0.25, 0.125, 0.125]))
DOSES = {"column": "dose", "control": ["N"], "arms": {"low": ["L"], "medium": ["M", "H"]}, "probability": 0.25}
CONDITIONS = {
    "age >= 65 or site == 'orléans'": (TRIAL.age >= 65) | (TRIAL.site == "Orléans"),
    "30 < age <= 70 and not smoker": TRIAL.age.between(31, 70) & (TRIAL.smoker == "no"),
    "smoker == 1": TRIAL.smoker == "yes",
    "'Y' != smoker": TRIAL.smoker == "no",
    "site != 'Besançon'": TRIAL.site != "Besançon",
    "`Body Weight` / age > 1.2": TRIAL.body_weight / TRIAL.age > 1.2,
    "body_weight != -70": TRIAL.body_weight.notna(),
}


def meets(text, frame=TRIAL, settings=SETTINGS, stage=0):
    return holds(text, cohort_of(frame, settings), parse_study(settings), stage)


@pytest.mark.parametrize("text", CONDITIONS)
def test_a_condition_means_the_same_wherever_it_stands(text):
    expected = CONDITIONS[text].to_numpy()
    np.testing.assert_array_equal(meets(text), expected)
    np.testing.assert_array_equal(cohort_of(TRIAL, subset=text).rows, np.flatnonzero(expected))
    cohort = cohort_of(TRIAL, adverse_events=[{"column": "bleed", "max_added_risk": 0.1, "among": text}])
    np.testing.assert_array_equal(cohort.measurements[1].among, expected)


def test_a_code_for_unknown_meets_no_condition():
    frame = TRIAL.assign(age=TRIAL.age.mask(TRIAL.index < 20, 999))
    rows = cohort_of(frame, subset="AGE > 40", missing={"age": [999]}).rows
    np.testing.assert_array_equal(rows, np.flatnonzero(frame.age.between(41, 100)))


def test_labelled_codes_are_read_as_the_file_has_them():
    frame = TRIAL.assign(smoker=1 + (TRIAL.smoker == "yes"), grade=[1, 2, 3, 4] * 100)
    grades = {str(grade + 1): f"Grade {grade}" for grade in range(4)}
    frame.attrs[VALUE_LABELS] = {"smoker": {"1": "No", "2": "Yes"}, "grade": grades}
    for text in ("smoker == 2", "smoker != 1", "smoker == 'yes'", "smoker"):
        np.testing.assert_array_equal(meets(text, frame), TRIAL.smoker == "yes")
        np.testing.assert_array_equal(cohort_of(frame, subset=text).rows, np.flatnonzero(TRIAL.smoker == "yes"))
    np.testing.assert_array_equal(cohort_of(frame, subset="grade >= 2").rows, np.flatnonzero(frame.grade >= 3))


def test_two_levels_and_a_blank_are_told_apart():
    frame = TRIAL.assign(site=TRIAL.site.replace("Saint Étienne", None))
    np.testing.assert_array_equal(meets("site == 'Besançon'", frame), TRIAL.site == "Besançon")
    np.testing.assert_array_equal(meets("site != 'Besançon'", frame), TRIAL.site == "Orléans")


@pytest.mark.parametrize(
    ("control", "treated", "text"),
    [
        ("A", "B", "arm == 'B'"),
        ("A", "B", "arm"),
        ("A", "B", "arm == 1"),
        (1, -1, "arm == -1"),
        (1, 2, "arm != 1"),
        ("0 mg", "20 mg", "arm >= 10"),
    ],
)
def test_an_earlier_treatment_is_read_by_its_levels(control, treated, text):
    frame = TRIAL.assign(arm=np.where(TRIAL.arm == "active", treated, control))
    first = {"treatment": {"column": "arm", "control": control, "treated": treated}, "covariates": ["age"]}
    settings = STAGES | {"stages": [first, STAGES["stages"][1]]}
    np.testing.assert_array_equal(meets(text, frame, settings, 1), TRIAL.arm == "active")


def test_a_blank_in_a_patient_who_is_not_due_meets_no_condition():
    np.testing.assert_array_equal(meets("craving < 5", TRIAL, STAGES, 1), TRIAL.again == 1)


def among(text):
    return {"adverse_events": [{"column": "bleed", "max_added_risk": 0.1, "among": text}]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"subset": "site == 'Orleans'"}, "`subset`: 'site' has no level 'Orleans'; it has"),
        ({"subset": "site > 1"}, "Column 'site' should hold numbers"),
        ({"subset": "age"}, "age is not true or false"),
        ({"subset": "agee > 1"}, "There is no column 'agee'. Did you mean 'age'?"),
        ({"subset": "age > 100"}, "No row is left: 400 outside the subset."),
        (among("age > 100"), "`among` of 'bleed' matches 0 patients"),
        (among("age > 77"), "A cap needs 10 in the control and in another arm"),
        ({"regimes": {"mine": "site == 'Paris'"}}, "Regime 'mine': 'site' has no level 'Paris'"),
        ({"treatment": DOSES | {"arms": ["L", "M"]}}, "'dose' has 'H', which is neither"),
    ],
)
def test_faulty_conditions_and_levels_are_named(changes, message):
    assert message in refusal(TRIAL, **changes)


def test_arms_and_their_chances():
    decision = cohort_of(TRIAL, treatment=DOSES).decisions[0]
    assert decision.arms == ("N", "low", "medium")
    np.testing.assert_array_equal(decision.arm, TRIAL.dose.map({"N": 0, "L": 1, "M": 2, "H": 2}))
    np.testing.assert_array_equal(decision.probability, np.tile([0.5, 0.25, 0.25], (400, 1)))


def test_a_small_arm_is_named_with_its_remedy():
    frame = TRIAL.assign(dose=["L"] * 9 + ["N", "M"] * 195 + ["H"])
    treatment = DOSES | {"probability": None}
    message = refusal(frame, treatment=treatment, folds=4)
    assert "dose = low has 9 patients, and each arm needs at least 10. Join it" in message and "folds" not in message
    frame.loc[9:14, "dose"] = "L"
    assert "15 patients, too few for 8 folds: each fold needs two" in refusal(frame, treatment=treatment, folds=8)


def test_the_first_match_of_a_regime_wins():
    settings = SETTINGS | {"treatment": DOSES, "regimes": {"mine": {"Medium": "age > 60", "low": "age > 40"}}}
    (arm,) = written_arms(cohort_of(TRIAL, settings), parse_study(settings), "mine")
    np.testing.assert_array_equal(arm, 1 * (TRIAL.age > 40) + (TRIAL.age > 60))


def test_a_path_that_no_one_took_is_named():
    frame = TRIAL.assign(second=TRIAL.second.mask(TRIAL.second.notna() & (TRIAL.arm == "active"), 0))
    message = refusal(frame, STAGES, regimes={"both": ["always", "always"]})
    assert "Regime 'both' takes a path that no one took" in message and "second = yes after arm = active" in message
    assert len(cohort_of(frame, STAGES, regimes={"late": ["never", "always"]})) == 400
    assert "No patient was due the decision on 'second'" in refusal(TRIAL.assign(again=0), STAGES)


def test_a_patient_may_skip_a_decision_and_a_stage_may_have_no_covariates():
    frame = TRIAL.assign(third=(TRIAL.smoker == "yes").where(TRIAL.age > 30))
    cohort = cohort_of(frame, STAGES, stages=[*STAGES["stages"], {"treatment": {"column": "third"}}])
    _, second, third = cohort.decisions
    np.testing.assert_array_equal(third.due, TRIAL.age > 30)
    assert (third.due & ~second.due).any() and third.x.shape == (400, 0) and third.measured.all()
    np.testing.assert_array_equal(second.measured, TRIAL.again == 1)
    assert second.familiar[third.due].all()  # a blank that those due later had


@pytest.mark.parametrize("responders", [pd.Series("yes", TRIAL.index), pd.Series(["complete", "partial"] * 200)])
def test_a_flag_that_is_constant_among_the_due_stays_a_feature(responders):
    frame = TRIAL.assign(response=responders.mask(TRIAL.again == 1, "no"))
    second = STAGES["stages"][1] | {"covariates": ["response"]}
    decision = cohort_of(frame, STAGES, stages=[STAGES["stages"][0], second]).decisions[1]
    assert len(np.unique(decision.x[decision.due], axis=0)) == 1
    assert (decision.x[~decision.due] != decision.x[decision.due][0]).any(axis=1).all()


@pytest.mark.parametrize("cell", ["responded", 999.0, np.inf])
def test_an_unreadable_cell_of_a_patient_who_is_not_due_is_blank(cell):
    frame = TRIAL.assign(craving=TRIAL.craving.astype(object).fillna(cell))
    assert cohort_of(frame, STAGES).account == cohort_of(TRIAL, STAGES).account


def test_check_lists_arms_caps_and_the_codes_that_count_as_no():
    harms = [
        {"column": "grade", "event": [3], "max_added_risk": 0.02, "among": "age > 50"},
        {"column": "body_weight", "max_added_mean": 1.5, "among": "treated"},
    ]
    settings = SETTINGS | {"treatment": DOSES, "adverse_events": harms, "covariates": ["age"]}
    settings |= {"max_treated_share": {"medium": 0.2}}
    cohort = cohort_of(TRIAL.assign(grade=[0, 1, 2, 3] * 100), settings)
    text = describe(SimpleNamespace(study=parse_study(settings), data="trial.csv"), cohort)
    assert f"among the {(TRIAL.age > 50).sum()} with age > 50\n  counted as no: '0', '1', '2'\n" in text
    assert "1.5 more on average, among the treated" in text and "at most 20% get medium" in text
    assert ["dose", "=", "low", str((TRIAL.dose == "L").sum())] in [line.split()[:4] for line in text.splitlines()]
