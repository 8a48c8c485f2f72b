"""The models blur an effect that jumps. Their residuals show where it does, but are too noisy to use otherwise."""

from collections.abc import Sequence

import numpy as np

from primum.data.arrays import Floats, Ints
from primum.data.history import History
from primum.estimate.quantities import GAIN
from primum.policies.tree import Fork, Node
from primum.search.training import Training

PLAINLY = 3.0  # standard errors; the trees were chosen on these rows, so noise alone gives them 1 or 2


def corrections(training: Training) -> list[Floats]:
    """By stage, the doubly robust correction to each arm's gain: 1{A = a} / g · (Y − later effects − Q(A))."""
    outcome, found = training.scorer.quantities[GAIN].endpoint, []
    values = outcome.values
    for stage, means in reversed(list(zip(training.stages, outcome.means, strict=True))):
        found.append(stage.contrasts(stage.inverse * (values - stage.own(means))) * stage.open)
        values = values - stage.own(stage.contrasts(means))
    return found[::-1]


def jumps_at(trees: Sequence[Node], training: Training, by_stage: Sequence[Floats]) -> bool:
    """Whether the means in these trees' leaves fit the doubly robust gains plainly better than the models do.

    `by_stage` holds the `corrections`.
    """
    improvement = np.zeros(len(training.mass))
    for tree, stage, effects, residuals in zip(trees, training.stages, training.effects, by_stage, strict=True):
        leaf = leaf_numbers(tree, stage.history)
        for score, residual, mass in zip(effects[0] + residuals, residuals, stage.open * training.mass, strict=True):
            leaf_mean = (np.bincount(leaf, mass * score) / (np.bincount(leaf, mass) + 1e-300))[leaf]
            improvement += mass * (residual**2 - (score - leaf_mean) ** 2)
    return bool(improvement.sum() > PLAINLY * np.linalg.norm(improvement))


def leaf_numbers(node: Node, history: History, number: int = 1) -> Ints:
    if not isinstance(node, Fork):
        return np.full(len(history), number)
    below, above = leaf_numbers(node.below, history, 2 * number), leaf_numbers(node.above, history, 2 * number + 1)
    return np.where(history[node.feature] > node.threshold, above, below)
