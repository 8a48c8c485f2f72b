"""The simple functions into [−1, 1] whose convex hull holds ψ."""

from dataclasses import dataclass

import numpy as np

from primum.arrays import Floats
from primum.boxes import Box, inside

BLOCK = 50_000  # patients at a time, so that memory does not grow with atoms times patients


@dataclass(frozen=True)
class Slope:
    """tanh(intercept + Σ coefficient · feature)."""

    intercept: float
    features: tuple[int, ...]
    coefficients: tuple[float, ...]


@dataclass(frozen=True)
class Atoms:
    """The constant 1, then the slopes, then for each box the tree that is 1 inside it and −1 outside."""

    slopes: tuple[Slope, ...] = ()
    boxes: tuple[Box, ...] = ()

    def __len__(self) -> int:
        return 1 + len(self.slopes) + len(self.boxes)

    def values(self, x: Floats) -> Floats:
        """Atoms by patients."""
        coefficients = np.zeros((len(self.slopes), x.shape[1]))
        for row, slope in zip(coefficients, self.slopes, strict=True):
            row[list(slope.features)] = slope.coefficients
        values = np.ones((len(self), len(x)))
        intercepts = np.array([slope.intercept for slope in self.slopes])
        np.tanh(coefficients @ x.T + intercepts[:, None], out=values[1 : 1 + len(self.slopes)])
        values[1 + len(self.slopes) :] = 2 * inside(self.boxes, x).view(np.int8) - 1
        return values

    def combine(self, weights: Floats, x: Floats) -> Floats:
        """ψ at each patient, for one vector of weights or for each row of them."""
        blocks = [weights @ self.values(x[start : start + BLOCK]) for start in range(0, max(len(x), 1), BLOCK)]
        return np.clip(np.concatenate(blocks, axis=-1), -1, 1)

    def only(self, kept: np.ndarray) -> "Atoms":
        """The atoms marked in `kept`; the constant always stays."""
        return Atoms(
            tuple(slope for slope, keep in zip(self.slopes, kept[1:], strict=False) if keep),
            tuple(box for box, keep in zip(self.boxes, kept[1 + len(self.slopes) :], strict=True) if keep),
        )
