"""Doubly robust scores: for any policy, one number a patient, whose mean is the policy's effect.

A policy is given as `chances`: for each stage, policies by arms by patients.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.sampling import Sampling
from primum.estimate.continuation import Continuation, continuation_of
from primum.estimate.intervals import Means, mean_of, ratio
from primum.estimate.noise import Departures, Noise, noise_of
from primum.estimate.quantities import SHARE, Quantity
from primum.estimate.stage import Stage
from primum.policies.rule import one_hot

Chances = Sequence[Floats]

FEWEST_FOLLOWERS = 10  # on each side of a comparison, for any bound


@dataclass(frozen=True)
class Effects:
    """Of several policies."""

    means: dict[int, Means]  # by quantity
    followers: Floats

    def __getitem__(self, quantity: int) -> Means:
        return self.means[quantity]

    def take(self, policies: list[int]) -> "Effects":
        return Effects({quantity: means[policies] for quantity, means in self.means.items()}, self.followers[policies])

    @property
    def thin(self) -> Bools:
        return np.asarray(self.followers < FEWEST_FOLLOWERS - 1e-9)


@dataclass(frozen=True)
class Scorer:
    stages: tuple[Stage, ...]
    quantities: tuple[Quantity, ...]
    sampling: Sampling
    _tables: dict[int, Floats] = field(default_factory=dict, init=False, repr=False)
    _baselines: dict[int, Floats] = field(default_factory=dict, init=False, repr=False)
    _contrasts: dict[int, list[Floats]] = field(default_factory=dict, init=False, repr=False)
    _noise: dict[int, Noise] = field(default_factory=dict, init=False, repr=False)

    @property
    def patients(self) -> int:
        return len(self.sampling.weight)

    @property
    def every_quantity(self) -> list[int]:
        return [*range(len(self.quantities) - 1), SHARE]

    @cached_property
    def continuations(self) -> tuple[Continuation, ...]:
        """For each stage but the last."""
        return tuple(continuation_of(stage, self.sampling.weight) for stage in self.stages[:-1])

    @cached_property
    def control(self) -> Chances:
        return self.chances_of([stage.reference for stage in self.stages])

    def chances_of(self, arms: Sequence[Ints | int]) -> Chances:
        """One policy that gives these arms, at each stage, wherever they are open."""
        chances = []
        for stage, arm in zip(self.stages, arms, strict=True):
            is_open = stage.open[arm, np.arange(len(stage.arm))]
            chances.append(one_hot(np.where(is_open, arm, stage.reference), stage.arms)[None])
        return chances

    def take(self, rows: Bools | Ints) -> "Scorer":
        stages = tuple(stage.take(rows) for stage in self.stages)
        return Scorer(stages, tuple(quantity.take(rows) for quantity in self.quantities), self.sampling.take(rows))

    def values(self, chances: Chances, quantity: int) -> Floats:
        """Backwards from Z = Y:  Z_k(a) = Q_k(a) + 1{A_k = a} / g_k · (Z_{k+1} − Q_k(a)).

        Q_k is the model with the control from then on, plus what the policy's later decisions are expected to add.
        """
        endpoint, last = self.quantities[quantity].endpoint, self.stages[-1]
        if quantity not in self._tables:
            self._tables[quantity] = backward_step(last, endpoint.means[-1], endpoint.values)
        z = under(chances[-1], self._tables[quantity])
        if len(self.stages) > 1:
            later = self.later_effects(chances, self.contrasts(quantity))
            for k in reversed(range(len(later))):
                z = under(chances[k], backward_step(self.stages[k], endpoint.means[k] + later[k], z))
        return z

    def scores(self, chances: Chances, quantity: int) -> Floats:
        """Policies by patients: the value less that of the control."""
        if quantity not in self._baselines:
            self._baselines[quantity] = self.values(self.control, quantity)
        return self.values(chances, quantity) - self._baselines[quantity]

    def contrasts(self, quantity: int) -> list[Floats]:
        """By stage, the effect that the model predicts for each arm."""
        if quantity not in self._contrasts:
            pairs = zip(self.stages, self.quantities[quantity].endpoint.means, strict=True)
            self._contrasts[quantity] = [stage.contrasts(mean) for stage, mean in pairs]
        return self._contrasts[quantity]

    def later_effects(self, chances: Chances, contrasts: Sequence[Floats]) -> list[Floats]:
        """For each stage but the last, m: what the later decisions add after each arm."""
        later: list[Floats] = []
        for k in reversed(range(len(self.continuations))):
            added = contrasts[k + 1] + later[0] if later else contrasts[k + 1]
            later.insert(0, self.continuations[k].expect(under(chances[k + 1], added)))
        return later

    def predicted(self, chances: Chances, contrasts: Sequence[Floats]) -> Floats:
        """Policies by patients: the sum of these effects that each policy collects, by the models alone."""
        later = self.later_effects(chances, contrasts)
        return under(chances[0], contrasts[0] + later[0] if later else contrasts[0])

    def noise(self, quantity: int) -> Noise:
        if quantity not in self._noise:
            of, last = self.quantities[quantity], self.stages[-1]
            mass = self.sampling.mass if of.among is None else self.sampling.mass * of.among
            self._noise[quantity] = noise_of(of.endpoint, of.span, last, mass)
        return self._noise[quantity]

    def expected(self, chances: Chances, quantity: int) -> Floats:
        """Each policy's effect, by the models alone."""
        of, mass = self.quantities[quantity], self.sampling.mass
        predicted = self.predicted(chances, self.contrasts(quantity))
        if of.among is not None:
            return ratio(predicted @ (mass * of.among), np.array(mass @ of.among))
        return ratio(predicted @ mass, self.expected(chances, SHARE)) if of.among_treated else predicted @ mass

    def effects(
        self,
        chances: Chances,
        quantities: Iterable[int] | None = None,
        inflation: Floats | float = 1.0,
        against: Chances | None = None,
    ) -> Effects:
        """Estimates and bounds. `inflation` multiplies the variances, for policies that were learned in folds."""
        departures = Departures(self.stages, self.sampling, chances, self.control if against is None else against)
        means = {}
        for quantity in self.every_quantity if quantities is None else quantities:
            means[quantity] = self.mean(chances, quantity, against, departures).inflated(inflation)
        return Effects(means, departures.followers)

    def mean(self, chances: Chances, quantity: int, against: Chances | None, departures: Departures) -> Means:
        """A mean among some is the ratio θ = mean(s) / mean(d), whose error is that of mean(s − θ d) / mean(d)."""
        of, mass = self.quantities[quantity], self.sampling.mass
        scores = self.scores(chances, quantity)
        scores = scores if against is None else scores - self.scores(against, quantity)
        if of.among is None and not of.among_treated:
            means = mean_of(scores, self.sampling)
            return means if quantity == SHARE else departures.tilted(means, self.noise(quantity))
        counted = self.scores(chances, SHARE) if of.among is None else of.among[None].astype(float)
        scores = scores if of.among is None else scores * counted
        share = np.maximum(counted @ mass, 0)
        theta = ratio(scores @ mass, share)
        error = mean_of(scores - theta[:, None] * counted, self.sampling)
        error = departures.tilted(error, self.noise(quantity))
        return replace(error.widened(ratio(np.ones(1), share)), estimate=theta)


def backward_step(stage: Stage, model: Floats, later: Floats) -> Floats:
    """Q(a) + 1{A = a} / g · (Z − Q(a)), for each arm a."""
    return np.asarray(model + stage.inverse * (later[..., None, :] - model))


def under(chances: Floats, by_arm: Floats) -> Floats:
    """Σ_a π(a) · value(a): policies by patients."""
    return np.asarray(np.einsum("...an,...an->...n", chances, by_arm))
