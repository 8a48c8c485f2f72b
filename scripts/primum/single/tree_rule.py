"""`rule: tree`: shape trees on some patients, and certify the delivered one on the others."""

from dataclasses import replace
from typing import Any

import numpy as np

from primum.arrays import Floats, Ints
from primum.certify import choose, count_passed, verdict_of
from primum.cohort import Cohort
from primum.encoding import Encoding, Feature
from primum.folds import assign_folds
from primum.intervals import Means
from primum.single.atoms import Atoms
from primum.single.candidates import DECISION_LEVELS
from primum.single.carry import GAIN_POINTS
from primum.single.family import thinned
from primum.single.fitting import Population, fit_split, rule_columns
from primum.single.learned import Learned
from primum.single.ledger import GAIN, Ledger
from primum.single.policy import Score
from primum.single.selection import blocks, limited_rows, starting_share, within_limits
from primum.single.tree import Fork, Tree, decide, pruned, treated_boxes
from primum.single.tree_row import shape_trees
from primum.study import Study
from primum.summary import policy_entry

PARTS, SHAPING_PARTS = 5, 2


def learn_tree(cohort: Cohort, study: Study, population: Population, ledger: Ledger) -> Learned:
    decision, weight = cohort.decisions[0], cohort.sampling.weight
    shaping = assign_folds(decision.treated, cohort.sampling.cluster, PARTS, study.seed) < SHAPING_PARTS
    training = fit_split(cohort, study, population, shaping).training
    trees = shape_trees(replace(training, size=training.size * (1 - SHAPING_PARTS / PARTS)), study)
    unseen, x, supported = ledger.take(~shaping), population.inputs[~shaping], population.supported[~shaping]
    start = max(starting_share(unseen, study), DECISION_LEVELS[0])
    trees = [tree for tree in trees if (decide(tree, x) & supported).mean() >= start] or [True]

    def treat(indices: Ints) -> Floats:
        return np.array([decide(trees[index], x) & supported for index in indices], dtype=float)

    safe = [
        within_limits([unseen.means(row, decisions) for row in limited_rows(study)], study)
        for decisions in map(treat, blocks(np.arange(len(trees)), len(x)))
    ]
    passed = count_passed(np.concatenate(safe))
    if passed == 0:
        return Learned(verdict_of(None))
    finalists = thinned(np.arange(passed), GAIN_POINTS)
    decisions = treat(finalists)
    choice = choose(unseen.means(GAIN, decisions), unseen.gain_covariance(decisions), study.confidence)
    tree = pruned(trees[finalists[choice.index]], population.inputs)
    share = float(np.average(decide(tree, population.inputs) & population.supported, weights=weight))
    effects: Means = unseen.effects(decisions[choice.index])
    entry = policy_entry(effects, study, share=share, gain_lower=choice.gain_lower)
    nodes = described(
        tree, decision.encoding.only(rule_columns(cohort, study)), population.inputs, weight / len(weight)
    )
    return Learned(verdict_of(choice), entry, score_of(tree), 0.0, tree=nodes)


def score_of(tree: Tree) -> Score:
    """A point of the hull that is positive exactly in the treated leaves, which do not overlap."""
    boxes = tuple(treated_boxes(tree))
    weights = np.array([len(boxes) - 1, *[1] * len(boxes)], dtype=float)
    return Score.of(Atoms(boxes=boxes), weights / np.abs(weights).sum())


def described(tree: Tree, encoding: Encoding, x: Floats, mass: Floats) -> dict[str, Any]:
    """Nested questions in the user's words and units."""
    if not isinstance(tree, Fork):
        return {"treat": bool(tree), "share": float(mass.sum())}
    above = x[:, tree.feature] > tree.threshold
    if_yes, if_no = answers(encoding.features[tree.feature], tree.threshold, encoding)
    return {
        "question": if_yes,
        "if_yes": if_yes,
        "if_no": if_no,
        "yes": described(tree.above, encoding, x[above], mass[above]),
        "no": described(tree.below, encoding, x[~above], mass[~above]),
    }


def answers(feature: Feature, threshold: float, encoding: Encoding) -> tuple[str, str]:
    """Wherever the study had blanks, the words say which way they go."""
    name, (item,) = feature.column, encoding.only([feature.column]).inputs
    if feature.kind == "blank":
        return f"{name} is blank", f"{name} is recorded"
    yes, no = f"{name} is {feature.level}", f"{name} is not {feature.level}"
    levels = ("yes", "no") if item.kind == "yes_no" else item.levels
    if len(others := [level for level in levels if level != feature.level]) == 1:
        no = f"{name} is {others[0]}"
    if feature.kind == "number":
        yes, no = f"{name} > {threshold:.12g}", f"{name} ≤ {threshold:.12g}"
    if not any(other.kind == "blank" for other in item.features):
        return yes, no
    return (f"{yes}, or blank", no) if feature.kind == "number" and item.fill > threshold else (yes, f"{no}, or blank")
