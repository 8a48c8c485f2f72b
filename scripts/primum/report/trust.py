"""A study's checks, with their plots."""

import numpy as np

from primum.data.arrays import Ints, some_rows
from primum.data.cohort import Cohort
from primum.report import checks, plots
from primum.report.checks import Check
from primum.report.diagnostics import Calibration, balance_of, calibration_of
from primum.report.figures import MOST_HARMS_DRAWN, file_name, histogram_panel
from primum.report.groups import MOST_ROWS, SMALLEST_GROUP
from primum.report.names import Names
from primum.report.page import Panel
from primum.report.question import Question
from primum.report.words import Scale, capital
from primum.study.settings import Study
from primum.summary.evidence import Evidence, Result

MOST_CALIBRATED = 100_000
MODEL_GROUPS = 10
MOST_COVARIATES_DRAWN = 12


def run_checks(
    cohort: Cohort, study: Study, result: Result, question: Question, names: Names
) -> tuple[list[Check], dict[str, list[Panel]]]:
    summary, evidence, one = result.summary, result.evidence, len(study.stages) == 1
    found = [checks.check_overlap(evidence.stages, summary["unsupported_rows"] / len(cohort), question)]
    if summary["verdict"] == "certified":
        found += checks.check_margin(summary["policies"]["recommended"]["gain"])
    arms, models = overlap_panels(evidence, question), []
    for number, stage in enumerate(evidence.stages, start=1):
        inputs = [item for decision in cohort.decisions[:number] for item in decision.encoding.inputs]
        if balance := {names.column(c): gap for c, gap in balance_of(stage, inputs, cohort.sampling).items()}:
            file, title = ("balance", "Balance") if one else (f"balance-{number}", f"Balance at decision {number}")
            rows = {name: (d.before, d.after, d.limit) for name, d in list(balance.items())[:MOST_COVARIATES_DRAWN]}
            found.append(checks.check_balance(balance, title))
            arms.append(Panel(file, title, plots.balance(rows, title)))
    found += checks.check_events(cohort, study, question.harms)
    if one:
        searched = summary["fixed_arm"] is None or summary["verdict"] != "certified"
        sample = some_rows(evidence.supported, MOST_CALIBRATED)
        fits = [calibration(cohort, evidence, sample, index, scale) for index, scale in enumerate(question.scales)]
        complete = all(m.kind != "time" and not np.isnan(m.values).any() for m in cohort.measurements)
        by_name = {scale.name: fit for scale, fit in zip(question.scales, fits, strict=True)}
        found.append(checks.check_models(by_name, summary["randomised"] and complete))
        models = [model_panel(index, question, fit) for index, fit in enumerate(fits[: 1 + MOST_HARMS_DRAWN])]
        found += [checks.check_convergence(summary["grid"])] if summary["grid"] and searched else []
    else:
        apart = summary["disagreement"]
        found.append(
            Check("Effect models", apart["message"], "an effect model fits poorly" if apart["flagged"] else "")
        )
    return [*found, checks.check_rows(summary)], {"arms": arms, "models": models}


def overlap_panels(evidence: Evidence, question: Question) -> list[Panel]:
    """At the first decision."""
    stage, across = evidence.stages[0], f"Chance of {question.arms[0][0]} (%)"
    rows = some_rows(stage.due, MOST_ROWS)
    return histogram_panel("overlap", 100 * stage.chance[0, rows], stage.arm[rows], question.arms[0], across, "Overlap")


def calibration(cohort: Cohort, evidence: Evidence, rows: Ints, index: int, scale: Scale) -> Calibration:
    endpoint, arm = evidence.endpoints[index], evidence.stages[0].arm[rows]
    seen, predicted = scale.sign * endpoint.values[rows], scale.sign * endpoint.means[0][arm, rows]
    rarer = max(min(seen.mean(), 1 - seen.mean()), 0)
    cases, tolerance = (rarer * len(rows), 0.2 * rarer) if scale.kind == "risk" else (len(rows) / 3, 0.1 * seen.std())
    groups = min(int(cases) // (2 * SMALLEST_GROUP), MODEL_GROUPS)
    return calibration_of(predicted, seen, cohort.sampling.take(rows), groups, tolerance)


def model_panel(index: int, question: Question, fit: Calibration) -> Panel:
    scale = question.scales[index]
    unit = "per 1,000" if scale.kind == "risk" else "mean"
    seen = scale.factor * np.column_stack([fit.observed.estimate, *fit.observed.interval(question.confidence)])
    drawing = plots.calibration(
        (scale.factor * fit.predicted).tolist(),
        seen.tolist(),
        f"Predicted, {unit}",
        f"{capital(scale.title)}: seen, {unit}",
    )
    return Panel(f"calibration-{file_name(index)}", f"Predicted and seen {scale.name}", drawing)
