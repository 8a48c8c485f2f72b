"""The parts of a summary that a study and the evaluation of a saved policy share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from primum.data.cohort import Cohort
from primum.estimate.intervals import Means
from primum.estimate.noise import follows
from primum.estimate.quantities import GAIN, SHARE
from primum.estimate.scores import Chances, Effects, Scorer
from primum.policies.policy_file import design_name
from primum.study.settings import Study

Entry = dict[str, Any]


def heading(cohort: Cohort, study: Study, verdict: str, message: str) -> dict[str, Any]:
    by_arm = {budget.arm: budget.share for budget in study.budgets if budget.arm is not None}
    return {
        "design": design_name(len(study.stages)),
        "verdict": verdict,
        "message": message,
        "confidence": study.confidence,
        "bounds": "`lower` and `upper` are each one-sided at `confidence`; `low` to `high` is a two-sided interval",
        "outcome": {"name": study.outcome.name, "goal": study.goal, "yes_no": cohort.measurements[0].kind == "yes_no"},
        "endpoints": [
            {"name": e.name, "kind": measurement.kind, "among": e.among}
            | ({"time": e.time, "measure": e.measure, "horizon": e.horizon, "event_is": e.event_is} if e.time else {})
            for e, measurement in zip(study.endpoints, cohort.measurements, strict=True)
        ],
        "treatments": [
            {"column": d.treatment.column, "control": d.arms[0], "treated": "/".join(d.arms[1:]), "arms": [*d.arms[1:]]}
            for d in cohort.decisions
        ],
        "randomised": all(decision.probability is not None for decision in cohort.decisions),
        "caps": {event.name: cap for event, cap in zip(study.adverse_events, study.caps, strict=True)},
        "max_treated_share": by_arm or min(study.limits[len(study.caps) :], default=1.0),
        "budgets": [{"arm": budget.arm, "share": budget.share} for budget in study.budgets],
        **cohort.account,
        "folds": study.folds,
    }


def fixed_names(study: Study) -> list[str]:
    """Of the policies that give everyone one arm: with several stages, the first arm of each, then the second."""
    arms = range(1, max(len(stage.treatment.arms) for stage in study.stages))
    return [in_turn(names_by_stage(arm, study)) for arm in arms]


def names_by_stage(arm: int, study: Study) -> list[str]:
    """A stage without this arm gives its control."""
    return [stage.treatment.names[arm if arm < len(stage.treatment.arms) else 0] for stage in study.stages]


def in_turn(names: Sequence[str]) -> str:
    return names[0] if len(set(names)) == 1 else ", then ".join(names)


def effect_entries(effects: Effects, study: Study) -> Entry:
    """Of one policy."""
    risks = {event.name: effects[1 + i].entry(0, study.confidence) for i, event in enumerate(study.adverse_events)}
    return {"gain": effects[GAIN].entry(0, study.confidence), "added_risk": risks}


def share_of(value: float) -> float:
    return min(max(round(float(value), 12), 0.0), 1.0)


def policy_entry(
    effects: Effects, chances: Chances, scorer: Scorer, study: Study, gain_lower: float | None = None
) -> Entry:
    """Shares are those of `chances`, which for a refit are not quite those of the folds' policies."""
    entry = effect_entries(effects, study)
    if gain_lower is not None:
        entry["gain"]["lower"] = gain_lower + 0.0
    share = share_of((scorer.scores(chances, SHARE) @ scorer.sampling.mass)[0])
    by_stage = []
    for index, settings in enumerate(study.stages):
        mass = scorer.sampling.mass * follows(scorer.stages[:index], chances[:index])[0]
        shares = chances[index][0, 1:] @ mass / (mass.sum() or 1.0)
        by_stage.append(dict(zip(settings.treatment.names[1:], map(share_of, shares), strict=True)))
    entry |= {"treated_share": share, "arm_shares": by_stage[0], "followers": round(float(effects.followers[0]), 1)}
    if len(by_stage) > 1:
        entry["stage_arm_shares"] = by_stage
    return with_among_treated(entry, study)


def with_among_treated(entry: Entry, study: Study) -> Entry:
    """A risk that is already among some patients stays as it is."""
    if (share := entry["treated_share"]) == 0:
        return entry

    def per_treated(estimate: dict[str, float]) -> dict[str, float]:
        return {key: value / share for key, value in estimate.items()}

    pairs = zip(study.adverse_events, entry["added_risk"].values(), strict=True)
    risks = {event.name: dict(risk) if event.among else per_treated(risk) for event, risk in pairs}
    return entry | {"among_treated": {"gain": per_treated(entry["gain"]), "added_risk": risks}}


def control_entry(scorer: Scorer, study: Study) -> Entry:
    nothing = Effects(dict.fromkeys(scorer.every_quantity, Means.zeros(1)), np.zeros(1))
    return policy_entry(nothing, scorer.control, scorer, study)
