"""The report's own arithmetic and wording, against known truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm

from primum.data.encoding import Feature, Input
from primum.data.history import History
from primum.data.sampling import Sampling
from primum.estimate.stage import Stage
from primum.report import checks
from primum.report.description import describe
from primum.report.diagnostics import balance_of, calibration_of
from primum.report.drawing import Axis
from primum.report.groups import SMALLEST_GROUP, Patients, cuts_of, guarded_share, histogram_of
from primum.report.names import Names
from primum.report.next_study import next_study
from primum.report.words import Scale, joined, number, percent
from primum.study.settings import Arm, Label


def numeric(width):
    names = [f"x{index}" for index in range(width)]
    return [Input(column=name, kind="number", features=(Feature(column=name, kind="number"),)) for name in names]


def levels(column, count):
    names = tuple(f"level {index}" for index in range(count))
    features = tuple(Feature(column=column, kind="level", level=name) for name in names)
    return Input(column=column, kind="text", features=features, levels=names)


def history_of(inputs, x):
    return History(tuple(feature for item in inputs for feature in item.features), x)


def stage_of(inputs, x, arm, chance):
    due, is_open = np.ones(len(x), dtype=bool), np.ones(np.shape(chance), dtype=bool)
    return Stage(history=history_of(inputs, x), due=due, arm=arm.astype(int), open=is_open, chance=np.array(chance))


def bounds(estimate, se):
    return {"estimate": estimate, "se": se, "lower": estimate - 1.645 * se, "upper": estimate + 1.645 * se}


@pytest.mark.parametrize(
    ("scale", "effect", "change", "bound"),
    [
        (Scale("y", "stroke", "risk", -1), 0.009, "9.0 fewer", "at least 9.0 fewer"),
        (Scale("y", "stroke", "risk", -1), -0.002, "2.0 more", "could be 2.0 more"),
        (Scale("y", "cure"), 0.1234, "123 more", "at least 123 more"),
        (Scale("y", "pressure", "number", -1), 4.567, "4.57 lower", "at least 4.57 lower"),
        (Scale("y", "oocytes", "number"), -0.25, "0.25 lower", "could be 0.25 lower"),
        (Scale("y", "death", "time", unit="months"), 3.14, "3.1 months more", "at least 3.1 more"),
        (Scale("y", "recovery", "time", -1, unit="days"), 2, "2.0 days less", "at least 2.0 less"),
        (Scale("h", "bleed", cap=0), 0.00001, "0.010 more", "at most 0.010 more"),
        (Scale("h", "bleed", cap=0), -0.003, "3.0 fewer", "at least 3.0 fewer"),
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


@given(st.floats(-1e9, 1e9), st.floats(1e-4, 1e9))
def test_an_axis_has_a_few_even_ticks(low, reach):
    axis = Axis.over([low, low + reach], 0, 100)
    places = [axis(tick) for tick in axis.ticks()]
    assert 2 <= len(places) <= 7 and -1 < places[0] < places[-1] < 101
    assert np.ptp(np.diff(places)) < 1


@pytest.mark.parametrize(
    ("label", "arm", "words"),
    [
        (Label(name="aspirin"), Arm(name="yes"), "aspirin"),
        (Label(name="aspirin"), Arm(name="no"), "no aspirin"),
        (Label(), Arm(name="L/M", levels=("L", "M")), "RX = L/M"),
        (Label(), Arm(name="placebo", levels=("placebo",)), "placebo"),
        (Label(name="heparin", levels={"N": "none"}), Arm(name="N", levels=("N",)), "no heparin"),
        (Label(name="heparin", levels={"l": "low dose"}), Arm(name="low", levels=("L",)), "low dose heparin"),
        (Label(name="FSH dose"), Arm(name="225 IU", levels=("225",)), "225 IU FSH"),
        (Label(name="FSH dose"), Arm(name="high", levels=("high",)), "high FSH dose"),
        (Label(levels={"1": "surgery"}), Arm(name="yes"), "surgery"),
    ],
)
def test_an_arm_is_named_in_words(label, arm, words):
    assert Names({"RX": label}).arm("RX", arm) == words


def test_levels_that_differ_only_in_case_keep_their_own_labels():
    names = Names({"gene": Label(levels={"AA": "wild type", "Aa": "carrier", "aa": "affected"})})
    assert [names.level("gene", level) for level in ("AA", "Aa", "aa")] == ["wild type", "carrier", "affected"]


@pytest.mark.parametrize("width", [5, 300])
def test_the_description_finds_a_planted_rule(width):
    x, inputs = np.random.default_rng(1).random((4000, width)), numeric(width)
    patients = Patients({item.column: item for item in inputs}, history_of(inputs, x), np.ones(4000), np.arange(4000))

    def described(rule):
        return describe(patients, list(patients.inputs), lambda history, _: 1 * rule(history.x), 2, Names({}))

    found = described(lambda x: (x[:, 3] < 0.5) & (np.abs(x[:, 1] - 0.5) < 0.35))
    # Two patients differ on a condition of chance p with chance 2p(1 − p), which matters where the other holds.
    assert found.drivers == pytest.approx({"x3": 0.5 * 0.7, "x1": 0.42 * 0.5}, abs=0.03)
    first, second, _, fourth, fifth = (shares[1] for shares in found.shares["x3"].values())  # the third holds the cut
    assert [first, second] == pytest.approx([0.7, 0.7], abs=0.05) and fourth == fifth == 0
    assert [(group.who[:4], group.arm) for group in found.fixed] == [("x3 >", 0), ("x1 ≤", 0), ("x1 >", 0)]
    assert [float(group.who[5:]) for group in found.fixed] == pytest.approx([0.5, 0.15, 0.85], abs=0.03)
    assert described(lambda x: x[:, 0] < 0.001) is None


def test_balance_passes_the_right_propensity_and_flags_a_wrong_one():
    rng, n, inputs = np.random.default_rng(2), 5000, numeric(4)
    x, sampling = rng.standard_normal((n, 4)), Sampling(np.ones(n))
    chance = expit(0.7 * x[:, 2])
    treated = rng.random(n) < chance
    right = balance_of(stage_of(inputs, x, treated, [1 - chance, chance]), inputs, sampling)
    assert not checks.check_balance(right, "").warning
    wrong = balance_of(stage_of(inputs, x, treated, np.full((2, n), 0.5)), inputs, sampling)
    assert wrong["x2"].after == pytest.approx((x[treated, 2].mean() - x[~treated, 2].mean()) / x[:, 2].std())
    assert "differ in x2." in checks.check_balance(wrong, "").finding


def test_balance_sees_many_small_levels_together():
    """No one of 200 practices differs by 0.1, but they all lean one way or the other."""
    rng, n, inputs = np.random.default_rng(3), 6000, [levels("practice", 200)]
    practice, sampling = rng.integers(200, size=n), Sampling(np.ones(n))
    x = np.eye(200)[practice]

    def flagged(chance):
        stage = stage_of(inputs, x, rng.random(n) < chance, np.full((2, n), 0.5))
        return bool(checks.check_balance(balance_of(stage, inputs, sampling), "").warning)

    assert flagged(np.where(practice % 2, 0.4, 0.6))
    assert sum(flagged(0.5) for _ in range(40)) <= 2


def test_calibration_tells_right_predictions_from_inflated_ones():
    rng, n = np.random.default_rng(3), 2000
    sampling, off = Sampling(np.ones(n)), []
    for _ in range(100):
        truth, noise = rng.standard_normal((2, n))
        off.append([calibration_of(p, truth + 3 * noise, sampling, 5, 0.1).off for p in (truth, 3 * truth)])
    right, inflated = np.mean(off, axis=0)
    assert right <= 0.03 and inflated == 1


def test_a_gain_that_is_only_just_shown_is_flagged():
    assert checks.check_margin(bounds(1.8, 1.0))[0].warning
    assert checks.check_margin(bounds(2.5, 1.0)) == []


def withheld(policies, path=(), caps=()):
    summary = {
        "path": path,
        "caps": dict(caps),
        "rows": {"used": 1000},
        "policies": policies,
        "budgets": [],
        "arms": {},
    }
    return next_study(summary, 1.0)


def test_the_patients_needed_give_eighty_percent_power():
    needed = withheld({"candidate": {"gain": bounds(1.0, 1.0)}}).patients
    assert norm.cdf(np.sqrt(needed / 1000) - 1.645) == pytest.approx(0.8, abs=0.01)
    assert withheld({"candidate": {"gain": bounds(-0.1, 1.0)}}).patients is None


def test_a_wider_cap_covers_every_candidate_on_the_way():
    path = [
        {"gain": bounds(gain, 0.1), "added_risk": {"bleed": bounds(risk, 0.01)}, "treated_share": 0.5, "passed": False}
        for gain, risk in [(0.1, 0.01), (0.1, 0.05), (0.9, 0.03)]
    ]
    found = withheld({}, path, {"bleed": 0.02})
    assert path[1]["added_risk"]["bleed"]["upper"] <= found.wider_caps["bleed"] < 0.075
    assert found.patients == 6200
