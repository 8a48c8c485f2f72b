"""`rule: tree`: the exhaustive search against brute force, and planted trees through the whole engine."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import primum
from primum.data.encoding import Feature
from primum.data.history import History
from primum.estimate.stage import Stage
from primum.policies.tree import Fork, forks, leaf_arms
from primum.search.tree.exhaustive import TreeSearch
from primum.search.tree.questions import Questions, pruned, round_thresholds
from primum.simulate import SCENARIOS, Population

TREE = {"rule": "tree"}
X = tuple(Feature(column=f"x{j}", kind="number") for j in range(4))


def search(history, questions, rewards, toll):
    return TreeSearch(questions, np.array([history[feature] > cut for feature, cut in questions]), rewards, toll)


def all_trees(questions, depth, arms):
    yield from range(arms)
    if depth:
        for question, below, above in product(questions, *[list(all_trees(questions, depth - 1, arms))] * 2):
            yield Fork(*question, below, above)


@pytest.mark.parametrize(("seed", "depth", "arms", "toll"), list(product((1, 2), (1, 2), (2, 3), (0, 2))))
def test_the_search_finds_the_best_tree(seed, depth, arms, toll):
    rng = np.random.default_rng(seed)
    history, rewards = History(X, rng.random((60, 4))), rng.standard_normal((arms, 60))
    questions = [(X[0], 0.3), (X[0], 0.7), (X[1], 0.5)]

    def earned(tree):
        return rewards[leaf_arms(tree, history), np.arange(60)].sum() - toll * len(list(forks(tree)))

    value, tree = search(history, questions, rewards, toll).best(depth)
    assert value == pytest.approx(max(map(earned, all_trees(questions, depth, arms))))
    assert value == pytest.approx(earned(tree))
    assert (leaf_arms(pruned(tree, history), history) == leaf_arms(tree, history)).all()


def test_three_questions_solve_a_parity_that_no_greedy_split_sees():
    history = History(X, np.array(list(product([0.0, 1.0], repeat=4))))
    odd = history.x[:, 1:].sum(axis=1) % 2 == 1
    tree = search(history, [(feature, 0.5) for feature in X], np.array([~odd, odd], dtype=float), 0.01).best(3)[1]
    assert (leaf_arms(tree, history) == odd).all()


def test_questions_that_change_nothing_are_pruned():
    history = History(X, np.random.default_rng(1).random((200, 4)))
    needless = Fork(X[0], 0.5, Fork(X[0], 0.7, 0, 2), Fork(X[1], 0.5, 1, 1))
    assert pruned(needless, history) == Fork(X[0], 0.5, 0, 1)


def test_thresholds_are_round_numbers():
    rng = np.random.default_rng(1)
    ages = round_thresholds(rng.uniform(20, 90, 500))
    assert len(ages) > 20
    assert all(age % 2 == 0 for age in ages)
    assert round_thresholds(rng.binomial(1, 0.2, 500).astype(float)) == [0]
    assert round_thresholds(np.ones(5)) == []


def learned(name, patients):
    scenario = SCENARIOS[name]
    result = primum.learn(scenario.draw(patients, 1), scenario.study() | TREE)
    assert result.summary["verdict"] == "certified"
    return result


def questions_of(result):
    roots = [stage.rule.basis.root for stage in result.policy.stages]
    return {(fork.feature.column, fork.threshold) for root in roots for fork in forks(root)}


@pytest.mark.parametrize(
    ("name", "questions"),
    [
        ("planted", {("x1", 0.5), ("x2", 0.6)}),
        ("planted_arms", {("x1", 0.6), ("x2", 0.5)}),
        ("planted_twice", {("x1", 0.5), ("x2", 0.6), ("x1_2", 0.5), ("x2_2", 0.6)}),
    ],
)
def test_a_planted_tree_is_recovered(name, questions):
    result, population = learned(name, 10_000), Population(SCENARIOS[name], 10_000)
    truth = population.score(result.policy)
    assert questions_of(result) == questions
    assert truth.gain == pytest.approx(population.best_gain, rel=1e-3)
    assert not truth.over_a_limit


def test_the_summary_gives_the_tree_in_words():
    def leaves(node, path=()):
        if "question" not in node:
            return [(path, node)]
        assert node["question"] == f"{node['column']} > {node['threshold']}"
        return leaves(node["yes"], (*path, node["if_yes"])) + leaves(node["no"], (*path, node["if_no"]))

    found = leaves(learned("planted", 6000).summary["tree"])
    ((path, leaf),) = [(path, leaf) for path, leaf in found if leaf["treat"]]
    assert sorted(path) == ["x1 > 0.5", "x2 ≤ 0.6"]
    assert leaf["share"] == pytest.approx(0.3, abs=0.02)
    assert sum(leaf["share"] for _, leaf in found) == pytest.approx(1)


def test_a_tree_asks_about_what_bars_an_arm():
    result = learned("drugs_no_cap", 6000)
    assert "kidney_disease" in dict(questions_of(result))
    population = Population(SCENARIOS["drugs_no_cap"], 4000)
    arms = result.policy.predict(population.covariates).arm[population.covariates.kidney_disease == "yes"]
    assert set(arms) <= {"A", "B"}


def test_a_tree_of_yes_no_questions_is_narrowed_to_fit_a_tight_budget():
    scenario = replace(SCENARIOS["plain"], budget=0.2)
    frame, covariates = scenario.draw(6000, 1), scenario.study()["covariates"]
    frame[covariates] = (np.random.default_rng(1).random((6000, 6)) < [0.7, 0.7, 0.2, 0.5, 0.5, 0.5]).astype(int)
    frame["outcome"] += frame.treated * (2 * frame.x1 * frame.x2)
    summary = primum.learn(frame, scenario.study() | TREE).summary
    assert summary["verdict"] == "certified"
    assert 0.1 < summary["policies"]["recommended"]["treated_share"] <= 0.2


def test_a_stage_with_nothing_to_ask_gets_a_single_leaf():
    everyone = np.ones((2, 50), dtype=bool)
    history = History(X, np.ones((50, 4)))
    stage = Stage(history=history, due=everyone[0], arm=np.arange(50) % 2, open=everyone, chance=everyone / 2)
    assert Questions(stage, X).best_tree(everyone * [[0.0], [1.0]], 2, 0.01) == 1
    assert Questions(stage, X).best_tree(np.zeros((2, 50)), 2, 0.01) == 0


@pytest.mark.parametrize("name", ["alike", "doses", "among_treated", "capped"])
def test_a_tree_slides_to_a_cap_that_binds(name):
    population = Population(SCENARIOS[name], 10_000)
    truth = population.score(learned(name, 8000).policy)
    assert not truth.over_a_limit
    assert truth.gain > 0.6 * population.best_gain
