"""What a two-decision study found, as plain values. The summary holds the same fields, but for the last."""

from dataclasses import dataclass
from typing import Literal

from primum.arrays import Floats
from primum.summary import Candidate

# The poster's equations (1) and (2), its equation (3), and the two that need no effect model.
ESTIMATORS = {
    "assisted": "Assisted",
    "augmented_assisted": "Augmented assisted",
    "ipw": "Normalised IPW",
    "augmented_ipw": "Augmented IPW",
}

RuleName = Literal["first", "second", "otherwise"]
Kind = Literal["embedded", "written", "learned"]


@dataclass(frozen=True)
class Interval:
    """`low` to `high` is two-sided, at the study's confidence."""

    estimate: float
    se: float
    low: float
    high: float


@dataclass(frozen=True)
class Cell:
    """One path through the design."""

    first: str
    second: str | None  # None for those not randomised again
    patients: int


@dataclass(frozen=True)
class PrintedRule:
    """Treat where Σ coefficient · term > threshold."""

    name: RuleName
    when: str  # to which decision and patients it applies
    text: str
    coefficients: dict[str, float]
    threshold: float


@dataclass(frozen=True)
class RegimeValue:
    name: str
    kind: Kind
    value: dict[str, Interval]  # the mean outcome, by estimator
    gain: dict[str, Interval]  # over never treating; positive when patients do better
    added_risk: dict[str, Interval]  # by adverse event, from augmented IPW
    treated_share: float  # at either stage
    disagreement: Interval  # the augmented assisted gain less the augmented IPW gain


@dataclass(frozen=True)
class Difference:
    regime: str
    versus: str
    gain: dict[str, Interval]  # paired, by estimator; positive when patients do better under `regime`


@dataclass(frozen=True)
class Coefficient:
    """Of the treatment's effect on the endpoint in its own units, whatever the goal."""

    endpoint: str
    stage: int
    term: str
    effect: Interval


@dataclass(frozen=True)
class Disagreement:
    """Whether the assisted and the model-free estimates of the learned rule's gain differ beyond chance."""

    flagged: bool
    message: str


@dataclass(frozen=True, kw_only=True)
class Evidence:
    cells: tuple[Cell, ...]
    without_overlap: tuple[int, ...]  # by stage, the patients of a kind who only ever had one treatment
    search: str
    rules: tuple[PrintedRule, ...]  # as learned; `delivered` says whether the policy applies them
    delivered: bool
    regimes: tuple[RegimeValue, ...]
    best_embedded: str  # by its augmented IPW estimate
    differences: tuple[Difference, ...]
    coefficients: tuple[Coefficient, ...]
    dropped_modifiers: tuple[tuple[str, ...], ...]  # by stage, the defaults that were constant or redundant
    disagreement: Disagreement
    path: tuple[Candidate, ...]  # safest first; empty with no limit
    propensities: tuple[Floats, Floats]  # by stage, each patient's held-out chance of treatment
