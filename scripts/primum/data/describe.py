"""What a run would use, as `primum check` prints it."""

from collections.abc import Iterator, Sequence

import numpy as np

from primum.data.arrays import Bools
from primum.data.cohort import CENSORED, COMPETING, EVENT, Cohort, Decision, Measurement
from primum.data.encoding import Input
from primum.data.groups import arms
from primum.data.sampling import effective_count
from primum.study.settings import AMONG_TREATED, EndpointSettings, StageSettings, Study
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
    lines += _endpoint_lines(study, cohort)
    for budget in study.budgets:
        lines.append(f"Budget: at most {100 * budget.share:g}% get {budget.arm or 'any arm but the control'}")
    for number, (stage, decision) in enumerate(zip(study.stages, cohort.decisions, strict=True), 1):
        chance = "estimated" if decision.probability is None else "stated"
        heading = f"Stage {number}: {decision.due.sum():,} patients due" if len(study.stages) > 1 else "Treatment"
        lines += ["", f"{heading}; the control is {decision.arms[0]}, and the chance of each arm is {chance}"]
        lines += _aligned(list(_arm_table(study, cohort, decision)))
        if stage.covariates:
            lines += ["", *_aligned(list(_covariate_table(cohort, stage, decision)))]
    for endpoint, measurement in zip(study.endpoints, cohort.measurements, strict=True):
        if endpoint.time:
            lines += ["", *_aligned(list(_follow_up_table(endpoint, measurement, cohort.decisions[0])))]
    return "\n".join([*lines, "", "No faults found."])


def _endpoint_lines(study: Study, cohort: Cohort) -> Iterator[str]:
    outcome, better = study.outcome, "higher" if study.goal == "maximize" else "lower"
    measure = "mean time before the event, up to" if outcome.measure == "mean_time" else "risk of the event by"
    timing = f", as the {measure} {outcome.horizon:g} in {outcome.time}" if outcome.time else ""
    headings = [f"Outcome: {outcome.name}{timing}; {better} is better"]
    for event, cap, harm in zip(study.adverse_events, study.caps, cohort.measurements[1:], strict=True):
        heading = f"Cap on {event.name}: "
        heading += f"{cap:g} more on average" if event.amount else f"{1000 * cap:g} more events per 1,000 patients"
        heading += f", by {event.horizon:g} in {event.time}" if event.time else ""
        if harm.among is not None:
            heading += f", among the {harm.among.sum():,} with {event.among}"
        headings.append(heading + (", among the treated" if event.among == AMONG_TREATED else ""))
    for heading, endpoint, measurement in zip(headings, study.endpoints, cohort.measurements, strict=True):
        yield heading
        no = listing(measurement.codes_for_no, 30)
        if endpoint.blank_means_no:
            no = f"{no} and blanks" if no else "blanks"
        if no:
            yield f"  counted as {'censored' if endpoint.time else 'no'}: {no}"


def _arm_table(study: Study, cohort: Cohort, decision: Decision) -> Iterator[list[str]]:
    untimed = [(e.name, m) for e, m in zip(study.endpoints, cohort.measurements, strict=True) if not e.time]
    yield ["Arm", "Patients", *(name for name, _ in untimed)]
    groups = list(arms(decision))
    if not decision.due.all():
        groups.append(("not randomised again", ~decision.due))
    for name, rows in groups:
        yield [name, f"{rows.sum():,}", *(_tally(measurement, rows) for _, measurement in untimed)]


def _tally(measurement: Measurement, rows: Bools) -> str:
    seen = measurement.values[rows & ~np.isnan(measurement.values)]
    blank = [f"{rows.sum() - len(seen):,} blank"] if len(seen) < rows.sum() else []
    if len(seen) == 0:
        return blank[0]
    text = (
        f"{seen.sum():,.0f} events ({seen.mean():.1%})" if measurement.kind == "yes_no" else f"mean {seen.mean():.4g}"
    )
    return ", ".join([text, *blank])


def _follow_up_table(endpoint: EndpointSettings, measurement: Measurement, first: Decision) -> Iterator[list[str]]:
    """An event at the horizon counts, and whoever is censored there was followed in full."""
    time, status, horizon = measurement.values, measurement.status, endpoint.horizon or 0
    fates = {
        "Events": (status == EVENT) & (time <= horizon),
        "Competing": (status == COMPETING) & (time <= horizon),
        "Censored": (status == CENSORED) & (time < horizon),
        "Still followed": (time > horizon) | ((status == CENSORED) & (time == horizon)),
        "Blank": np.isnan(time),
    }
    fates = {name: rows for name, rows in fates.items() if rows.any() or name not in ("Competing", "Blank")}
    yield [f"{endpoint.name} at {horizon:g}", *fates]
    yield from ([arm, *(f"{(given & rows).sum():,}" for rows in fates.values())] for arm, given in arms(first))


def _covariate_table(cohort: Cohort, stage: StageSettings, decision: Decision) -> Iterator[list[str]]:
    yield ["Covariate", "Type", "Blank", "Unfamiliar", "Familiar values"]
    features, rows = decision.encoding.features, decision.due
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
