"""A draft study for a folder of ADaM tables. The standard fixes most roles; the rest are marked to be checked."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd

from primum.data.columns import Columns
from primum.data.frames import find_columns
from primum.data.starter import column_lines, describe_covariate, file_lines, flow, levels_in_order, scalar
from primum.data.tables import SUFFIXES, read_table
from primum.study.errors import StudyError
from primum.study.study_file import ReadOptions
from primum.study.wording import Faults, listing, naming

TEMPLATE = """\
# A Primum study, drafted from ADaM tables. Settle each line marked CHECK, then run `primum check` on this file.
# Paths are relative to the working directory.
{files}
id: USUBJID
{subset}
treatment:
  column: {treatment}
  control: {control}  # CHECK: the care given without this study
  arms: {arms}
  # probability: {probability:.3g}  # of each of `arms`, if it was randomised so; otherwise it is estimated
  # ordered: true  # if `arms` are doses, in this order

# CHECK: one outcome, from the protocol.
{outcomes}

# CHECK: the harms that matter, and how much of each is acceptable. 0.05 allows 50 more events per 1,000 patients.
{harms}

# Uncomment only what was known BEFORE treatment.
covariates:
{columns}

# cluster: SITEID
"""
TIMED = """\
outcome:
  data: {data}
  where: {where}
  name: {name}
  column: CNSR
  event: [0]
  time: AVAL
  horizon: {horizon:g}  # CHECK: a fifth of every arm is still followed then
  event_is: {event_is} # CHECK: bad or good"""
MEASURED = """\
outcome:
  data: {data}
  where: {where}
  name: {name}
  column: AVAL
  goal:  # CHECK: maximize or minimize"""
SERIOUS = """\
adverse_events:
  - data: {data}  # with no `column`, a patient had the event if any row matches
    where: {where}
    name: serious adverse event
    max_added_risk: 0.05"""
NO_HARM = "# adverse_events:\n#   - {column: COLUMN, blank_means: no, max_added_risk: 0.05}"

BASELINE = re.compile(r"AGE|SEX|RACE|ETHNIC|\w+BL")
CONTROL = re.compile(r"placebo|control|standard|usual", re.IGNORECASE)
BAD_EVENT = re.compile(r"death|survival|progression|relapse|recurrence|adverse|first .*event", re.IGNORECASE)
GOOD_EVENT = re.compile(r"respon|recover|remission|resol|discharg|improve|heal|clear|cure|relief", re.IGNORECASE)
READ = ("USUBJID", "PARAMCD", "PARAM", "AVAL", "CNSR", "AVISIT", "AVISITN", "ANL01FL", "AESER", "TRTEMFL")
MOST_OUTCOMES = 3  # offered from one table


def adam_study(folder: Path, options: ReadOptions) -> str:
    files = sorted(
        path for path in folder.iterdir() if re.match("(?i)ad", path.name) and path.suffix.lower() in SUFFIXES
    )
    subjects = [path for path in files if path.name.lower().partition(".")[0] == "adsl"]
    if len(subjects) != 1:
        found = f"it has {listing(path.name for path in subjects)}" if subjects else "it has none"
        raise StudyError(f"A folder needs one ADaM subject table, such as adsl.xpt, but {found}. Name one table.")
    frame = read_table(subjects[0], None, options)
    columns = find_columns(frame, frame.columns, Faults())
    main = {name.upper(): column for name, column in columns.items()}
    treatment = next((main[name] for name in ("TRT01P", "ARM", "TRT01A") if name in main), None)
    if treatment is None or "USUBJID" not in main:
        raise StudyError(f"{subjects[0].name} needs the columns USUBJID and TRT01P. Name one table instead.")
    randomised = np.ones(len(frame), dtype=bool) if "ITTFL" not in main else main["ITTFL"].among(["Y"])
    dose = main.get(f"{treatment.name.upper()}N")
    levels = levels_in_order(treatment.take(randomised), dose.take(randomised) if dose else None)
    control = [level for level in levels if CONTROL.search(level)][:1]
    arm_of = dict(zip(main["USUBJID"].text.to_pylist(), treatment.levels.codes, strict=True))

    outcomes, harms = [], []
    for path in (path for path in files if path != subjects[0]):
        with naming(path):
            table = find_columns(read_table(path, READ, options, verbatim=READ[:1]), READ, Faults())
            outcomes += _outcomes(path, table, arm_of) if {"USUBJID", "PARAMCD", "AVAL"} <= set(table) else []
            harms += _harms(path, table) if "AESER" in table else []
    first, *others = sorted(outcomes, key=lambda text: "CNSR" not in text) or ["outcome:\n  column:\n  goal:"]
    usable = [
        name for name, column in columns.items() if BASELINE.fullmatch(name.upper()) and describe_covariate(column)[1]
    ]
    return TEMPLATE.format(
        files=file_lines(subjects[0], options, folder.resolve().name),
        subset="" if randomised.all() else "subset: {ITTFL: [Y]}\n",
        treatment=treatment.name,
        control=flow(control) if control else "",
        arms=flow([level for level in levels if level not in control]),
        probability=1 / max(len(levels), 1),
        outcomes="\n\n".join([first, *(re.sub("(?m)^", "# ", text) for text in others)]),
        harms=harms[0] if harms else NO_HARM,
        columns=column_lines(frame, chosen=usable),
    )


def _outcomes(path: Path, table: Columns, arm_of: dict[str, int]) -> list[str]:
    """A table's first parameters, each as an outcome: a time to an event, or the value at the last visit."""
    drafts = []
    for code in table["PARAMCD"].levels.labels[:MOST_OUTCOMES]:
        rows, where = table["PARAMCD"].among([code]) & ~table["AVAL"].blank, {"PARAMCD": code}
        if "ANL01FL" in table and (analysed := rows & table["ANL01FL"].among(["Y"])).any():
            rows, where = analysed, where | {"ANL01FL": "Y"}
        if not rows.any():
            continue
        name = next(iter(table["PARAM"].take(rows).levels.labels), code) if "PARAM" in table else code
        if "CNSR" in table:
            arms = [arm_of.get(patient) for patient in table["USUBJID"].take(rows).text.to_pylist()]
            horizon = _rounded_down(pd.Series(table["AVAL"].numbers[rows]).groupby(pd.Series(arms)).quantile(0.8).min())
            event_is = "bad " if BAD_EVENT.search(name) and not GOOD_EVENT.search(name) else ""
            drafts.append(TIMED.format(**_source(path, where), name=scalar(name), horizon=horizon, event_is=event_is))
            continue
        if "AVISIT" in table:
            order = table["AVISITN"].take(rows) if "AVISITN" in table else None
            if visits := levels_in_order(table["AVISIT"].take(rows), order):
                where["AVISIT"] = visits[-1]
        drafts.append(MEASURED.format(**_source(path, where), name=scalar(name)))
    return drafts


def _harms(path: Path, table: Columns) -> list[str]:
    where: dict[str, str] = {name: "Y" for name in ("TRTEMFL", "AESER") if name in table}
    matched = np.all([table[name].among(["Y"]) for name in where], axis=0).any()
    return [SERIOUS.format(**_source(path, where))] if matched else []


def _source(path: Path, where: dict[str, str]) -> dict[str, str]:
    levels = ", ".join(f"{name}: {flow([level])}" for name, level in where.items())
    return {"data": scalar(str(path)), "where": f"{{{levels}}}"}


def _rounded_down(time: float) -> float:
    """To one significant digit, so that it is no patient's own."""
    unit = 10.0 ** math.floor(math.log10(time)) if time > 0 else 1.0
    return time // unit * unit
