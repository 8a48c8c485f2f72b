"""What would turn a withheld recommendation into a certified one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from primum.report.words import significant

POWER = 0.84  # the normal quantile for 80% power
HOPELESS = 50  # times the present study
LEAST_GROWTH = 1.25

Entry = Mapping[str, Any]


@dataclass(frozen=True)
class NextStudy:
    patients: int | None  # in all, for a study that would probably certify a rule
    wider_caps: dict[str, float]  # those that would admit a rule with a demonstrated gain
    wider_budget: float | None


def next_study(summary: Entry, budget: float) -> NextStudy:
    """`budget` is that on all arms together."""
    path, caps, patients = summary["path"], summary["caps"], summary["rows"]["used"]
    withheld = summary["policies"].get("candidate")
    growth = growth_to_certify(path, caps, budget) if withheld is None else growth_to_show(withheld["gain"])
    if not summary["budgets"]:  # one arm for everyone may be nearer to passing
        growth = min([growth, *(growth_to_certify([arm], caps, budget) for arm in summary["arms"].values())])
    needed = round(significant(patients * max(growth, LEAST_GROWTH))) if growth <= HOPELESS else None
    for stop, candidate in enumerate(path, start=1):
        # A margin beyond the one-sided bound stands in for the allowance for having chosen.
        if not candidate["passed"] and candidate["gain"]["lower"] > candidate["gain"]["se"] / 2:
            reached = {name: max(c["added_risk"][name]["upper"] for c in path[:stop]) for name in caps}
            wider = {name: significant(1.05 * risk) for name, risk in reached.items() if risk > caps[name]}
            share = candidate["treated_share"]
            return NextStudy(needed, wider, min(significant(1.05 * share), 1.0) if share > budget else None)
    return NextStudy(needed, {}, None)


def growth_to_clear(distance: float, margin: float, se: float) -> float:
    """The factor on the study's size that brings a bound, `margin` from its estimate, inside `distance`."""
    return ((margin + POWER * se) / distance) ** 2 if distance > 0 else inf


def growth_to_show(gain: Entry) -> float:
    return growth_to_clear(gain["estimate"], gain["estimate"] - gain["lower"], gain["se"])


def growth_to_certify(path: Sequence[Entry], caps: Mapping[str, float], budget: float) -> float:
    """A candidate is reached only through those before it."""
    best, to_reach = inf, 0.0
    for candidate in (c for c in path if 0 < c["treated_share"] <= budget):
        for name, risk in candidate["added_risk"].items():
            room, margin = caps[name] - risk["estimate"], risk["upper"] - risk["estimate"]
            to_reach = max(to_reach, growth_to_clear(room, margin, risk["se"]))
        best = min(best, max(to_reach, growth_to_show(candidate["gain"])))
    return best
