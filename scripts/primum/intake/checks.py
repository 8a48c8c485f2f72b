"""What makes data unfit for a study, even when every cell can be read."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from inspect import signature

import numpy as np

from primum.arrays import Bools, Floats
from primum.cohort import Cohort, Decision
from primum.intake.columns import Column
from primum.intake.roles import SCIKIT_LEARN_CLASS
from primum.intake.wording import counted, nearest, quote
from primum.intervals import Sampling
from primum.study import Stage, Study

SMALLEST_ARM = 10
SMALLEST_TELLING_GROUP = 20
BEYOND_CHANCE = 1e-5


def identifier_faults(column: Column) -> Iterator[str]:
    column = column.take(~column.blank)
    repeated = (column.series if column.typed else column.text.to_pandas().str.strip()).duplicated().to_numpy()
    if repeated.any():  # the value stays out of the message, which may reach a log
        yield (
            f"Identifier {quote(column.name)} repeats in {counted(int(repeated.sum()), 'row')}, first in row "
            f"{column.rows[repeated][0] + 1}. Keep one row for each patient, or name the column as `cluster` instead."
        )


def data_faults(
    study: Study, decisions: Sequence[Decision | None], endpoints: Sequence[Floats | None], sampling: Sampling
) -> Iterator[str]:
    """The faults among those parts of a cohort that could be read."""
    clusters = 0 if sampling.cluster is None else int(sampling.cluster.max()) + 1
    if 0 < clusters < 2 * study.folds:
        yield (
            f"Column {quote(study.cluster)} has {counted(clusters, 'cluster')}, too few for {study.folds} folds, which "
            f"need {2 * study.folds}. Lower `folds`, or use the column as a covariate instead."
        )
    for stage, decision in zip(study.stages, decisions, strict=True):
        if decision is not None:
            yield from _arm_faults(stage, decision, sampling, study.folds)
            yield from _probability_faults(stage, decision, sampling)
    outcome = endpoints[0]
    if outcome is not None and len(seen := outcome[~np.isnan(outcome)]) and seen.min() == seen.max():
        yield f"Outcome {quote(study.outcome.name)} is constant: every patient has {seen[0]:g}."
    readable = [decision for decision in decisions if decision is not None]
    for endpoint, values in zip((study.outcome, *study.adverse_events), endpoints, strict=True):
        if values is not None and len(readable) == len(decisions) and np.isnan(values).any():
            noun = "Outcome" if endpoint is study.outcome else "Adverse event"
            for cause in _unobserved_groups(study, readable, ~np.isnan(values))[:3]:
                yield f"{noun} {quote(endpoint.name)} {cause}"


def arms(stage: Stage, decision: Decision) -> Iterator[tuple[str, Bools]]:
    for arm, name in enumerate(decision.arms):
        yield f"{stage.treatment.column} = {name}", decision.randomised & (decision.treated == arm)


def _smallest_arm(folds: int) -> int:
    return max(SMALLEST_ARM, 2 * folds)


def _arm_faults(stage: Stage, decision: Decision, sampling: Sampling, folds: int) -> Iterator[str]:
    for arm, rows in arms(stage, decision):
        if rows.sum() < _smallest_arm(folds):
            yield (
                f"The arm {arm} has {counted(int(rows.sum()), 'patient')}, too few for {folds} folds, "
                f"which need {_smallest_arm(folds)}."
            )
        elif sampling.cluster is not None and (count := len(np.unique(sampling.cluster[rows]))) < folds:
            yield f"The arm {arm} is in {counted(count, 'cluster')}, too few for {folds} folds, which need one each."


def _probability_faults(stage: Stage, decision: Decision, sampling: Sampling) -> Iterator[str]:
    """Compare the share treated with the stated probability: in everyone, then where it is high and where low."""
    if decision.probability is None or not decision.randomised.any():
        return
    stated, everyone = decision.probability, decision.randomised
    high = stated > stated[everyone].mean()
    for rows in (everyone, everyone & high, everyone & ~high):
        if not rows.any():
            continue
        share, expected = decision.treated[rows].mean(), stated[rows].mean()
        between_units = sampling.totals((decision.treated - stated - (share - expected)) * rows)
        variance = max(between_units @ between_units, stated[rows] @ (1 - stated[rows]))
        if abs(share - expected) > max(4.5 * np.sqrt(variance) / rows.sum(), 0.01):
            yield (
                f"The `probability` of treatment {quote(stage.treatment.column)} is at odds with the data: it says "
                f"{expected:.1%} of {counted(int(rows.sum()), 'patient')} are treated, but {share:.1%} are. It is the "
                "chance of the `treated` arm; correct it, or remove it to have it estimated."
            )
            return


def _unobserved_groups(study: Study, decisions: Sequence[Decision], observed: Bools) -> list[str]:
    """Weighting lets observed patients stand for others like them. These groups have too few to do that."""
    if not observed.any():
        return ["is blank in every row."]
    stages = [list(arms(stage, decision)) for stage, decision in zip(study.stages, decisions, strict=True)]
    groups = [(f"with {arm}", rows) for arm, rows in stages[0]]
    if len(decisions) > 1:
        paths = [(f"and {arm}", rows) for arm, rows in stages[1]]
        paths.append(("who were not randomised again", ~decisions[1].randomised))
        groups += [(f"with {arm} {path}", rows & then) for arm, rows in stages[0] for path, then in paths]
    empty = [(name, rows) for name, rows in groups if rows.any() and not observed[rows].any()]
    if not empty:
        empty = [(name, rows) for name, rows in _level_groups(decisions, stages) if _tellingly_empty(rows, observed)]
    if empty:
        return [
            f"is blank for all {counted(int(rows.sum()), 'patient')} {name}. "
            "Weighting cannot stand in for a group in which it was never observed."
            for name, rows in empty
        ]
    needed = _smallest_arm(study.folds)
    return [
        f"is observed for {counted(int(observed[rows].sum()), 'patient')} with {arm}, too few for {study.folds} folds, "
        f"which need {needed}."
        for stage in stages
        for arm, rows in stage
        if observed[rows].sum() < needed <= rows.sum()
    ]


def _level_groups(
    decisions: Sequence[Decision], stages: Sequence[Sequence[tuple[str, Bools]]]
) -> Iterator[tuple[str, Bools]]:
    """Each level of each covariate, in each arm."""
    for decision, stage_arms in zip(decisions, stages, strict=True):
        start = 0
        for item in decision.encoding.inputs:
            x = decision.x[:, start : start + len(item.features)]
            start += len(item.features)
            levels = {f.level or "blank": x[:, i] == 1 for i, f in enumerate(item.features) if f.kind != "number"}
            rest = "no" if item.kind == "yes_no" else item.levels[0] if len(item.levels) == 2 else None
            if rest is not None:
                levels.setdefault(rest, ~x.any(axis=1))
            for level, rows in levels.items():
                yield from ((f"with {item.column} = {level} and {arm}", rows & given) for arm, given in stage_arms)


def _tellingly_empty(rows: Bools, observed: Bools) -> bool:
    size = int(rows.sum())
    if size < SMALLEST_TELLING_GROUP or (rows & observed).any():
        return False
    return bool((1 - observed[~rows].mean()) ** size < BEYOND_CHANCE)


def model_faults(cohort: Cohort, study: Study) -> Iterator[str]:
    """The faults of the terms and regimes that the study names, which take a whole cohort to judge."""
    if len(study.stages) > 1:
        from primum.smart import cohort_faults

        yield from cohort_faults.faults(cohort, study)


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
            yield from (
                f"{where} has no parameter {quote(p)}.{nearest(p, known)}" for p in learner.params if p not in known
            )
