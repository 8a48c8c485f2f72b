from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from primum.single.tree_row import round_thresholds
from primum.single.tree_rule import score_of

import primum
from primum.search.tree.exhaustive import Fork, Search, decide, pruned
from primum.simulate.one_decision import SCENARIOS, Population, simulate

QUICK = {"grid": {"beta": [0]}}


def test_two_caps_and_a_budget_all_hold():
    scenario = SCENARIOS["two_harms"]
    result, population = primum.learn(simulate(scenario, 8000, 1), scenario.study() | QUICK), Population(scenario, 8000)
    decisions = result.policy.predict(population.covariates)
    for treat in (decisions.recommend, decisions.probability):
        assert (population.spent(treat) <= population.limits).all()
    assert population.gain(decisions.recommend) > 0.8 * population.best_gain
    assert sum(limit["binds"] for limit in result.summary["limits"]) >= 2


def test_the_summary_names_the_limit_that_binds_and_its_price():
    scenario = SCENARIOS["plain"]
    frame = simulate(scenario, 6000, 1)
    frame["outcome"] += frame.treated
    summary = primum.learn(frame, scenario.study() | QUICK | {"max_treated_share": 0.4}).summary
    cap, budget = summary["limits"]
    assert 0.37 < summary["policies"]["recommended"]["treated_share"] < 0.4
    assert (cap["binds"], cap["loosened"], budget["binds"]) == (False, None, True)
    assert budget["loosened"] == {"limit": 0.5, "extra_gain": pytest.approx(0.1 * 1.24, rel=0.15)}


def all_trees(questions, depth):
    yield from (False, True)
    if depth:
        for question, below, above in product(questions, *[list(all_trees(questions, depth - 1))] * 2):
            yield Fork(*question, below, above)


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.integers(1, 2))
def test_the_search_finds_the_best_tree(seed, depth):
    rng = np.random.default_rng(seed)
    x, rewards, questions = rng.random((60, 3)), rng.standard_normal(60), [(0, 0.3), (0, 0.7), (1, 0.5), (2, 0.4)]
    value, tree = Search(x, questions, 0.0).best(rewards, depth)
    assert value == pytest.approx(max(rewards @ decide(other, x) for other in all_trees(questions, depth)))
    assert value == pytest.approx(rewards @ decide(tree, x))
    assert (decide(pruned(tree, x), x) == decide(tree, x)).all()
    assert ((score_of(tree)(x) > 0) == decide(tree, x)).all()


def test_three_questions_solve_a_parity_that_no_greedy_split_sees():
    x = np.array(list(product([0.0, 1.0], repeat=4)))
    odd = x[:, 1:].sum(axis=1) % 2 == 1
    tree = Search(x, [(j, 0.5) for j in range(4)], 0.01).best(np.where(odd, 1.0, -1.0), 3)[1]
    assert (decide(tree, x) == odd).all()


def test_thresholds_are_round_numbers():
    rng = np.random.default_rng(1)
    assert all(t % 2 == 0 for t in round_thresholds(rng.uniform(20, 90, 500)))
    assert round_thresholds(rng.binomial(1, 0.2, 500).astype(float)) == [0]
    assert round_thresholds(np.ones(5)) == []


def questions_of(node):
    return [node["question"], *questions_of(node["yes"]), *questions_of(node["no"])] if "question" in node else []


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_planted_tree_is_recovered(seed):
    scenario = SCENARIOS["planted"]
    frame = simulate(scenario, 6000, seed)
    result = primum.learn(frame, scenario.study() | QUICK | {"rule": "tree"})
    assert sorted(questions_of(result.summary["tree"])) == ["x1 > 0.5", "x2 > 0.6"]
    assert (result.policy.predict(frame).recommend == ((frame.x1 > 0.5) & (frame.x2 <= 0.6))).all()
    policies = result.summary["policies"]
    assert policies["recommended"]["gain"]["se"] > policies["flexible"]["gain"]["se"]  # fewer rows certify it


def test_a_tree_of_yes_no_questions_can_be_narrowed_to_fit_a_tight_budget():
    rng = np.random.default_rng(1)
    frame = simulate(SCENARIOS["plain"], 6000, 1)
    frame[["x1", "x2", "x3", "x4", "x5", "x6"]] = (rng.random((6000, 6)) < [0.7, 0.7, 0.2, 0.5, 0.5, 0.5]).astype(int)
    frame["outcome"] += frame.treated * (2 * frame.x1 * frame.x2)
    study = SCENARIOS["plain"].study() | QUICK | {"rule": "tree", "max_treated_share": 0.2}
    summary = primum.learn(frame, study).summary
    assert summary["verdict"] == "certified"
    assert 0.1 < summary["policies"]["recommended"]["treated_share"] <= 0.2
