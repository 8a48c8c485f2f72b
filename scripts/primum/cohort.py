"""The patients of a study as arrays: all that the numerical modules see of the data."""

from dataclasses import dataclass
from typing import Any

from primum.arrays import Bools, Floats, Ints
from primum.encoding import Encoding
from primum.intervals import Sampling


@dataclass(frozen=True, kw_only=True)
class Decision:
    """One stage: what was measured since the stage before, and what was given."""

    encoding: Encoding
    x: Floats  # patients by encoding.features, in the user's units, with no blank left
    familiar: Bools  # patients by encoding.inputs: whether the encoding accepts that value
    randomised: Bools  # all true at the first stage
    treated: Floats  # 0 or 1, and 0 where not randomised
    probability: Floats | None  # of treatment, where the user knows it
    arms: tuple[str, str]  # how the user names control and treatment


@dataclass(frozen=True, kw_only=True)
class Cohort:
    decisions: tuple[Decision, ...]
    outcome: Floats  # user's units, negated for `goal: minimize` so that higher is better; NaN where blank
    harms: Floats  # patients by adverse events: 0, 1 or NaN
    sampling: Sampling
    rows: Ints  # where these patients stand in the table that was cleaned
    account: dict[str, Any]  # `rows`, `ignored_covariates` and `data_digest`, as the summary gives them

    @property
    def endpoints(self) -> list[Floats]:
        """The outcome, then each adverse event."""
        return [self.outcome, *self.harms.T]

    def __len__(self) -> int:
        return len(self.outcome)
