from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from samples import cohort_of, refusal

from primum.data.cohort import CENSORED, COMPETING, EVENT
from primum.data.describe import describe
from primum.data.frames import VALUE_LABELS
from primum.data.times import latest_horizon
from primum.study.study_file import parse_study

CLOCK = {"column": "end", "time": "months", "horizon": 12}
OUTCOME = CLOCK | {"event": ["stroke"], "event_is": "bad"}
DEATH = CLOCK | {"event": ["died"], "max_added_risk": 0.05}
STUDY = {"covariates": ["x"], "treatment": {"column": "a", "probability": 0.5}, "outcome": OUTCOME}
STAGES = {
    "outcome": OUTCOME,
    "stages": [
        {"treatment": STUDY["treatment"], "covariates": ["x"]},
        {"treatment": {"column": "b"}, "covariates": ["z"], "time": "visit", "randomised": "again"},
    ],
}


def followed(count=800, seed=0):
    rng = np.random.default_rng(seed)
    clocks = np.array([rng.exponential(20, count), rng.exponential(50, count), rng.uniform(0, 30, count)])
    frame = pd.DataFrame({"x": rng.normal(size=count), "a": rng.integers(0, 2, count), "luck": rng.random(count)})
    frame = frame.assign(months=clocks.min(axis=0).round(1), end=np.array(["stroke", "died", "left"])[clocks.argmin(0)])
    there = frame.months > 4
    second = {"b": rng.integers(0, 2, count), "z": rng.normal(size=count)}
    return frame.assign(visit=4, again=1, **{name: np.where(there, values, np.nan) for name, values in second.items()})


FRAME = followed()


def test_the_latest_horizon_is_where_kaplan_meier_for_censoring_passes_a_tenth():
    time, censored = FRAME.months.round().to_numpy(), (FRAME.end == "left").to_numpy()
    uncensored = 1.0
    for latest in np.unique(time):
        leaving = ((time == latest) & censored).sum()
        uncensored *= 1 - leaving / ((time > latest).sum() + leaving)
        if uncensored < 0.1:
            break
    assert latest_horizon(time, censored, np.ones(len(time))) == latest < time.max()
    assert latest_horizon(time, np.zeros(len(time), dtype=bool), np.ones(len(time))) == np.inf


def test_a_late_horizon_is_refused_with_the_latest_that_would_do():
    message = refusal(FRAME, STUDY, outcome=OUTCOME | {"horizon": 40})
    latest = float(message.rpartition("would do is ")[2].rstrip("."))
    assert len(cohort_of(FRAME, STUDY, outcome=OUTCOME | {"horizon": latest})) == 800
    assert "would be censored" in refusal(FRAME, STUDY, outcome=OUTCOME | {"horizon": latest + 0.01})
    assert "horizon` of 40 for 'end'" in refusal(FRAME, STUDY, adverse_events=[DEATH | {"horizon": 40}])


def test_one_arm_with_short_follow_up_limits_the_horizon():
    short = (FRAME.a == 1) & (FRAME.months > 8)
    frame = FRAME.assign(months=FRAME.months.mask(short, 8), end=FRAME.end.mask(short, "left"))
    assert "with a = yes would be censored. The latest horizon that would do is 8." in refusal(frame, STUDY)


def test_a_horizon_in_another_unit_is_refused():
    assert "has no event by the `horizon` of 12" in refusal(FRAME.assign(months=20 + 30 * FRAME.months), STUDY)


@pytest.mark.parametrize(
    ("column", "who", "message"),
    [
        ("months", "end != 'stroke'", "where 'end' is known, and not at random"),
        ("months", "end == 'stroke' and luck < 0.3", "100% of those had the event"),
        ("end", "end == 'left' and months > 10", "who have a time in 'months'"),
    ],
)
def test_half_a_time_is_refused_where_it_is_not_random(column, who, message):
    assert message in refusal(FRAME.assign(**{column: FRAME[column].mask(FRAME.eval(who))}), STUDY)


def test_a_status_left_blank_for_the_censored_is_refused():
    keys = {"outcome": OUTCOME | {"competing": ["died"]}, "adverse_events": [DEATH]}
    assert "give a code for censored" in refusal(FRAME.replace({"end": {"left": None}}), STUDY, **keys)


@pytest.mark.parametrize("columns", [["months"], ["end"], ["months", "end"]])
def test_times_blank_at_random_are_blank_endpoints(columns):
    frame = FRAME.assign(**{name: FRAME[name].mask(FRAME.luck < 0.1) for name in columns})
    np.testing.assert_array_equal(np.isnan(cohort_of(frame, STUDY).measurements[0].values), FRAME.luck < 0.1)


@pytest.mark.parametrize(
    "caps",
    [
        [],
        [DEATH | {"horizon": 6}],
        [DEATH | {"event": ["left"]}],
        [DEATH | {"among": "x > 0"}],
        [DEATH | {"time": "x2"}],
    ],
    ids=["none", "shorter", "another event", "among some", "other times"],
)
def test_a_competing_event_needs_its_own_cap(caps):
    keys = {"outcome": OUTCOME | {"competing": ["died"]}, "adverse_events": caps}
    message = refusal(FRAME.assign(x2=FRAME.months * 0.9), STUDY, **keys)
    assert "no cap covers" in message and "count it in the outcome's `event`" in message


def test_the_cap_on_a_competing_event_may_name_other_columns():
    frame = FRAME.assign(dead=FRAME.end == "died", seen=FRAME.months.where(FRAME.end != "stroke", 25))
    cap = {"column": "dead", "time": "seen", "horizon": 12, "max_added_risk": 0.05}
    outcome = cohort_of(frame, STUDY, outcome=OUTCOME | {"competing": ["died"]}, adverse_events=[cap]).measurements[0]
    np.testing.assert_array_equal(outcome.status, FRAME.end.map({"stroke": EVENT, "died": COMPETING, "left": CENSORED}))


@pytest.mark.parametrize("flip", [False, True])
def test_a_status_at_a_horizon_with_blanks_is_led_to_times(flip):
    status = np.select([FRAME.months > 12, FRAME.end != "left"], [flip, not flip], np.nan)
    keys = {"outcome": {"column": "status", "goal": "minimize"}}
    assert "with `time` and `horizon`" in refusal(FRAME.assign(status=status), STUDY, **keys)
    assert "('months')" in refusal(FRAME.assign(status=status).astype("string"), STUDY, **keys)
    at_a_visit = np.where(FRAME.months > 6, FRAME.luck < 0.4, np.nan)
    assert len(cohort_of(FRAME.assign(status=at_a_visit), STUDY, **keys)) == 800


def test_those_who_die_before_a_decision_stay_and_are_not_due():
    there = FRAME.months > 4
    for frame in (FRAME, FRAME.assign(visit=FRAME.visit.where(there)), FRAME.assign(again=FRAME.again.where(there))):
        cohort = cohort_of(frame, STAGES)
        assert len(cohort) == 800
        np.testing.assert_array_equal(cohort.decisions[1].due, there)
        np.testing.assert_array_equal(cohort.decisions[1].time, np.where(there, 4, np.nan))


def test_times_of_decisions_that_cannot_be_are_refused():
    assert "whose follow-up ('months') had ended before its time" in refusal(FRAME.fillna({"b": 0}), STAGES)
    assert "Give the time of each decision" in refusal(FRAME.assign(visit=FRAME.visit.where(FRAME.luck < 0.9)), STAGES)


def test_a_decision_that_was_passed_over_is_taken_with_the_next():
    frame = FRAME.assign(c=FRAME.b.where(FRAME.months > 6), later=6, again=FRAME.luck < 0.7)
    frame = frame.assign(visit=frame.visit.where(frame.again), c=frame.c.mask(frame.c.notna(), frame.x > 0))
    third = {"treatment": {"column": "c"}, "time": "later"}
    second = cohort_of(frame.assign(c=frame.c.astype(float)), STAGES, stages=[*STAGES["stages"], third]).decisions[1]
    np.testing.assert_array_equal(second.time[~frame.again], np.where(frame.months > 6, 6, np.nan)[~frame.again])
    assert "after the next stage's `time`" in refusal(
        frame.assign(later=3, c=frame.c.astype(float)), STAGES, stages=[*STAGES["stages"], third]
    )


def test_check_counts_events_censored_and_followed_by_arm():
    text = describe(SimpleNamespace(study=parse_study(STUDY), data="trial.csv"), cohort_of(FRAME, STUDY))
    treated = FRAME[FRAME.a == 1]
    events = len(treated.query("end == 'stroke' and months <= 12"))
    censored = len(treated.query("end != 'stroke' and months < 12"))
    row = ["a", "=", "yes", *map(str, (events, censored, len(treated) - events - censored))]
    assert row in [line.split() for line in text.splitlines()]
    assert "counted as censored: 'died', 'left'" in text


def test_a_decisions_time_that_was_saved_as_a_label_is_read_from_it():
    coded = FRAME.assign(visit=1)
    coded.attrs[VALUE_LABELS] = {"visit": {"1": "4"}}
    assert cohort_of(coded, STAGES).account == cohort_of(FRAME, STAGES).account
