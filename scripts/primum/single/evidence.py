"""How a one-decision study reached its answer: what the report needs beyond the summary.

The arrays have one row for each patient of the cohort. A report may show only their aggregates.
"""

from dataclasses import dataclass

from primum.arrays import Bools, Floats
from primum.intervals import Means
from primum.scores import Nuisance
from primum.single.policy import SinglePolicy


@dataclass(frozen=True)
class Frontier:
    """Held-out estimates along one row of candidates, from safest to boldest."""

    smooth: bool
    multiplier: Floats  # λ of the refit
    treated_share: Floats
    gain: Means
    added_risks: tuple[Means, ...]
    passed: Bools  # whether the walk reached this candidate and it was within the limits
    agreement: Floats  # the share of patients on whom two folds' yes/no rules agree (for the smooth: near 1)


@dataclass(frozen=True)
class Evidence:
    candidate: SinglePolicy  # with the learned rules in force, even where the delivered policy withholds them
    frontiers: tuple[Frontier, ...]  # the yes/no rule's, then the smooth policy's at each β
    propensity: Floats
    nuisances: tuple[Nuisance, ...]  # held-out: the outcome's (as in the cohort: higher is better), then each harm's
    scores: Floats  # doubly robust: the same endpoints by patients
    supported: Bools
    recommend: Bools  # the candidate's decisions
    score: Floats  # its ψ
