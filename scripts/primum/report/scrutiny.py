"""The checks of a one-decision study, with their plots."""

import numpy as np

from primum.data.arrays import Ints
from primum.data.cohort import Cohort
from primum.design import Result
from primum.estimate.scores import own_arm
from primum.report import checks
from primum.report.canvas import Panel, panel
from primum.report.check_plots import draw_balance, draw_calibration, draw_histogram
from primum.report.diagnostics import Calibration, balance_of, calibration_of
from primum.report.groups import SMALLEST_GROUP, histogram_of, sample_of
from primum.report.headline import Terms
from primum.report.words import Scale
from primum.single.evidence import Evidence
from primum.study.settings import Study

MOST_ROWS = 200_000
MOST_HARMS_DRAWN = 3  # all are checked
EFFECT_GROUPS = 5
MODEL_GROUPS = 10


def scrutinise(
    cohort: Cohort, study: Study, result: Result, terms: Terms, share: float | None
) -> tuple[list[checks.Check], dict[str, list[Panel]]]:
    """`share` is treated by the learned rule, if there is one."""
    summary, evidence, decision = result.summary, result.evidence, cohort.decisions[0]
    rows = sample_of(evidence.supported, MOST_ROWS)
    weights_known = decision.probability is not None and not np.isnan(cohort.endpoints).any()
    scales = [terms.gain, *terms.harms]
    models = {s.name: model_calibration(cohort, evidence, rows, index, s) for index, s in enumerate(scales)}
    effects = {s.name: effect_calibration(cohort, evidence, rows, index) for index, s in enumerate(scales)}
    balance = balance_of(decision, evidence.propensity, evidence.supported, cohort.sampling.weight)

    found = [checks.check_overlap(summary["unsupported_rows"] / len(cohort), evidence.propensity[rows])]
    found += [checks.check_balance(balance)] if balance else []
    found += checks.check_events(cohort, study)
    found += [checks.check_models(models, weights_known), checks.check_effects(effects, 0 < (share or 0) < 0.99)]
    found.append(checks.check_convergence(summary["grid"]))
    if share is not None and study.rule != "tree":
        frontier = evidence.frontiers[0]
        nearest = np.abs(frontier.treated_share - share).argmin()
        found.append(checks.check_agreement(frontier.agreement[nearest], frontier.treated_share[nearest]))
    found.append(checks.check_rows(summary))

    drawn = scales[: 1 + MOST_HARMS_DRAWN]
    arms = overlap_panels(cohort, evidence)
    arms += [panel("balance", "Differences between the arms", draw_balance, balance, "Balance")] if balance else []
    return found, {
        "arms": arms,
        "models": [model_panel(index, s, models[s.name], study) for index, s in enumerate(drawn)],
        "effects": [effect_panel(index, s, effects[s.name], study) for index, s in enumerate(drawn)],
    }


def model_calibration(cohort: Cohort, evidence: Evidence, rows: Ints, index: int, scale: Scale) -> Calibration:
    rows = rows[~np.isnan(cohort.endpoints[index][rows])]
    seen = scale.sign * cohort.endpoints[index][rows]
    predicted = scale.sign * own_arm(evidence.nuisances[index].mean[rows], cohort.decisions[0].treated[rows])
    rarer = min(seen.mean(), 1 - seen.mean())
    cases, tolerance = (rarer * len(rows), 0.2 * rarer) if scale.yes_no else (len(rows) / 3, 0.1 * seen.std())
    groups = min(int(cases) // (2 * SMALLEST_GROUP), MODEL_GROUPS)
    return calibration_of(predicted, seen, cohort.sampling.take(rows), groups, tolerance)


def effect_calibration(cohort: Cohort, evidence: Evidence, rows: Ints, index: int) -> Calibration:
    predicted = evidence.nuisances[index].take(rows).contrast
    groups, tolerance = min(len(rows) // 100, EFFECT_GROUPS), 0.2 * float(np.sqrt(np.mean(predicted**2)))
    return calibration_of(predicted, evidence.scores[index, rows], cohort.sampling.take(rows), groups, tolerance)


def overlap_panels(cohort: Cohort, evidence: Evidence) -> list[Panel]:
    rows = sample_of(np.ones(len(cohort), dtype=bool))
    treated = cohort.decisions[0].treated[rows] == 1
    histogram = histogram_of(100 * evidence.propensity[rows], [treated, ~treated])
    names, axis = ["Got the treatment", "Got the control"], "Chance of getting the treatment (%)"
    return [panel("overlap", axis, draw_histogram, histogram, names, axis, "Overlap")] if histogram else []


def model_panel(index: int, scale: Scale, calibration: Calibration, study: Study) -> Panel:
    name, unit = f"harm-{index}" if index else "outcome", "per 1,000" if scale.yes_no else "mean"
    data = calibration, scale.factor, study.confidence, unit, scale.name
    return panel(f"calibration-{name}", f"Predicted and seen {scale.name}", draw_calibration, *data)


def effect_panel(index: int, scale: Scale, calibration: Calibration, study: Study) -> Panel:
    name, unit = (f"harm-{index}", "added risk") if index else ("outcome", "gain")
    title = f"Effect on {scale.name}"
    data = calibration, scale.factor, study.confidence, unit + " per 1,000" * scale.yes_no, title
    return panel(f"calibration-effect-{name}", f"{title}, predicted and seen", draw_calibration, *data)
