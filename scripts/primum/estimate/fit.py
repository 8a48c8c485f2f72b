"""Everything that is learned from the rows outside one fold."""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.cohort import Cohort
from primum.estimate.folds import assign_folds, subsample
from primum.estimate.overlap import Overlap, find_overlap
from primum.estimate.scores import Nuisance, two_valued
from primum.search.training import Observed, Training
from primum.study.settings import Study

SAMPLE_SIZE = 20_000  # the search follows the models' predictions, and this many trace them well
STEADY_CASES = 3000
MOST_REPEATS = 5


@dataclass(frozen=True)
class Split:
    """One fold of one split. Nuisances are in the user's units: the outcome's, then each adverse event's."""

    held_out: Ints
    on_held_out: tuple[Nuisance, ...]
    on_sample: tuple[Nuisance, ...]  # inner out-of-fold predictions where the sample is training rows
    propensity: Floats  # on the held-out rows
    training: Training


@dataclass(frozen=True)
class Fit:
    overlap: Overlap
    splits: tuple[Split, ...]


@dataclass(frozen=True)
class Population:
    """What covariates and treatments alone say about the patients, which every fold may know."""

    inputs: Floats  # the rule's
    overlaps: Bools
    supported: Bools  # can be given a recommendation
    sample: Ints


def rule_columns(cohort: Cohort, study: Study) -> tuple[str, ...]:
    encoding = cohort.decisions[0].encoding
    return encoding.only(study.stages[0].rule_inputs or encoding.columns).columns


def policy_columns(cohort: Cohort, study: Study, overlap: Overlap) -> tuple[str, ...]:
    """The rule's inputs, and whatever else the test of overlap reads."""
    encoding = cohort.decisions[0].encoding
    features = encoding.features
    return encoding.only([*rule_columns(cohort, study), *(features[j].column for j in overlap.features)]).columns


def population_of(cohort: Cohort, study: Study, overlap: Overlap) -> Population:
    decision = cohort.decisions[0]
    positions = decision.encoding.positions(rule_columns(cohort, study))
    overlaps = overlap.holds(decision.x)
    read = np.isin(decision.encoding.columns, policy_columns(cohort, study, overlap))
    supported = overlaps & decision.familiar[:, read].all(axis=1)
    sample = subsample(np.flatnonzero(supported), SAMPLE_SIZE, study.seed)
    inputs = decision.x if len(positions) == decision.x.shape[1] else decision.x[:, positions]
    return Population(inputs, overlaps, supported, sample)


def repeats_of(cohort: Cohort, study: Study) -> int:
    """The fewer the patients or events, the more the luck of one split matters, and the more are drawn."""
    if study.repeats is not None:
        return study.repeats
    known = cohort.outcome[~np.isnan(cohort.outcome)]
    cases = np.unique(known, return_counts=True)[1].min() if two_valued(known) else len(known)
    return int(np.clip(round(STEADY_CASES / cases), 1, MOST_REPEATS))


def fit_fold(cohort: Cohort, study: Study, fold: int) -> Fit:
    from primum.estimate.propensity import refuse_without_overlap

    decision = cohort.decisions[0]
    overlap = find_overlap(decision.x, decision.treated, cohort.sampling)
    population = population_of(cohort, study, overlap)
    refuse_without_overlap(study.stages[0].treatment.column, decision.treated, population.overlaps)
    splits = []
    for repeat in range(repeats_of(cohort, study)):
        folds = assign_folds(decision.treated, cohort.sampling.cluster, study.folds, study.seed, repeat)
        splits.append(fit_split(cohort, study, population, folds != fold))
    return Fit(overlap, tuple(splits))


def fit_split(cohort: Cohort, study: Study, population: Population, train: Bools) -> Split:
    from primum.estimate.propensity import arm_chances, fit_endpoint, fit_propensity, refuse_without_overlap

    decision, sampling, usable = cohort.decisions[0], cohort.sampling, train & population.overlaps
    propensity = fit_propensity(decision.x, decision, usable, sampling, study)
    refuse_without_overlap(study.stages[0].treatment.column, decision.treated, population.overlaps, propensity)
    chance = arm_chances(propensity, decision, population.overlaps)
    learners = [study.learners.outcome, *[study.learners.adverse_event] * cohort.harms.shape[1]]
    nuisances = [
        fit_endpoint(decision.x, decision.treated, chance, y, usable, sampling, members, study)
        for y, members in zip(cohort.endpoints, learners, strict=True)
    ]
    held_out = np.flatnonzero(~train)
    on_sample = tuple(nuisance.take(population.sample) for nuisance in nuisances)
    return Split(
        held_out,
        tuple(nuisance.take(held_out) for nuisance in nuisances),
        on_sample,
        propensity[held_out],
        training_of(cohort, population, on_sample, train),
    )


def training_of(cohort: Cohort, population: Population, on_sample: tuple[Nuisance, ...], train: Bools) -> Training:
    from primum.search.pluc.dictionary import choose_atoms

    inside = train[population.sample]
    rows, weight = population.sample[inside], cohort.sampling.weight
    low, high = np.nanmin(cohort.outcome[train]), np.nanmax(cohort.outcome[train])
    scales = [(low, (high - low) or 1.0), *[(0.0, 1.0)] * cohort.harms.shape[1]]
    endpoints = tuple(
        Observed((y[rows] - zero) / unit, Nuisance((nuisance.mean[inside] - zero) / unit, nuisance.chance[inside]))
        for y, nuisance, (zero, unit) in zip(cohort.endpoints, on_sample, scales, strict=True)
    )
    contrasts = np.array([endpoint.initial.contrast for endpoint in endpoints])
    return Training(
        atoms=choose_atoms(population.inputs[rows], contrasts, weight[rows] / weight[rows].sum()),
        x=population.inputs[population.sample],
        weight=weight[population.sample],
        train=inside,
        treated=cohort.decisions[0].treated[rows],
        endpoints=endpoints,
        outcome_range=float(scales[0][1]),
        coverage=float(np.mean(weight * population.supported)),
        size=float(len(weight) / np.mean(weight**2)),
    )
