"""All that the search for a policy may see: a sample of patients, and no held-out outcome."""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.estimate.scores import Nuisance
from primum.policies.atoms import Atoms


@dataclass(frozen=True)
class Observed:
    """One endpoint on the [0, 1] scale, with its initial models."""

    y: Floats
    initial: Nuisance


@dataclass(frozen=True)
class Training:
    atoms: Atoms
    x: Floats  # rule inputs of a sample of all patients, on whom shares are counted
    weight: Floats  # theirs
    train: Bools  # those of the sample that the rest describes
    treated: Floats
    endpoints: tuple[Observed, ...]  # the outcome on the [0, 1] scale, then each adverse event
    outcome_range: float  # one unit of that scale, in the user's units
    coverage: float  # the share of all patients who can be given a recommendation
    size: float  # the effective number of patients on whom a rule will be tested

    @property
    def mass(self) -> Floats:
        weight = self.weight[self.train]
        return np.asarray(weight / weight.sum())

    @property
    def contrasts(self) -> Floats:
        """Endpoints by patients."""
        return np.array([endpoint.initial.contrast for endpoint in self.endpoints])
