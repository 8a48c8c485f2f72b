"""One column of a table, read as numbers, yes/no or levels."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from re import findall, fullmatch

import numpy as np
import pandas as pd
import pyarrow as pa

from primum.data.arrays import Bools, Floats, Ints
from primum.data.cells import BLANK_WORDS, NUMBER, T_OR_F, YES_NO, as_text, level_key, parse_numbers
from primum.study.errors import StudyError
from primum.study.sizes import LARGEST_NUMBER
from primum.study.wording import counted, listing, quote, tidy

ALLELES = r"([a-z])/?\1"  # AA, Aa and aa are three genotypes


@dataclass(frozen=True)
class Levels:
    """A column's distinct values, in the order of their keys."""

    keys: list[str]
    labels: list[str]  # the commonest spelling of each
    counts: Ints
    codes: Ints  # each row's level, or -1 for an empty cell

    def spread(self, values: Sequence[float], empty: float) -> Floats:
        """One value for each level, as one for each row."""
        return np.array([*values, empty], dtype=np.float64)[self.codes]


@dataclass(frozen=True, eq=False, repr=False)
class Column:
    """One column's cells. Typed values and the same values as text read alike."""

    name: str
    series: pd.Series
    rows: Ints
    labels: Mapping[str, str] = field(default_factory=dict)  # by code
    title: str | None = None
    keep_case: bool = False

    def __len__(self) -> int:
        return len(self.series)

    @property
    def typed(self) -> bool:
        return self.series.dtype.kind in "biuf"

    def take(self, keep: Bools) -> "Column":
        return self if keep.all() else replace(self, series=self.series[keep], rows=self.rows[keep])

    def only(self, keep: Bools) -> "Column":
        """The column with all other cells made blank."""
        return self if keep.all() else replace(self, series=self.series.where(keep))

    def relabelled(self, labels: Mapping[str, str]) -> "Column":
        return replace(self, labels=labels)

    def with_case(self) -> "Column":
        """The column with `Aa` and `aa` as two levels."""
        return replace(self, keep_case=True)

    def without(self, codes: Sequence[str]) -> "Column":
        return self.only(~self.among(codes)) if codes else self

    @cached_property
    def text(self) -> pa.ChunkedArray:
        """The cells as text, with null for a true blank."""
        return as_text(self.series)

    @cached_property
    def _parsed(self) -> tuple[Floats, Bools]:
        if not self.typed:
            return parse_numbers(self.text)
        numbers = self.series.to_numpy(dtype=np.float64, na_value=np.nan)
        return numbers, np.isnan(numbers)

    @property
    def numbers(self) -> Floats:
        """NaN where a cell is blank or is not a number."""
        return self._parsed[0]

    @property
    def amounts(self) -> Floats:
        """The numbers or, where doses of 0, 5 and 50 were saved as labels of the codes 1, 2 and 3, the labels."""
        if self.fully_labelled and all(fullmatch(NUMBER, key) for key in self.levels.keys):
            return self.levels.spread([float(key) for key in self.levels.keys], math.nan)
        return self.numbers

    @property
    def blank(self) -> Bools:
        return self._parsed[1]

    @property
    def words(self) -> Bools:
        """The cells that are neither blank nor a number."""
        return np.asarray(np.isnan(self.numbers) & ~self.blank)

    @cached_property
    def levels(self) -> Levels:
        codes, distinct = pd.factorize(self.series)
        spellings = [tidy(text) for text in as_text(pd.Series(distinct)).fill_null("").to_pylist()]
        spellings = [self.labels.get(level_key(text), text) for text in spellings] if self.labels else spellings
        keys = [level_key(text, keep_case=self.keep_case) for text in spellings]
        ordered = sorted(set(keys) - {""})
        place = {key: index for index, key in enumerate(ordered)}
        counts = np.bincount(codes + 1, minlength=len(keys) + 1)[1:].tolist()
        label = {key: text for _, text, key in sorted(zip(counts, spellings, keys, strict=True))}
        merged = np.array([*(place.get(key, -1) for key in keys), -1])[codes]
        totals = np.bincount(merged + 1, minlength=len(ordered) + 1)[1:]
        return Levels(ordered, [label[key] for key in ordered], totals, merged)

    @cached_property
    def labelled_numbers(self) -> dict[float, str]:
        return {float(code): label for code, label in self.labels.items() if fullmatch(NUMBER, code)}

    @cached_property
    def fully_labelled(self) -> bool:
        """Labels on every code make categories. Labels on the ends of a scale do not."""
        return bool(self.labels) and all(level_key(code) in self.labels for code in self.series[~self.blank].unique())

    @cached_property
    def genotypes(self) -> list[str]:
        """The levels that are pairs of alleles, if ignoring case would merge `Aa` with another of them."""
        pairs = [level for level in self.with_case().levels.labels if fullmatch(ALLELES, level.casefold())]
        mixed = {level.casefold() for level in pairs if level[0] != level[-1]}
        return pairs if sum(level.casefold() in mixed for level in pairs) > len(mixed) else []

    def has_more_levels_than(self, limit: int) -> bool:
        """A quick test, which spares naming each value of a measurement. Spellings count separately."""
        return self.series.iloc[: 4 * limit].nunique() > limit or self.series.nunique() > limit

    @cached_property
    def yes_no(self) -> Floats:
        """1 for yes, 0 for no, and NaN for anything else."""
        keys = self.levels.keys
        meaning = T_OR_F if set(keys) <= {*T_OR_F, *BLANK_WORDS} else YES_NO
        if "2" in keys and "0" not in keys:  # among 1 and 2, either may be yes
            meaning = meaning | {"1": math.nan}
        values = self.levels.spread([meaning.get(key, math.nan) for key in keys], math.nan)
        if self.labels and np.isnan(values).all() and np.isin(self.numbers[~self.blank], (0, 1)).all():
            return self.numbers
        return values

    @property
    def is_yes_no(self) -> bool:
        return not self.has_more_levels_than(50) and bool((np.isnan(self.yes_no) == self.blank).all())

    def among(self, wanted: Iterable[str]) -> Bools:
        """The rows that have one of these levels, each given as a value, as its label or as `code 3`."""
        wanted = list(wanted)
        keys = {level_key(level) for level in wanted}
        if not self.keep_case and any(fullmatch(ALLELES, key) for key in keys) and self.genotypes:
            return self.with_case().among(wanted)
        numbers = [float(key) for key in keys if fullmatch(NUMBER, key)]
        if self.labels:
            self._refuse_code_or_label(numbers)
            numbers += [code for code in self.labelled_numbers if f"code {level_key(code)}" in keys]
        found = np.isin(self.numbers, numbers)
        if fractions := [number for number in numbers if number % 1]:  # -9.9 may once have been in single precision
            found |= np.isclose(self.numbers[:, None], fractions, rtol=1e-7, atol=0).any(axis=1)
        named = np.isnan(self.numbers) | bool(self.labels)  # a measurement's many numbers need no names
        levels = self.take(named).levels
        spelt = {level_key(level, keep_case=self.keep_case) for level in wanted}
        found[named] |= levels.spread([key in spelt for key in levels.keys], False) > 0
        if not self.labels and keys & set(YES_NO) and self.is_yes_no:
            found |= np.isin(self.yes_no, [YES_NO[key] for key in keys & set(YES_NO)])
        return found

    def _refuse_code_or_label(self, numbers: Sequence[float]) -> None:
        """Where grades 0 to 4 have the codes 1 to 5, a 3 names two of them."""
        shown = {code: findall(r"-?\d+(?:\.\d+)?", label) for code, label in self.labelled_numbers.items()}
        grade = {code: float(found[0]) for code, found in shown.items() if len(found) == 1}
        for code, number in grade.items():
            if number in numbers and number in shown and grade.get(number) != number:
                raise StudyError(
                    f"In column {quote(self.name)}, {number:g} is both a code and in a label. "
                    f"Write 'code {level_key(code)}' for the label {quote(self.labelled_numbers[code])}, "
                    f"or 'code {number:g}' for the label {quote(self.labelled_numbers[number])}."
                )

    def example(self, faulty: Bools) -> str:
        """Where a fault is, for a message: `'<5' in row 12 (3 rows in all)`."""
        first, count = int(np.argmax(faulty)), int(faulty.sum())
        cell = "a blank" if self.blank[first] else quote(as_text(self.series.iloc[[first]])[0].as_py())
        if label := self.labelled_numbers.get(self.numbers[first]):
            cell += f", labelled {quote(label)},"
        return f"{cell} in row {self.rows[first] + 1}" + (f" ({counted(count, 'row')} in all)" if count > 1 else "")

    def whereabouts(self, faulty: Bools) -> str:
        """Where a fault is, without the cell, which may identify a patient: `3 rows, first in row 12`."""
        return f"{counted(int(faulty.sum()), 'row')}, first in row {self.rows[faulty][0] + 1}"

    def as_numbers(self, advice: str = "") -> Floats:
        """The amounts of a column that may hold nothing else but blanks."""
        if (words := self.words).any():
            raise StudyError(f"Column {quote(self.name)} should hold numbers, but has {self.example(words)}.{advice}")
        return self.amounts

    def as_finite_numbers(self, advice: str = "") -> Floats:
        numbers = self.as_numbers(advice)
        if (infinite := np.abs(numbers) > LARGEST_NUMBER).any():
            raise StudyError(f"Column {quote(self.name)} has an infinite value: {self.example(infinite)}.")
        return numbers

    def as_yes_no(self, advice: str = "") -> Floats:
        if (other := np.isnan(self.yes_no) & ~self.blank).any():
            found = listing(self.take(other).levels.labels)
            raise StudyError(
                f"Column {quote(self.name)} should hold yes/no or 1/0, but has {found}, "
                f"first in row {self.rows[other][0] + 1}.{advice}"
            )
        return self.yes_no


Columns = Mapping[str, Column]  # by the study's name for each
