"""How users' columns become numbers. Plain data, so that `policy.json` can carry it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from primum.data.arrays import Floats

Codes = tuple[tuple[str, str], ...]  # each code and its label


@dataclass(frozen=True, kw_only=True)
class Feature:
    """One column of the encoded matrix."""

    column: str  # the user's column that it comes from
    kind: Literal["number", "level", "blank"]  # the value itself, or 0/1 for one level, or for being blank
    level: str | None = None  # "yes" in a yes/no column


@dataclass(frozen=True, kw_only=True)
class Input:
    """One of the user's columns."""

    column: str
    kind: Literal["number", "yes_no", "text"]
    features: tuple[Feature, ...]
    fill: float = 0.0  # stands in for a blank number
    low: float = 0.0  # numbers from `low` to `high` are familiar; others are brought to the nearer end
    high: float = 1.0
    levels: tuple[str, ...] = ()  # the familiar ones, commonest first
    missing: tuple[str, ...] = ()  # codes that mean blank
    codes: Codes = ()  # where the study's file had labels
    keep_case: bool = False  # whether levels differ by their case alone

    @property
    def contrasts(self) -> tuple[Feature, ...]:
        """The features without that of the commonest level, for a model that has an intercept and no penalty."""
        return tuple(feature for feature in self.features if (feature.level,) != self.levels[:1])


@dataclass(frozen=True)
class Encoding:
    inputs: tuple[Input, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(item.column for item in self.inputs)

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for item in self.inputs for feature in item.features)

    def only(self, columns: Iterable[str]) -> "Encoding":
        """The encoding of these columns alone, in the present order."""
        wanted = set(columns)
        return Encoding(tuple(item for item in self.inputs if item.column in wanted))

    def positions(self, columns: Iterable[str]) -> list[int]:
        """Where the features of these columns stand in the encoded matrix."""
        wanted = set(columns)
        return [index for index, feature in enumerate(self.features) if feature.column in wanted]

    def blocks(self, x: Floats) -> Iterator[tuple[Input, Floats]]:
        """Each input, with a view of its features in the encoded matrix."""
        start = 0
        for item in self.inputs:
            yield item, x[:, start : start + len(item.features)]
            start += len(item.features)
