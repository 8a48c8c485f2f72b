"""Terms as plain data: products of encoded features, which a policy file can carry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Literal

import numpy as np

from primum.arrays import Floats
from primum.encoding import Feature, Input
from primum.errors import StudyError
from primum.smart.syntax import Part, Product

MOST_TERMS = 2000

History = Mapping[Feature, Floats]


@dataclass(frozen=True)
class Factor:
    feature: Feature
    operation: Literal["value", "power", "log", "above"] = "value"
    constant: float = 0.0

    @property
    def label(self) -> str:
        name = self.feature.column
        if self.feature.kind == "blank":
            return f"[{name} is blank]"
        if self.feature.level is not None:
            return f"[{name} is {self.feature.level}]"
        labels = {"power": f"{name}^{self.constant:g}", "log": f"log({name})", "above": f"[{name} > {self.constant:g}]"}
        return labels.get(self.operation, name)

    def values(self, history: History) -> Floats:
        """NaN where the logarithm does not exist."""
        x = history[self.feature]
        if self.operation == "power":
            return np.asarray(x**self.constant)
        if self.operation == "log":
            return np.log(np.where(x > 0, x, np.nan))
        return (x > self.constant).astype(float) if self.operation == "above" else x


Term = tuple[Factor, ...]


def label_of(term: Term) -> str:
    return " × ".join(factor.label for factor in term)


def term_values(terms: Sequence[Term], history: History, rows: int) -> Floats:
    """Patients by terms."""
    values = np.ones((rows, len(terms)), order="F")
    for column, term in zip(values.T, terms, strict=True):
        for factor in term:
            column *= factor.values(history)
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
