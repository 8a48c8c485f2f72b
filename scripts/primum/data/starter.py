"""A first study file for a table, as `primum init` writes it. It guesses no role: a wrong guess would run."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from primum.data.columns import Column, find_columns
from primum.data.covariates import fit_input
from primum.study.errors import StudyError
from primum.study.study_file import ReadOptions
from primum.study.wording import Faults, listing, tidy

TEMPLATE = """\
# A Primum study. Fill in the empty keys, then run `primum check` on this file.
# Paths are relative to the working directory. For two decisions, see `stages` in the settings reference.
data: {data}
{options}output: {output}

treatment:
  column:
  # A 0/1 or yes/no column needs no levels. `control` is the care given without this study.
  # treated: [LEVEL]
  # control: [LEVEL]
  # probability: 0.5    # of the treated arm, if it was randomised; otherwise it is estimated

outcome:
  column:
  goal:                 # maximize or minimize
  # event: [CODE]       # the codes that count, for a coded outcome
  # missing: [CODE]     # the codes for unknown

adverse_events:
  - column:
    max_added_risk:     # 0.01 allows 10 more events per 1,000 patients

# Uncomment only what was known BEFORE treatment.
covariates:
{columns}

# id: COLUMN            # copied to the recommendations
# cluster: COLUMN       # such as the hospital
# weight: COLUMN
# categorical: [COLUMN] # covariates whose numbers are only codes
# rule_inputs: [COLUMN] # what the rule may look at; default: all covariates
"""
FEW_VALUES = 8


def starter_study(frame: pd.DataFrame, data: Path, options: ReadOptions) -> str:
    if frame.empty:
        raise StudyError("The table has no rows.")
    names = list(dict.fromkeys(frame.columns))
    columns = find_columns(frame, names, Faults())
    entries = {name: f"  # - {_scalar(tidy(name))}" for name in names}
    width = min(max(map(len, entries.values())), 40)
    notes = {name: _contents(columns[name]) if name in columns else "the name is repeated" for name in names}
    return TEMPLATE.format(
        data=_scalar(str(data)),
        options="".join(f"{key}: {_scalar(str(value))}\n" for key, value in vars(options).items() if value),
        output=_scalar(f"results/{data.name.partition('.')[0] or 'study'}"),
        columns="\n".join(f"{entries[name]:{width}}  # {notes[name]}" for name in names),
    )


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[\w/][\w./-]*", text) and text != "null"
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _contents(column: Column) -> str:
    """A column's type and levels. No value that one patient alone has is shown."""
    try:
        item = fit_input(column)
    except StudyError:
        return "an identifier, dates, free text, or numbers mixed with words or codes"
    blank = f"; {column.blank.sum():,} blank" if column.blank.any() else ""
    if not item.features:
        return "constant or blank"
    if item.kind == "yes_no":
        return f"yes/no: {np.nansum(column.yes_no):,.0f} yes{blank}"
    if item.kind == "text":
        return f"text: {listing(item.levels)}{blank}"
    if not column.has_more_levels_than(FEW_VALUES):
        levels = column.take(~column.blank).levels
        common = [label for label, count in zip(levels.labels, levels.counts, strict=True) if count > 1]
        return f"numbers or codes: {listing(common)}{blank}"
    return f"numbers, about {item.fill:g}{blank}"
