"""Gather the evidence that the report shows."""

from collections.abc import Sequence

import numpy as np

from primum.arrays import Ints
from primum.single.carry import Refitted
from primum.single.evidence import Evidence, Frontier
from primum.single.family import thinned
from primum.single.fitting import Fit, Population
from primum.single.ledger import Ledger, held_out_nuisances
from primum.single.policy import SinglePolicy

FRONTIER_POINTS = 32
SMOOTH_FRONTIER_POINTS = 5


def frontier(option: Refitted, ledger: Ledger, passed: Ints) -> Frontier:
    family = option.family
    levels = thinned(family.levels, SMOOTH_FRONTIER_POINTS if family.smooth else FRONTIER_POINTS)
    gain, *risks, share = family.means(ledger, ledger.rows, levels)
    return Frontier(
        smooth=family.smooth,
        multiplier=np.array([option.refit.multiplier(level) for level in levels]),
        treated_share=share.estimate,
        gain=gain,
        added_risks=tuple(risks),
        passed=np.isin(levels, passed),
        agreement=1 - 2 * family.disagreement(levels),
    )


def evidence_of(
    fits: Sequence[Fit],
    population: Population,
    ledger: Ledger,
    candidate: SinglePolicy,
    frontiers: tuple[Frontier, ...],
) -> Evidence:
    propensity = np.empty(len(population.inputs))
    for first in (fit.splits[0] for fit in fits):
        propensity[first.held_out] = first.propensity
    score = candidate.score(population.inputs)
    return Evidence(
        candidate=candidate,
        frontiers=frontiers,
        propensity=propensity,
        nuisances=tuple(held_out_nuisances(fits, 0)),
        scores=np.array([account.score for account in ledger.accounts]),
        supported=population.supported,
        recommend=population.supported & (score > candidate.threshold),
        score=score,
    )
