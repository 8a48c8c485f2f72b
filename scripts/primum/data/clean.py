"""From a table to a cohort: which rows count, what each column means, and every fault on the way."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from primum.data import checks
from primum.data.arrays import Bools, Floats, Ints
from primum.data.cohort import Cohort, Decision
from primum.data.columns import Column, find_columns
from primum.data.covariates import FEWEST_VALUES, encode, fit_input
from primum.data.encoding import Encoding
from primum.data.endpoints import read_parts
from primum.data.patients import arms_of
from primum.data.sampling import Sampling
from primum.study.errors import StudyError
from primum.study.roles import clash_faults, columns_of
from primum.study.settings import StageSettings, Study
from primum.study.sizes import refuse_oversize
from primum.study.wording import Faults, listing, nearest, quote

Columns = Mapping[str, Column]


def clean(frame: pd.DataFrame, study: Study) -> Cohort:
    """The study's patients as arrays, or a StudyError that lists every fault. The frame is never changed."""
    faults = Faults()
    table = find_columns(frame, columns_of(study), faults)
    refuse_oversize(rows=len(frame))
    if len(frame) == 0:
        faults.refuse()
        raise StudyError("The table has no rows.")
    faults += clash_faults(study, {name: str(column.series.name) for name, column in table.items()})
    used, left_out, dropouts = _rows_used(table, study, len(frame), faults)
    if not used.any():
        faults.append("No row is left: " + ", ".join(f"{count:,} {why}" for why, count in left_out.items()) + ".")
        faults.refuse()
    columns = {name: column.take(used) for name, column in table.items()}
    count = int(used.sum())

    # Whatever has a fault is left out from here on, and the checks that need it are skipped.
    sampling = _sampling(columns, study, count, faults)
    ignored: dict[str, str] = {}
    decisions = [_decision(columns, study, stage, count, ignored, faults) for stage in study.stages]
    parts = [read_parts(columns, study, endpoint, faults) for endpoint in study.endpoints]
    endpoints = [None if part is None else part.max(axis=0) for part in parts]
    if study.id and study.id in columns:
        faults += checks.identifier_faults(columns[study.id])
    faults += checks.data_faults(study, decisions, endpoints, sampling)
    faults += checks.learner_faults(study)
    faults.refuse()

    outcome, *harms = (values for values in endpoints if values is not None)
    rows = {
        "read": len(frame),
        "used": count,
        "left_out": left_out,
        "blank_outcome": int(np.isnan(outcome).sum()),
        "blank_adverse_events": {
            e.name: int(np.isnan(v).sum()) for e, v in zip(study.adverse_events, harms, strict=True)
        },
    }
    account: dict[str, Any] = {"rows": rows, "ignored_covariates": ignored}
    cohort = Cohort(
        decisions=tuple(decision for decision in decisions if decision is not None),
        outcome=study.sign * outcome + 0.0,
        harms=np.column_stack(harms) if harms else np.empty((count, 0)),
        sampling=sampling,
        rows=np.flatnonzero(used),
        account=account,
    )
    account["data_digest"] = _digest(cohort)
    faults += checks.model_faults(cohort, study)
    for endpoint, part in zip(study.endpoints, parts, strict=True):
        if part is not None and len(part) > 1:
            faults += losses.hidden_event_faults(cohort, study, endpoint, part)
    if dropouts.any():
        due = dropouts.copy()
        due[cohort.rows] = cohort.decisions[1].randomised
        with faults.gathered():
            faults += _dropout_faults({name: column.take(due) for name, column in table.items()}, study, dropouts[due])
    faults.refuse()
    return cohort


def _dropout_faults(columns: Columns, study: Study, lost: Bools) -> Iterator[str]:
    treatment = study.stages[0].treatment
    # Among these rows alone a column may have faults that the study has not, such as a code that no one has.
    parts = {e.name: read_parts(columns, study, e, Faults()) for e in study.endpoints}
    endpoints = {name: part.max(axis=0) for name, part in parts.items() if part is not None}
    return losses.dropout_faults(study, lost, arms_of(columns[treatment.column], treatment), endpoints)


def _rows_used(table: Columns, study: Study, count: int, faults: Faults) -> tuple[Bools, dict[str, int], Bools]:
    """The rows that count, how many are left out for each reason, and those that lack only a second treatment.

    A row is counted under its first reason.
    """
    used, dropouts = np.ones(count, dtype=bool), np.zeros(count, dtype=bool)
    left_out: dict[str, int] = {}

    def leave_out(rows: Bools, reason: str) -> None:
        if (rows & used).any():
            left_out[reason] = left_out.get(reason, 0) + int((rows & used).sum())
            used[rows] = False

    for name in (name for name in study.subset if name in table):
        column, levels = table[name], study.subset[name]
        leave_out(~column.among(levels), "outside the subset")
        for level in (level for level in levels if len(faults) < 50 and not column.among([level]).any()):
            hint = "" if column.has_more_levels_than(1000) else nearest(level, column.levels.labels)
            faults.append(f"`subset` asks for {quote(level)} in column {quote(name)}, but no row has it.{hint}")
    first, *later = study.stages
    if first.treatment.column in table:
        leave_out(_untreated(table, first), "with no treatment recorded")
    if study.weight and study.weight in table:
        leave_out(table[study.weight].numbers == 0, "with a weight of zero")
    for stage in later:
        if stage.randomised and stage.randomised in table and stage.treatment.column in table:
            dropouts = used & (table[stage.randomised].yes_no == 1) & _untreated(table, stage)
            leave_out(dropouts, "randomised again with no second treatment recorded")
    return used, left_out, dropouts


def _untreated(columns: Columns, stage: StageSettings) -> Bools:
    """Blank treatments. A word for blank, such as NA, is a level if the study names it."""
    column = columns[stage.treatment.column]
    if not column.blank.any():
        return column.blank
    return column.blank & ~column.among(stage.treatment.treated + stage.treatment.control)


def _sampling(columns: Columns, study: Study, count: int, faults: Faults) -> Sampling:
    weight, cluster = np.ones(count), None
    if study.weight and study.weight in columns:
        with faults.gathered():
            column = columns[study.weight]
            if (faulty := ~(column.as_finite_numbers() > 0)).any():
                raise StudyError(f"Weights must be positive, but {quote(column.name)} has {column.example(faulty)}.")
            weight = column.numbers / column.numbers.mean()
    if study.cluster and study.cluster in columns:
        with faults.gathered():
            cluster = _cluster_codes(columns[study.cluster])
    return Sampling(weight, cluster)


def _cluster_codes(column: Column) -> Ints:
    """Codes in order of first appearance, so that they do not depend on how the clusters are spelt."""
    if column.blank.any():
        raise StudyError(f"Every patient needs a cluster, but {quote(column.name)} has {column.example(column.blank)}.")
    return np.asarray(pd.factorize(column.levels.codes)[0], dtype=np.int64)


def _decision(
    columns: Columns, study: Study, stage: StageSettings, count: int, ignored: dict[str, str], faults: Faults
) -> Decision | None:
    treatment, before = stage.treatment, len(faults)
    randomised, treated, probability = np.ones(count, dtype=bool), np.zeros(count), None
    needed = [treatment.column, stage.randomised, treatment.probability]
    complete = all(name in columns for name in needed if isinstance(name, str))
    if complete:
        with faults.gathered():
            if stage is not study.stages[0]:
                randomised = _randomised_again(columns, stage)
            treated[randomised] = arms_of(columns[treatment.column].take(randomised), treatment)
        with faults.gathered():
            probability = _probability(columns, treatment.probability, randomised)
    complete &= len(faults) == before

    inputs = []
    for name in (name for name in stage.covariates if name in columns):
        with faults.gathered():
            column, missing = columns[name].take(randomised), study.missing.get(name, ())
            item = fit_input(column, categorical=name in study.categorical, missing=missing)
            if item.features:
                inputs.append(item)
            else:
                ignored[name] = "blank" if (~column.without(missing).blank).sum() < FEWEST_VALUES else "constant"
    if stage is study.stages[0] and (wanted := stage.rule_inputs or stage.covariates) and set(wanted) <= set(ignored):
        faults.append(f"A rule has nothing to go on: each of {listing(wanted)} is constant or blank.")
    if not complete:
        return None
    encoding = Encoding(tuple(inputs))
    x, familiar = encode(encoding, {name: columns[name].only(randomised) for name in encoding.columns}, count)
    return Decision(
        encoding=encoding,
        x=x,
        familiar=familiar,
        randomised=randomised,
        treated=treated,
        probability=probability,
        arms=("/".join(treatment.control) or "no", "/".join(treatment.treated) or "yes"),
    )


def _randomised_again(columns: Columns, stage: StageSettings) -> Bools:
    recorded = ~_untreated(columns, stage)
    if stage.randomised is None:
        return recorded
    column = columns[stage.randomised]
    if (unclear := np.isnan(column.as_yes_no()) & recorded).any():
        raise StudyError(
            f"Column {quote(column.name)} has {column.example(unclear)}, where a second treatment is recorded. "
            "Say whether those patients were randomised again."
        )
    return np.asarray(column.yes_no == 1)


def _probability(columns: Columns, given: float | str | None, randomised: Bools) -> Floats | None:
    if not isinstance(given, str):
        return None if given is None else np.full(len(randomised), float(given))
    column = columns[given].take(randomised)
    if (faulty := ~((column.as_numbers() > 0) & (column.numbers < 1))).any():
        raise StudyError(f"A probability must be above 0 and below 1, but {quote(given)} has {column.example(faulty)}.")
    probability = np.full(len(randomised), 0.5)  # any value inside (0, 1) serves for those not randomised
    probability[randomised] = column.numbers
    return probability


def _digest(cohort: Cohort) -> str:
    """A fingerprint of the numbers that the analysis sees, whatever file they came from."""
    digest = hashlib.sha256()
    arrays: list[Any] = [cohort.sampling.weight, cohort.sampling.cluster]
    arrays += [np.nan_to_num(values, nan=np.inf) for values in (cohort.outcome, cohort.harms)]  # NaN's bytes vary
    for decision in cohort.decisions:
        arrays += [decision.x, decision.randomised, decision.treated, decision.probability]
    for array in (array for array in arrays if array is not None):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
