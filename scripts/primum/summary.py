"""The parts of a summary that both designs, and the evaluation of a saved policy, share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from primum.certify import Verdict
from primum.cohort import Cohort
from primum.intervals import Means
from primum.study import Study

KEEP_CURRENT_CARE = "No one is recommended the treatment: there is no evidence to change current care."
LOOSENING = 0.25  # the summary says what a limit this much wider would gain

Bounds = dict[str, float]  # estimate, se, and one-sided lower and upper


@dataclass(frozen=True)
class Candidate:
    """One rule on the path from safest to boldest."""

    gain: Bounds
    added_risk: dict[str, Bounds]
    treated_share: float
    passed: bool
    chosen: bool = False

    @staticmethod
    def of(entry: Mapping[str, Any], passed: bool, chosen: bool = False) -> "Candidate":
        return Candidate(entry["gain"], entry["added_risk"], entry["treated_share"], passed, chosen)


def over_caps(entry: Mapping[str, Any], caps: Iterable[float], side: str) -> list[str]:
    """The adverse events for which this side of a policy's added risk is above the cap."""
    return [name for (name, risk), cap in zip(entry["added_risk"].items(), caps, strict=True) if risk[side] > cap]


def heading(cohort: Cohort, study: Study, verdict: str, message: str) -> dict[str, Any]:
    known = cohort.outcome[~np.isnan(cohort.outcome)]
    return {
        "design": "one_decision" if len(study.stages) == 1 else "two_decisions",
        "verdict": verdict,
        "message": message,
        "confidence": study.confidence,
        "bounds": "`lower` and `upper` are each one-sided at `confidence`; `low` to `high` is a two-sided interval",
        "outcome": {
            "name": study.outcome.name,
            "goal": study.goal,
            "yes_no": bool(np.isin(np.abs(known), (0, 1)).all() and np.ptp(known) <= 1),
        },
        "treatments": [
            {"column": stage.treatment.column, "control": decision.arms[0], "treated": decision.arms[1]}
            for stage, decision in zip(study.stages, cohort.decisions, strict=True)
        ],
        "caps": {event.name: cap for event, cap in zip(study.adverse_events, study.caps, strict=True)},
        "max_treated_share": study.max_treated_share,
        **cohort.account,
        "folds": study.folds,
    }


def policy_entry(
    effects: Means,
    study: Study,
    *,
    share: float | None = None,
    gain_lower: float | None = None,
    risk_unseen: float = 0.0,
) -> dict[str, Any]:
    """`effects` holds one policy's gain, each added risk, and its treated share. `risk_unseen` raises upper bounds."""
    gain, *risks = (effects.entry(index, study.confidence) for index in range(1 + len(study.adverse_events)))
    if gain_lower is not None:
        gain["lower"] = gain_lower + 0.0
    for risk in risks:
        risk["upper"] += risk_unseen
    share = min(max(round(float(effects.estimate[-1] if share is None else share), 12), 0.0), 1.0)
    added_risk = {event.name: risk for event, risk in zip(study.adverse_events, risks, strict=True)}
    entry = {"gain": gain, "added_risk": added_risk, "treated_share": share}
    if share > 0:
        entry["among_treated"] = {
            "gain": per_treated(gain, share),
            "added_risk": {name: per_treated(risk, share) for name, risk in added_risk.items()},
        }
    return entry


def per_treated(estimate: dict[str, float], share: float) -> dict[str, float]:
    return {key: value / share for key, value in estimate.items()}


def delivers(verdict: Verdict, study: Study) -> bool:
    return verdict == "certified" or (verdict == "no_demonstrated_benefit" and not study.require_benefit)


def learned_entries(
    verdict: Verdict, entry: dict[str, Any] | None, study: Study, names: tuple[str, str] = ("recommended", "candidate")
) -> dict[str, Any]:
    """The policy as delivered under the first name, and a rule that is withheld under the second."""
    if entry is not None and delivers(verdict, study):
        return {names[0]: entry}
    zeros = np.zeros(len(study.limits) + 1)
    return {names[0]: policy_entry(Means(zeros, zeros, zeros, 1.0), study)} | ({names[1]: entry} if entry else {})


def message_of(verdict: Verdict, entry: dict[str, Any] | None, study: Study) -> str:
    """`entry` is the learned rule's, delivered or not."""
    count = int(np.isfinite(study.limits).sum())
    within = "" if count == 0 else " stays within " + ("the cap" if count == len(study.caps) == 1 else "every limit")
    if entry is None:
        tried = "tree" if study.rule == "tree" else "rule"
        return f"The data cannot show that any {tried} that treats someone{within}. {KEEP_CURRENT_CARE}"
    rule = "A rule" if len(study.stages) == 1 else "A pair of rules"
    rule += f" that treats {100 * entry['treated_share']:.3g}% of patients{within}"
    confidence = f"with {100 * study.confidence:g}% confidence"
    if verdict == "certified":
        return f"{rule}{' and' * bool(within)} does better than treating no one, {'each ' * bool(within)}{confidence}."
    ending = KEEP_CURRENT_CARE if study.require_benefit else "It is delivered, since `require_benefit` is false."
    return f"{rule}{f', {confidence}, but' * bool(within)} could be no better than treating no one. {ending}"


def limit_entries(study: Study, binding: Sequence[bool], extra_gains: Sequence[float] | None) -> list[dict[str, Any]]:
    """Both sequences have a place for each cap and then one for the budget."""
    limits = [(event.name, "cap", cap) for event, cap in zip(study.adverse_events, study.caps, strict=True)]
    if study.max_treated_share < 1:
        limits.append(("max_treated_share", "budget", study.max_treated_share))
    entries = []
    for index, (name, kind, limit) in enumerate(limits):
        loosened = None
        if binding[index] and extra_gains is not None and limit > 0:
            loosened = {"limit": min(round(limit * (1 + LOOSENING), 12), 1.0), "extra_gain": float(extra_gains[index])}
        entries.append(
            {"name": name, "kind": kind, "limit": limit, "binds": bool(binding[index]), "loosened": loosened}
        )
    return entries
