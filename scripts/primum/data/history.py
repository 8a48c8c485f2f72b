"""What is known of each patient when a decision is taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.encoding import Feature
from primum.study.settings import Treatment


@dataclass(frozen=True)
class History:
    features: tuple[Feature, ...]
    x: Floats  # patients by features

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, feature: Feature) -> Floats:
        return self.x[:, self._positions[feature]]

    @cached_property
    def _positions(self) -> dict[Feature, int]:
        return {feature: position for position, feature in enumerate(self.features)}

    def matrix(self, features: Sequence[Feature]) -> Floats:
        """Patients by these features."""
        return self.x if tuple(features) == self.features else self.x[:, [self._positions[f] for f in features]]

    def take(self, rows: Bools | Ints | slice) -> "History":
        return History(self.features, self.x[rows])

    def then(self, later: "History") -> "History":
        return History(self.features + later.features, np.column_stack([self.x, later.x]))


def given_features(treatment: Treatment) -> tuple[Feature, ...]:
    """A treatment as an input to later decisions: one feature for each arm but the control."""
    return tuple(Feature(column=treatment.column, kind="level", level=name) for name in treatment.names[1:])


def given_history(treatment: Treatment, arm: Ints) -> History:
    return History(given_features(treatment), (arm[:, None] == np.arange(1, len(treatment.arms))).astype(float))
