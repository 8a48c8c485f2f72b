"""Terms as plain data: products of encoded features, which a policy file can carry."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Literal

import numpy as np
from msgspec import Struct

from primum.data.arrays import Floats
from primum.data.encoding import Feature, Input
from primum.data.history import History
from primum.study.errors import StudyError
from primum.study.syntax import Part, Product

MOST_TERMS = 2000


@dataclass(frozen=True)
class Factor:
    feature: Feature
    operation: Literal["value", "power", "log", "above", "excess"] = "value"
    constant: float = 0.0

    @property
    def label(self) -> str:
        name = self.feature.column
        if self.feature.kind == "blank":
            return f"[{name} is blank]"
        if self.feature.level is not None:
            return f"[{name} is {self.feature.level}]"
        if self.operation == "excess":
            return f"max({name} {'+' if self.constant < 0 else '−'} {abs(self.constant):.15g}, 0)"
        labels = {
            "power": f"{name}^{self.constant:g}",
            "log": f"log({name})",
            "above": f"[{name} > {self.constant:.15g}]",
        }
        return labels.get(self.operation, name)

    def values(self, history: History) -> Floats:
        """NaN where the logarithm does not exist."""
        x = history[self.feature]
        if self.operation == "power":
            return np.asarray(x**self.constant)
        if self.operation == "log":
            return np.log(np.where(x > 0, x, np.nan))
        if self.operation == "excess":
            return np.maximum(x - self.constant, 0)
        return (x > self.constant).astype(float) if self.operation == "above" else x


Term = tuple[Factor, ...]


def label_of(term: Term) -> str:
    return " × ".join(factor.label for factor in term)


class Terms(Struct, frozen=True, tag="terms"):
    """The basis of a linear rule: the constant 1, then each term in the user's units."""

    terms: tuple[Term, ...] = ()

    def __len__(self) -> int:
        return 1 + len(self.terms)

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(dict.fromkeys(factor.feature for term in self.terms for factor in term))

    def values(self, history: History) -> Floats:
        """Functions by patients."""
        values = np.ones((len(self), len(history)))
        for of_term, term in zip(values[1:], self.terms, strict=True):
            for factor in term:
                of_term *= factor.values(history)
        return values


def expand(parts: Product, inputs: Mapping[str, Input]) -> list[Term]:
    """One term for each combination of the parts' features. A column that was ignored has none."""
    choices = [factors_of(part, inputs[part.column]) if part.column in inputs else [] for part in parts]
    if prod(map(len, choices)) > MOST_TERMS:
        raise StudyError(f"it stands for more than {MOST_TERMS} terms.")
    return list(product(*choices))


def factors_of(part: Part, source: Input) -> list[Factor]:
    if part.operation == "levels" and source.kind == "number":
        raise StudyError(f"{part.column!r} holds numbers; list it under `categorical`, or use I(x > value).")
    if part.operation == "value" or part.operation == "levels":
        return [Factor(feature) for feature in source.contrasts]
    if source.kind != "number":
        raise StudyError(f"{part.column!r} does not hold numbers.")
    return [
        Factor(feature) if feature.kind == "blank" else Factor(feature, part.operation, part.constant)
        for feature in source.features
    ]
