"""Numbers and effects as a clinician reads them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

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


def joined(items: Iterable[str], most: int = 8) -> str:
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


@dataclass(frozen=True)
class Scale:
    """How to word the effects on one endpoint. They come as the summary gives them: a gain, or an added risk."""

    name: str
    yes_no: bool = True
    sign: int = 1  # −1 where a gain is a fall in the endpoint
    is_harm: bool = False

    @property
    def factor(self) -> int:
        return PER if self.yes_no else 1

    @property
    def unit(self) -> str:
        return "per 1,000 patients" if self.yes_no else "on average over all patients"

    @property
    def unit_treated(self) -> str:
        return "per 1,000 treated" if self.yes_no else "on average among the treated"

    @property
    def axis(self) -> str:
        if self.is_harm:
            return f"Added {self.name} per 1,000 patients"
        if self.yes_no:
            return f"Gain: {self.direction(1)} with {self.name} per 1,000"
        return f"Gain: mean {'rise' if self.sign > 0 else 'fall'} in {self.name}"

    def size(self, effect: float) -> str:
        size = abs(effect) * self.factor
        return f"{size:,.1f}" if self.yes_no and 0.1 <= size < 100 else number(size, 3 if size >= 0.1 else 2)

    def signed(self, effect: float) -> str:
        return ("−" if effect < 0 else "") + self.size(effect)

    def direction(self, effect: float) -> str:
        falls, rises = ("fewer", "more") if self.yes_no else ("lower", "higher")
        return rises if effect * self.sign > 0 else falls

    def change(self, effect: float) -> str:
        return f"{self.size(effect)} {self.direction(effect)}" if effect else "no change"

    @property
    def cautious(self) -> str:
        """The bound that carries the promise."""
        return "upper" if self.is_harm else "lower"

    def bound(self, effect: float) -> str:
        """The cautious bound in words."""
        if self.is_harm:
            return f"at most {self.change(effect)}" if effect >= 0 else f"at least {self.change(effect)}"
        return f"at least {self.change(effect)}" if effect > 0 else f"could be {self.change(effect)}"

    def span(self, low: float, high: float) -> str:
        if low * high <= 0:
            return f"{self.change(low)} to {self.change(high)}"
        near, far = sorted([low, high], key=abs)
        return f"{self.size(near)} to {self.change(far)}"
