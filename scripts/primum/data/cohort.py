"""The patients of a study as arrays: all that the numerical modules see of the data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.encoding import Codes, Encoding
from primum.data.history import History, given_history
from primum.data.sampling import Sampling
from primum.study.settings import Label, Treatment

CENSORED, EVENT, COMPETING = 0, 1, 2


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What was measured since the decision before, and what was given."""

    treatment: Treatment
    encoding: Encoding
    x: Floats  # patients by encoding.features, in the user's units, with no blank left; recorded even where not due
    familiar: Bools  # patients by encoding.inputs: whether the encoding accepts that value
    measured: Bools  # whether any of these covariates was recorded; all true where there are none
    due: Bools  # all true at the first decision
    arm: Ints  # 0 is the control, and stands where the decision was not due
    probability: Floats | None  # patients by arms, where the user knows it
    time: Floats | None = None  # of a later decision in a study with times; NaN where it was never reached
    treatment_codes: Codes = ()  # for yes and no, where the file has codes of its own
    randomised_codes: Codes = ()

    @property
    def arms(self) -> tuple[str, ...]:
        return self.treatment.names


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """One endpoint as it was recorded, in the user's units and sign."""

    kind: Literal["yes_no", "number", "time"]
    values: Floats  # 0/1, a number, or the time of `status`; NaN where blank
    status: Ints | None = None  # for a time: CENSORED, EVENT or COMPETING
    among: Bools | None = None  # the patients whom a cap with a condition is about
    parts: Floats | None = None  # columns by patients, of an "any of" or of a time's status: 1 for the event
    codes_for_no: tuple[str, ...] = ()  # those that `event` leaves to mean no event, or censored


@dataclass(frozen=True, kw_only=True)
class Cohort:
    decisions: tuple[Decision, ...]
    measurements: tuple[Measurement, ...]  # the outcome, then each adverse event
    sampling: Sampling
    rows: Ints  # where these patients stand in the table that was cleaned
    account: dict[str, Any]  # `rows`, `ignored_covariates` and `data_digest`, as the summary gives them
    labels: dict[str, Label] = field(default_factory=dict)  # by column, those that the data's own files hold

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def histories(self) -> tuple[History, ...]:
        """At each decision: the history before, the arm then given, and what was measured since."""
        first, *later = self.decisions
        histories = [History(first.encoding.features, first.x)]
        for before, decision in zip(self.decisions, later, strict=False):
            given = given_history(before.treatment, before.arm)
            histories.append(histories[-1].then(given).then(History(decision.encoding.features, decision.x)))
        return tuple(histories)

    @cached_property
    def sequence(self) -> Ints:
        """A code from 0 for each patient's path through the design."""
        code = np.zeros(len(self), dtype=np.int64)
        for decision in self.decisions:
            code = code * (len(decision.arms) + 1) + decision.due + decision.arm
        return np.asarray(np.unique(code, return_inverse=True)[1])
