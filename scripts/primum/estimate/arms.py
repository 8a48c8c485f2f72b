"""Which arms are open to each patient at each stage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.cohort import Cohort
from primum.data.sampling import effective_count
from primum.estimate.overlap import Overlap
from primum.estimate.stage import Stage
from primum.policies.support import Support, has_choice
from primum.study.errors import StudyError
from primum.study.settings import Study
from primum.study.syntax import rule_columns

HIDDEN_EVENTS = 4.0  # where this many are expected, none is seen in one study of fifty
MOST_WITHOUT_CONTROL = 0.02  # of the patients


@dataclass(frozen=True)
class Options:
    """At one stage. Arrays with arms are arms by patients."""

    support: Support
    columns: tuple[str, ...]  # the covariates that a decision reads: the rule's, and those that show who had each arm
    offered: Bools  # the arms that patients like these had; only the control, where the decision is not due
    open: Bools  # those of them that a policy may give
    supported: Bools  # can be given a recommendation, or need none


def options_of(cohort: Cohort, study: Study, overlaps: Sequence[Overlap], *, capped: bool = True) -> list[Options]:
    """Without `capped` no cap is read, and only arms that were next to never given are closed."""
    options, supported = [], np.ones(len(cohort), dtype=bool)
    # If a share P of n patients are of a kind, nPg of them had the arm. Their risk could be 4/(nPg) unseen,
    # which adds 4/(ng) to everyone's, though never more than P.
    cap = tightest_cap(cohort, study) if capped else np.inf
    sequences = math.prod(len(decision.arms) for decision in cohort.decisions)
    for index, (decision, history, overlap) in enumerate(
        zip(cohort.decisions, cohort.histories, overlaps, strict=True)
    ):
        first, arms = index == 0, np.arange(len(decision.arms))[:, None]
        # Only those who follow a policy at all the other stages show what this arm does under it.
        followers = effective_count(cohort.sampling.weight) * len(arms) / sequences
        least = HIDDEN_EVENTS / max(followers * cap, 1e-300)
        offered = overlap.support(history, cohort.sampling.mass).tried(history)
        offered = np.where(decision.due & offered.any(axis=0), offered, arms == decision.arm)
        support = overlap.support(history, cohort.sampling.mass, least, cap, first=first)
        tried = support.tried(history)
        columns = tuple(dict.fromkeys([*rule_columns(study, index), *(f.column for f in support.features)]))
        supported = supported & (~decision.due | (has_choice(tried, first=first) & familiar(cohort, index, columns)))
        reference = arms == (0 if first else offered.argmax(axis=0))
        options.append(Options(support, columns, offered, (tried & supported & decision.due) | reference, supported))
    return options


def familiar(cohort: Cohort, stage: int, columns: Sequence[str]) -> Bools:
    known = np.ones(len(cohort), dtype=bool)
    for decision in cohort.decisions[: stage + 1]:
        known &= decision.familiar[:, [name in columns for name in decision.encoding.columns]].all(axis=1)
    return known


def tightest_cap(cohort: Cohort, study: Study) -> float:
    """In events for each patient of the study. For an amount, an event is two standard deviations."""
    caps = [np.inf]
    for cap, measurement in zip(study.caps, cohort.measurements[1:], strict=True):
        event = 2 * float(np.nanstd(measurement.values)) if measurement.kind == "number" else 1.0
        share = 1.0 if measurement.among is None else float(cohort.sampling.mass @ measurement.among)
        caps.append(cap * share / event if event > 0 else np.inf)
    return min(caps)


def stages_of(cohort: Cohort, options: Sequence[Options], chances: Sequence[Floats], rows: Ints | slice) -> list[Stage]:
    """`chances` are those of these rows."""
    return [
        Stage(
            history=history.take(rows),
            due=decision.due[rows],
            arm=decision.arm[rows],
            open=np.ascontiguousarray(option.open[:, rows]),
            chance=chance,
        )
        for decision, history, option, chance in zip(cohort.decisions, cohort.histories, options, chances, strict=True)
    ]


def refuse_without_control(cohort: Cohort, options: Sequence[Options]) -> None:
    """Everything is measured against the control at every stage, and no decision means the control."""
    untreated = np.ones(len(cohort), dtype=bool)
    for before, decision, option in zip(cohort.decisions, cohort.decisions[1:], options[1:], strict=False):
        untreated &= before.arm == 0
        bound = ~option.offered[0] & (untreated | (option.offered.sum(axis=0) == 1))
        if bound.mean() > MOST_WITHOUT_CONTROL:
            raise StudyError(
                f"The later treatment {decision.treatment.column!r} was given to {bound.sum():,} patients of a kind "
                "who practically always got it, so the data cannot show what they would do without it. Mark such "
                "patients as not `randomised`, or list under `control` the usual care of each kind of patient."
            )
