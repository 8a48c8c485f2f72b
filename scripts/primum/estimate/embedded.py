"""The regimes that are embedded in a design: at each stage, one arm from each set of options that it offered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.estimate.quantities import GAIN
from primum.estimate.scores import Scorer
from primum.estimate.stage import Stage
from primum.policies.rule import best_arm

MOST_EMBEDDED = 27  # all those of three stages with three arms
MOST_AT_A_STAGE = 256

Choice = tuple[tuple[int, tuple[int, ...]], ...]  # at one stage: an arm, with the options among which it is given


@dataclass(frozen=True)
class Embedded:
    choices: tuple[Choice, ...]
    followers: Ints
    weight: Floats  # theirs
    promise: float  # the sum of the advantages that it collects

    def arms(self, stages: Sequence[Stage]) -> list[Ints]:
        return [arms_under(choice, stage.open) for choice, stage in zip(self.choices, stages, strict=True)]


def embedded_regimes(scorer: Scorer) -> tuple[list[Embedded], bool]:
    """And whether they are all there. Where they are too many, those that the effect models favour are kept.

    A regime is left out if no one followed it, and makes no choice at a stage where none of its followers had one.
    """
    mass = scorer.sampling.mass
    regimes, complete = [Embedded((), np.arange(len(mass)), mass, 0.0)], True
    for stage, advantage in zip(scorer.stages, advantages(scorer), strict=True):
        longer = [extended for regime in regimes for extended in extensions(regime, stage, advantage)]
        best = np.argsort([-regime.promise for regime in longer], kind="stable")[:MOST_EMBEDDED]
        regimes, complete = [longer[index] for index in sorted(best)], complete and len(best) == len(longer)
    return regimes, complete


def advantages(scorer: Scorer) -> list[Floats]:
    """By stage, each arm's worth less the best arm's. Over a regime they sum to what it loses against the best."""
    found, contrasts, best = list[Floats](), scorer.contrasts(GAIN), None
    for k, stage in reversed(list(enumerate(scorer.stages))):
        worth = contrasts[k] if best is None else contrasts[k] + scorer.continuations[k].expect(best)
        best = best_arm(worth, stage.open)[1]
        found.insert(0, worth - best)
    return found


def extensions(regime: Embedded, stage: Stage, advantage: Floats) -> Iterator[Embedded]:
    rows, is_open = regime.followers, stage.open[:, regime.followers]
    options = sets_of_options(is_open)
    for arms in islice(product(*options), MOST_AT_A_STAGE):
        choice = tuple(zip(arms, options, strict=True))
        given = arms_under(choice, is_open)
        promise = regime.promise + float(np.average(advantage[given, rows], weights=regime.weight))
        if (same := given == stage.arm[rows]).any():
            weight = regime.weight[same] / stage.chance[given[same], rows[same]]
            yield Embedded((*regime.choices, choice), rows[same], weight, promise)


def sets_of_options(is_open: Bools) -> list[tuple[int, ...]]:
    """Those with a real choice, but for any that lies within another."""
    codes = np.unique(2 ** np.arange(len(is_open)) @ is_open).tolist()
    widest = [code for code in codes if code.bit_count() > 1 and sum(code & other == code for other in codes) == 1]
    return [tuple(arm for arm in range(len(is_open)) if code >> arm & 1) for code in widest]


def arms_under(choice: Choice, is_open: Bools) -> Ints:
    """A patient to whom the regime's arm is not open gets the first that is."""
    given = is_open.argmax(axis=0)
    for arm, options in reversed(choice):
        given[is_open[arm] & ~np.delete(is_open, options, axis=0).any(axis=0)] = arm
    return np.asarray(given)
