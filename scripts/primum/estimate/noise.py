"""The noise that the models expect in an estimate, whatever noise these patients happened to show.

A patient's last residual enters the estimate with the weight c/g, where c is the policy's weight on their arm less the
control's. Whether the few patients with heavy weights had an event is luck, which must not decide the standard error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from primum.data.arrays import Floats
from primum.data.sampling import Sampling
from primum.estimate.endpoint import Endpoint
from primum.estimate.intervals import Means, ratio
from primum.estimate.stage import Stage

UNSEEN_EVENTS = 2.7  # z² at 95%: what a score bound allows where no event was seen
SMALLEST_CHANCE = 1e-3


@dataclass(frozen=True)
class Residuals:
    """An endpoint's residual under each of the last stage's arms, as the model sees it. All are arms by patients."""

    variance: Floats
    third_moment: Floats
    step: Floats  # of one more event, or of one more residual as large as any


def residuals_of(endpoint: Endpoint, span: tuple[float, float] | None, stage: Stage) -> Residuals:
    """`span` holds the two values of a yes/no endpoint, whose mean fixes its moments. A number's are pooled by arm."""
    if span is not None:
        low, high = span
        mean = np.clip(endpoint.means[-1], low, high)
        variance = (mean - low) * (high - mean) / endpoint.seen
        return Residuals(variance, variance * (low + high - 2 * mean) / endpoint.seen, (high - low) / endpoint.seen)
    residual, ones = endpoint.values - stage.own(endpoint.means[-1]), np.ones(stage.open.shape)
    count = np.bincount(stage.arm, minlength=stage.arms)
    squares = residual * residual
    variance, third = (
        ratio(np.bincount(stage.arm, power, stage.arms), count) for power in (squares, squares * residual)
    )
    return Residuals(variance[:, None] * ones, third[:, None] * ones, np.abs(residual).max() * ones)


@dataclass(frozen=True)
class NoiseTerms:
    """What multiplies c² or c³ in each sum over arms and patients, flattened, with w a patient's share of the mean."""

    variance: Floats  # w² v / g
    third_moment: Floats  # w³ m₃ / g²
    step_squares: Floats  # w² step² / g
    step_cubes: Floats  # w³ step³ / g²
    spread: Floats  # w v
    skew: Floats  # w m₃


def noise_terms(residuals: Residuals, stage: Stage, mass: Floats) -> NoiseTerms:
    weight = mass / np.maximum(stage.chance, SMALLEST_CHANCE)
    variance, third, step = residuals.variance * mass, residuals.third_moment * mass, residuals.step * weight
    step_squares = mass * residuals.step * step
    terms = variance * weight, third * weight * weight, step_squares, step_squares * step, variance, third
    return NoiseTerms(*(term.ravel() for term in terms))


class Departures:
    """c for each of several policies: how far each departs from the control, at each of the last stage's arms."""

    def __init__(self, stages: Sequence[Stage], chances: Sequence[Floats], control: Sequence[Floats]) -> None:
        self.stage = stages[-1]
        self.by_arm = reach(stages, chances) - reach(stages, control)
        self.flat = self.by_arm.reshape(len(self.by_arm), -1)

    @cached_property
    def squares(self) -> Floats:
        return self.flat * self.flat

    @cached_property
    def cubes(self) -> tuple[Floats, Floats]:
        """Signed, and absolute."""
        cubes = self.squares * self.flat
        return cubes, np.abs(cubes)

    def observed(self, mass: Floats) -> tuple[Floats, Floats]:
        """The weight of each patient who stands for the policy, and of each who stands for the control."""
        weight = np.einsum("can,an->cn", self.by_arm, self.stage.inverse * mass)
        return np.maximum(weight, 0), np.maximum(-weight, 0)

    def followers(self, sampling: Sampling) -> tuple[Floats, Floats]:
        """The effective number of patients, and of independent units, on the thinner side of the comparison."""
        sides = self.observed(sampling.mass)
        patients = np.minimum(*map(kish, sides))
        if sampling.cluster is None:
            return patients, patients
        return patients, np.minimum(*(kish(sampling.totals(side.T).T) for side in sides))

    def widened(self, means: Means, terms: NoiseTerms, *, clustered: bool) -> Means:
        """Tilt the model along its targeting path: the variance V then grows at the rate M/V, with M the third moment.

        Where events are few, that ratio is itself unknown, so unseen events join both sums.
        """
        variance, third = self.squares @ terms.variance, self.cubes[0] @ terms.third_moment
        step = ratio(self.cubes[1] @ terms.step_cubes, self.squares @ terms.step_squares)
        unseen = UNSEEN_EVENTS * step**2
        rise, fall = (np.maximum(ratio(sign * third + unseen * step, variance + unseen), 0) for sign in (1, -1))
        if clustered:
            between = np.maximum(means.variance - variance, 0)
            up, down = self.relative_growth(terms)
            rise, fall = (
                rise + 2 * between * np.maximum(up, -down).clip(0),
                fall + 2 * between * np.maximum(down, -up).clip(0),
            )
        return replace(
            means,
            variance=np.maximum(means.variance, variance),
            rise=np.maximum(means.rise, rise),
            fall=np.maximum(means.fall, fall),
        )

    def relative_growth(self, terms: NoiseTerms) -> tuple[Floats, Floats]:
        """Clusters differ in proportion to v. On each side: how fast log Σ c w v grows with that side's mean."""
        up, down = (np.maximum(sign * self.flat, 0) for sign in (1, -1))
        return ratio(up @ terms.skew, (up @ terms.spread) ** 2), ratio(down @ terms.skew, (down @ terms.spread) ** 2)


def follows(stages: Sequence[Stage], chances: Sequence[Floats]) -> Floats:
    """Π π(A) / g over these stages: policies by patients."""
    weight = np.ones((1, 1))
    for stage, chance in zip(stages, chances, strict=True):
        weight = weight * np.einsum("can,an->cn", chance, stage.inverse)
    return weight


def reach(stages: Sequence[Stage], chances: Sequence[Floats]) -> Floats:
    """The weight with which a policy comes to the last stage, times its chance of each arm there."""
    return follows(stages[:-1], chances[:-1])[:, None] * chances[-1]


def kish(weights: Floats) -> Floats:
    return ratio(weights.sum(axis=1) ** 2, np.einsum("ij,ij->i", weights, weights))
