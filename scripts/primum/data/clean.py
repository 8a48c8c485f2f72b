"""From a table to a cohort, with every fault on the way."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from primum.data import checks
from primum.data.arrays import Ints
from primum.data.cohort import Cohort, Measurement
from primum.data.columns import Column, Columns
from primum.data.conditions import holds
from primum.data.decisions import read_decisions
from primum.data.dropouts import dropout_faults
from primum.data.endpoints import read_endpoint
from primum.data.frames import find_columns
from primum.data.joins import join_endpoints
from primum.data.labels import file_labels
from primum.data.other_columns import other_column_faults
from primum.data.randomisation import probability_faults
from primum.data.repeats import repeat_faults
from primum.data.sampling import Sampling
from primum.data.selection import Selection, select_rows
from primum.data.times import time_faults
from primum.study.errors import StudyError
from primum.study.learners import learner_class_faults
from primum.study.roles import clash_faults, columns_besides_covariates, columns_of
from primum.study.settings import AMONG_TREATED, Study
from primum.study.sizes import refuse_oversize
from primum.study.wording import Faults, listing, quote


def clean(frame: pd.DataFrame, study: Study, tables: Mapping[str, pd.DataFrame] | None = None) -> Cohort:
    """The study's patients as arrays, or a StudyError that lists every fault. The tables are never changed."""
    frame, study = join_endpoints(frame, study, tables)
    faults = Faults()
    table = find_columns(frame, columns_of(study), faults)
    refuse_oversize(rows=len(frame))
    if len(frame) == 0:
        faults.refuse()
        raise StudyError("The table has no rows.")
    faults += clash_faults(study, {name: str(column.series.name) for name, column in table.items()})
    selection = select_rows(table, study, len(frame), faults)
    others = {name: table[name] for name in columns_besides_covariates(study) if name in table}
    columns = {name: column.take(selection.used) for name, column in others.items()}
    cohort = _read_cohort(table, columns, study, selection, faults)

    cohort = replace(cohort, measurements=_with_among(cohort, study, faults))
    faults += checks.among_faults(cohort, study)
    faults += checks.regime_faults(cohort, study)
    faults += list(repeat_faults(cohort, study)) or probability_faults(cohort)  # copies also look like imbalance
    faults += time_faults(cohort, study, columns)
    faults += other_column_faults(cohort, study, frame)
    faults += dropout_faults(others, study, cohort, selection)
    faults.refuse()
    rows = _row_counts(cohort, study, selection)
    return replace(cohort, account={"rows": rows, **cohort.account, "data_digest": _digest(cohort)})


def _read_cohort(table: Columns, columns: Columns, study: Study, selection: Selection, faults: Faults) -> Cohort:
    """A part with a fault is left out, and the checks that need it are skipped, so that the rest are still made."""
    rows = np.flatnonzero(selection.used)
    sampling = _sampling(columns, study, len(rows), faults)
    decisions, ignored = read_decisions(table, selection.used, columns, study, faults)
    measurements = [read_endpoint(columns, study, endpoint, faults) for endpoint in study.endpoints]
    first = study.stages[0]
    if (wanted := first.rule_inputs or first.covariates) and set(wanted) <= set(ignored):
        faults.append(f"A rule has nothing to go on: each of {listing(wanted)} is constant or blank.")
    if study.id and study.id in columns:
        faults += checks.identifier_faults(columns[study.id])
    faults += checks.data_faults(study, decisions, measurements, sampling)
    faults += learner_class_faults(study)
    faults.refuse()
    return Cohort(
        decisions=tuple(decision for decision in decisions if decision is not None),
        measurements=tuple(measurement for measurement in measurements if measurement is not None),
        sampling=sampling,
        rows=rows,
        account={"ignored_covariates": ignored},
        labels=file_labels({name: column for name, column in table.items() if name not in (study.id, study.cluster)}),
    )


def _sampling(columns: Columns, study: Study, count: int, faults: Faults) -> Sampling:
    weight, cluster = np.ones(count), None
    if study.weight and study.weight in columns:
        with faults.gathered():
            column = columns[study.weight]
            if (faulty := ~(column.as_finite_numbers() > 0)).any():
                raise StudyError(f"Weights must be positive, but {quote(column.name)} has {column.example(faulty)}.")
            weight = column.amounts / column.amounts.mean()
    if study.cluster and study.cluster in columns:
        with faults.gathered():
            cluster = _cluster_codes(columns[study.cluster])
    return Sampling(weight, cluster)


def _cluster_codes(column: Column) -> Ints:
    """Codes in order of first appearance, so that they do not depend on how the clusters are spelt."""
    if column.blank.any():
        raise StudyError(f"Every patient needs a cluster, but {quote(column.name)} has {column.example(column.blank)}.")
    return np.asarray(pd.factorize(column.levels.codes)[0], dtype=np.int64)


def _with_among(cohort: Cohort, study: Study, faults: Faults) -> tuple[Measurement, ...]:
    measurements = list(cohort.measurements)
    for index, endpoint in enumerate(study.endpoints):
        if endpoint.among and endpoint.among != AMONG_TREATED:
            with faults.gathered(f"`among` of {quote(endpoint.name)}"):
                measurements[index] = replace(measurements[index], among=holds(endpoint.among, cohort, study, 0))
    return tuple(measurements)


def _row_counts(cohort: Cohort, study: Study, selection: Selection) -> dict[str, Any]:
    outcome, *harms = (int(np.isnan(measurement.values).sum()) for measurement in cohort.measurements)
    return {
        "read": len(selection.used),
        "used": len(cohort),
        "left_out": selection.left_out,
        "blank_outcome": outcome,
        "blank_adverse_events": {event.name: blank for event, blank in zip(study.adverse_events, harms, strict=True)},
    }


def _digest(cohort: Cohort) -> str:
    """A fingerprint of the numbers that the analysis sees, whatever file they came from."""
    digest = hashlib.sha256()
    arrays: list[Any] = [cohort.sampling.weight, cohort.sampling.cluster]
    for measurement in cohort.measurements:
        arrays += [measurement.values, measurement.status, measurement.among]
    for decision in cohort.decisions:
        arrays += [decision.x, decision.due, decision.arm, decision.probability, decision.time]
    for array in (array for array in arrays if array is not None):
        plain = np.where(np.isnan(array), np.inf, array + 0.0) if np.isnan(array).any() else array  # NaN's bytes vary
        digest.update(np.ascontiguousarray(plain).data)
    return digest.hexdigest()
