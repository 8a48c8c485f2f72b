"""A first study file for a table, as `primum init` writes it. It guesses no role: a wrong guess would run."""

import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from primum.data.columns import Column, Columns
from primum.data.covariates import fit_input
from primum.data.encoding import Input
from primum.data.frames import find_columns
from primum.study.errors import StudyError
from primum.study.study_file import ReadOptions
from primum.study.wording import Faults, listing, tidy

TEMPLATE = """\
# A Primum study. Fill in the empty keys, then run `primum check` on this file.
# Paths are relative to the working directory. For several decisions, see `stages` in the settings reference.
{files}

treatment:
  column:
  # A 0/1 or yes/no column needs no levels. `control` is the care given without this study.
  # treated: [LEVEL]
  # control: [LEVEL]
  # probability: 0.5    # of the treated arm, if it was randomised; otherwise it is estimated
  # arms: [LEVEL, LEVEL]  # in place of `treated`, to choose among several
{arms}
outcome:
  column:
  goal:                 # maximize or minimize
  # event: [CODE]       # the codes that count, for a coded outcome
  # missing: [CODE]     # the codes for unknown
{time}
adverse_events:
  - column:
    max_added_risk:     # 0.01 allows 10 more events per 1,000 patients
    # blank_means: no   # for a flag that is Y or blank

# Uncomment only what was known BEFORE treatment.
covariates:
{columns}

# id: COLUMN            # copied to the recommendations
# cluster: COLUMN       # such as the hospital
# weight: COLUMN
# categorical: [COLUMN] # covariates whose numbers are only codes
# rule_inputs: [COLUMN] # what the rule may look at; default: all covariates
"""
TIME = """\
  # For a time to an event, leave out `goal` and give:
  # time: COLUMN
  # horizon: TIME       # how far to look, in the units of `time`
  # event_is: bad       # or good
"""
ADAM_TIME = """\
  # AVAL and CNSR look like a time to an event. For that, replace `column` and `goal` with:
  # column: CNSR
  # event: [0]
  # time: AVAL
  # horizon: TIME       # how far to look, in the units of AVAL
  # event_is: bad       # or good
"""
TREATMENT_NAME = re.compile(r"(.*[\W_])?(arms?|dose|group|treat\w*|trt\w*|rx\w*)([\W_].*)?", re.IGNORECASE)
FEW_VALUES = 8


def starter_study(frame: pd.DataFrame, data: Path, options: ReadOptions) -> str:
    if frame.empty:
        raise StudyError("The table has no rows.")
    columns = find_columns(frame, frame.columns, Faults())
    return TEMPLATE.format(
        files=file_lines(data, options, data.name.partition(".")[0]),
        arms="".join(_arm_hints(columns)),
        time=ADAM_TIME if {"AVAL", "CNSR"} <= {name.upper() for name in columns} else TIME,
        columns=column_lines(frame),
    )


def _arm_hints(columns: Columns) -> Iterable[str]:
    for name, column in columns.items():
        likely = TREATMENT_NAME.fullmatch(name) and not column.has_more_levels_than(FEW_VALUES)
        if likely and len(levels := levels_in_order(column)) > 2:
            yield f"  # {scalar(tidy(name))} has {flow(levels)}: make one the `control`, and the rest `arms`.\n"


def levels_in_order(column: Column, order: Column | None = None) -> list[str]:
    """The levels that more than one row has, sorted by the numbers in `order` if it is given."""
    known = column.take(~column.blank).levels
    ranks = pd.Series(0.0 if order is None else order.numbers[~column.blank], range(len(known.codes)))
    ranked = ranks.groupby(known.codes).min().sort_values(kind="stable").index
    return [known.labels[level] for level in ranked if known.counts[level] > 1]


def file_lines(data: Path, options: ReadOptions, name: str) -> str:
    keys = {"data": data, **vars(options), "output": f"results/{name or 'study'}"}
    return "\n".join(f"{key}: {scalar(str(value))}" for key, value in keys.items() if value)


def column_lines(frame: pd.DataFrame, chosen: Collection[str] = ()) -> str:
    """Every column as an entry of `covariates`, commented out unless it is chosen."""
    columns = find_columns(frame, frame.columns, Faults())
    entries = {name: f"  {'' if name in chosen else '# '}- {scalar(tidy(name))}" for name in frame.columns}
    width = min(max(map(len, entries.values())), 40)
    notes = dict.fromkeys(entries, "the name is repeated")
    for name, column in columns.items():
        notes[name] = ": ".join(filter(None, [column.title, describe_covariate(column)[0]]))
    return "\n".join(f"{entry:{width}}  # {notes[name]}" for name, entry in entries.items())


def scalar(text: str) -> str:
    plain = re.fullmatch(r"[\w/][\w./-]*", text) and text != "null"
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def flow(levels: Iterable[str]) -> str:
    return f"[{', '.join(map(scalar, levels))}]"


def describe_covariate(column: Column) -> tuple[str, bool]:
    """A column's type and levels, and whether it can be a covariate. No value that one patient alone has is shown."""
    try:
        item = fit_input(column)
    except StudyError:
        return "an identifier, dates, free text, or numbers mixed with words or codes", False
    return (_contents(column, item), True) if item.features else ("constant or blank", False)


def _contents(column: Column, item: Input) -> str:
    blank = f"; {column.blank.sum():,} blank" if column.blank.any() else ""
    if item.kind == "yes_no":
        return f"yes/no: {np.nansum(column.yes_no):,.0f} yes{blank}"
    if item.kind == "text":
        return f"text: {listing(item.levels)}{blank}"
    if not column.has_more_levels_than(FEW_VALUES):
        return f"numbers or codes: {listing(levels_in_order(column))}{blank}"
    return f"numbers, about {item.fill:g}{blank}"
