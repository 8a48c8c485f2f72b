import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from primum import StudyError
from primum.data.clean import clean
from primum.estimate import losses
from primum.study.study_file import parse_study

N = 3000
ANY_OF = parse_study(
    {
        "covariates": ["x"],
        "treatment": {"column": "a"},
        "outcome": {"column": "y"},
        "adverse_events": [{"column": ["bleed", "rash"], "max_added_risk": 0.02}],
    }
)
SMART = parse_study(
    {
        "outcome": {"column": "y"},
        "stages": [
            {"treatment": {"column": "a"}, "covariates": ["x"]},
            {"treatment": {"column": "b"}, "covariates": ["z"], "randomised": "again"},
        ],
    }
)


def patients(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(N, 3)), columns=["x", "y", "z"]).assign(luck=rng.random(N))
    for name, chance in {"a": 0.5, "b": 0.5, "again": 0.7, "rash": 0.02}.items():
        frame[name] = rng.binomial(1, chance, N)
    return frame.assign(bleed=rng.binomial(1, expit(1.5 * frame.x + frame.a - 4)))


@pytest.mark.parametrize("share", [1, 0.5])
def test_events_hidden_by_a_form_that_stops_after_the_first_are_refused(share):
    frame = patients(1)
    frame["rash"] = frame.rash.mask((frame.bleed == 1) & (frame.luck < share))
    lost = frame.rash.isna().sum()
    (fault,) = losses.faults(clean(frame, ANY_OF), ANY_OF)
    assert f"would lose {lost} of the {frame.bleed.sum()} events in 'bleed'" in fault


@pytest.mark.parametrize("seed", range(5))
def test_blanks_that_covariates_and_treatment_explain_are_kept(seed):
    frame = patients(seed)
    frame["rash"] = frame.rash.mask(frame.luck < expit(frame.x + frame.a - 1.5))
    assert frame.rash[frame.bleed == 1].isna().mean() > 1.5 * frame.rash.isna().mean()
    cohort = clean(frame, ANY_OF)
    assert np.isnan(cohort.measurements[1].values).sum() == frame.rash.isna().sum()
    assert losses.faults(cohort, ANY_OF) == []


def blank_faults(frame, harm, outcome=None):
    keys = {"outcome": outcome or {"column": "y"}, "adverse_events": [harm | {"max_added_risk": 0.1}]}
    study = parse_study({"covariates": ["x"], "treatment": {"column": "a"}, **keys})
    return losses.faults(clean(frame, study), study)


@pytest.mark.parametrize(
    "harm",
    [{"column": "bleed"}, {"column": ["bleed", "b"]}, {"column": "bleed", "time": "days", "horizon": 50}],
    ids=["flag", "any of", "time"],
)
@pytest.mark.parametrize("others", [0, 0.1])
def test_an_outcome_that_is_blank_after_a_harm_is_refused(harm, others):
    frame = patients(1).assign(days=lambda f: np.where(f.bleed, 20 + f.z, 100))
    (fault,) = blank_faults(frame.assign(y=frame.y.mask((frame.bleed == 1) | (frame.luck < others))), harm)
    assert fault.startswith("'y' is blank for") and "give those patients its worst value" in fault


@pytest.mark.parametrize(
    ("name", "living", "dead"),
    [("died", 0, 1), ("DTHFL", "", "Y"), ("alive", "yes", "no"), ("status", "well", "Dead"), ("death_day", None, 9.5)],
)
def test_the_dead_are_found_in_a_column_that_the_study_does_not_name(name, living, dead):
    frame = patients(1).assign(**{name: lambda f: f.bleed.map({0: living, 1: dead})})
    with pytest.raises(StudyError, match=f"'y' is blank for .* patients who died, by column '{name}'"):
        blank_faults(frame.assign(y=frame.y.mask((frame.bleed == 1) | (frame.luck < 0.1))), {"column": "b"})
    assert blank_faults(frame.assign(y=frame.y.mask(frame.luck < 0.3)), {"column": "b"}) == []


def test_a_harm_that_is_blank_after_the_outcome_is_refused():
    frame = patients(1).assign(well=lambda f: 1 - f.bleed, b=lambda f: f.b.mask(f.bleed == 1))
    (fault,) = blank_faults(frame, {"column": "b"}, {"column": "well", "goal": "maximize"})
    assert f"'b' is blank for {frame.bleed.sum()} of the {frame.bleed.sum()} patients with no 'well'" in fault


@pytest.mark.parametrize("chance", ["0.1 + 0.2 * bleed", "0.002 + 0 * x", "0.01 + 0.8 * (x > 1)"])
def test_outcomes_that_are_only_somewhat_more_often_blank_after_a_harm_are_kept(chance):
    frame = patients(2)
    assert blank_faults(frame.assign(y=frame.y.mask(frame.luck < frame.eval(chance))), {"column": "bleed"}) == []


@pytest.mark.parametrize(("who", "named"), [("a == 1 and luck < 0.1", "a"), ("y < -1 and luck < 0.5", "y")])
def test_lost_second_treatments_that_would_bias_the_trial_are_refused(who, named):
    frame = patients(1)
    with pytest.raises(StudyError, match=f"'b' is blank for .* differ from the rest in '{named}'"):
        clean(frame.assign(b=frame.b.mask(frame.eval(who))), SMART)


@pytest.mark.parametrize("seed", range(5))
def test_second_treatments_lost_by_chance_are_left_out(seed):
    frame = patients(seed)
    frame["b"] = frame.b.mask(frame.luck < 0.1)
    assert len(clean(frame, SMART)) == N - (frame.b.isna() & (frame.again == 1)).sum()
