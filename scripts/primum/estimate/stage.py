"""One decision, as estimation and search see it. Arrays with arms are arms by patients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.history import History


@dataclass(frozen=True, kw_only=True)
class Stage:
    history: History
    due: Bools
    arm: Ints  # 0 is the control
    open: Bools  # every patient has at least one open arm: only the control, where the decision is not due
    chance: Floats  # g: of each arm in the study

    @property
    def arms(self) -> int:
        return len(self.open)

    @cached_property
    def reference(self) -> Ints:
        """The arm that effects are measured against: the control, or the first open arm where it was never offered."""
        return np.asarray(self.open.argmax(axis=0))

    @cached_property
    def inverse(self) -> Floats:
        """1{A = a} / g."""
        return np.asarray((self.arm == np.arange(self.arms)[:, None]) / self.own(self.chance))

    def own(self, by_arm: Floats) -> Floats:
        """Each patient's value under the arm that they had."""
        return by_arm[..., self.arm, np.arange(len(self.arm))]

    def contrasts(self, by_arm: Floats) -> Floats:
        """Each arm's value less the reference's."""
        return by_arm - by_arm[..., self.reference, np.arange(len(self.arm))][..., None, :]

    def take(self, rows: Bools | Ints | slice) -> "Stage":
        return Stage(
            history=self.history.take(rows),
            due=self.due[rows],
            arm=self.arm[rows],
            open=np.ascontiguousarray(self.open[:, rows]),
            chance=np.ascontiguousarray(self.chance[:, rows]),
        )
