"""No decision goes beyond what was certified."""

import numpy as np
import pandas as pd
import pytest

import primum
from primum.policies.policy_file import save_policy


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
