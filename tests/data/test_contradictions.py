"""Data that contradict their study are refused, and honest data that look a little like them are not."""

import numpy as np
import pandas as pd
import pytest
from samples import cohort_of, refusal
from scipy.special import expit

STUDY = {
    "covariates": ["x", "age", "sex"],
    "treatment": {"column": "a", "probability": 0.5},
    "outcome": {"column": "y"},
}
ESTIMATED = {"treatment": {"column": "a"}}
THREE = {"column": "a", "control": 0, "arms": [1, 2], "probability": 1 / 3}
REPEATS = "Rows repeat far beyond chance"


def patients(count=600, seed=0, arms=2):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, 4)), columns=["x", "y", "z", "noise"])
    frame = frame.assign(a=rng.integers(0, arms, count), b=rng.integers(0, arms, count), luck=rng.random(count))
    frame = frame.assign(age=rng.integers(30, 80, count), sex=rng.integers(0, 2, count), ill=rng.integers(0, 2, count))
    return frame.assign(patient=np.arange(count), site=rng.integers(0, 14, count))


def stacked(frame, copies=10, redrawn=(), share=1.0):
    rng = np.random.default_rng(1)
    varies = {name: rng.random(len(frame)) < share for name in redrawn}
    parts = [
        frame.assign(visit=copy, **{n: frame[n].mask(v, rng.normal(size=len(frame))) for n, v in varies.items()})
        for copy in range(copies)
    ]
    return pd.concat(parts, ignore_index=True)


def two_stages(second, covariates=("z",)):
    stages = [{"treatment": second | {"column": "a"}, "covariates": ["x"]}]
    return {"outcome": {"column": "y"}, "stages": [*stages, {"treatment": second, "covariates": list(covariates)}]}


MANY_TIMES = {
    "imputed covariate": (stacked(patients(), redrawn=["x"], share=0.3), {}),
    "every row imputed": (stacked(patients(), redrawn=["x", "z"]), {"covariates": ["x", "z", "sex"]}),
    "long form": (stacked(patients(), 3, ["y"]), {}),
    "long form by visit": (stacked(patients(), 3, ["y"]), {"covariates": ["age", "sex", "site", "ill", "visit"]}),
    "coarse covariates": (stacked(patients()), {"covariates": ["sex"]}),
    "twice, sorted": (stacked(patients(150), 2).sort_values("patient"), {}),
    "a third pasted again": (pd.concat([patients(), patients().head(200)]), {}),
    "row numbers as id": (stacked(patients()).reset_index(), {"id": "index"}),
    "imputation as cluster": (stacked(patients()), {"cluster": "visit"}),
    "many rows": (stacked(patients(12_000), 5, ["y"]), {}),
}


@pytest.mark.parametrize("treatment", [{}, ESTIMATED], ids=["stated", "estimated"])
@pytest.mark.parametrize(("frame", "changes"), MANY_TIMES.values(), ids=MANY_TIMES)
def test_a_patient_in_many_rows_is_refused_without_their_cluster(frame, changes, treatment):
    message = refusal(frame, STUDY | treatment, **changes)
    assert REPEATS in message and "`cluster`" in message
    assert len(cohort_of(frame, STUDY | treatment, **changes | {"cluster": "patient"})) == len(frame)


def test_sites_treated_as_a_whole_need_their_cluster():
    frame = patients(3000).assign(site=lambda f: f.patient % 150)
    frame = frame.assign(a=frame.a.to_numpy()[frame.site], x=frame.x.to_numpy()[frame.site])
    assert "name the site as `cluster`" in refusal(frame, STUDY)
    assert len(cohort_of(frame, STUDY, cluster="site")) == 3000


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("chance", ["0.5 + 0 * age", "0.03 + 0 * age", "1 / (1 + 2.7 ** (14 - age / 4))", "age > 55"])
def test_rows_alike_by_chance_pass(chance, seed):
    frame = patients(4000, seed).assign(y=lambda f: f.y > 0)
    frame["a"] = frame.luck < frame.eval(chance)
    keys = ESTIMATED | {"covariates": ["age", "sex", "ill"], "outcome": {"column": "y", "goal": "maximize"}}
    assert len(cohort_of(frame, STUDY, **keys)) == 4000


AFTER_TREATMENT = {
    "shifted": ("x + 1.2 * a", {}),
    "with clusters": ("x + 1.2 * a", {"cluster": "site"}),
    "with weights": ("x + 1.2 * a", {"weight": "age"}),
    "a flag that only the treated have": ("a * (luck < 0.2)", {}),
    "more spread out": ("x * (1 + 2 * a)", {}),
    "blank in one arm": ("x.mask((a == 1) & (luck < 0.4))", {}),
}


@pytest.mark.parametrize(("formula", "changes"), AFTER_TREATMENT.values(), ids=AFTER_TREATMENT)
def test_a_covariate_measured_after_treatment_is_named(formula, changes):
    frame = patients().assign(x=lambda f: f.eval(formula, engine="python"))
    assert "Column 'x' differs between the arms of 'a'" in refusal(frame, STUDY, **changes)
    assert len(cohort_of(frame, STUDY, **ESTIMATED | changes)) == 600


def test_imbalance_is_given_in_standard_deviations():
    frame = patients(20_000).assign(x=lambda f: f.x + 0.5 * f.a)
    assert "by 0.5 standard deviations" in refusal(frame, STUDY)


def test_imbalance_is_found_in_any_arm_and_stage():
    frame = patients(1200, arms=3)
    assert "'x' differs between the arms of 'a'" in refusal(
        frame.assign(x=frame.x + (frame.a == 2)), STUDY, treatment=THREE
    )
    late = frame.assign(z=frame.z + (frame.b == 1))
    assert "'z' differs between the arms of 'b'" in refusal(late, two_stages(THREE | {"column": "b"}))
    sticky = frame.assign(b=frame.b.mask(frame.luck < 0.5, frame.a))
    assert "'a' differs between the arms of 'b'" in refusal(sticky, two_stages(THREE | {"column": "b"}))


def test_each_arms_share_is_compared_with_its_probability():
    unequal = THREE | {"probability": {1: 1 / 3, 2: 0.1}}
    assert "it says 10.0% of 600 patients get '2'" in refusal(patients(arms=3), STUDY, treatment=unequal)


@pytest.mark.parametrize("seed", range(5))
def test_imbalance_that_the_design_explains_passes(seed):
    frame = patients(3000, seed).assign(p=lambda f: expit(2 * f.x))
    by_column = {"column": "a", "probability": "p"}
    assert len(cohort_of(frame.assign(a=frame.luck < frame.p), STUDY, treatment=by_column)) == 3000
    whole_sites = frame.assign(a=frame.site % 2, x=frame.x + 2 * frame.noise.to_numpy()[frame.site])
    assert len(cohort_of(whole_sites, STUDY, cluster="site")) == 3000
    # Half of the controls with a high x were sampled, and weigh double.
    thinned = (frame.a == 0) & (frame.x > 0)
    sample = frame.assign(w=1 + thinned)[~thinned | (frame.luck < 0.5)]
    assert len(cohort_of(sample, STUDY, weight="w")) == len(sample)


@pytest.mark.parametrize("count", [150, 400, 5000])
@pytest.mark.parametrize("closed", ["a", "2 * ill", "2 * (z > 0.3)", "ill * a"])
def test_an_arm_that_the_design_did_not_offer_is_no_contradiction(closed, count):
    frame = patients(count, arms=3)
    frame["b"] = (frame.eval(closed) + 1 + (frame.luck < 0.5)) % 3
    assert len(cohort_of(frame, two_stages(THREE | {"column": "b"}, ["z", "ill"]))) == count


def test_an_arm_that_some_could_not_get_may_have_no_chance():
    frame = patients(arms=3).assign(a=lambda f: f.a.mask(f.ill == 1, f.luck < 0.5).astype(int))
    frame = frame.assign(p1=np.where(frame.ill, 0.5, 1 / 3), p2=np.where(frame.ill, 0, 1 / 3))
    by_column = THREE | {"probability": {1: "p1", 2: "p2"}}
    probability = cohort_of(frame, STUDY, treatment=by_column).decisions[0].probability
    np.testing.assert_allclose(probability, frame[["p1", "p1", "p2"]])
    assert len(cohort_of(frame, STUDY, treatment=THREE, covariates=["x", "ill"])) == 600
    assert "leave that arm no chance" in refusal(
        frame.assign(p2=frame.p2.shift(fill_value=0)), STUDY, treatment=by_column
    )
    assert "add up to more than 1, first in row" in refusal(frame.assign(p1=0.8), STUDY, treatment=by_column)


def test_alternating_arms_in_a_large_table():
    frame = patients(60_002).assign(a=lambda f: f.patient % 2)
    assert len(cohort_of(frame, STUDY)) == 60_002
    assert "'sex' gives away 'a' exactly" in refusal(frame.head(9000).assign(sex=lambda f: f.a), STUDY)


def test_levels_too_rare_to_adjust_for_are_refused_unless_randomised():
    frame = patients().assign(practice=lambda f: "p" + f.patient.where(f.luck < 0.2, f.site).astype(str))
    assert "Covariate 'practice' has 1" in refusal(frame, STUDY | ESTIMATED, covariates=["x", "practice"])
    assert len(cohort_of(frame, STUDY, covariates=["x", "practice"])) == 600


@pytest.mark.parametrize("values", [(0, 1), ("no", "yes"), (1, 2)])
def test_an_outcome_with_two_values_must_state_its_goal(values):
    frame = patients().assign(y=lambda f: np.array(values)[f.ill])
    assert "must state its `goal`" in refusal(frame, STUDY)
    assert len(cohort_of(frame, STUDY, outcome={"column": "y", "goal": "minimize"})) == 600
