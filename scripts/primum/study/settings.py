"""A study's settings once they are checked, with their defaults. `config/README.md` describes each."""

from dataclasses import dataclass, field
from typing import Any, Literal

AMONG_TREATED = "treated"


@dataclass(frozen=True, kw_only=True)
class Arm:
    name: str
    levels: tuple[str, ...] = ()  # of the treatment's column; none where that column is yes/no


@dataclass(frozen=True, kw_only=True)
class Treatment:
    column: str
    arms: tuple[Arm, ...] = (Arm(name="no"), Arm(name="yes"))  # the control comes first
    probability: tuple[float | str, ...] | None = None  # a number or a column for each other arm; None estimates them
    ordered: bool = False
    listed: bool = False  # by the key `arms`; decisions then also give each arm's name

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(arm.name for arm in self.arms)


@dataclass(frozen=True, kw_only=True)
class EndpointSettings:
    name: str
    columns: tuple[str, ...]  # several mean "any of"; none means "any row of `data` that matches"
    event: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    allow_extremes: bool = False
    blank_means_no: bool = False

    amount: bool = False  # an adverse event that is a number, with a cap on its added mean
    among: str | None = None  # AMONG_TREATED, or a condition on the baseline

    time: str | None = None
    horizon: float | None = None
    competing: tuple[str, ...] = ()
    event_is: Literal["bad", "good"] = "bad"
    measure: Literal["mean_time", "risk"] = "risk"  # the outcome's default is mean_time

    data: str | None = None  # another table, joined on `id`
    where: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class StageSettings:
    treatment: Treatment
    covariates: tuple[str, ...]
    randomised: str | None = None
    time: str | None = None  # of this decision, on the endpoints' clock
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
class Label:
    """How the report names a column."""

    name: str | None = None
    unit: str | None = None
    levels: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Budget:
    arm: str | None  # None counts every arm but the control
    share: float


# At one stage: (arm from 1, the condition for giving it), where the first match wins and the rest get the control.
WrittenRule = tuple[tuple[int, str], ...]


@dataclass(frozen=True, kw_only=True)
class Study:
    stages: tuple[StageSettings, ...]  # one decision has one stage
    outcome: EndpointSettings
    goal: Literal["maximize", "minimize"] = "maximize"  # for a time, what `event_is` and `measure` imply
    goal_stated: bool = True  # a yes/no outcome must state it, and only the data show that it is one
    adverse_events: tuple[EndpointSettings, ...] = ()
    subset: dict[str, tuple[str, ...]] | str = field(default_factory=dict)  # levels by column, or a condition
    categorical: tuple[str, ...] = ()  # covariates whose numbers are only codes
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)  # a covariate's codes for "unknown"
    id: str | None = None
    cluster: str | None = None
    weight: str | None = None

    caps: tuple[float, ...] = ()  # one for each adverse event; kept apart, as no model depends on them
    budgets: tuple[Budget, ...] = ()  # only those below 1
    confidence: float = 0.95
    require_benefit: bool = True

    folds: int = 5
    repeats: int | None = None  # of the split into folds; None leaves it to the data
    seed: int = 1
    learners: Learners = Learners()

    rule: Literal["flexible", "tree"] = "flexible"
    tree_depth: int = 2
    regimes: dict[str, tuple[WrittenRule, ...]] = field(default_factory=dict)  # a rule for each stage
    labels: dict[str, Label] = field(default_factory=dict)
    title: str | None = None

    # One decision
    targeting: Literal["none", "alternating"] = "none"
    gamma: float = 0.01
    max_iter: int = 5
    betas: tuple[float, ...] = (0.0, 0.05, 0.1, 0.25, 0.5)
    lambdas: tuple[float, ...] | None = None  # None derives them from the data

    # Several decisions
    search: Literal["relaxed", "direct", "msm"] = "relaxed"

    @property
    def endpoints(self) -> tuple[EndpointSettings, ...]:
        """The outcome, then each adverse event."""
        return (self.outcome, *self.adverse_events)

    @property
    def limits(self) -> tuple[float, ...]:
        """Each cap, then each budget."""
        return (*self.caps, *(budget.share for budget in self.budgets))

    @property
    def all_folds(self) -> range:
        """With `rule: tree` there is one more, whose training rows shape the trees."""
        return range(self.folds + (self.rule == "tree"))

    @property
    def sign(self) -> int:
        """Turns the user's outcome into one where higher is better, and back."""
        return 1 if self.goal == "maximize" else -1
