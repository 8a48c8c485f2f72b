"""The entries of a one-decision summary."""

from collections.abc import Sequence
from typing import Any

from primum.arrays import Floats
from primum.certify import Verdict
from primum.intervals import Means
from primum.single.ledger import SHARE, Ledger
from primum.study import Study

KEEP_CURRENT_CARE = "No one is recommended the treatment: there is no evidence to change current care."


def ledger_rows(study: Study) -> list[int]:
    return [*range(1 + len(study.adverse_events)), SHARE]


def policy_entry(means: Sequence[Means], study: Study, share: float, gain_lower: float | None = None) -> dict[str, Any]:
    """`means` holds one policy's gain and then its added risks."""
    gain, *risks = (mean.entry(0, study.confidence) for mean in means[: 1 + len(study.adverse_events)])
    if gain_lower is not None:
        gain["lower"] = gain_lower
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


def fixed_entry(ledger: Ledger, treat: Floats, study: Study, instability: float = 0.0) -> dict[str, Any]:
    """For a policy that was not chosen on these scores; `treat` is one row of chances."""
    means = [ledger.means(row, treat.reshape(1, -1), instability) for row in ledger_rows(study)]
    return policy_entry(means, study, min(round(float(means[SHARE].estimate[0]), 12), 1.0))


def delivers(verdict: Verdict, study: Study) -> bool:
    return verdict == "certified" or (verdict == "no_demonstrated_benefit" and not study.require_benefit)


def message_of(verdict: Verdict, share: float, study: Study) -> str:
    limits = "the cap" if len(study.caps) == 1 and study.max_treated_share == 1 else "every limit"
    confidence = f"{100 * study.confidence:g}% confidence"
    if verdict == "nothing_certifiable":
        return f"The data cannot show that any rule that treats someone stays within {limits}. {KEEP_CURRENT_CARE}"
    rule = f"A rule that treats {share:.0%} of patients stays within {limits}"
    if verdict == "certified":
        return f"{rule} and does better than treating no one, each with {confidence}."
    doubt = f"{rule}, with {confidence}, but its gain could be zero."
    return f"{doubt} {KEEP_CURRENT_CARE if study.require_benefit else 'It is delivered as require_benefit is false.'}"
