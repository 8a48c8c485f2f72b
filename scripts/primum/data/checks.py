"""What makes data unfit for a study, even when every cell can be read."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from inspect import signature
from itertools import compress

import numpy as np

from primum.data.arrays import Floats
from primum.data.cohort import Decision, Measurement
from primum.data.columns import Column
from primum.data.groups import arms, smallest_arm, unobserved_groups
from primum.data.sampling import Sampling, effective_count
from primum.study.roles import SCIKIT_LEARN_CLASS
from primum.study.settings import Study
from primum.study.sizes import SMALLEST_SPREAD
from primum.study.wording import counted, listing, name_key, nearest, quote

FEWEST_EFFECTIVE_UNITS = 3
ROWS_COMPARED = 5000


def identifier_faults(column: Column) -> Iterator[str]:
    column = column.take(~column.blank)
    repeated = (column.series if column.typed else column.text.to_pandas().str.strip()).duplicated().to_numpy()
    if repeated.any():  # the value stays out of the message, which may reach a log
        yield (
            f"Identifier {quote(column.name)} repeats in {counted(int(repeated.sum()), 'row')}, first in row "
            f"{column.rows[repeated][0] + 1}. Keep one row for each patient, or name the column as `cluster` instead."
        )


def data_faults(
    study: Study, decisions: Sequence[Decision | None], measurements: Sequence[Measurement | None], sampling: Sampling
) -> Iterator[str]:
    """The faults among those parts of a cohort that could be read."""
    endpoints = [None if measurement is None else measurement.values for measurement in measurements]
    clusters = 0 if sampling.cluster is None else int(sampling.cluster.max()) + 1
    if 0 < clusters < 2 * study.folds:
        yield (
            f"Column {quote(study.cluster)} has {counted(clusters, 'cluster')}, too few for {study.folds} folds, which "
            f"need {2 * study.folds}. Lower `folds`, or use the column as a covariate instead."
        )
    for stage, decision in zip(study.stages, decisions, strict=True):
        if decision is not None:
            yield from _arm_faults(decision, sampling, study.folds)
            yield from _copy_faults(decision, decision.arm.astype(float), [stage.treatment.column])
            for endpoint, values in zip(study.endpoints, endpoints, strict=True):
                if values is not None and (stage is study.stages[0] or endpoint is study.outcome):
                    yield from _copy_faults(decision, values, endpoint.columns)
    outcome = endpoints[0]
    if outcome is not None and len(seen := outcome[~np.isnan(outcome)]) and np.ptp(seen) < SMALLEST_SPREAD:
        yield f"Outcome {quote(study.outcome.name)} is constant: every patient has {seen[0]:g}."
    readable = [decision for decision in decisions if decision is not None]
    for endpoint, values in zip(study.endpoints, endpoints, strict=True):
        if values is not None and len(readable) == len(decisions) and np.isnan(values).any():
            noun = "Outcome" if endpoint is study.outcome else "Adverse event"
            for cause in unobserved_groups(study, readable, ~np.isnan(values))[:3]:
                yield f"{noun} {quote(endpoint.name)} {cause}"


def _arm_faults(decision: Decision, sampling: Sampling, folds: int) -> Iterator[str]:
    for arm, rows in arms(decision):
        if rows.sum() < smallest_arm(folds):
            yield (
                f"The arm {arm} has {counted(int(rows.sum()), 'patient')}, too few for {folds} folds, "
                f"which need {smallest_arm(folds)}."
            )
        elif sampling.cluster is not None and (count := len(np.unique(sampling.cluster[rows]))) < folds:
            yield f"The arm {arm} is in {counted(count, 'cluster')}, too few for {folds} folds, which need one each."
        elif (
            sampling.cluster is not None
            and (worth := effective_count(sampling.totals(sampling.weight * rows))) < FEWEST_EFFECTIVE_UNITS
        ):
            yield f"A cluster or two outweigh the rest: the arm {arm} is worth only {worth:.1f} equal clusters."
        elif (worth := effective_count(sampling.weight[rows])) < smallest_arm(folds) / 2:
            yield f"A few weights outweigh the rest: the arm {arm} is worth only {worth:.1f} patients. Trim them."


def _copy_faults(decision: Decision, values: Floats, columns: Sequence[str]) -> Iterator[str]:
    """Covariates that are `values` under another name or in other units."""
    rows = np.flatnonzero(decision.due & ~np.isnan(values))
    rows = rows[:: len(rows) // ROWS_COMPARED + 1]
    if len(rows) == 0 or (values[rows] != np.median(values[rows])).sum() < 5:
        return
    x, y = decision.x[rows], values[rows] - values[rows].mean()
    x -= x.mean(axis=0)
    copied = np.abs(y @ x) > (1 - 1e-9) * np.linalg.norm(y) * np.linalg.norm(x, axis=0)
    copied &= np.minimum(np.ptp(x, axis=0), np.ptp(y)) >= SMALLEST_SPREAD
    for name in (feature.column for feature in compress(decision.encoding.features, copied)):
        if name_key(name) not in map(name_key, columns):  # that fault has its own message
            yield f"Covariate {quote(name)} gives away {listing(columns)} exactly. Remove it from `covariates`."


def learner_faults(study: Study) -> Iterator[str]:
    """Only classes are called, and only scikit-learn's estimators: a study file must not run code."""
    for key, learners in vars(study.learners).items():
        for learner in (learner for learner in learners if SCIKIT_LEARN_CLASS.fullmatch(learner.estimator)):
            from sklearn.base import BaseEstimator

            module, _, name = learner.estimator.rpartition(".")
            try:
                estimator = getattr(import_module(module), name, None)
            except ImportError:
                estimator = None
            where = f"`learners.{key}`: {quote(learner.estimator)}"
            if not (
                isinstance(estimator, type) and issubclass(estimator, BaseEstimator) and hasattr(estimator, "predict")
            ):
                yield f"{where} is not a scikit-learn regressor or classifier."
                continue
            known = signature(estimator).parameters
            needed = [p for p in known.values() if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
            yield from (f"{where} needs `{p.name}` in its `params`." for p in needed if p.name not in learner.params)
            yield from (
                f"{where} has no parameter {quote(p)}.{nearest(p, known)}" for p in learner.params if p not in known
            )
