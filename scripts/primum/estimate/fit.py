"""Everything that is learned from the rows outside one fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.cohort import EVENT, Cohort
from primum.estimate.endpoint import Endpoint
from primum.estimate.folds import assign_folds, subsample
from primum.study.settings import Study

SAMPLE_SIZE = 6000  # a search follows the models' predictions, and this many patients trace them well
STEADY_CASES = 3000
MOST_REPEATS = 5
TREE_PARTS, SHAPING_PARTS = 5, 2  # two fifths of the patients shape a tree, and the others test that very tree


@dataclass(frozen=True, kw_only=True)
class Fit:
    """One fold's models, for the patients whom it holds out and those of the search's sample."""

    rows: Ints  # of the cohort
    held_out: Bools  # for each of these rows
    train: Bools
    chances: tuple[Floats, ...]  # by stage, arms by rows
    endpoints: tuple[Endpoint, ...]

    def take(self, rows: Bools | Ints) -> "Fit":
        return Fit(
            rows=self.rows[rows],
            held_out=self.held_out[rows],
            train=self.train[rows],
            chances=tuple(np.ascontiguousarray(chance[:, rows]) for chance in self.chances),
            endpoints=tuple(endpoint.take(rows) for endpoint in self.endpoints),
        )


def search_sample(cohort: Cohort, study: Study) -> Ints:
    """The same patients in every fold, so that chance in drawing them cancels between the folds and the refit."""
    return subsample(np.arange(len(cohort)), SAMPLE_SIZE, study.seed)


def repeats_of(cohort: Cohort, study: Study) -> int:
    """The fewer the patients or events, the more the luck of one split matters, and the more are drawn."""
    if study.repeats is not None or len(study.stages) > 1:
        return study.repeats or 1
    outcome = cohort.measurements[0]
    cases = int((~np.isnan(outcome.values)).sum())
    if outcome.kind == "yes_no":
        cases = min(int(np.nansum(outcome.values)), cases - int(np.nansum(outcome.values)))
    elif outcome.kind == "time":
        cases = int(np.sum(outcome.status == EVENT))
    return int(np.clip(round(STEADY_CASES / max(cases, 1)), 1, MOST_REPEATS))


def training_rows(cohort: Cohort, study: Study, fold: int) -> list[Bools]:
    """For each repeat of the split. The fold after the last is that of the rows which shape trees."""
    strata, cluster = cohort.sequence, cohort.sampling.cluster
    if fold == study.folds:
        return [assign_folds(strata, cluster, TREE_PARTS, study.seed) < SHAPING_PARTS]
    return [assign_folds(strata, cluster, study.folds, study.seed, r) != fold for r in range(repeats_of(cohort, study))]


def averaged(fits: Sequence[Fit]) -> Fit:
    """Each patient's mean over the fits that have them."""
    every = np.concatenate([fit.rows for fit in fits])
    counts = np.bincount(every)
    rows = np.flatnonzero(counts)

    def mean(parts: Sequence[Floats]) -> Floats:
        joined = np.atleast_2d(np.concatenate(parts, axis=-1))
        means = np.array([np.bincount(every, values)[rows] for values in joined]) / counts[rows]
        return np.asarray(means.reshape(*parts[0].shape[:-1], -1))

    endpoints = tuple(
        Endpoint(
            values=mean([endpoint.values for endpoint in by_fit]),
            means=tuple(map(mean, zip(*(endpoint.means for endpoint in by_fit), strict=True))),
            seen=mean([endpoint.seen for endpoint in by_fit]),
        )
        for by_fit in zip(*(fit.endpoints for fit in fits), strict=True)
    )
    chances = tuple(map(mean, zip(*(fit.chances for fit in fits), strict=True)))
    held_out = np.full(len(rows), fits[0].held_out.all())
    return Fit(rows=rows, held_out=held_out, train=~held_out, chances=chances, endpoints=endpoints)


def cross_fitted(fits: Sequence[Sequence[Fit]]) -> Fit:
    """For every patient, the models that have not seen them. `fits` is folds by repeats."""
    return averaged([fit.take(fit.held_out) for repeats in fits for fit in repeats])


def pooled(fits: Sequence[Sequence[Fit]]) -> Fit:
    """For the refit: the mean of all the folds' models, which is steadier than any one of them."""
    return averaged([fit.take(fit.train) for repeats in fits for fit in repeats])
