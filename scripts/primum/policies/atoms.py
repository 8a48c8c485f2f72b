"""The simple functions into [−1, 1] whose convex hull holds ψ."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from primum.data.arrays import Bools, Floats
from primum.data.encoding import Feature
from primum.data.history import History
from primum.policies.boxes import Box, inside


@dataclass(frozen=True)
class Slope:
    """intercept + Σ coefficient · feature."""

    intercept: float
    features: tuple[int, ...]
    coefficients: tuple[float, ...]


def slope_values(slopes: tuple[Slope, ...], x: Floats) -> Floats:
    """Slopes by patients."""
    coefficients = np.zeros((len(slopes), x.shape[1]))
    for of_slope, slope in zip(coefficients, slopes, strict=True):
        of_slope[list(slope.features)] = slope.coefficients
    return np.asarray(coefficients @ x.T + np.array([slope.intercept for slope in slopes])[:, None])


class Atoms(Struct, frozen=True, tag="atoms"):
    """The constant 1, then the tanh of each slope, then for each box the tree that is 1 inside it and −1 outside."""

    features: tuple[Feature, ...] = ()  # which slopes and boxes refer to by position
    slopes: tuple[Slope, ...] = ()
    boxes: tuple[Box, ...] = ()

    def __len__(self) -> int:
        return 1 + len(self.slopes) + len(self.boxes)

    def values(self, history: History) -> Floats:
        """Atoms by patients."""
        x = history.matrix(self.features)
        values = np.ones((len(self), len(x)))
        np.tanh(slope_values(self.slopes, x), out=values[1 : 1 + len(self.slopes)])
        values[1 + len(self.slopes) :] = 2 * inside(self.boxes, x).view(np.int8) - 1
        return values

    def only(self, kept: Bools) -> "Atoms":
        """The atoms marked in `kept`; the constant always stays."""
        return Atoms(
            self.features,
            tuple(slope for slope, keep in zip(self.slopes, kept[1:], strict=False) if keep),
            tuple(box for box, keep in zip(self.boxes, kept[1 + len(self.slopes) :], strict=True) if keep),
        )
