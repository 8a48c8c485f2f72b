"""External validation: what a saved policy would do for another study's patients."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtr

from primum.arrays import Floats
from primum.cohort import Cohort
from primum.design import Policy, design_of, one_thread
from primum.errors import StudyError
from primum.intake.clean import clean
from primum.intake.study_file import parse_study
from primum.intervals import Means
from primum.origin import Origin, moments_of
from primum.study import Study
from primum.summary import heading, over_caps, policy_entry

COINCIDENCE = 1e-5


def evaluate(policy: Policy, frame: pd.DataFrame, study: Mapping[str, Any]) -> dict[str, Any]:
    """Estimate a policy's gain and added risk on patients who played no part in learning it.

    `study` describes `frame`, as for `learn`. Returns the summary.
    """
    return evaluate_study(policy, frame, parse_study(study))


def evaluate_study(policy: Policy, frame: pd.DataFrame, study: Study) -> dict[str, Any]:
    cohort = clean(frame, study)
    refuse_mismatch(policy.origin, cohort, study)
    patients = frame.iloc[cohort.rows]
    decisions, populations = policy.predict(patients), compare_populations(policy, patients, cohort.sampling.weight)
    refuse_same_patients(policy.origin, cohort, populations)
    with one_thread():
        effects, unassessed = design_of(study).assess(cohort, study, decisions)
    policies = {name: policy_entry(means, study) for name, means in effects.items()}
    # Where this study shows only one arm, the worst case stands in: the treatment fails and harms everyone.
    seen, outcome_range = effects["recommended"], float(np.nanmax(cohort.outcome) - np.nanmin(cohort.outcome))
    policies["recommended"] = policy_entry(
        seen,
        study,
        share=seen.estimate[-1] + unassessed,
        gain_lower=float(seen.lower(study.confidence)[0]) - unassessed * outcome_range,
        risk_unseen=unassessed,
    )
    verdict, message = judge(policies["recommended"], effects["recommended"], unassessed, study)
    return heading(cohort, study, verdict, message) | {
        "unsupported_rows": int((~decisions["supported"]).sum()),
        "unassessed_share": unassessed,
        "randomised": all(decision.probability is not None for decision in cohort.decisions),
        "policies": policies,
        "learned_on": {"patients": policy.origin.patients, "outcome": policy.origin.outcome},
        "populations": populations,
    }


def refuse_mismatch(origin: Origin, cohort: Cohort, study: Study) -> None:
    if len(origin.arms) != len(study.stages):
        raise StudyError(f"The policy makes {len(origin.arms)} decision(s), but the study has {len(study.stages)}.")
    for (control, treated), decision in zip(origin.arms, cohort.decisions, strict=True):
        if list(map(spelling, decision.arms)) == [spelling(treated), spelling(control)]:
            raise StudyError(f"The policy treats with {treated!r}, which this study names as control. Swap its levels.")
    if origin.outcome == study.outcome.name and origin.goal != study.goal:
        raise StudyError(f"The policy was learned to {origin.goal} {origin.outcome!r}. Give this study the same goal.")


def refuse_same_patients(origin: Origin, cohort: Cohort, populations: list[dict[str, Any]]) -> None:
    """Two samples of different patients do not have means that agree far more closely than chance allows."""
    # An input's levels move together, so its first feature stands for it.
    differences = np.array(list({row["input"]: row["standardised_difference"] for row in populations[::-1]}.values()))
    distance = differences @ differences / (1 / origin.patients + 1 / len(cohort))
    too_alike = len(differences) > 0 and chdtr(len(differences), distance) < COINCIDENCE
    if too_alike or origin.data_digest == cohort.account["data_digest"]:
        raise StudyError(
            "The policy was learned on these very patients, or nearly all of them, who would flatter it. "
            "Its own summary.json has its honest estimates; evaluate it on other patients."
        )


def spelling(arm: str) -> str:
    return {"0": "no", "1": "yes", "n": "no", "y": "yes"}.get(arm.casefold(), arm.casefold())


def judge(entry: dict[str, Any], effects: Means, unassessed: float, study: Study) -> tuple[str, str]:
    if entry["treated_share"] == 0:
        return "treats_no_one", "The policy recommends treatment for none of these patients: keep current care."
    if over := " and ".join(over_caps(entry, study.caps, "estimate")):
        return "limits_not_shown", f"In these patients the policy's estimated added risk is above the cap on {over}."
    doubts = [f"the cap on {name}" for name in over_caps(entry, study.caps, "upper")]
    if study.max_treated_share < min(effects.upper(study.confidence)[-1] + unassessed, 1):
        doubts.append("the budget")
    if doubts:
        return "limits_not_shown", f"These data cannot show that the policy stays within {' or '.join(doubts)}."
    opening = "In these patients the policy" + (" stays within the limits and" if study.caps else "")
    if entry["gain"]["lower"] > 0:
        return "confirmed", f"{opening} does better than treating no one, with {100 * study.confidence:g}% confidence."
    return "no_demonstrated_benefit", f"{opening} has a gain that could be zero."


def compare_populations(policy: Policy, patients: pd.DataFrame, weight: Floats) -> list[dict[str, Any]]:
    encoding = policy.baseline
    values = dict(zip(encoding.features, encoding.transform(patients)[0].T, strict=True))
    rows = []
    for old in policy.origin.baseline:
        new = moments_of(old.feature, values[old.feature], weight)
        spread = np.sqrt((old.sd**2 + new.sd**2) / 2)
        rows.append(
            {
                "input": old.feature.column,
                "level": "(blank)" if old.feature.kind == "blank" else old.feature.level,
                "learned_mean": old.mean,
                "new_mean": new.mean,
                "standardised_difference": float((new.mean - old.mean) / spread) if spread > 0 else 0.0,
            }
        )
    return rows
