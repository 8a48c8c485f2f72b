"""Does it matter who is treated? The rule against the same arms, in the same shares, given at random."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.estimate.intervals import mean_of, ratio
from primum.estimate.noise import follows
from primum.estimate.scores import Chances, Effects, Scorer

RAKINGS = 200


@dataclass(frozen=True)
class Personalisation:
    random: Effects  # against the control
    difference: Effects  # the rule less `random`, in pairs
    shown: bool


def at_random(scorer: Scorer, chances: Chances) -> Chances:
    """At each stage, among the patients whom the policy brings there."""
    random = []
    for index, (stage, chance) in enumerate(zip(scorer.stages, chances, strict=True)):
        mass = scorer.sampling.mass * follows(scorer.stages[:index], chances[:index])[0]
        random.append(raked(stage.open, chance[0] @ mass, mass)[None])
    return random


def raked(open_arms: Bools, shares: Floats, mass: Floats) -> Floats:
    """Chances that depend only on which arms are open to a patient, and that give each arm its share."""
    _, first, kind = np.unique(2 ** np.arange(len(open_arms)) @ open_arms, return_index=True, return_inverse=True)
    chances, sizes = open_arms[:, first].astype(float), np.bincount(kind, mass)
    for _ in range(RAKINGS if len(first) > 1 else 1):
        chances *= ratio(shares, chances @ sizes)[:, None] + 1e-12
        chances /= chances.sum(axis=0)
    return np.asarray(chances[:, kind])


def personalisation(
    scorer: Scorer, chances: Chances, random: Chances, inflation: Floats, worth: Sequence[float], confidence: float
) -> Personalisation:
    """One test: that Σ worth · quantity is higher under the rule. `worth` is 1, then minus each limit's price."""
    difference = scorer.effects(chances, inflation=inflation, against=random)
    scores = sum(weight * scorer.counted_scores(chances, q, random) for q, weight in enumerate(worth) if weight)
    priced = mean_of(np.asarray(scores), scorer.sampling).inflated(inflation)
    # Each part has the noise that its model expects, though no event may have shown it.
    parts = [
        (abs(weight) * scale, difference[q], weight > 0)
        for q, weight in enumerate(worth)
        for scale in [scorer.scores(chances, -1) @ scorer.sampling.mass if scorer.quantities[q].among_treated else 1.0]
    ]
    variances = np.array([size**2 * means.variance for size, means, _ in parts])
    growths = np.array([size * (means.fall if good else means.rise) for size, means, good in parts])
    variance, fall = variances.sum(axis=0), ratio((variances * growths).sum(axis=0), variances.sum(axis=0))
    test = replace(priced, variance=np.maximum(priced.variance, variance), fall=fall, dof=difference[0].dof)
    shown = test.lower(confidence)[0] > 1e-12 and not difference.thin[0]
    return Personalisation(scorer.effects(random), difference, bool(shown))
