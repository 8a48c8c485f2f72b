"""G-estimation of the structural nested mean model, with each patient's influence on it.

At each stage, arm a has the effect Sᵀβ_a against the patient's reference arm. With D = (1{A = a} − g_a) ⊗ S,

    mean[w D (y − M − Dᵀβ)] = 0

where y is the endpoint less the effects of all later treatments, and M models its mean given the history.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.sampling import Sampling
from primum.estimate.basis import independent_columns
from primum.estimate.stage import Stage

MOST_UNEVEN = 2.0  # how far a patient's standard deviation is believed to differ from the typical one
MOST_LEVERAGE = 0.9
WORTHWHILE = 0.1  # the share of the variance that inverse-variance weights must save


@dataclass(frozen=True)
class Estimate:
    """Coefficients, arm after arm. Their error is the mean of `influence`, which is patients by coefficients."""

    coefficients: Floats
    influence: Floats


@dataclass(frozen=True)
class Equation:
    """One stage's estimating equation, for any y − M."""

    stage: Stage
    z: Floats  # S: patients by modifiers
    sampling: Sampling  # with no weight outside the training rows
    precision: Floats | float = 1.0  # w

    @cached_property
    def active(self) -> Bools:
        """The arms but the control, by patients: those that have an effect to estimate."""
        stage = self.stage
        return np.asarray((stage.chance[1:] > 0) & (np.arange(1, stage.arms)[:, None] != stage.reference))

    @cached_property
    def given(self) -> Floats:
        return np.asarray(self.active * (np.arange(1, self.stage.arms)[:, None] == self.stage.arm), dtype=float)

    @cached_property
    def surprise(self) -> Floats:
        """1{A = a} − g_a."""
        return np.asarray(self.given - self.active * self.stage.chance[1:])

    @cached_property
    def design(self) -> Floats:
        return by_arm(self.surprise, self.z)

    @cached_property
    def identified(self) -> list[int]:
        """An arm that follows only one earlier treatment, say, has no coefficient for that treatment."""
        return independent_columns(self.gram)

    @cached_property
    def gram(self) -> Floats:
        return np.asarray((self.design.T * self.precision * self.sampling.mass) @ self.design)

    @cached_property
    def sensitivity(self) -> Floats:
        """β = mean[sensitivity · (y − M)]."""
        inverse, kept = np.zeros_like(self.gram), np.ix_(self.identified, self.identified)
        inverse[kept] = np.linalg.inv(self.gram[kept])
        return np.asarray((self.design.T * self.precision).T @ inverse)

    @cached_property
    def smoother(self) -> Floats:
        """Modifiers by patients: from any values to their least-squares slopes."""
        weighted = self.z.T * self.sampling.mass
        return np.asarray(np.linalg.pinv(weighted @ self.z, hermitian=True) @ weighted)

    def residual(self, centred: Floats) -> Floats:
        return np.asarray(centred - self.design @ ((self.sampling.mass * centred) @ self.sensitivity))

    def solve(self, centred: Floats) -> Estimate:
        mass = self.sampling.mass
        # A patient pulls the fit towards their own outcome, most of all in a rare level (the HC2 correction).
        leverage = mass * np.einsum("ij,ij->i", self.sensitivity, self.design)
        residual = self.residual(centred) / np.sqrt(1 - np.minimum(leverage, MOST_LEVERAGE))
        influence = self.sensitivity * residual[:, None]
        return Estimate((mass * centred) @ self.sensitivity, influence - mass @ influence)

    def weighted(self, centred: Floats) -> "Equation":
        """With inverse-variance weights, if the spread of the residuals follows the modifiers enough to repay them."""
        mass = self.sampling.mass * self.z[:, 0]
        size = np.abs(self.residual(centred))
        if mass @ size == 0:
            return self
        leverage = np.minimum(np.einsum("ij,ji->i", self.z, self.smoother), MOST_LEVERAGE)
        spread = (self.z @ (self.smoother @ size) - leverage * size) / (1 - leverage)  # leaves out the patient's own
        precision = np.clip(spread * mass.sum() / (mass @ size), 1 / MOST_UNEVEN, MOST_UNEVEN) ** -2
        precision *= mass.sum() / (mass @ precision)
        helps = np.sum((precision * mass * size) ** 2) < (1 - WORTHWHILE) * np.sum((mass * size) ** 2)
        return Equation(self.stage, self.z, self.sampling, precision) if helps else self


def by_arm(arms: Floats, z: Floats) -> Floats:
    """Each patient's row of arms ⊗ z."""
    return (arms.T[:, :, None] * z[:, None, :]).reshape(len(z), -1)


def g_estimate(equations: Sequence[Equation], y: Floats, means: Sequence[Floats]) -> list[Estimate]:
    """Each stage's β, from the last to the first, with the influence of the stacked equations."""
    estimates: list[Estimate] = []
    later = np.zeros((len(y), 0)), np.zeros((len(y), 0))  # the terms of the later effects, and the influence on them
    for equation, mean in zip(equations[::-1], means[::-1], strict=True):
        equation = equation.weighted(y - mean)
        own, given = equation.solve(y - mean), by_arm(equation.given, equation.z)
        influence = own.influence - later[1] @ ((later[0].T * equation.sampling.mass) @ equation.sensitivity)
        estimates.insert(0, Estimate(own.coefficients, influence))
        later = np.hstack([later[0], given]), np.hstack([later[1], influence])
        y = y - given @ own.coefficients
    return estimates
