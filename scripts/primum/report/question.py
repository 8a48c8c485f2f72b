"""What a study asked, in words: its treatments, its outcome and its limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from primum.report.names import Names
from primum.report.words import Scale, exact, joined, percent
from primum.study.settings import Treatment

TIME_UNITS = "hours", "days", "weeks", "months", "years"


@dataclass(frozen=True)
class Question:
    treatments: tuple[str, ...]
    arms: tuple[tuple[str, ...], ...]  # at each stage, from the control
    gain: Scale
    harms: tuple[Scale, ...]
    budgets: dict[str | None, float]  # by the arm's name in the study; None counts every arm but the control
    arm_words: dict[str, str]  # by that name, which may stand for a treatment at each of several stages
    confidence: float

    @staticmethod
    def of(summary: Mapping[str, Any], treatments: Sequence[Treatment], names: Names) -> "Question":
        outcome, *events = summary["endpoints"]
        arms = tuple(words_for_arms(treatment, names) for treatment in treatments)
        words: dict[str, list[str]] = {}
        for treatment, texts in zip(treatments, arms, strict=True):
            for name, text in zip(treatment.names[1:], texts[1:], strict=True):
                words.setdefault(name, []).append(text)
        return Question(
            treatments=tuple(names.column(treatment.column) for treatment in treatments),
            arms=arms,
            gain=scale_of(outcome, names, sign=1 if summary["outcome"]["goal"] == "maximize" else -1),
            harms=tuple(scale_of(event, names, cap=summary["caps"][event["name"]]) for event in events),
            budgets={budget["arm"]: budget["share"] for budget in summary["budgets"]},
            arm_words={name: joined(dict.fromkeys(texts), last="or") for name, texts in words.items()},
            confidence=summary["confidence"],
        )

    @property
    def scales(self) -> tuple[Scale, ...]:
        return (self.gain, *self.harms)

    def in_turn(self, arm: int) -> str:
        """This arm at each decision that has it, and otherwise the control."""
        arms = [arms[arm if arm < len(arms) else 0] for arms in self.arms]
        return arms[0] + " throughout" * (len(arms) > 1) if len(set(arms)) == 1 else ", then ".join(arms)

    @property
    def control(self) -> str:
        return self.in_turn(0)

    @property
    def against(self) -> str:
        """What every effect is measured against."""
        return f"giving everyone {self.control}"

    @property
    def fixed(self) -> list[str]:
        """The policies of the summary's `arms`."""
        return [self.in_turn(arm) for arm in range(1, max(map(len, self.arms)))]

    @property
    def level(self) -> str:
        return f"{exact(100 * self.confidence)}%"

    @property
    def limits(self) -> str:
        """Empty if there are none."""
        limits = []
        if self.harms:
            limits.append(f"the cap{'s' * (len(self.harms) > 1)} on {joined((harm.name for harm in self.harms), 3)}")
        if self.budgets:
            limits.append(f"the budget{'s' * (len(self.budgets) > 1)}")
        return joined(limits)

    def given(self, entry: Mapping[str, Any]) -> dict[str, float]:
        """The share who get each arm but the control at the first decision, if any do."""
        shares = zip(self.arms[0][1:], entry["arm_shares"].values(), strict=True)
        return {arm: share for arm, share in shares if share > 1e-9}

    def shares(self, entry: Mapping[str, Any]) -> str:
        if len(self.arms) > 1 or len(self.arms[0]) == 2 or "arm_shares" not in entry:
            return f"treats {percent(entry['treated_share'])}"
        return ", ".join(f"{arm} for {percent(share)}" for arm, share in self.given(entry).items())

    def over_budget(self, entry: Mapping[str, Any]) -> bool:
        """A budget counts all decisions together, so any one may break it. A regime's entry gives no arm's share."""
        by_stage = entry.get("stage_arm_shares", [entry.get("arm_shares", {})])
        shares: list[Mapping[str | None, float]] = [{None: entry["treated_share"]}, *by_stage]
        return any(of.get(arm, 0) > most for of in shares for arm, most in self.budgets.items())

    def breach(self, entry: Mapping[str, Any]) -> str:
        """What stands against a policy, if anything does, in words that can follow its name."""
        if self.over_budget(entry):
            return "is over the budget"
        one = len(self.harms) == 1
        if any(harm.of(entry)["estimate"] > (harm.cap or 0) for harm in self.harms):
            return "is over the cap" if one else "is over a cap"
        if any(harm.of(entry)["upper"] > (harm.cap or 0) for harm in self.harms):
            return "is not shown to keep the cap" if one else "is not shown to keep every cap"
        return ""


def words_for_arms(treatment: Treatment, names: Names) -> tuple[str, ...]:
    words = tuple(names.arm(treatment.column, arm) for arm in treatment.arms)
    return words if len(set(words)) == len(words) else tuple(f"{treatment.column} = {n}" for n in treatment.names)


def scale_of(endpoint: Mapping[str, Any], names: Names, sign: int = 1, cap: float | None = None) -> Scale:
    key, unit, period = endpoint["name"], names.unit(endpoint["name"]), ""
    if endpoint["kind"] == "time":
        clock = endpoint["time"]
        unit = names.unit(clock) or next((word for word in TIME_UNITS if word in names.column(clock).casefold()), "")
        unit = unit or "time units"
        period = f"{exact(endpoint['horizon'])} {unit}"
    if endpoint["kind"] == "yes_no" or (period and endpoint["measure"] == "risk"):
        return Scale(key, names.column(key), "risk", sign, cap, "", period, endpoint["among"])
    return Scale(key, names.column(key), "time" if period else "number", sign, cap, unit, period, endpoint["among"])
