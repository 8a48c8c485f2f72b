import numpy as np
import pytest

import primum
from primum.simulate import SCENARIOS, Population

QUICK = {"grid": {"beta": [0]}}


def test_two_caps_and_a_budget_all_hold():
    scenario = SCENARIOS["two_harms"]
    result, population = primum.learn(scenario.draw(8000, 1), scenario.study() | QUICK), Population(scenario, 8000)
    decisions = result.policy.predict(population.covariates)
    for treat in (decisions.recommend, decisions.probability):
        assert all(np.mean(treat * population.effects[harm.name][1]) <= harm.cap for harm in scenario.harms)
        assert treat.mean() <= scenario.budget
    assert population.score(result.policy).gain > 0.8 * population.best_gain
    assert sum(limit["binds"] for limit in result.summary["limits"]) >= 2


def test_a_cap_among_so_few_that_a_sample_misses_them_all():
    scenario = SCENARIOS["planted"]
    study = scenario.study() | QUICK | {"folds": 3, "repeats": 1, "seed": 4}
    study["adverse_events"][0] |= {"among": "x3 > 0.997", "max_added_risk": 0.5}
    summary = primum.learn(scenario.draw(10_000, 1), study).summary
    (risk,) = summary["policies"]["recommended"]["added_risk"].values()
    assert risk["upper"] <= 0.5


def test_the_summary_names_the_limit_that_binds_and_its_price():
    scenario = SCENARIOS["plain"]
    frame = scenario.draw(6000, 1)
    frame["outcome"] += frame.treated
    summary = primum.learn(frame, scenario.study() | QUICK | {"max_treated_share": 0.4}).summary
    cap, budget = summary["limits"]
    assert 0.37 < summary["policies"]["recommended"]["treated_share"] < 0.4
    assert (cap["binds"], cap["loosened"], budget["binds"]) == (False, None, True)
    assert budget["loosened"] == {"limit": 0.5, "extra_gain": pytest.approx(0.1 * 1.24, rel=0.15)}


@pytest.mark.parametrize("name", ["among_treated", "among_elderly", "amount", "arm_budget", "doses", "drugs"])
def test_each_kind_of_limit_is_estimated_and_kept(name):
    scenario = SCENARIOS[name]
    result, population = primum.learn(scenario.draw(12_000, 1), scenario.study() | QUICK), Population(scenario, 20_000)
    truth, entry = population.score(result.policy), result.summary["policies"]["recommended"]
    assert not truth.over_a_limit
    assert truth.gain > 0.75 * population.best_gain
    for harm in scenario.harms:
        risk = entry["added_risk"][harm.name]
        assert risk["upper"] <= harm.cap
        assert abs(risk["estimate"] - truth.added[harm.name]) < 3.5 * risk["se"]


@pytest.mark.parametrize("targeting", ["none", "alternating"])
def test_several_arms_are_named_and_counted(targeting):
    scenario = SCENARIOS["drugs"]
    frame = scenario.draw(4000, 2)
    result = primum.learn(frame, scenario.study() | QUICK | {"targeting": targeting, "max_iter": 1, "repeats": 1})
    decisions, names = result.policy.predict(frame), scenario.study()["treatment"]["arms"]
    assert (decisions.arm == np.array(["none", *names])[decisions.recommend]).all()
    assert list(result.summary["arms"]) == names
    shares = {name: pytest.approx((decisions.arm == name).mean()) for name in names}
    assert result.summary["policies"]["recommended"]["arm_shares"] == shares
    assert decisions.probability.between(0, 1).all() and decisions.probability.any()


def test_with_no_limit_the_best_rule_is_certified():
    scenario = SCENARIOS["drugs_no_cap"]
    result, population = primum.learn(scenario.draw(6000, 1), scenario.study()), Population(scenario, 20_000)
    assert (result.summary["verdict"], result.summary["limits"]) == ("certified", [])
    assert population.score(result.policy).gain > 0.85 * population.best_gain


def test_a_written_regime_is_valued_beside_the_rule():
    scenario = SCENARIOS["planted"]
    study = scenario.study() | QUICK | {"regimes": {"guideline": "x1 > 0.5"}}
    summary, population = primum.learn(scenario.draw(4000, 1), study).summary, Population(scenario, 20_000)
    truth = np.mean((population.covariates.x1 > 0.5) * population.effects["outcome"][1])
    gain = next(regime for regime in summary["regimes"] if regime["name"] == "guideline")["gain"]["augmented_ipw"]
    assert abs(gain["estimate"] - truth) < 3 * gain["se"]
    assert {(row["regime"], row["versus"]) for row in summary["differences"]} == {("learned", "guideline")}


def test_an_amount_that_never_varied_is_refused():
    scenario = SCENARIOS["amount"]
    with pytest.raises(primum.StudyError, match="'days' is the same amount"):
        primum.learn(scenario.draw(300, 1).assign(days=0), scenario.study())


def test_treating_those_whom_a_cap_does_not_count_is_no_personalisation():
    scenario = SCENARIOS["alike"]
    caps = [{"column": "harm", "max_added_risk": 0.02, "among": "x1 > 0"}]
    summary = primum.learn(scenario.draw(4000, 1), scenario.study() | QUICK | {"adverse_events": caps}).summary
    assert 0.3 < summary["policies"]["recommended"]["treated_share"] < 0.9
    assert not summary["personalisation"]["shown"]


def test_a_budget_over_two_stages_is_no_personalisation():
    scenario = SCENARIOS["alike_twice"]
    study = scenario.study() | {"adverse_events": [], "max_treated_share": 0.4}
    summary = primum.learn(scenario.draw(3000, 1), study).summary
    assert 0.2 < summary["policies"]["recommended"]["treated_share"] <= 0.4
    assert not summary["personalisation"]["shown"]


def test_a_cap_of_zero_at_the_lowest_confidence():
    caps = [{"column": "harm", "max_added_risk": 0}]
    study = SCENARIOS["alike"].study() | QUICK | {"adverse_events": caps, "confidence": 0.5}
    assert primum.learn(SCENARIOS["alike"].draw(3000, 1), study).summary["verdict"] != "certified"
