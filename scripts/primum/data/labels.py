"""The labels in SAS, Stata and SPSS files: for the report, and for new patients whose file has other codes."""

from collections.abc import Iterable
from dataclasses import replace

from primum.data.cells import YES_NO, level_key
from primum.data.columns import Column, Columns
from primum.data.encoding import Codes, Input
from primum.study.errors import StudyError
from primum.study.settings import Label
from primum.study.sizes import MAX_LEVELS
from primum.study.wording import quote


def file_labels(columns: Columns) -> dict[str, Label]:
    """What the file calls these columns and their codes. Pass no identifier, whose labels may be patients' names."""
    labels = {}
    for name, column in columns.items():
        # Levels are already named by their labels, and a label that is also a code would be translated twice.
        distinct = not any(level_key(label) in column.labels for label in column.labels.values())
        levels = dict(column.labels) if distinct and len(column.labels) <= MAX_LEVELS else {}
        if column.title or levels:
            labels[name] = Label(name=column.title, levels=levels)
    return labels


def codes_of(column: Column, levels: Iterable[str]) -> Codes:
    """The file's codes for these levels."""
    keys = set(map(level_key, levels))
    return tuple((code, label) for code, label in column.labels.items() if level_key(label) in keys)


def yes_no_codes(column: Column) -> Codes:
    """The file's codes for yes and no, unless they are 1 and 0 and so speak for themselves."""
    codes = codes_of(column, YES_NO)
    return () if all(YES_NO.get(code) == YES_NO[level_key(label)] for code, label in codes) else codes


def in_words(column: Column, codes: Codes) -> Column:
    """New patients' yes/no column with `yes` and `no` for the study's codes. Any other cell stays as it is."""
    if not codes or column.labels:
        return column
    values = as_in_study(column, Input(column=column.name, kind="yes_no", features=(), codes=codes)).yes_no
    cells = column.series.astype("string[pyarrow]")
    return replace(column, series=cells.mask(values == 1, "yes").mask(values == 0, "no"))


def as_in_study(column: Column, item: Input) -> Column:
    """New patients' levels, named as the study's were, whichever of the two files has labels.

    Bare numbers are the study's codes, unless they can only be its levels. If they could be either, they are refused.
    """
    known = set(YES_NO) if item.kind == "yes_no" else set(map(level_key, item.levels))
    if column.labels:
        by_code = item.kind == "text" and not item.codes and known.isdisjoint(map(level_key, column.labels.values()))
        return column.relabelled({}) if by_code else column
    codes = dict(item.codes)
    if not codes:
        return column
    found = set(column.take(~column.blank).levels.keys)
    clashes = sorted(key for key in found & known & set(codes) if _meaning(codes[key], item) != _meaning(key, item))
    only_codes = found & set(codes) - known
    only_levels = {key for key in found & known - set(codes) if key.isdigit()}
    if clashes and bool(only_codes) == bool(only_levels):
        rows = column.among(clashes[:1])
        raise StudyError(
            f"Column {quote(column.name)} has {column.example(rows)}, which the study's file used as the code for "
            f"{quote(codes[clashes[0]])}. It could mean that or itself. "
            + ("Write yes or no." if item.kind == "yes_no" else "Give a file that has the labels, as the study's did.")
        )
    return column if only_levels and clashes else column.relabelled(codes)


def _meaning(level: str, item: Input) -> str | float:
    key = level_key(level)
    return YES_NO.get(key, key) if item.kind == "yes_no" else key
