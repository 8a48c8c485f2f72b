"""A study's own tables: reading them, and deciding for all their rows."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from primum.data.arrays import Ints
from primum.data.cohort import Cohort
from primum.data.frames import find_columns, header_of
from primum.data.joins import columns_read
from primum.data.other_columns import telling_columns
from primum.data.patients import has_column, identifiers
from primum.data.sources import other_tables
from primum.data.tables import options_taken, read_table
from primum.study.errors import StudyError
from primum.study.roles import columns_of
from primum.study.schema import conform, schema
from primum.study.settings import Study
from primum.study.study_file import StudyFile, draft_study, path_faults, read_options, resolve
from primum.study.wording import Faults, FaultsError, naming
from primum.study.yaml_text import read_yaml

Tables = dict[str, pd.DataFrame]


def read_study_tables(study_file: StudyFile, also: Sequence[str] = ()) -> tuple[pd.DataFrame, Tables]:
    """The main table with the study's columns and those in `also`, and the endpoints' tables by their `data`."""
    study = study_file.study
    frame = _read_main_table(study_file, list(dict.fromkeys([*columns_of(study), *also])))
    ids = [study.id] if study.id else []
    tables = {}
    for name, path in other_tables(study_file).items():
        wanted = [column for endpoint in study.endpoints if endpoint.data == name for column in columns_read(endpoint)]
        # Files of one study are written alike, but each has its own layout.
        own = set(vars(study_file.options)) - set(options_taken(path)) | {"header_row", "sheet"}
        options = replace(study_file.options, **dict.fromkeys(own))
        tables[name] = read_table(path, [*ids, *wanted], options, verbatim=ids)
    return frame, tables


def _read_main_table(study_file: StudyFile, wanted: list[str]) -> pd.DataFrame:
    """With blank endpoints, also the columns that may show that those patients died. Their own faults do not matter."""
    study = study_file.study
    verbatim = [name for name in (study.id, study.cluster) if name]
    read = partial(read_table, study_file.data, options=study_file.options, verbatim=verbatim)
    frame = read(wanted)
    telling = [name for name in telling_columns(header_of(frame)) if not has_column(frame, name)]
    if not (telling and _may_have_blanks(frame, study)):
        return frame
    del frame  # a large table is not held twice
    with suppress(StudyError):
        return read(wanted + telling)
    return read(wanted)


def _may_have_blanks(frame: pd.DataFrame, study: Study) -> bool:
    if any(endpoint.data or endpoint.missing for endpoint in study.endpoints):
        return True
    columns = find_columns(frame, [name for endpoint in study.endpoints for name in columns_read(endpoint)], Faults())
    return any(column.blank.any() for column in columns.values())


def checked_study(path: Path, prepare: Callable[[pd.DataFrame, Study, Tables], Cohort]) -> tuple[StudyFile, Cohort]:
    """A study file and the cohort that `prepare` makes of it, or the faults of its settings and its data together."""
    with naming(path):
        settings = conform(read_yaml(path), schema())
        study, usable, found = draft_study(settings)
    faults = Faults([*found, *path_faults(settings, path)])
    if study is not None and "data" in usable and os.path.isfile(data := resolve(usable["data"])):
        output = resolve(usable.get("output", "."))
        study_file = StudyFile(data=data, output=output, options=read_options(usable), study=study, settings=usable)
        with faults.gathered(with_source=True), naming(data):
            frame, tables = read_study_tables(study_file)
            cohort = prepare(frame, study, tables)
            if not faults:
                return study_file, cohort
    raise FaultsError(faults, path)


def study_decisions(
    predict: Callable[[pd.DataFrame], pd.DataFrame], frame: pd.DataFrame, used: Ints, id_column: str | None
) -> pd.DataFrame:
    """A policy's decisions for every row of the study's own table, of which `used` are the cohort's.

    The other rows were never checked. If the policy cannot read them, as with a word for a number, they are
    unsupported.
    """
    try:
        return predict(frame)
    except StudyError:
        decided = predict(frame.iloc[used])
    nothing = {"recommend": 0, "recommend_1": 0, "probability": 0.0, "supported": False}
    columns = {name: decided[name].reindex(frame.index, fill_value=nothing.get(name)) for name in decided}
    return pd.DataFrame(columns | identifiers(frame, id_column))
