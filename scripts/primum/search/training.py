"""All that a search may see: a sample of training rows, with what the models predict for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from primum.data.arrays import Floats, Ints
from primum.data.encoding import Feature
from primum.estimate.basis import StageTerms
from primum.estimate.intervals import ratio
from primum.estimate.noise import Departures
from primum.estimate.quantities import GAIN, SHARE
from primum.estimate.scores import Chances, Scorer
from primum.estimate.stage import Stage
from primum.policies.rule import best_arm, one_hot


@dataclass(frozen=True, kw_only=True)
class Training:
    """Each limit is put as: the mean *cost* that a policy collects, plus the margin of its bound, is at most `room`."""

    scorer: Scorer
    inputs: tuple[tuple[Feature, ...], ...]  # by stage, the features that the rule may read
    terms: tuple[StageTerms, ...]  # by stage, those of a linear rule; none with one decision
    limits: Floats  # each cap, then each budget
    confidence: float
    size: float  # the effective number of patients on whom a policy will be tested
    seed: int

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self.scorer.stages

    @property
    def mass(self) -> Floats:
        return self.scorer.sampling.mass

    def take(self, rows: Ints) -> "Training":
        return replace(self, scorer=self.scorer.take(rows))

    @cached_property
    def effects(self) -> tuple[Floats, ...]:
        """By stage: the gain and then each limit's cost, by arms by patients, with the control from then on."""
        by_quantity = [self.scorer.contrasts(GAIN)]
        for index in range(len(self.limits)):
            by_quantity.append(self.costs(index, self.scorer.contrasts(1 + index)))
        return tuple(map(np.array, zip(*by_quantity, strict=True)))

    def costs(self, limit: int, contrasts: Sequence[Floats]) -> list[Floats]:
        """Δν; or Δν · 1{among} / P(among); or, among the treated, Δν − cap."""
        if self.scorer.quantities[1 + limit].among_treated:
            pairs = zip(contrasts, self.scorer.contrasts(SHARE), strict=True)
            return [contrast - self.limits[limit] * treated for contrast, treated in pairs]
        return [contrast * self.counted(limit) for contrast in contrasts]

    def counted(self, limit: int) -> Floats | float:
        """How much each patient counts towards a limit."""
        among = self.scorer.quantities[1 + limit].among
        return 1.0 if among is None else among * self.scales[limit]

    @cached_property
    def scales(self) -> Floats:
        """For each limit, 1 / P(among). A sample that holds no such patient is taken to have just missed one."""
        shares = [1.0 if of.among is None else self.mass @ of.among for of in self.scorer.quantities[1:SHARE]]
        return 1 / np.array([share or 1 / len(self.mass) for share in shares])

    @cached_property
    def room(self) -> Floats:
        return self.limits * np.array([not of.among_treated for of in self.scorer.quantities[1:SHARE]])

    @cached_property
    def noise(self) -> Floats:
        """Limits by (last arms × patients): what a departure of 1 adds to the variance of the tested estimate."""
        terms = [self.scorer.noise(1 + index).variance * scale**2 for index, scale in enumerate(self.scales)]
        return np.reshape(terms, (len(terms), self.stages[-1].open.size)) * self.to_tested

    @cached_property
    def steps(self) -> Floats:
        """Likewise: how far one event moves a tested risk. Zero for an amount."""
        caps = enumerate(self.scorer.quantities[1:SHARE], start=1)
        noises = [(self.scorer.noise(index), of.span is not None) for index, of in caps]
        terms = [ratio(noise.step_cubes, noise.step_squares) * is_risk for noise, is_risk in noises]
        return np.reshape(terms, self.noise.shape) * self.scales[:, None] * self.to_tested

    @property
    def to_tested(self) -> float:
        """The effective number of these patients, over that of those tested."""
        return float(1 / (self.mass @ self.mass) / self.size)

    @property
    def z(self) -> float:
        return float(ndtri(self.confidence))

    @cached_property
    def least_se(self) -> Floats:
        """Even with no event, a bound allows for z² of them, each with the weight of a follower."""
        weight = np.prod([stage.arms for stage in self.stages]) / self.size
        events = [self.event_size(1 + index) for index in range(len(self.limits))]
        return np.asarray(max(self.z, 1) * weight * self.scales * events)

    def event_size(self, quantity: int) -> float:
        of = self.scorer.quantities[quantity]
        return 1.0 if of.span else float(of.endpoint.values.std()) + 1e-12

    @cached_property
    def unit(self) -> Floats:
        """The size of each limit, for comparing them: the limit itself, unless the noise is larger."""
        return np.maximum(self.limits, max(self.z, 1) * self.broad_se) + 1e-300

    @cached_property
    def broad_se(self) -> Floats:
        """About that of a policy that treats everyone: the noise of two of the last stage's open arms."""
        last = self.stages[-1]
        return np.sqrt(self.noise @ last.open.ravel() * 2 / last.arms + self.least_se**2)

    def totals(self, chances: Chances) -> Floats:
        """Policies by (the gain, then each limit's cost), as the models predict them."""
        by_quantity = zip(*self.effects, strict=True)
        return np.column_stack([self.scorer.predicted(chances, effects) @ self.mass for effects in by_quantity])

    def variances(self, chances: Chances) -> Floats:
        """Policies by limits: of the estimates on which each will be tested."""
        departures = Departures(self.stages, self.scorer.sampling, chances, self.scorer.control)
        return np.asarray(departures.squares @ self.noise.T)

    def loads(self, totals: Floats, variances: Floats) -> Floats:
        """How far the worst predicted bound lies past its limit, in units of that limit: 0 is just at it."""
        bounds = totals[..., 1:] + self.z * np.sqrt(variances + self.least_se**2)
        return np.asarray(((bounds - self.room) / self.unit).max(axis=-1, initial=-1))

    def best_responses(self, worth: Sequence[Floats]) -> Chances:
        """By backward induction, the policies that collect the most, whether or not a rule can express them.

        `worth` is, by stage, policies by arms by patients.
        """
        chances: list[Floats] = []
        total = worth[-1]
        for k in reversed(range(len(self.stages))):
            arm, best = best_arm(total, self.stages[k].open)
            chances.insert(0, one_hot(arm, self.stages[k].arms))
            if k > 0:
                total = worth[k - 1] + self.scorer.continuations[k - 1].expect(best)
        return chances
