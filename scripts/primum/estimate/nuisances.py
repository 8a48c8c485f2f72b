"""Fitting one fold's models: the chance of each arm, and each endpoint by its kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.cohort import Cohort
from primum.estimate.arms import Options, stages_of
from primum.estimate.confounding import adjusted
from primum.estimate.effects import EffectDesign, effect_designs, fit_effects
from primum.estimate.endpoint import Endpoint
from primum.estimate.fit import Fit, search_sample
from primum.estimate.learners import Covariates, predict_arms
from primum.estimate.overlap import Overlap
from primum.estimate.propensity import fit_chances, refuse_without_overlap
from primum.estimate.stage import Stage
from primum.policies.support import has_choice
from primum.study.settings import Learner, Study

LEAST_SEEN = 0.01


def covariates_of(cohort: Cohort, study: Study) -> tuple[Covariates, ...]:
    """By stage. Whether a decision is due is part of its history."""
    pairs = zip(cohort.decisions, cohort.histories, strict=True)
    return tuple(Covariates(h.x if d.due.all() else np.column_stack([h.x, d.due]), study.seed) for d, h in pairs)


def fit_fold(
    cohort: Cohort,
    study: Study,
    overlaps: Sequence[Overlap],
    options: Sequence[Options],
    covariates: Sequence[Covariates],
    train: Bools,
) -> Fit:
    kept = ~train
    kept[search_sample(cohort, study)] = True
    # Later stages' models, and those against confounding, are built on the first models' training residuals.
    wanted = kept | (len(study.stages) > 1 or cohort.decisions[0].probability is None)
    chances = []
    for index, (decision, option) in enumerate(zip(cohort.decisions, options, strict=True)):
        comparable = has_choice(option.offered, first=index == 0)
        refuse_without_overlap(decision, comparable, None, decision.due)
        kinds = decision.due * np.array([arm.kinds(cohort.histories[index].x) for arm in overlaps[index].arms])
        chance = fit_chances(covariates[index], decision, option.offered, kinds, train, wanted, cohort.sampling, study)
        refuse_without_overlap(decision, comparable, chance, wanted)
        chances.append(chance)
    comparable = has_choice(options[0].offered, first=True)
    stages = stages_of(cohort, options, chances, slice(None))
    fitter = Fitter(cohort, study, stages, covariates, train & comparable, ~train, wanted)
    rows = np.arange(len(cohort))
    return Fit(rows=rows, held_out=~train, train=train, chances=tuple(chances), endpoints=fitter.endpoints()).take(kept)


@dataclass(frozen=True)
class Fitter:
    cohort: Cohort
    study: Study
    stages: Sequence[Stage]
    covariates: Sequence[Covariates]
    train: Bools
    held_out: Bools
    wanted: Bools  # the rows whose predictions are read

    def endpoints(self) -> tuple[Endpoint, ...]:
        """Each kind of endpoint has a method here that gives its Y*."""
        kinds = [measurement.kind for measurement in self.cohort.measurements]
        fitted = [self.timed(index) if kind == "time" else self.measured(index) for index, kind in enumerate(kinds)]
        outcome, *adverse_events = self.against_confounding(fitted)
        sign = self.study.sign
        signed = replace(outcome, values=sign * outcome.values, means=tuple(sign * mean for mean in outcome.means))
        return signed, *adverse_events

    def measured(self, index: int) -> Endpoint:
        """Y* = μ + 1{seen} / P(seen) · (Y − μ), which has Y's mean if either model is right."""
        y, last = self.cohort.measurements[index].values, self.stages[-1]
        blank, seen = np.isnan(y), np.ones(last.open.shape)
        one_decision = len(self.stages) == 1
        if blank.any() or one_decision:
            model = self.last_model(y, self.learners(index))
        if blank.any():
            seen = np.clip(self.last_model((~blank).astype(float), ()), LEAST_SEEN, 1)
            y = last.own(model) + np.nan_to_num(y - last.own(model)) / last.own(seen)
        return Endpoint(values=y, means=(model,) if one_decision else self.effects(index, y), seen=seen)

    def timed(self, index: int) -> Endpoint:
        from primum.estimate.survival import fit_time

        fit = fit_time(self.cohort, index, self.study, self.covariates, self.train, self.wanted)
        means = self.effects(index, fit.values, fit.expected) if fit.means is None else (fit.means,)
        return Endpoint(values=fit.values, means=means, seen=fit.seen)

    def learners(self, index: int) -> Sequence[Learner]:
        return self.study.learners.adverse_event if index else self.study.learners.outcome

    def last_model(self, y: Floats, learners: Sequence[Learner]) -> Floats:
        """Arms by patients, given all that was known at the last decision."""
        last, ordered = self.stages[-1], self.study.stages[-1].treatment.ordered
        sampling, seed = self.cohort.sampling, self.study.seed
        return predict_arms(
            self.covariates[-1], last.arm, last.arms, y, self.train, sampling, learners, seed, ordered, self.wanted
        )

    @cached_property
    def designs(self) -> list[EffectDesign]:
        return effect_designs(self.cohort, self.study, self.stages, self.covariates, self.train)

    def effects(self, index: int, y: Floats, expected: Sequence[Floats] | None = None) -> tuple[Floats, ...]:
        return fit_effects(self.designs, y, self.train, self.cohort.sampling, self.learners(index), expected)

    def against_confounding(self, endpoints: Sequence[Endpoint]) -> list[Endpoint]:
        """Held-out patients are scored with models that shrink no confounder. The search keeps the steadier ones."""
        y, by_stage = np.array([endpoint.values for endpoint in endpoints]), list[Floats]()
        for k, stage in reversed(list(enumerate(self.stages))):
            steady = means = np.array([endpoint.means[k] for endpoint in endpoints])
            if self.cohort.decisions[k].probability is None:
                train, sampling = self.train, self.cohort.sampling
                means = adjusted(self.covariates[k], stage.arm, stage.arms, y, steady, stage.chance, train, sampling)
                np.copyto(means, steady, where=~self.held_out)
            by_stage.insert(0, means)
            if k > 0:
                y = y - stage.own(stage.contrasts(steady))
        return [replace(each, means=tuple(means[index] for means in by_stage)) for index, each in enumerate(endpoints)]
