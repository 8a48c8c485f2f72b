"""The report's own arithmetic, against known truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from primum.summary import Candidate
from scipy.special import expit
from scipy.stats import norm

from primum.data.cohort import Decision
from primum.data.encoding import Encoding, Feature, Input
from primum.estimate.intervals import Sampling
from primum.report import checks
from primum.report.diagnostics import balance_of, calibration_of
from primum.report.groups import SMALLEST_GROUP, Patients, cuts_of, guarded_share, histogram_of
from primum.report.outlook import outlook_of
from primum.report.portrait import portrait_of
from primum.report.words import Scale, joined, number, percent


def numeric(width):
    names = [f"x{index}" for index in range(width)]
    return Encoding(tuple(Input(column=n, kind="number", features=(Feature(column=n, kind="number"),)) for n in names))


def bounds(estimate, se):
    return {"estimate": estimate, "se": se, "lower": estimate - 1.645 * se, "upper": estimate + 1.645 * se}


@pytest.mark.parametrize(
    ("scale", "effect", "change", "bound"),
    [
        (Scale("stroke", True, -1), 0.009, "9.0 fewer", "at least 9.0 fewer"),
        (Scale("stroke", True, -1), -0.002, "2.0 more", "could be 2.0 more"),
        (Scale("cure", True, 1), 0.1234, "123 more", "at least 123 more"),
        (Scale("pressure", False, -1), 4.567, "4.57 lower", "at least 4.57 lower"),
        (Scale("oocytes", False, 1), -0.25, "0.250 lower", "could be 0.250 lower"),
        (Scale("bleed", is_harm=True), 0.00001, "0.010 more", "at most 0.010 more"),
        (Scale("bleed", is_harm=True), -0.003, "3.0 fewer", "at least 3.0 fewer"),
    ],
)
def test_effects_are_worded_in_their_own_direction(scale, effect, change, bound):
    assert (scale.change(effect), scale.bound(effect)) == (change, bound)


@given(st.floats(-1e15, 1e15))
def test_a_number_reads_back_to_three_digits(value):
    assert float(number(value).replace(",", "").replace("−", "-")) == pytest.approx(value, rel=0.0051)


def test_rounding_never_claims_none_or_all():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "under 1%", "50%", "over 99%", "100%"]
    assert [joined("abcde"[:count], 3) for count in (1, 2, 5)] == ["a", "a and b", "a, b and 3 others"]


def test_a_share_of_a_few_patients_does_not_give_their_number():
    assert {guarded_share(few / 50, 50) for few in range(1, SMALLEST_GROUP)} == {"under 20%"}
    assert {guarded_share(1 - few / 50, 50) for few in range(1, SMALLEST_GROUP)} == {"over 80%"}


@given(st.integers(0, 2**32), st.integers(1, 500), st.sampled_from([0, 1, 6]))
def test_bands_and_bars_hold_enough_patients_and_ignore_the_extremes(seed, size, decimals):
    values = np.random.default_rng(seed).lognormal(0, 2, size).round(decimals)
    cuts, everyone = cuts_of(values, 6), [np.ones(size, dtype=bool)]
    assert len(cuts) == 0 or np.bincount(np.searchsorted(cuts, values)).min() >= SMALLEST_GROUP
    if histogram := histogram_of(values, everyone):
        counts = np.round(histogram.shares[0] * size)
        assert counts[counts > 0].min() >= SMALLEST_GROUP
        values[values.argmax()] = 1e9
        assert np.array_equal(histogram_of(values, everyone).edges, histogram.edges)


@pytest.mark.parametrize("width", [5, 300])
def test_the_portrait_finds_a_planted_rule(width):
    x = np.random.default_rng(1).random((4000, width))
    patients = Patients(numeric(width), x, np.ones(len(x)))
    portrait = portrait_of(patients, lambda x: (x[:, 3] < 0.5) & (np.abs(x[:, 1] - 0.5) < 0.35))
    # Two patients differ on a condition of chance p with chance 2p(1 − p), which matters where the other holds.
    assert portrait.drivers == pytest.approx({"x3": 0.5 * 0.7, "x1": 0.42 * 0.5}, abs=0.03)
    assert [(contrast.column, contrast.trend) for contrast in portrait.contrasts] == [("x3", "Low"), ("x1", "Middling")]
    assert portrait.decision_map.columns == ("x3", "x1")
    assert (portrait.decision_map.shares[2, 0], portrait.decision_map.shares[2, -1]) == (1, 0)
    assert portrait_of(patients, lambda x: x[:, 0] < 0.001) is None


def test_balance_passes_the_right_propensity_and_flags_a_wrong_one():
    rng, n = np.random.default_rng(2), 5000
    x, everyone = rng.standard_normal((n, 4)), np.ones(n, dtype=bool)
    propensity = expit(0.7 * x[:, 2])
    treated = (rng.random(n) < propensity).astype(float)
    decision = Decision(
        encoding=numeric(4), x=x, familiar=x > -9, randomised=everyone, treated=treated, probability=None, arms=("", "")
    )
    assert checks.check_balance(balance_of(decision, propensity, everyone, np.ones(n))).fine
    wrong = balance_of(decision, np.full(n, 0.5), everyone, np.ones(n))
    assert wrong.after[0] == pytest.approx((x[treated == 1, 2].mean() - x[treated == 0, 2].mean()) / x[:, 2].std())
    assert "differ in x2." in checks.check_balance(wrong).finding


def test_calibration_tells_right_predictions_from_inflated_and_idle_ones():
    rng, n = np.random.default_rng(3), 2000
    sampling, found = Sampling(np.ones(n)), []
    for _ in range(100):
        truth, noise, idle = rng.standard_normal((3, n))
        found.append([calibration_of(p, truth + 3 * noise, sampling, 5, 0.1) for p in (truth, 3 * truth, idle / 100)])
    off, ordered = (np.mean([[getattr(c, key) for c in row] for row in found], axis=0) for key in ("off", "ordered"))
    assert off[0] <= 0.03 and off[1] == 1
    assert ordered[0] == 1 and ordered[2] <= 0.12
    unordered = next(row[2] for row in found if not row[2].ordered)
    assert "at random" in checks.check_effects({"y": unordered}, selective=True).finding


def test_folds_must_agree_beyond_chance():
    assert checks.check_agreement(0.85, 0.5).fine
    assert not checks.check_agreement(0.85, 0.1).fine


def test_the_patients_needed_give_eighty_percent_power():
    needed = outlook_of([], bounds(1.0, 1.0), {}, 1.0, 1000).patients
    assert norm.cdf(np.sqrt(needed / 1000) - 1.645) == pytest.approx(0.8, abs=0.01)
    assert outlook_of([], bounds(-0.1, 1.0), {}, 1.0, 1000).patients is None


def test_a_wider_cap_covers_every_candidate_on_the_way():
    steps = [(0.1, 0.01), (0.1, 0.05), (0.9, 0.03)]
    path = [Candidate(bounds(gain, 0.1), {"bleed": bounds(risk, 0.01)}, 0.5, False) for gain, risk in steps]
    outlook = outlook_of(path, None, {"bleed": 0.02}, 1.0, 1000)
    assert path[1].added_risk["bleed"]["upper"] <= outlook.wider_caps["bleed"] < 0.075
    assert outlook.patients == 6200
