"""A study's settings once they are checked, with their defaults. `config/README.md` describes each."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Treatment:
    column: str
    treated: tuple[str, ...] = ()
    control: tuple[str, ...] = ()
    probability: float | str | None = None  # a number, a column, or None to estimate it


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    name: str
    columns: tuple[str, ...]  # several mean "any of"
    event: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    allow_extremes: bool = False


@dataclass(frozen=True, kw_only=True)
class Stage:
    treatment: Treatment
    covariates: tuple[str, ...]
    randomised: str | None = None
    effect_modifiers: tuple[str, ...] | None = None
    rule_inputs: tuple[str, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Learner:
    estimator: str  # "linear", "spline", "boosting" or the import path of a scikit-learn estimator
    params: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Learners:
    """The members of each ensemble; none means the built-in ones."""

    outcome: tuple[Learner, ...] = ()
    adverse_event: tuple[Learner, ...] = ()
    propensity: tuple[Learner, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Study:
    stages: tuple[Stage, ...]  # one decision has one stage
    outcome: Endpoint
    goal: Literal["maximize", "minimize"] = "maximize"
    adverse_events: tuple[Endpoint, ...] = ()
    subset: dict[str, tuple[str, ...]] = field(default_factory=dict)
    categorical: tuple[str, ...] = ()  # covariates whose numbers are only codes
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)  # a covariate's codes for "unknown"
    id: str | None = None
    cluster: str | None = None
    weight: str | None = None

    caps: tuple[float, ...] = ()  # one for each adverse event; kept apart, as no model depends on them
    max_treated_share: float = 1.0
    confidence: float = 0.95
    require_benefit: bool = True

    folds: int = 5
    repeats: int | None = None  # of the split into folds; None leaves it to the design
    seed: int = 1
    learners: Learners = Learners()

    # One decision
    targeting: Literal["none", "alternating"] = "none"
    gamma: float = 0.01
    max_iter: int = 5
    betas: tuple[float, ...] = (0.0, 0.05, 0.1, 0.25, 0.5)
    lambdas: tuple[float, ...] | None = None  # None derives them from the data
    rule: Literal["flexible", "tree"] = "flexible"
    tree_depth: int = 2

    # Two decisions
    search: Literal["relaxed", "direct", "msm"] = "relaxed"
    regimes: dict[str, tuple[str, str]] = field(default_factory=dict)  # name: the condition to treat at each stage

    @property
    def endpoints(self) -> tuple[Endpoint, ...]:
        """The outcome, then each adverse event."""
        return (self.outcome, *self.adverse_events)

    @property
    def limits(self) -> tuple[float, ...]:
        """Each cap and then the budget, which is infinite where there is none."""
        return (*self.caps, self.max_treated_share if self.max_treated_share < 1 else float("inf"))

    @property
    def sign(self) -> int:
        """Turns the user's outcome into one where higher is better, and back."""
        return 1 if self.goal == "maximize" else -1
