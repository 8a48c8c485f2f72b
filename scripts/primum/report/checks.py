"""Can it be trusted? Each check says whether it looks fine, and what it found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from primum.data.cohort import EVENT, Cohort
from primum.estimate.stage import Stage
from primum.report.diagnostics import Calibration, Difference
from primum.report.question import Question
from primum.report.words import Scale, count, joined, percent
from primum.study.settings import Study

NOTABLE_LOSS = 0.1  # of the rows
NOTABLE_GAP = 0.05  # of the patients, without overlap or nearly so
FEW_EVENTS = 20


@dataclass(frozen=True)
class Check:
    title: str
    finding: str
    warning: str = ""  # for the first screen; empty if all looks fine


def check_rows(summary: Mapping[str, Any]) -> Check:
    rows = summary["rows"]
    chosen = rows["read"] - rows["left_out"].get("outside the subset", 0)
    lost = 1 - rows["used"] / chosen
    blank = max([rows["blank_outcome"], *rows["blank_adverse_events"].values()]) / rows["used"]
    text = f"Of {rows['read']:,} rows read, {'all' if rows['used'] == rows['read'] else count(rows['used'])} were used."
    if lost > NOTABLE_LOSS:
        text += " Many could not be used, so the rest may not be typical."
    if blank:
        text += (
            f" An endpoint is blank in {percent(blank)} of them. Weighting makes up for that only if being blank "
            "depends on nothing but the treatment and the covariates."
        )
    return Check("Flow of rows", text, "much is missing from the data" if max(lost, blank) > NOTABLE_LOSS else "")


def check_events(cohort: Cohort, study: Study, harms: Sequence[Scale]) -> list[Check]:
    counts = {}
    for harm, settings, seen in zip(harms, study.adverse_events, cohort.measurements[1:], strict=True):
        had = (seen.status == EVENT) & (seen.values <= settings.horizon) if settings.horizon else seen.values == 1
        if seen.kind != "number":
            counts[harm.name] = int((had if seen.among is None else had & seen.among).sum())
    if few := [name for name, events in counts.items() if events < FEW_EVENTS]:
        text = f"Fewer than {FEW_EVENTS} patients had {joined(few)}. The bounds allow for that, "
        return [Check("Adverse events", text + "but the rule can hardly tell who is at risk.", "few adverse events")]
    events = joined(f"{count(events)} patients with {name}" for name, events in counts.items())
    return [Check("Adverse events", f"The study saw {events}.")] if counts else []


def check_overlap(stages: Sequence[Stage], unsupported: float, question: Question) -> Check:
    """An arm's chance is small where it is under a tenth of an even share."""
    found, closed, lopsided = [], 0.0, 0.0
    if unsupported:
        found.append(
            f"Some patients ({percent(unsupported)}) are too unusual to advise on, or of a kind who only ever had "
            "one treatment. They get no recommendation: keep current care."
        )
    for stage in stages:
        small = stage.open & (stage.chance < 0.1 / stage.arms)
        lopsided = max(lopsided, float((small.any(axis=0) & stage.due).mean()))
    choosing = stages[0].open.sum(axis=0) > 1  # at later decisions, the design itself may close an arm
    for arm, is_open in zip(question.arms[0], stages[0].open, strict=True):
        if share := float((choosing & ~is_open).mean()):
            found.append(f"For {percent(share)}, too few like them had {arm}, so the rule never gives them that.")
            closed = max(closed, share)
    if lopsided > NOTABLE_GAP:
        found.append(f"For {percent(lopsided)} one treatment had a very small chance, so a few carry much weight.")
    warning = "thin overlap between the arms" if max(closed, lopsided) > NOTABLE_GAP else ""
    if unsupported > NOTABLE_GAP:
        warning = f"no recommendation for {percent(unsupported)} of patients"
    return Check("Overlap", " ".join(found) or "Every kind of patient could get each treatment on offer.", warning)


def check_balance(balance: Mapping[str, Difference], title: str) -> Check:
    """`balance` is by the covariates' names, from the worst."""
    worst = next(iter(balance.values()))
    figures = f"standardised difference is {worst.after:.2f}, where up to {worst.limit:.2f} is expected."
    if apart := [name for name, difference in balance.items() if difference.after > difference.limit]:
        text = f"After weighting, the arms still differ in {joined(apart, 4)}. The worst {figures}"
        return Check(title, text, "the arms are not alike")
    return Check(title, f"The arms are alike in every recorded covariate, once weighted. The worst {figures}")


def check_models(calibrations: Mapping[str, Calibration], weights_known: bool) -> Check:
    title = "Calibration of the models"
    if off := [name for name, calibration in calibrations.items() if calibration.off]:
        text = f"Predictions of {joined(off)} miss in some patients."
        if weights_known:
            return Check(title, f"{text} In a trial with nothing missing, that costs only precision.")
        return Check(title, f"{text} That can bias the estimates.", "a model fits poorly")
    return Check(title, f"Predictions of {joined(calibrations)} match what was seen in held-out patients.")


def check_margin(gain: Mapping[str, float]) -> list[Check]:
    """For a certified policy."""
    text = (
        "The bound on the gain is within half a standard error of zero. A few other patients, or another split into "
        "folds, could have changed the verdict. Do not try seeds until one certifies."
    )
    return [Check("Margin", text, "the gain is only just shown")] if gain["lower"] < gain["se"] / 2 else []


def check_convergence(grid: Sequence[Mapping[str, Any]]) -> Check:
    short, bent = (sum(not cell[key] for cell in grid) for key in ("converged", "convex"))
    if not short and not bent:
        return Check("Convergence", f"The search reached its minimum in all {len(grid):,} cells of the grid.")
    text = (
        f"Of {len(grid):,} cells, {short:,} stopped short of their minimum and {bent:,} are not convex, so that a "
        "minimum may be only local. That can cost gain; the bounds still hold."
    )
    return Check("Convergence", text, "the search stopped short")
