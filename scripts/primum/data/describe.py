"""What a run would use, as `primum check` prints it."""

from collections.abc import Iterator, Sequence

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.cohort import Cohort, Decision
from primum.data.encoding import Input
from primum.data.groups import arms
from primum.data.sampling import effective_count
from primum.study.settings import StageSettings, Study
from primum.study.study_file import StudyFile
from primum.study.wording import listing


def describe(study_file: StudyFile, cohort: Cohort) -> str:
    study, rows = study_file.study, cohort.account["rows"]
    lines = [f"Data: {study_file.data}", f"Rows: {rows['read']:,} read, {rows['used']:,} used"]
    lines += [f"  left out: {count:,} {reason}" for reason, count in rows["left_out"].items()]
    if cohort.sampling.cluster is not None:
        lines.append(f"Clusters: {cohort.sampling.cluster.max() + 1:,}")
    if study.weight:
        weight = cohort.sampling.weight
        lines.append(f"Weights: worth {effective_count(weight):,.0f} equally weighted patients")
    lines.append(f"Outcome: {study.outcome.name}; {'higher' if study.goal == 'maximize' else 'lower'} is better")
    for event, cap in zip(study.adverse_events, study.caps, strict=True):
        lines.append(f"Cap on {event.name}: {1000 * cap:g} more events per 1,000 patients")
    for stage, decision in zip(study.stages, cohort.decisions, strict=True):
        lines += ["", *_aligned(list(_arm_table(study, cohort, stage, decision)))]
        lines += ["", *_aligned(list(_covariate_table(cohort, stage, decision)))]
    return "\n".join([*lines, "", "No faults found."])


def _arm_table(study: Study, cohort: Cohort, stage: StageSettings, decision: Decision) -> Iterator[list[str]]:
    outcome = study.sign * cohort.outcome + 0.0
    yield ["Arm", "Patients", study.outcome.name, *(event.name for event in study.adverse_events)]
    groups = list(arms(stage, decision))
    if not decision.randomised.all():
        groups.append(("not randomised again", ~decision.randomised))
    for name, rows in groups:
        yield [name, f"{rows.sum():,}", *(_tally(values, rows) for values in (outcome, *cohort.harms.T))]


def _tally(values: Floats, rows: Bools) -> str:
    seen = values[rows & ~np.isnan(values)]
    yes_no = np.isin(values[~np.isnan(values)], (0, 1)).all()
    text = f"{seen.sum():,.0f} events ({seen.mean():.1%})" if yes_no else f"mean {seen.mean():.4g}"
    return text + (f", {rows.sum() - len(seen):,} blank" if len(seen) < rows.sum() else "")


def _covariate_table(cohort: Cohort, stage: StageSettings, decision: Decision) -> Iterator[list[str]]:
    yield ["Covariate", "Type", "Blank", "Unfamiliar", "Familiar values"]
    features, rows = decision.encoding.features, decision.randomised
    blanks = {f.column: decision.x[rows, index].sum() for index, f in enumerate(features) if f.kind == "blank"}
    for item, familiar in zip(decision.encoding.inputs, decision.familiar.T, strict=True):
        counts = blanks.get(item.column, 0), (rows & ~familiar).sum()
        yield [item.column, item.kind.replace("_", "/"), *(f"{count:,.0f}" for count in counts), _familiar_values(item)]
    ignored = cohort.account["ignored_covariates"]
    yield from ([name, f"ignored: {ignored[name]}", "", "", ""] for name in stage.covariates if name in ignored)


def _familiar_values(item: Input) -> str:
    if item.kind == "number":
        return f"{item.low:g} to {item.high:g}"
    return listing(item.levels)


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
