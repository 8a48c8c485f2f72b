"""The noise that the models expect in an estimate, whatever noise these patients happened to show.

A patient's last residual enters the estimate with the weight c/g, where c is the policy's weight on their arm less the
control's. Whether the few patients with heavy weights had an event is luck, which must not decide the standard error.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from primum.data.arrays import Floats
from primum.data.sampling import Sampling
from primum.estimate.endpoint import Endpoint
from primum.estimate.intervals import Means, ratio
from primum.estimate.stage import Stage

UNSEEN_EVENTS = 2.7  # z² at 95%: what a score bound allows where no event was seen
UNSEEN_CLUSTER = 2.5  # times the usual risk, added in one cluster
SMALLEST_CHANCE = 1e-3


@dataclass(frozen=True, kw_only=True)
class Noise:
    """One endpoint's terms: what multiplies c, c² or c³ in a sum over arms and patients, flattened.

    w is a patient's share of the mean, r their residual, and v and m₃ its moments under the model.
    """

    rarity: Floats  # w m₃ v² / (m₃² + 4 v³): about w ν for a rare event, and nothing where residuals are symmetric
    variance: Floats  # w² v / g
    third_moment: Floats  # w³ m₃ / g²
    step_squares: Floats  # g · step², where a step is w/g times one more event, or one more residual from the tail
    step_cubes: Floats  # g · step³
    seen: Floats  # w 1{A = a} r / g
    yes_no: bool  # and seen in full for everyone, so that the model's mean fixes the moments exactly


def noise_of(endpoint: Endpoint, span: tuple[float, float] | None, stage: Stage, mass: Floats) -> Noise:
    """`span` holds the two values of a yes/no endpoint. A number's moments are pooled by arm."""
    residual = endpoint.values - stage.own(endpoint.means[-1])
    if span is None:
        count, squares = np.bincount(stage.arm, minlength=stage.arms), residual * residual
        variance = ratio(np.bincount(stage.arm, squares, stage.arms), count)[:, None]
        third = ratio(np.bincount(stage.arm, squares * residual, stage.arms), count)[:, None]
        event = ratio(squares @ squares, squares @ np.abs(residual))  # 1.9 σ if normal; a spike's size if spiky
    else:
        (low, high), mean = span, np.clip(endpoint.means[-1], *span)
        variance = (mean - low) * (high - mean) / endpoint.seen
        third, event = variance * (low + high - 2 * mean) / endpoint.seen, (high - low) / endpoint.seen
    weight = mass / np.maximum(stage.chance, SMALLEST_CHANCE)
    step, seen = event * weight, (stage.inverse * (mass * residual)).ravel()
    return Noise(
        rarity=(mass * ratio(third * variance**2, third**2 + 4 * variance**2 * variance)).ravel(),
        variance=(mass * variance * weight).ravel(),
        third_moment=(mass * third * weight * weight).ravel(),
        step_squares=(mass * event * step).ravel(),
        step_cubes=(mass * event * step * step).ravel(),
        seen=seen,
        yes_no=span is not None and bool((endpoint.seen == 1).all()),
    )


class Departures:
    """c for each of several policies: how far each departs from the control, at each of the last stage's arms."""

    def __init__(
        self, stages: Sequence[Stage], sampling: Sampling, chances: Sequence[Floats], control: Sequence[Floats]
    ) -> None:
        self.stage, self.sampling = stages[-1], sampling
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

    @cached_property
    def sides(self) -> tuple[Floats, Floats]:
        """The weight of each patient who stands for the policy, and of each who stands for the control."""
        weight = np.einsum("can,an->cn", self.by_arm, self.stage.inverse * self.sampling.mass)
        return np.maximum(weight, 0), np.maximum(-weight, 0)

    @cached_property
    def unit_sides(self) -> list[Floats]:
        return [self.sampling.totals(side.T).T for side in self.sides]

    @cached_property
    def followers(self) -> Floats:
        """The effective number of patients on the thinner side of the comparison."""
        return np.minimum(*map(kish, self.sides))

    @cached_property
    def units(self) -> Floats:
        """Likewise, of independent units."""
        return self.followers if self.sampling.cluster is None else np.minimum(*map(kish, self.unit_sides))

    def tilted(self, means: Means, noise: Noise) -> Means:
        """Tilt the model along its targeting path, and follow the variance V: at first it grows at the rate M/V.

        M is the third moment. Where events are few, that ratio is itself unknown, so unseen events join both sums.
        """
        (cubes, sizes), squares = self.cubes, self.squares
        variance, third = squares @ noise.variance, cubes @ noise.third_moment
        step_squares = squares @ noise.step_squares
        step = ratio(sizes @ noise.step_cubes, step_squares)
        unseen = UNSEEN_EVENTS * step**2
        rise, fall = (np.maximum(ratio(sign * third + unseen * step, variance + unseen), 0) for sign in (1, -1))
        variance, skew = self.at_estimate(means, noise, variance, third)
        return Means(
            estimate=means.estimate,
            variance=variance,
            rise=np.maximum(rise, skew),
            fall=np.maximum(fall, -skew),
            saturation=ratio(step**2, step_squares) * noise.yes_no,
            dof=np.clip(self.units - 1, 1, self.sampling.dof),
        )

    def at_estimate(self, means: Means, noise: Noise, expected: Floats, third: Floats) -> tuple[Floats, Floats]:
        """The variance and skew of the whole score, from the residuals' `expected` variance and `third` moment.

        The path passes the estimate where it has made the estimate's own correction to the model.
        It is convex, so its tangent is not followed below what the residuals show.
        """
        seen_squares = noise.seen**2
        seen, correction = self.squares @ seen_squares, self.flat @ noise.seen
        residual = np.maximum(expected + ratio(third, expected) * correction, np.minimum(seen, expected))
        variance = residual + np.maximum(means.variance - (seen if noise.yes_no else residual), 0)
        if self.sampling.cluster is not None:  # a few clusters say little of skew, so an unseen one stands in for it
            return variance + self.unseen_cluster(noise) ** 2, np.zeros(len(variance))
        skew = means.rise - means.fall
        if noise.yes_no:  # what the residuals happened to show gives way to what the model expects
            skew = ratio(skew * means.variance - self.cubes[0] @ (seen_squares * noise.seen), variance)
        return variance, skew

    def unseen_cluster(self, noise: Noise) -> Floats:
        """How far the estimate would move, had one cluster been among the riskiest.

        As far as clusters hold both sides of the comparison, the risk that the sides share cancels.
        """
        up, down = (np.maximum(sign * self.flat, 0) @ noise.rarity for sign in (1, -1))
        apart = ratio(np.abs(np.subtract(*self.unit_sides)).sum(axis=1), np.add(*self.unit_sides).sum(axis=1))
        return UNSEEN_CLUSTER * ratio(np.abs(up - down) + apart * np.minimum(np.abs(up), np.abs(down)), self.units)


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
