"""Does it matter who is treated? The rule against the same arms, in the same shares, given at random."""

from dataclasses import dataclass, replace

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.estimate.intervals import Means, mean_of, ratio
from primum.estimate.noise import follows
from primum.estimate.quantities import GAIN, Quantity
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
    scorer: Scorer, chances: Chances, random: Chances, inflation: Floats, prices: Floats, confidence: float
) -> Personalisation:
    """One test: that gain − Σ price · added risk is higher under the rule, with a price for each cap.

    Every patient's harm counts here. Treating those whom a cap does not count says nothing of who fares differently.
    """
    everyone = scorer
    if any(of.among is not None or of.among_treated for of in scorer.quantities):
        everyone = replace(scorer, quantities=tuple(Quantity(of.endpoint, of.span) for of in scorer.quantities))
    worth = np.append(1, -prices)
    parts = everyone.effects(chances, range(len(worth)), inflation, against=random)
    scores = [everyone.scores(chances, quantity) - everyone.scores(random, quantity) for quantity in parts.means]
    priced = mean_of(np.tensordot(worth, scores, 1), scorer.sampling).inflated(inflation)
    # Each part has the noise that its model expects, though no event may have shown it.
    expected = Means.joined(list(parts.means.values())).scaled(np.abs(worth))
    variance = expected.variance.sum(keepdims=True)
    fall = ratio(expected.variance @ np.where(worth > 0, expected.fall, expected.rise), variance)
    test = replace(priced, variance=np.maximum(priced.variance, variance), fall=fall, dof=parts[GAIN].dof)
    shown = test.lower(confidence)[0] > 1e-12 and not parts.thin[0]
    difference = scorer.effects(chances, inflation=inflation, against=random)
    return Personalisation(scorer.effects(random), difference, bool(shown))
