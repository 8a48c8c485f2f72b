"""The policy that a one-decision study delivers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.encoding import Encoding
from primum.estimate.overlap import Overlap
from primum.policies.atoms import Atoms
from primum.policies.link import link
from primum.policies.origin import Origin

if TYPE_CHECKING:
    import pandas as pd

NO_ONE = 1.0  # ψ never exceeds this threshold


@dataclass(frozen=True)
class Score:
    """ψ: a weighted sum of atoms, where a negative weight stands for the atom's negative."""

    atoms: Atoms
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.weights) != len(self.atoms):
            raise ValueError("a score needs one weight for each atom")

    @staticmethod
    def of(atoms: Atoms, weights: Floats) -> "Score":
        used = weights != 0
        used[0] = True
        return Score(atoms.only(used), tuple(weights[used].tolist()))

    def __call__(self, x: Floats) -> Floats:
        return self.atoms.combine(np.array(self.weights), x)


MINUS_ONE = Score(Atoms(), (-1.0,))


@dataclass(frozen=True, kw_only=True)
class SinglePolicy:
    id: str | None
    encoding: Encoding
    overlap: Overlap  # on the encoding's features
    rule_inputs: tuple[str, ...]  # the scores read the features of these columns, in the encoding's order
    score: Score
    threshold: float  # recommend where the score is above it
    smooth_score: Score
    beta: float
    origin: Origin

    @property
    def baseline(self) -> Encoding:
        return self.encoding

    @property
    def columns(self) -> tuple[str, ...]:
        return self.encoding.columns if self.id is None else (self.id, *self.encoding.columns)

    def decide(self, x: Floats, familiar: Bools) -> dict[str, np.ndarray]:
        """The columns of `predict`, from encoded patients."""
        supported = familiar.all(axis=1) & self.overlap.holds(x)
        positions = self.encoding.positions(self.rule_inputs)
        inputs = x if len(positions) == x.shape[1] else x[:, positions]
        score = self.score(inputs)
        return {
            "recommend": (supported & (score > self.threshold)).astype(np.int64),
            "probability": np.clip(link(self.smooth_score(inputs), self.beta), 0, 1) * supported,
            "score": score,
            "supported": supported,
        }

    def predict(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """One row of decisions for each row of `frame`, whose columns are found by name."""
        import pandas as pd

        from primum.data.patients import identifiers

        decisions = self.decide(*self.encoding.transform(frame))
        return pd.DataFrame({**identifiers(frame, self.id), **decisions}, index=frame.index)
