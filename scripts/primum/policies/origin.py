"""What a policy remembers of the study that it was learned on: aggregates, for comparing other studies with."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Floats
from primum.data.cohort import Cohort
from primum.data.encoding import Feature
from primum.study.settings import Study


@dataclass(frozen=True)
class Moments:
    feature: Feature
    mean: float
    sd: float


@dataclass(frozen=True, kw_only=True)
class Origin:
    patients: int
    data_digest: str
    outcome: str
    goal: str
    arms: tuple[tuple[str, ...], ...]  # at each stage, with the control first
    baseline: tuple[Moments, ...]
    outcomes_digest: str = ""


def origin_of(cohort: Cohort, study: Study, columns: Iterable[str]) -> Origin:
    """`columns` are the baseline columns that the policy reads."""
    first, weight = cohort.decisions[0], cohort.sampling.weight
    features = first.encoding.features
    return Origin(
        patients=len(cohort),
        data_digest=cohort.account["data_digest"],
        outcomes_digest=outcomes_digest(cohort),
        outcome=study.outcome.name,
        goal=study.goal,
        arms=tuple(decision.arms for decision in cohort.decisions),
        baseline=tuple(moments_of(features[j], first.x[:, j], weight) for j in first.encoding.positions(columns)),
    )


def outcomes_digest(cohort: Cohort) -> str:
    """A fingerprint of each first arm's outcomes, whatever the order of the patients."""
    outcomes, arm = np.nan_to_num(cohort.measurements[0].values, nan=np.inf), cohort.decisions[0].arm
    order = np.lexsort((outcomes, arm))
    return hashlib.sha256(np.append(outcomes[order], np.bincount(arm)).tobytes()).hexdigest()


def moments_of(feature: Feature, values: Floats, weight: Floats) -> Moments:
    mean = float(np.average(values, weights=weight))
    return Moments(feature, mean, float(np.sqrt(np.average((values - mean) ** 2, weights=weight))))
