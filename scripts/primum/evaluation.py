"""External validation: what a saved policy would do for another study's patients."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from scipy.special import chdtr

from primum import engine
from primum.certify.walk import fixed_chances, limited
from primum.data.arrays import Floats, Ints
from primum.data.cohort import Cohort
from primum.data.covariates import transform
from primum.estimate.arms import options_of
from primum.estimate.fit import cross_fitted
from primum.estimate.noise import follows
from primum.estimate.nuisances import covariates_of
from primum.estimate.quantities import GAIN
from primum.estimate.scores import Chances, Effects, Scorer
from primum.policies.origin import Origin, moments_of, outcomes_digest
from primum.policies.policy import Policy
from primum.study.errors import StudyError
from primum.study.settings import Study
from primum.study.study_file import parse_study
from primum.summary.entries import Entry, fixed_names, heading, policy_entry, share_of, with_among_treated
from primum.summary.limits import budget_name
from primum.summary.message import control_words

COINCIDENCE = 1e-5


def evaluate(
    policy: Policy, frame: pd.DataFrame, study: Mapping[str, Any], tables: engine.Tables | None = None
) -> dict[str, Any]:
    """Estimate a policy's gain and added risk on patients who played no part in learning it.

    `study` describes `frame`, as for `learn`. Returns the summary.
    """
    return evaluate_study(policy, frame, parse_study(study), tables)


def evaluate_study(
    policy: Policy, frame: pd.DataFrame, study: Study, tables: engine.Tables | None = None
) -> dict[str, Any]:
    with engine.one_thread():
        cohort = engine.prepare(frame, study, tables)
        arm_orders = matched_arms(policy.origin, cohort, study)
        patients = frame.iloc[cohort.rows]
        decisions = policy.predict(patients)
        populations = compare_populations(policy, patients, cohort.sampling.weight)
        refuse_same_patients(policy.origin, cohort, populations)
        scorer = scorer_for(cohort, study)
        columns = [name for name in decisions if name.startswith("recommend") and name != policy.id]
        arms = [order[decisions[name].fillna(0).to_numpy(int)] for name, order in zip(columns, arm_orders, strict=True)]
        effects, entry, unassessed = assess(arms, scorer, cohort, study)
        by_arm = arm_entries(scorer, study)
    return heading(cohort, study, *judge(entry, effects, unassessed, study)) | {
        "title": study.title,
        "labels": msgspec.to_builtins(cohort.labels | study.labels),
        "unsupported_rows": int((~decisions["supported"]).sum()),
        "unassessed_share": unassessed,
        "policies": {"recommended": entry} | ({"treat_all": next(iter(by_arm.values()))} if len(by_arm) == 1 else {}),
        "arms": by_arm,
        "learned_on": {"patients": policy.origin.patients, "outcome": policy.origin.outcome},
        "populations": populations,
    }


def scorer_for(cohort: Cohort, study: Study) -> Scorer:
    overlaps, covariates = engine.find_overlaps(cohort, study), covariates_of(cohort, study)
    fits = [engine.fit(cohort, study, overlaps, fold, covariates) for fold in range(study.folds)]
    # The saved policy has its own idea of which values are familiar.
    accepting = tuple(replace(d, familiar=np.ones_like(d.familiar)) for d in cohort.decisions)
    options = options_of(replace(cohort, decisions=accepting), study, overlaps)
    return engine.scorer_of(cohort, study, options, cross_fitted(fits))


def arm_entries(scorer: Scorer, study: Study) -> dict[str, Entry]:
    fixed, entries = fixed_chances(scorer), {}
    for index, name in enumerate(fixed_names(study)):
        chances = [stage[[index]] for stage in fixed]
        entries[name] = policy_entry(scorer.effects(chances), chances, scorer, study)
    return entries


def assess(arms: list[Ints], scorer: Scorer, cohort: Cohort, study: Study) -> tuple[Effects, Entry, float]:
    """Where this study cannot show what a decision does, the worst case stands in: it fails, and harms everyone."""
    chances, mass = scorer.chances_of(arms), scorer.sampling.mass
    effects, unseen = scorer.effects(chances), unassessable(arms, chances, scorer)
    entry, unassessed = policy_entry(effects, chances, scorer, study), share_of(float(mass @ unseen))
    entry["treated_share"] = share_of(entry["treated_share"] + unassessed)
    entry["gain"]["lower"] -= unassessed * largest_effect(GAIN, scorer, cohort, study)
    for index, risk in enumerate(entry["added_risk"].values(), start=1):
        quantity, worst = scorer.quantities[index], largest_effect(index, scorer, cohort, study)
        if quantity.among_treated:  # they join the treated, and so also dilute any fall in risk among the others
            risk["upper"] += (worst - min(risk["upper"], 0)) * (unassessed / (entry["treated_share"] or 1.0))
        elif quantity.among is not None:
            risk["upper"] += worst * float(np.average(unseen, weights=mass * quantity.among))
        else:
            risk["upper"] += worst * unassessed
    return effects, with_among_treated(entry, study), unassessed


def unassessable(arms: list[Ints], chances: Chances, scorer: Scorer) -> Floats:
    """Each patient's weight among those to whom the policy gives an arm that is closed in this study."""
    unseen, first = np.zeros(scorer.patients), scorer.stages[0]
    for index, (stage, arm) in enumerate(zip(scorer.stages, arms, strict=True)):
        closed = stage.due & (arm > 0) & ~stage.open[arm, np.arange(len(arm))]
        unseen += closed * follows(scorer.stages[:index], chances[:index])[0]
    if len(arms) > 1 and any(arm.any() for arm in arms):
        # Patients of a kind who always had a first treatment do not show what the policy would go on to do without it.
        unseen[(first.open.sum(axis=0) == 1) & (first.arm > 0)] = 1
    return unseen


def largest_effect(endpoint: int, scorer: Scorer, cohort: Cohort, study: Study) -> float:
    """The most that a treatment could change this endpoint for one patient."""
    if scorer.quantities[endpoint].span:
        return 1.0
    values = cohort.measurements[endpoint].values
    return study.endpoints[endpoint].horizon or float(np.nanmax(values) - np.nanmin(values))


def matched_arms(origin: Origin, cohort: Cohort, study: Study) -> list[Ints]:
    """For each stage, this study's number for each of the policy's arms."""
    if len(origin.arms) != len(study.stages):
        raise StudyError(f"The policy makes {len(origin.arms)} decision(s), but the study has {len(study.stages)}.")
    if origin.outcome == study.outcome.name and origin.goal != study.goal:
        raise StudyError(f"The policy was learned to {origin.goal} {origin.outcome!r}. Give this study the same goal.")
    orders = []
    for names, decision in zip(origin.arms, cohort.decisions, strict=True):
        learned, here = list(map(spelling, names)), list(map(spelling, decision.arms))
        if here[0] in learned[1:]:
            raise StudyError(
                f"The policy treats with {decision.arms[0]!r}, which this study names as control. Swap its levels."
            )
        if len(learned) == len(here) == 2:
            orders.append(np.arange(2))
        elif set(learned[1:]) <= set(here[1:]):
            orders.append(np.array([0, *map(here.index, learned[1:])]))
        else:
            raise StudyError(f"The policy gives the arms {list(names[1:])}. Give this study's `arms` the same names.")
    return orders


def refuse_same_patients(origin: Origin, cohort: Cohort, populations: list[dict[str, Any]]) -> None:
    """Two samples of different patients do not have means that agree far more closely than chance allows."""
    # An input's levels move together, so its first feature stands for it.
    by_input = {row["input"]: row["standardised_difference"] for row in reversed(populations)}
    differences = np.array([*by_input.values()])
    reordered = np.allclose(differences, 0) and origin.outcomes_digest == outcomes_digest(cohort)
    # Counts can tie exactly, so no difference is taken to be less than that of one patient.
    differences = np.maximum(np.abs(differences), 1 / max(origin.patients, len(cohort)))
    distance = differences @ differences / (1 / origin.patients + 1 / len(cohort))
    too_alike = len(differences) > 0 and chdtr(len(differences), distance) < COINCIDENCE
    if too_alike or reordered or origin.data_digest == cohort.account["data_digest"]:
        raise StudyError(
            "The policy was learned on these very patients, or nearly all of them, who would flatter it. "
            "Its own summary.json has its honest estimates; evaluate it on other patients."
        )


def spelling(arm: str) -> str:
    return {"0": "no", "1": "yes", "n": "no", "y": "yes"}.get(arm.casefold(), arm.casefold())


def judge(entry: Entry, effects: Effects, unassessed: float, study: Study) -> tuple[str, str]:
    if entry["treated_share"] == 0:
        return "treats_no_one", "The policy recommends treatment for none of these patients: keep current care."
    if effects.thin[0]:
        return "limits_not_shown", "Too few of these patients followed the policy for any bound on it."
    if over := " and ".join(over_caps(entry, study, "estimate")):
        return "limits_not_shown", f"In these patients the policy's estimated added risk is above the cap on {over}."
    doubts = [f"the cap on {name}" for name in over_caps(entry, study, "upper")]
    for quantity, budget in zip(limited(study)[len(study.caps) :], study.budgets, strict=True):
        if effects[quantity].upper(study.confidence)[0] + unassessed > budget.share:
            doubts.append("the budget" if budget.arm is None else f"the budget ({budget_name(budget)})")
    if doubts:
        return "limits_not_shown", f"These data cannot show that the policy stays within {' or '.join(doubts)}."
    opening = "In these patients the policy" + (" stays within the limits and" if study.limits else "")
    if entry["gain"]["lower"] > 0:
        confidence = f"with {100 * study.confidence:g}% confidence"
        return "confirmed", f"{opening} does better than {control_words(study)}, {confidence}."
    return "no_demonstrated_benefit", f"{opening} has a gain that could be zero."


def over_caps(entry: Entry, study: Study, side: str) -> list[str]:
    """The adverse events for which this side of a policy's added risk is above the cap."""
    return [name for (name, risk), cap in zip(entry["added_risk"].items(), study.caps, strict=True) if risk[side] > cap]


def compare_populations(policy: Policy, patients: pd.DataFrame, weight: Floats) -> list[dict[str, Any]]:
    encoding = policy.baseline
    values = dict(zip(encoding.features, transform(encoding, patients)[0].T, strict=True))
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
