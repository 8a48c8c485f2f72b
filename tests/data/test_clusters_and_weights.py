import pandas as pd
import pytest
from samples import SETTINGS, STAGES, trial

import primum

TRIAL = trial(500).assign(score=lambda frame: frame["score"] + (frame["arm"] == "active"))
LOOSE = {"id": None, "adverse_events": [{"column": "bleed", "max_added_risk": 0.5}]}


def standard_errors(frame, settings):
    policy = primum.learn(frame, settings | LOOSE).summary["policies"]["recommended"]
    return policy["gain"]["se"], policy["added_risk"]["bleed"]["se"]


@pytest.mark.parametrize("settings", [SETTINGS, STAGES], ids=["one decision", "two decisions"])
def test_copies_inside_a_cluster_leave_the_bounds_as_wide(settings):
    copies = standard_errors(pd.concat([TRIAL] * 5), settings | {"cluster": "patient"})
    assert copies == pytest.approx(standard_errors(TRIAL, settings), rel=0.1)


@pytest.mark.parametrize("settings", [SETTINGS, STAGES], ids=["one decision", "two decisions"])
def test_the_scale_of_weights_does_not_matter(settings):
    weighted = standard_errors(TRIAL.assign(weight=1024.0), settings | {"weight": "weight"})
    assert weighted == standard_errors(TRIAL, settings)
