"""One learned policy with its own verdict, whether or not it is then delivered."""

from dataclasses import dataclass
from typing import Any

from primum.certify import Verdict
from primum.single.policy import MINUS_ONE, NO_ONE, Score


@dataclass(frozen=True)
class Learned:
    verdict: Verdict
    entry: dict[str, Any] | None = None  # its place in the summary, unless nothing is certifiable
    score: Score = MINUS_ONE
    threshold: float = NO_ONE
    beta: float = 0.0
    tree: dict[str, Any] | None = None
