"""The standardised terms of one stage's effect model or rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.encoding import Input
from primum.policies.terms import History, Term, expand, label_of, term_values
from primum.study.errors import StudyError
from primum.study.syntax import parse_terms

FEWEST_DIFFERENT = 5  # patients; an effect that rests on fewer has no honest standard error
ALIASED = 1e-10  # the share of a term's variance that the earlier terms must leave unexplained


@dataclass(frozen=True)
class Basis:
    terms: tuple[Term, ...]
    centre: Floats
    scale: Floats
    z: Floats  # patients by (1, standardised terms); all zero for those not randomised
    dropped: tuple[str, ...]  # entries that add nothing among those randomised

    @property
    def columns(self) -> set[str]:
        return {factor.feature.column for term in self.terms for factor in term}

    @property
    def to_user_units(self) -> Floats:
        """The matrix that turns coefficients on `z` into an intercept and coefficients on the terms."""
        matrix = np.diag(np.append(1, 1 / self.scale))
        matrix[0, 1:] = -self.centre / self.scale
        return matrix


def build_basis(
    entries: Sequence[str], known: Sequence[str], inputs: Mapping[str, Input], history: History, randomised: Bools
) -> Basis:
    owners: dict[Term, str] = {}
    for entry in entries:
        try:
            for parts in parse_terms(entry, known):
                owners |= {term: entry for term in expand(parts, inputs) if term not in owners}
        except StudyError as error:
            raise StudyError(f"{entry!r}: {error}") from error
    terms = list(owners)
    values = term_values(terms, history, len(randomised))[randomised]
    for term, column in zip(terms, values.T, strict=True):
        if not np.isfinite(column).all():
            raise StudyError(f"{label_of(term)} does not exist for every patient; a logarithm needs positive values.")

    centre, scale = values.mean(axis=0), values.std(axis=0)
    varies = (values != np.median(values, axis=0)).sum(axis=0) >= FEWEST_DIFFERENT
    values = (values - centre) / np.where(varies, scale, np.inf)
    kept = independent_columns(values.T @ values / len(values))
    z = np.zeros((len(randomised), len(kept) + 1))
    z[randomised, 0], z[randomised, 1:] = 1, values[:, kept]
    used = {owners[terms[index]] for index in kept}
    dropped = tuple(entry for entry in entries if entry not in used)
    return Basis(tuple(terms[index] for index in kept), centre[kept], scale[kept], z, dropped)


def independent_columns(correlation: Floats) -> list[int]:
    """The columns that no earlier ones explain. Pivoting would be free to drop an earlier one instead."""
    kept, left = [], correlation.copy()
    for index in range(len(left)):
        if left[index, index] > ALIASED:
            kept.append(index)
            left[index:, index:] -= np.outer(left[index:, index], left[index, index:] / left[index, index])
    return kept
