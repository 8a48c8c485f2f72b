import numpy as np
import pandas as pd
import pytest
from samples import SETTINGS, cohort_of, refusal, trial, with_cell

from primum import StudyError
from primum.data import covariates
from primum.data.covariates import transform
from primum.data.patients import identifiers, recorded_treatment, yes_no
from primum.study.study_file import parse_study

TRIAL = trial()
DECISION = cohort_of(TRIAL).decisions[0]


def encoding_of(values, **changes):
    return cohort_of(trial(len(values)).assign(v=values), covariates=["v"], **changes).decisions[0].encoding


def test_features_are_in_the_users_units():
    fill = DECISION.encoding.inputs[1].fill
    sites = [TRIAL["site"] == site for site in ("Besançon", "Orléans", "Saint Étienne")]
    weight = TRIAL["body_weight"]
    expected = np.column_stack([TRIAL["age"], weight.fillna(fill), weight.isna(), *sites, TRIAL["smoker"] == "yes"])
    np.testing.assert_array_equal(DECISION.x, expected)
    assert abs(fill - weight.median()) < 1 and DECISION.familiar.all()
    assert [feature.level for feature in DECISION.encoding.inputs[2].contrasts] == ["Orléans", "Saint Étienne"]


def test_new_patients_are_read_by_name_whatever_the_spelling():
    frame = TRIAL.iloc[:, ::-1].rename(columns={"age": " AGE", "body_weight": "Body Weight"})
    frame = frame.assign(site=frame["site"].str.upper() + " ", smoker=frame["smoker"] == "yes")
    np.testing.assert_array_equal(transform(DECISION.encoding, frame)[0], DECISION.x)
    np.testing.assert_array_equal(transform(DECISION.encoding, frame.head(1))[0], DECISION.x[:1])
    assert transform(DECISION.encoding, frame.head(0))[0].shape == (0, 7)


@pytest.mark.parametrize(
    ("column", "value"),
    [("age", 150), ("age", -9), ("age", np.inf), ("age", None), ("site", "Lyon"), ("site", ""), ("smoker", "maybe")],
)
def test_unfamiliar_values_are_marked(column, value):
    x, familiar = transform(DECISION.encoding, with_cell(TRIAL, column, value))
    assert np.argwhere(~familiar).tolist() == [[3, DECISION.encoding.columns.index(column)]]
    assert np.isfinite(x).all()


def test_missing_columns_and_unreadable_numbers_are_errors():
    with pytest.raises(StudyError, match="There is no column 'site'"):
        transform(DECISION.encoding, TRIAL.drop(columns="site"))
    with pytest.raises(StudyError, match="'age' should hold numbers, but has 'old' in row 4"):
        transform(DECISION.encoding, with_cell(TRIAL, "age", "old"))


@pytest.mark.parametrize("name", ["standard_normal", "random", "standard_exponential", "lognormal", "poisson"])
def test_patients_from_the_same_population_stay_familiar(name):
    draw = getattr(np.random.default_rng(1), name)
    new = pd.DataFrame({"v": draw(size=20_000)})
    assert np.mean([transform(encoding_of(draw(size=500)), new)[1].mean() for _ in range(10)]) > 0.998


def test_one_wild_value_does_not_stretch_the_range_and_no_own_value_is_kept():
    values = np.append(np.random.default_rng(0).normal(50, 5, 200), 9999)
    item = encoding_of(values).inputs[0]
    assert item.high < 90 and not np.isin([item.low, item.fill, item.high], values).any()
    assert encoding_of(["a"] * 100 + ["b"] * 99 + ["only me"]).inputs[0].levels == ("a", "b")


def test_every_level_that_two_patients_share_has_a_feature():
    values = [f"site {number % 300}" for number in range(900)] + ["pair", "pair", "alone"]
    x, familiar = transform(encoding_of(values), pd.DataFrame({"v": values}))
    assert x.shape[1] == 301 and (x[:-1].sum(axis=1) == 1).all() and np.flatnonzero(~familiar).tolist() == [902]


def test_too_many_levels_for_the_rows_are_refused_by_name(monkeypatch):
    monkeypatch.setattr(covariates, "MAX_LEVEL_CELLS", 599)
    assert "'site' has 3 levels in 200 rows; the limit is 599 levels times rows" in refusal(TRIAL)


def test_codes_may_be_declared_categories_or_unknown():
    assert encoding_of([1, 2, "3a", 1] * 50, categorical="v").inputs[0].levels == ("1", "2", "3a")
    assert encoding_of(["250.1", "250.10"] * 50, categorical="v").inputs[0].levels == ("250.1", "250.10")
    encoding = encoding_of([*range(20, 69), -99] * 4, missing={"v": -99})
    x, familiar = transform(encoding, pd.DataFrame({"v": ["-99", "30"]}))
    assert x.tolist() == [[44, 1], [30, 0]] and familiar.all()


def test_what_policies_read_besides_covariates():
    frame = pd.DataFrame({"Patient ": ["007", "8", "9"], "ARM": ["Active", "placebo", ""], "again": ["Y", "no", None]})
    treatment = parse_study(SETTINGS).stages[0].treatment
    np.testing.assert_array_equal(recorded_treatment(frame, treatment)[0], [1, 0, np.nan])
    np.testing.assert_array_equal(yes_no(frame, "again"), [1, 0, np.nan])
    assert identifiers(frame, "patient")["patient"].tolist() == ["007", "8", "9"]
    assert identifiers(pd.DataFrame({"n": [1.2e11]}), "n")["n"].astype(str).tolist() == ["120000000000"]
    assert identifiers(frame, "record") == identifiers(frame, None) == {}


def test_an_arm_that_the_study_left_out_is_marked_and_not_an_error():
    arms = {"column": "arm", "control": "placebo", "arms": {"low": ["10 mg"], "high": ["20 mg", "40 mg"]}}
    treatment = parse_study(SETTINGS | {"treatment": arms}).stages[0].treatment
    arm, unknown = recorded_treatment(pd.DataFrame({"arm": ["40 mg", "surgery", "", "10 MG", "placebo"]}), treatment)
    np.testing.assert_array_equal(arm, [2, np.nan, np.nan, 1, 0])
    assert unknown.tolist() == [False, True, False, False, False]
