import numpy as np
import pandas as pd
import pytest

from primum import engine
from primum.estimate.arms import options_of
from primum.estimate.fit import cross_fitted
from primum.simulate import SCENARIOS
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


@pytest.mark.parametrize("seed", range(3))
def test_the_few_who_were_treated_stand_for_all_of_their_kind(seed):
    frame, study = SCENARIOS["seldom_treated"].draw(3000, seed), parse_study(SCENARIOS["seldom_treated"].study())
    cohort = engine.prepare(frame, study)
    overlaps = engine.find_overlaps(cohort, study)
    (chances,) = cross_fitted([engine.fit(cohort, study, overlaps, fold) for fold in study.all_folds]).chances
    for kind in (frame.creatinine > 150, frame.creatinine <= 150):
        for arm, chance in enumerate(chances):
            assert np.sum(kind * (frame.treated == arm) / chance) == pytest.approx(kind.sum(), rel=0.2)


def test_a_later_decision_thins_the_evidence_on_an_earlier_one():
    frame = SCENARIOS["seldom_treated_twice"].draw(3000, 1)
    had = frame[frame.creatinine > 150][SCENARIOS["seldom_treated_twice"].treatment_column(0)]

    def open_at_first(stages):
        keys = SCENARIOS["seldom_treated_twice"].study()
        keys["adverse_events"][0]["max_added_risk"] = 1.4 * 4 / (3000 * had.mean())  # enough for one decision
        keys |= keys.pop("stages")[0] if stages == 1 else {}
        cohort = engine.prepare(frame, study := parse_study(keys))
        return options_of(cohort, study, engine.find_overlaps(cohort, study))[0].open[1, frame.creatinine > 155]

    assert open_at_first(1).all()
    assert not open_at_first(2).any()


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
