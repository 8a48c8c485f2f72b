"""What makes data unfit for a study, even when every cell can be read."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from primum.data.arrays import Floats, some_rows
from primum.data.cohort import EVENT, Cohort, Decision, Measurement
from primum.data.columns import Column
from primum.data.conditions import written_arms
from primum.data.groups import SMALLEST_ARM, arms, too_few, unobserved_groups
from primum.data.sampling import Sampling, effective_count
from primum.study.errors import StudyError
from primum.study.settings import EndpointSettings, Study
from primum.study.sizes import SMALLEST_SPREAD
from primum.study.wording import counted, listing, name_key, quote

FEWEST_EFFECTIVE_UNITS = 3
ROWS_COMPARED = 5000
MOST_IN_RARE_LEVELS = 0.1  # as a share of patients
UNTAKEN_BY_CHANCE = 1e-3


def identifier_faults(column: Column) -> Iterator[str]:
    column = column.take(~column.blank)
    repeated = (column.series if column.typed else column.text.to_pandas().str.strip()).duplicated().to_numpy()
    if repeated.any():
        yield (
            f"Identifier {quote(column.name)} repeats in {column.whereabouts(repeated)}. "
            "Keep one row for each patient, or name the column as `cluster` instead."
        )


def data_faults(
    study: Study, decisions: Sequence[Decision | None], measurements: Sequence[Measurement | None], sampling: Sampling
) -> Iterator[str]:
    """The faults among those parts of a cohort that could be read."""
    clusters = 0 if sampling.cluster is None else int(sampling.cluster.max()) + 1
    if 0 < clusters < 2 * study.folds:
        yield (
            f"Column {quote(study.cluster)} has {counted(clusters, 'cluster')}, too few for {study.folds} folds: each "
            "fold needs two. Lower `folds`, or use the column as a covariate instead."
        )
    readable = [decision for decision in decisions if decision is not None]
    endpoints = [(e, m) for e, m in zip(study.endpoints, measurements, strict=True) if m is not None]
    for decision in readable:
        yield from _arm_faults(decision, sampling, study.folds)
        yield from _rare_level_faults(decision)
        for values, columns in _unknown_beforehand(study, decision, endpoints, first=decision is decisions[0]):
            yield from _copy_faults(decision, values, columns)
    if measurements[0] is not None and not study.outcome.time:
        yield from _outcome_faults(study, measurements[0].values)
    for endpoint, measurement in endpoints:
        if endpoint.amount and len(np.unique(measurement.values[~np.isnan(measurement.values)])) == 1:
            yield (
                f"Adverse event {quote(endpoint.name)} is the same amount for every patient, so nothing shows how "
                "large one could be. Cap the risk of having any, with `max_added_risk`."
            )
        if len(readable) == len(decisions) and np.isnan(measurement.values).any():
            noun = "Outcome" if endpoint is study.outcome else "Adverse event"
            for cause in unobserved_groups(study, readable, ~np.isnan(measurement.values))[:3]:
                yield f"{noun} {quote(endpoint.name)} {cause}"


def _outcome_faults(study: Study, values: Floats) -> Iterator[str]:
    seen, name = values[~np.isnan(values)], quote(study.outcome.name)
    if len(seen) and np.ptp(seen) < SMALLEST_SPREAD:
        yield f"Outcome {name} is constant: every patient has {seen[0]:g}."
    elif len(seen) and not study.goal_stated and np.isin(seen, (seen.min(), seen.max())).all():
        yield (
            f"Outcome {name} has only two values, so it must state its `goal`: `minimize` for an event to avoid, such "
            "as death, or `maximize` for one to seek, such as recovery."
        )


def _arm_faults(decision: Decision, sampling: Sampling, folds: int) -> Iterator[str]:
    if not decision.due.any():
        yield f"No patient was due the decision on {quote(decision.treatment.column)}. Remove that stage."
        return
    for arm, rows in arms(decision):
        if cause := too_few(int(rows.sum()), folds):
            advice = " Join it to another arm, or leave it out." if len(decision.arms) > 2 else ""
            yield f"The arm {arm} has {cause}{advice}"
        elif sampling.cluster is not None and (count := len(np.unique(sampling.cluster[rows]))) < folds:
            yield f"The arm {arm} is in {counted(count, 'cluster')}, too few for {folds} folds: each fold needs one."
        elif (
            sampling.cluster is not None
            and (worth := effective_count(sampling.totals(sampling.weight * rows))) < FEWEST_EFFECTIVE_UNITS
        ):
            yield f"A cluster or two outweigh the rest: the arm {arm} is worth only {worth:.1f} equal clusters."
        elif (worth := effective_count(sampling.weight[rows])) < max(SMALLEST_ARM / 2, folds):
            yield f"A few weights outweigh the rest: the arm {arm} is worth only {worth:.1f} patients. Trim them."


def _rare_level_faults(decision: Decision) -> Iterator[str]:
    """A level with no feature is not adjusted for, which matters only where treatment was not randomised."""
    for item, familiar in zip(decision.encoding.inputs, decision.familiar.T, strict=True):
        rare = int((decision.due & ~familiar).sum())
        many = rare > max(SMALLEST_ARM, MOST_IN_RARE_LEVELS * decision.due.sum())
        if decision.probability is None and item.kind == "text" and many:
            yield (
                f"Covariate {quote(item.column)} has {counted(rare, 'patient')} in levels too rare to adjust for, so "
                "it could confound. Group its levels or, if treatment was randomised, give `probability`."
            )


def _unknown_beforehand(
    study: Study, decision: Decision, endpoints: Sequence[tuple[EndpointSettings, Measurement]], *, first: bool
) -> Iterator[tuple[Floats, Sequence[str]]]:
    """What no covariate of a decision can hold, with its columns. A later decision may follow an adverse event."""
    treatment = [decision.treatment.column]
    yield decision.arm.astype(float), treatment
    if first and len(decision.arms) > 2:
        yield from (((decision.arm == arm).astype(float), treatment) for arm in range(len(decision.arms)))
    for endpoint, measurement in endpoints:
        if first or endpoint is study.outcome:
            yield measurement.values, [endpoint.time] if endpoint.time else endpoint.columns
            if measurement.status is not None:
                yield (measurement.status == EVENT).astype(float), endpoint.columns


def _copy_faults(decision: Decision, values: Floats, columns: Sequence[str]) -> Iterator[str]:
    """Covariates that are `values` under another name or in other units."""
    rows = some_rows(decision.due & ~np.isnan(values), ROWS_COMPARED)
    if len(rows) == 0 or (values[rows] != np.median(values[rows])).sum() < 5:
        return
    x, y = decision.x[rows], values[rows] - values[rows].mean()
    x -= x.mean(axis=0)
    copied = np.abs(y @ x) > (1 - 1e-9) * np.linalg.norm(y) * np.linalg.norm(x, axis=0)
    copied &= np.minimum(np.ptp(x, axis=0), np.ptp(y)) >= SMALLEST_SPREAD
    for name in (feature.column for feature in compress(decision.encoding.features, copied)):
        if name_key(name) not in map(name_key, columns):  # that fault has its own message
            yield f"Covariate {quote(name)} gives away {listing(columns)} exactly. Remove it from `covariates`."


def among_faults(cohort: Cohort, study: Study) -> Iterator[str]:
    for endpoint, measurement in zip(study.endpoints, cohort.measurements, strict=True):
        if measurement.among is None:
            continue
        seen = measurement.among & ~np.isnan(measurement.values)
        control, *others = (int((seen & rows).sum()) for _, rows in arms(cohort.decisions[0]))
        # A group that never had one arm may still have its risk capped under the others.
        if min(control, max(others)) < SMALLEST_ARM:
            yield (
                f"`among` of {quote(endpoint.name)} matches {counted(int(seen.sum()), 'patient')} in whom it is known, "
                f"{control:,} of them controls. A cap needs {SMALLEST_ARM} in the control and in another arm. "
                "Widen the condition."
            )


def regime_faults(cohort: Cohort, study: Study) -> Iterator[str]:
    for name in study.regimes:
        try:
            untaken = next(_untaken_steps(cohort, study, name), None)
        except StudyError as error:
            yield f"Regime {quote(name)}: {error}"
            continue
        if untaken:
            yield f"Regime {quote(name)} takes a path that no one took, so the data cannot value it: {untaken}."


def _untaken_steps(cohort: Cohort, study: Study, name: str) -> Iterator[str]:
    """Steps of a regime that the design did not offer. In a long sequence, a path may also be empty by chance."""
    following = np.ones(len(cohort), dtype=bool)
    steps = [("", following.copy())]
    for decision, wanted in zip(cohort.decisions, written_arms(cohort, study, name), strict=True):
        for after, rows in steps:
            for arm, (label, given) in enumerate(arms(decision)):
                due, share = rows & decision.due, given.sum() / decision.due.sum()
                empty = not (due & given).any() and (1 - share) ** due.sum() < UNTAKEN_BY_CHANCE
                if empty and (due & following & (wanted == arm)).any():
                    yield f"{label}{after}"
        following &= decision.arm == wanted
        steps = [(f" after {label}", rows) for label, rows in arms(decision)]
    if not following.any():
        yield "no patient was treated as it says"
