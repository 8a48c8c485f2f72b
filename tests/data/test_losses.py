import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from primum import StudyError
from primum.data.clean import clean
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
    with pytest.raises(StudyError, match=f"would lose {lost} of the {frame.bleed.sum()} events in 'bleed'"):
        clean(frame, ANY_OF)


@pytest.mark.parametrize("seed", range(5))
def test_blanks_that_covariates_and_treatment_explain_are_kept(seed):
    frame = patients(seed)
    frame["rash"] = frame.rash.mask(frame.luck < expit(frame.x + frame.a - 1.5))
    assert frame.rash[frame.bleed == 1].isna().mean() > 1.5 * frame.rash.isna().mean()
    assert np.isnan(clean(frame, ANY_OF).harms).sum() == frame.rash.isna().sum()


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
