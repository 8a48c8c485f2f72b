"""What the models of one study share."""

from dataclasses import dataclass

from primum.data.arrays import Floats


@dataclass(frozen=True)
class Covariates:
    x: Floats  # patients by features
    seed: int
