"""Which terms each stage's rule reads: as few as serve it, so that it can be printed and checked."""

from collections.abc import Sequence

import numpy as np

from primum.data.arrays import Floats
from primum.estimate.basis import fewest_terms
from primum.estimate.stage import Stage
from primum.policies.rule import best_arm
from primum.policies.terms import Term
from primum.search.assisted.linear import NEAR_ENOUGH, LinearRules
from primum.search.training import Training


def linear_rules(training: Training, effects: Sequence[Floats], *, bends: bool) -> list[LinearRules]:
    """`effects` is, by stage, prices by arms by patients. The same terms serve at every price."""
    found, later = list[LinearRules](), None
    for k, stage in reversed(list(enumerate(training.stages))):
        worth = effects[k] if later is None else effects[k] + training.scorer.continuations[k].expect(later)
        later, offered = best_arm(worth, stage.open)[1], training.terms[k]
        rules = LinearRules(stage, describing(worth, stage, offered.terms, offered.bends if bends else ()))
        found.insert(0, straightened(rules, offered.terms, worth, training.mass))
    return found


def describing(worth: Floats, stage: Stage, lines: Sequence[Term], bends: Sequence[Term]) -> tuple[Term, ...]:
    """The terms that describe how each open arm's worth differs from the reference's."""
    choosing = stage.open.sum(axis=0) > 1
    if not choosing.any():
        return ()
    compared = (stage.open & (np.arange(stage.arms)[:, None] != stage.reference))[:, choosing]
    targets = stage.contrasts(worth)[..., choosing] * compared
    targets -= compared * (targets.sum(axis=-1) / np.maximum(compared.sum(axis=-1), 1))[..., None]
    targets /= np.linalg.norm(targets, axis=(1, 2), keepdims=True) + 1e-300
    return fewest_terms(lines, bends, stage.history.take(choosing), targets.reshape(-1, choosing.sum()).T)


def straightened(rules: LinearRules, lines: Sequence[Term], worth: Floats, mass: Floats) -> LinearRules:
    """Without the bends that change next to no decision: an effect may curve and still cross zero along a line."""

    def regret(rules: LinearRules) -> float:
        return float(np.mean([rules.least_regret(each, mass) for each in worth]))

    bends = [term for term in rules.terms if term not in lines]
    allowed = regret(rules) + NEAR_ENOUGH if bends else 0.0
    for bend in reversed(bends):
        shorter = LinearRules(rules.stage, tuple(term for term in rules.terms if term != bend))
        rules = shorter if regret(shorter) <= allowed else rules
    return rules
