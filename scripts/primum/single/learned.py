"""One learned policy with its own verdict, whether or not it is then delivered."""

from dataclasses import dataclass
from typing import Any

from primum.certify import Verdict
from primum.single.policy import MINUS_ONE, NO_ONE, Score
from primum.study import Study
from primum.summary import KEEP_CURRENT_CARE, delivers


@dataclass(frozen=True)
class Learned:
    verdict: Verdict
    entry: dict[str, Any] | None = None  # its place in the summary, unless nothing is certifiable
    score: Score = MINUS_ONE
    threshold: float = NO_ONE
    beta: float = 0.0
    tree: dict[str, Any] | None = None

    def entries(self, name: str, withheld_name: str, no_one: dict[str, Any], study: Study) -> dict[str, Any]:
        if self.entry is None:
            return {name: no_one}
        return {name: self.entry} if delivers(self.verdict, study) else {name: no_one, withheld_name: self.entry}

    def message(self, study: Study) -> str:
        limits = "the cap" if len(study.caps) == 1 and study.max_treated_share == 1 else "every limit"
        confidence = f"{100 * study.confidence:g}% confidence"
        if self.entry is None:
            return f"The data cannot show that any rule that treats someone stays within {limits}. {KEEP_CURRENT_CARE}"
        rule = f"A rule that treats {100 * self.entry['treated_share']:.3g}% of patients stays within {limits}"
        if self.verdict == "certified":
            return f"{rule} and does better than treating no one, each with {confidence}."
        ending = KEEP_CURRENT_CARE if study.require_benefit else "It is delivered, since `require_benefit` is false."
        return f"{rule}, with {confidence}, but its gain could be zero. {ending}"
