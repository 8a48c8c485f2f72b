"""Reading one stage from the table: who was due, what they were given, with what chance, and when."""

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.cells import YES_NO, level_key
from primum.data.cohort import Decision
from primum.data.columns import Column, Columns
from primum.data.encoding import Codes
from primum.data.labels import yes_no_codes
from primum.data.patients import arms_of
from primum.data.stage_covariates import read_covariates
from primum.study.errors import StudyError
from primum.study.settings import StageSettings, Study, Treatment
from primum.study.wording import Faults, listing, quote

ROUNDING = 0.011  # chances written to two places may add up to 1.01


def read_decisions(
    table: Columns, used: Bools, columns: Columns, study: Study, faults: Faults
) -> tuple[list[Decision | None], dict[str, str]]:
    """Each stage, or None for one with a fault; and the covariates that say nothing, with the reason.

    Covariates come from the `used` rows of `table`. The other `columns` have only those rows.
    """
    count = int(used.sum())
    decisions: list[Decision | None] = []
    ignored: dict[str, str] = {}
    deciding, next_time = np.zeros(count, dtype=bool), np.full(count, np.nan)
    for stage in reversed(study.stages):  # a stage's covariates and time also serve those due only later
        treatment, later = stage.treatment, stage is not study.stages[0]
        due, arm, probability, time = np.ones(count, dtype=bool), np.zeros(count, dtype=np.int64), None, None
        needed, readable = [treatment.column, stage.randomised, stage.time, *(treatment.probability or ())], False
        if all(name in columns for name in needed if isinstance(name, str)):
            with faults.gathered():
                due = _due_again(columns, study, stage) if later else due
                arm[due] = arms_of(columns[treatment.column].take(due), treatment)
                probability = _probability(columns, treatment, due, arm)
                if stage.time and later:
                    next_time = time = _time(columns, study, stage, due, next_time)
                readable = True
        deciding |= due
        own = {name: table[name] for name in stage.covariates if name in table}
        covariates = read_covariates(own, used, study, due, deciding, faults)
        ignored |= covariates.ignored
        decision = Decision(
            treatment=treatment,
            encoding=covariates.encoding,
            x=covariates.x,
            familiar=covariates.familiar,
            measured=covariates.measured,
            due=due,
            arm=arm,
            probability=probability,
            time=time,
            treatment_codes=_treatment_codes(columns[treatment.column], treatment) if readable else (),
            randomised_codes=yes_no_codes(columns[stage.randomised]) if readable and stage.randomised else (),
        )
        decisions.insert(0, decision if readable else None)
    return decisions, ignored


def untreated(columns: Columns, stage: StageSettings) -> Bools:
    """Blank treatments. A word for blank, such as NA, is a level if the study names it."""
    column = columns[stage.treatment.column]
    if not column.blank.any():
        return column.blank
    return column.blank & ~column.among([level for arm in stage.treatment.arms for level in arm.levels])


def has_left(columns: Columns, study: Study, stage: StageSettings) -> Bools:
    """Those whose outcome or censoring came before this decision could be taken, unless they were treated."""
    if not (stage.time and stage.time in columns and study.outcome.time and study.outcome.time in columns):
        return np.zeros(len(columns[stage.treatment.column]), dtype=bool)
    end, decided = columns[study.outcome.time].amounts, columns[stage.time].amounts
    # With no time of their own, they left if follow-up ended before the last decision that anyone was given.
    latest = np.max(decided, where=~np.isnan(decided), initial=0)
    return np.asarray((end <= np.where(np.isnan(decided), latest, decided)) & untreated(columns, stage))


def _treatment_codes(column: Column, treatment: Treatment) -> Codes:
    """Arms that the study names by their codes, or by any word but yes and no, are found by those names alone."""
    named = {level_key(level) for arm in treatment.arms for level in arm.levels}
    return yes_no_codes(column) if named <= set(YES_NO) - set(column.labels) else ()


def _due_again(columns: Columns, study: Study, stage: StageSettings) -> Bools:
    recorded = ~untreated(columns, stage)
    if stage.randomised is None:
        return recorded
    column = columns[stage.randomised]
    if (unclear := np.isnan(column.as_yes_no()) & recorded).any():
        raise StudyError(
            f"Column {quote(column.name)} has {column.example(unclear)}, where {quote(stage.treatment.column)} is "
            "recorded. Say whether those patients were randomised again."
        )
    return np.asarray((column.yes_no == 1) & recorded)


def _probability(columns: Columns, treatment: Treatment, due: Bools, arm: Ints) -> Floats | None:
    """Patients by arms. Equal chances stand where the decision was not due."""
    if treatment.probability is None:
        return None
    chances = np.full((len(due), len(treatment.arms)), 1 / len(treatment.arms))
    named = [columns[stated].take(due) for stated in treatment.probability if isinstance(stated, str)]
    for column in named:
        if (faulty := ~((column.as_numbers() >= 0) & (column.amounts <= 1))).any():
            raise StudyError(
                f"A probability must be from 0 to 1, but {quote(column.name)} has {column.example(faulty)}."
            )
    for index, stated in enumerate(treatment.probability, 1):
        chances[due, index] = columns[stated].take(due).amounts if isinstance(stated, str) else stated
    total = chances[:, 1:].sum(axis=1)
    chances[:, 0] = np.maximum(1 - total, 0)
    given, names = columns[treatment.column], listing(column.name for column in named)
    if named and (faulty := total > 1 + ROUNDING).any():
        raise StudyError(
            f"The probabilities in {names} add up to more than 1, first in row {given.rows[faulty][0] + 1}."
        )
    if named and (faulty := chances[np.arange(len(arm)), arm] < 1e-12).any():
        raise StudyError(
            f"Treatment {quote(given.name)} has {given.example(faulty)}, although the probabilities in {names} leave "
            "that arm no chance there."
        )
    return np.asarray(chances / np.maximum(total, 1)[:, None])


def _time(columns: Columns, study: Study, stage: StageSettings, due: Bools, next_time: Floats) -> Floats:
    """NaN where the decision was never reached. One that was passed over is taken with the next."""
    clock = columns[str(stage.time)]
    time = np.where(has_left(columns, study, stage) | ~(clock.amounts >= 0), np.nan, clock.amounts)
    clock.take(due).as_finite_numbers(" Give the time since treatment began.")
    if (faulty := due & np.isnan(time)).any():
        raise StudyError(
            f"Column {quote(clock.name)} has {clock.example(faulty)}, where {quote(stage.treatment.column)} is "
            "recorded. Give the time of each decision, from 0."
        )
    if (faulty := due & (time > next_time)).any():
        raise StudyError(f"Column {quote(clock.name)} has {clock.example(faulty)}, after the next stage's `time`.")
    return np.asarray(np.fmin(time, next_time))
