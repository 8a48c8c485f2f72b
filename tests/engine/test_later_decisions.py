"""No decision goes beyond what was certified."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import primum
from primum.data.tables import read_table
from primum.policies.policy_file import save_policy
from primum.study.errors import StudyError


@pytest.fixture(scope="module")
def smart():
    """Responders were never randomised again, and nothing but `responded` shows who they are."""
    rng, n = np.random.default_rng(1), 1500
    frame = pd.DataFrame({"x1": rng.random(n), "a1": rng.binomial(1, 0.5, n), "x2": rng.random(n)})
    frame["responded"] = rng.binomial(1, 0.4, n)
    frame["a2"] = pd.Series(rng.binomial(1, 0.5, n)).where(frame.responded == 0)
    return frame.assign(again=1 - frame.responded, y=rng.normal(frame.a1 + frame.a2.fillna(0)))


def learned(frame, tmp_path, **second):
    first = {"treatment": {"column": "a1", "probability": 0.5}, "covariates": ["x1"]}
    second = {"treatment": {"column": "a2", "probability": 0.5}, "covariates": ["x2"], **second}
    policy = primum.learn(frame, {"stages": [first, second], "outcome": {"column": "y"}}).policy
    save_policy(policy, tmp_path / "policy.json")
    assert primum.load_policy(tmp_path / "policy.json") == policy
    return policy


def test_responders_get_no_second_treatment_where_nothing_marks_them(smart, tmp_path):
    policy = learned(smart, tmp_path)
    decisions = policy.predict(smart)
    assert decisions.recommend_2[smart.responded == 1].isna().all()
    assert decisions.recommend_2[smart.responded == 0].mean() > 0.9
    waiting = policy.predict(smart.drop(columns="a2"))
    assert waiting.recommend_2.isna().all() and not waiting.supported.any()


@pytest.mark.parametrize("keys", [{"covariates": ["x2", "responded"]}, {"randomised": "again"}])
def test_new_patients_are_told_apart_by_a_covariate_or_by_the_key(smart, tmp_path, keys):
    decisions = learned(smart, tmp_path, **keys).predict(smart.drop(columns="a2"))
    assert (decisions.recommend_2.isna() == (smart.responded == 1)).all()
    assert decisions.supported.all()


def test_a_first_arm_that_was_not_studied_gets_no_second_decision(smart, tmp_path):
    decisions = learned(smart, tmp_path, randomised="again").predict(smart.assign(a1=2))
    assert decisions.recommend_2.isna().all() and not decisions.supported.any()


@pytest.mark.parametrize("levels", [{}, {"control": "No", "treated": "Yes"}, {"control": 1, "treated": 2}])
def test_the_first_treatment_and_the_key_keep_their_codes_for_new_patients(smart, tmp_path, levels):
    coded, labels = smart.assign(a1=smart.a1 + 1, again=smart.again + 1), {1: "No", 2: "Yes"}
    pyreadstat.write_sav(coded, tmp_path / "smart.sav", variable_value_labels={"a1": labels, "again": labels})
    labelled = read_table(tmp_path / "smart.sav", None)
    first = {"treatment": {"column": "a1", "probability": 0.5, **levels}, "covariates": ["x1"]}
    second = {"treatment": {"column": "a2", "probability": 0.5}, "covariates": ["x2"], "randomised": "again"}
    result = primum.learn(labelled, {"stages": [first, second], "outcome": {"column": "y"}})
    save_policy(result.policy, tmp_path / "policy.json")
    policy = primum.load_policy(tmp_path / "policy.json")

    pd.testing.assert_frame_equal(policy.predict(coded), policy.predict(labelled))
    np.testing.assert_array_equal(policy.stages[0].recorded(coded)[0], smart.a1)
    np.testing.assert_array_equal(policy.stages[1].reached(coded)[0], smart.again)
    with pytest.raises(StudyError, match="'again' has '1' in row 1.*the code for 'No'"):
        policy.predict(coded.assign(again=1))
    if levels.get("control") == 1:  # the study itself says what 1 means
        assert (policy.stages[0].recorded(coded.assign(a1=1))[0] == 0).all()
        assert policy.stages[0].recorded(coded.assign(a1="Yes"))[1].all()
        return
    with pytest.raises(StudyError, match="'a1' has '1' in row 1.*the code for 'No'"):
        policy.predict(coded.assign(a1=1))
    for plain in (smart, smart.assign(a1=smart.a1.map({0: "N", 1: "Y"}))):
        pd.testing.assert_frame_equal(policy.predict(plain), policy.predict(labelled))
