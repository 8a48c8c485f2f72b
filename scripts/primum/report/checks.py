"""Can it be trusted? Each check says whether it looks fine, and what it found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from primum.data.arrays import Floats
from primum.data.cohort import Cohort
from primum.report.diagnostics import Balance, Calibration
from primum.report.words import count, joined, percent
from primum.study.settings import Study

NOTABLE_LOSS = 0.1  # of the rows
NOTABLE_GAP = 0.05  # of the patients, without overlap or nearly so
FEW_EVENTS = 20
STEADY = 0.5  # agreement beyond chance, as Cohen's κ


@dataclass(frozen=True)
class Check:
    title: str
    fine: bool
    finding: str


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
    return Check("Flow of rows", max(lost, blank) <= NOTABLE_LOSS, text)


def check_events(cohort: Cohort, study: Study) -> list[Check]:
    counts = dict(zip((event.name for event in study.adverse_events), np.nansum(cohort.harms, axis=0), strict=True))
    if few := [name for name, events in counts.items() if events < FEW_EVENTS]:
        text = (
            f"Fewer than {FEW_EVENTS} patients had {joined(few)}. The bounds allow for that, but the rule can hardly "
            "tell who is at risk."
        )
        return [Check("Adverse events", False, text)]
    seen = joined(f"{count(events)} patients with {name}" for name, events in counts.items())
    return [Check("Adverse events", True, f"The study saw {seen}.")] if counts else []


def check_overlap(unsupported: float, propensity: Floats) -> Check:
    lopsided = float(np.mean(np.abs(propensity - 0.5) > 0.45))
    text = "Every kind of patient could get either treatment."
    if unsupported:
        text = (
            f"Some patients ({percent(unsupported)}) are too unusual to advise on, or of a kind who only ever had "
            "one treatment. They get no recommendation: keep current care."
        )
    if lopsided > NOTABLE_GAP:
        text += f" For {percent(lopsided)} one treatment had a chance below 5%, so a few patients carry much weight."
    return Check("Overlap", max(unsupported, lopsided) <= NOTABLE_GAP, text)


def check_balance(balance: Balance, title: str = "Balance") -> Check:
    apart = [label for label, gap in zip(balance.labels, balance.after, strict=True) if gap > balance.limit]
    largest = f"The largest standardised difference is {balance.after[0]:.2f}; up to {balance.limit:.2f} is expected."
    if apart:
        return Check(title, False, f"After weighting, the arms still differ in {joined(apart, 4)}. {largest}")
    return Check(title, True, f"The arms are alike in every recorded covariate, once weighted. {largest}")


def check_models(calibrations: Mapping[str, Calibration], weights_known: bool) -> Check:
    title = "Calibration of the models"
    if off := [name for name, calibration in calibrations.items() if calibration.off]:
        cost = "costs precision but does not bias the bounds" if weights_known else "can bias the estimates"
        return Check(title, False, f"Predictions of {joined(off)} miss what was seen in some patients. That {cost}.")
    return Check(title, True, f"Predictions of {joined(calibrations)} match what was seen in held-out patients.")


def check_effects(calibrations: Mapping[str, Calibration], selective: bool) -> Check:
    """`selective` says whether the rule treats some patients and not others."""
    title = "Calibration of the predicted effects"
    ordered = [name for name, calibration in calibrations.items() if calibration.ordered]
    unconfirmed = [name for name in calibrations if name not in ordered]
    off = [name for name, calibration in calibrations.items() if calibration.off]
    if ordered:
        text = f"Patients predicted to have a larger effect on {joined(ordered)} did have one."
        text += f" For {joined(unconfirmed)} the data do not confirm the order." if unconfirmed else ""
    else:
        text = "The data do not confirm that the effects differ between patients as predicted."
        text += " The rule may do no better than treating as many patients at random." if selective else ""
    if off:
        text += f" The predicted sizes for {joined(off)} are off in some groups; the bounds do not rest on them."
    return Check(title, not off and (bool(ordered) or not selective), text)


def check_convergence(grid: Sequence[Mapping[str, Any]]) -> Check:
    short, bent = (sum(not cell[key] for cell in grid) for key in ("converged", "convex"))
    if not short and not bent:
        return Check("Convergence", True, f"The search reached its minimum in all {len(grid):,} cells of the grid.")
    text = (
        f"Of {len(grid):,} cells, {short:,} stopped short of their minimum and {bent:,} are not convex, so that a "
        "minimum may be only local. That can cost gain; the bounds still hold."
    )
    return Check("Convergence", False, text)


def check_agreement(agreement: float, share: float) -> Check:
    by_chance = share**2 + (1 - share) ** 2
    fine = agreement >= 0.95 or agreement - by_chance >= STEADY * (1 - by_chance)
    text = f"Rules learned on different folds agree on {percent(agreement)} of patients"
    text += f", where chance would give {percent(by_chance)}." if by_chance < 0.95 else "."
    if not fine:
        text += " Another study would probably choose quite different patients."
    return Check("Agreement between folds", fine, text)
