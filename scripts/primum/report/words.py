"""Numbers and effects as a clinician reads them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from primum.study.settings import AMONG_TREATED

PER = 1000  # risks are counted per this many patients


def number(value: float, digits: int = 3) -> str:
    """At least this many significant digits, with a true minus sign."""
    if value == 0:
        return "0"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    text = f"{value:,.{max(decimals, 0)}f}" if -9 <= decimals <= 8 else f"{value:.{digits}g}"
    return text.replace("-", "−")


def exact(value: float) -> str:
    """A setting or a cut point, with no padding."""
    return f"{value + 0.0:,.15g}".replace("-", "−")


def count(value: float) -> str:
    return f"{value:,.0f}"


def significant(value: float, digits: int = 2) -> float:
    return float(f"{value:.{digits}g}")


def percent(share: float) -> str:
    """Never 0% or 100% unless it is."""
    if 1e-9 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def joined(items: Iterable[str], most: int = 8, last: str = "and") -> str:
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} others"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def roughly(share: float) -> str:
    """To open a sentence."""
    parts = {1 / 4: "a quarter", 1 / 3: "a third", 1 / 2: "half", 2 / 3: "two thirds", 3 / 4: "three quarters"}
    near = min(parts, key=lambda part: abs(part - share))
    return f"About {parts[near]}" if abs(near - share) <= 0.035 else percent(share).capitalize()


def capital(text: str) -> str:
    """Leaves names such as pH, cd40 and amh_ng_ml as they are."""
    first = text.split(" ", 1)[0]
    return text[:1].upper() + text[1:] if first.islower() and not any(mark in "_0123456789" for mark in first) else text


@dataclass(frozen=True)
class Scale:
    """How to word the effects on one endpoint. They come as the summary gives them: a gain, or an added risk."""

    key: str  # its name in the summary
    name: str
    kind: Literal["risk", "number", "time"] = "risk"
    sign: int = 1  # −1 where a gain is a fall in the endpoint
    cap: float | None = None  # only a harm has one
    unit: str = ""  # of a number or a time
    period: str = ""  # the horizon, as in "60 months"
    among: str | None = None

    @property
    def is_harm(self) -> bool:
        return self.cap is not None

    @property
    def factor(self) -> int:
        return PER if self.kind == "risk" else 1

    @property
    def title(self) -> str:
        return f"time {'lost to' if self.is_harm else 'before'} {self.name}" if self.kind == "time" else self.name

    @property
    def per(self) -> str:
        """Whom, and how long, an effect is counted over."""
        who = {None: "patients", AMONG_TREATED: "treated"}.get(self.among, f"patients with {self.among}")
        if self.kind == "risk":
            return f"per 1,000 {who}" + (f", by {self.period}" if self.period else "")
        return ("mean" if self.among is None else f"mean of {who}") + (f", over {self.period}" if self.period else "")

    @property
    def axis(self) -> str:
        change = f"{self.direction(1)} per 1,000" if self.kind == "risk" else f"{self.unit} {self.direction(1)}"
        return capital(f"{self.title}: {change.strip()}")

    @property
    def limit(self) -> str:
        return exact(self.factor * (self.cap or 0))

    def size(self, effect: float) -> str:
        size = abs(effect) * self.factor
        if self.kind == "number":
            return number(size, 3 if size >= 1 else 2)
        return f"{size:,.1f}" if 0.1 <= size < 100 else number(size, 3 if size >= 0.1 else 2)

    def direction(self, effect: float) -> str:
        falls, rises = {"risk": ("fewer", "more"), "number": ("lower", "higher"), "time": ("less", "more")}[self.kind]
        return rises if effect * self.sign > 0 else falls

    def change(self, effect: float) -> str:
        words = self.size(effect), self.unit, self.direction(effect)
        return " ".join(filter(None, words)) if effect else "no change"

    @property
    def cautious(self) -> str:
        """The bound that carries the promise."""
        return "upper" if self.is_harm else "lower"

    def bound(self, effect: float) -> str:
        """The cautious bound in words."""
        change = replace(self, unit="").change(effect)
        if self.is_harm:
            return f"at most {change}" if effect >= 0 else f"at least {change}"
        return f"at least {change}" if effect > 0 else f"could be {change}"

    def span(self, low: float, high: float) -> str:
        bare = replace(self, unit="")
        if low * high <= 0:
            return f"{bare.change(low)} to {bare.change(high)}"
        near, far = sorted([low, high], key=abs)
        return f"{self.size(near)} to {bare.change(far)}"

    def of(self, entry: Mapping[str, Any]) -> Mapping[str, float]:
        """This endpoint's estimate, in a policy's entry of the summary."""
        return entry["added_risk"][self.key] if self.is_harm else entry["gain"]
