import numpy as np
import pandas as pd
import pytest

from primum import engine
from primum.estimate.arms import options_of
from primum.study.study_file import parse_study


def open_arms(frame, cap, keys=(), **treatment):
    study = parse_study(
        {
            "covariates": ["age", "egfr"],
            "treatment": {"column": "arm", **treatment},
            "outcome": {"column": "y"},
            "adverse_events": [{"column": "harm", "max_added_risk": cap}],
            **dict(keys),
        }
    )
    cohort = engine.prepare(frame, study)
    return options_of(cohort, study, engine.find_overlaps(cohort, study))[0].open


def patients(seed, n=3000):
    rng = np.random.default_rng(seed)
    columns = {"age": rng.uniform(20, 90, n), "egfr": rng.uniform(20, 120, n), "y": rng.random(n)}
    return rng, pd.DataFrame(columns).assign(harm=rng.binomial(1, 0.05, n))


@pytest.mark.parametrize(("cap", "closed"), [(0.015, True), (0.08, False)])
def test_a_seldom_treated_kind_is_closed_only_where_an_unseen_harm_would_matter(cap, closed):
    rng, frame = patients(1)
    low = frame.egfr < 32
    treatable = open_arms(frame.assign(arm=rng.binomial(1, np.where(low, 0.04, 0.5))), cap)[1]
    assert treatable[low].mean() == pytest.approx(0 if closed else 1, abs=0.15)
    assert treatable[~low].mean() > 0.98


@pytest.mark.parametrize(("weight", "closed"), [(1, False), (8, True)])
def test_a_seldom_treated_kind_counts_by_its_weight(weight, closed):
    rng, frame = patients(1, n=6000)
    low = frame.egfr < 21.5
    frame = frame.assign(arm=rng.binomial(1, np.where(low, 0.03, 0.5)), w=np.where(low, weight, 1))
    treatable = open_arms(frame, 0.018, {"weight": "w"})[1]
    assert treatable[low].mean() == pytest.approx(0 if closed else 1, abs=0.15)


def test_a_patient_barred_from_one_arm_may_get_another():
    rng, frame = patients(2)
    barred = (frame.egfr < 45) & (frame.age > 50)
    frame["arm"] = np.array(["none", "mild", "strong"])[rng.integers(0, np.where(barred, 2, 3))]
    arms = open_arms(frame, 0.05, control=["none"], arms=["mild", "strong"])
    assert arms[:2].all()
    assert arms[2, barred].mean() < 0.05 and arms[2, ~barred].mean() > 0.98


def test_randomised_trials_have_no_closed_arms():
    for seed in range(20):
        rng, frame = patients(seed, 500)
        assert open_arms(frame.assign(arm=rng.binomial(1, 0.5, 500)), 0.01).all()


def test_alternating_arms_in_a_long_table_are_no_void():
    frame = patients(3, 60_002)[1]
    assert open_arms(frame.assign(arm=np.arange(60_002) % 2), 0.01, probability=0.5).all()
