"""Endpoints from other tables, joined on `id` as columns of the main one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from primum.data.arrays import Bools, Ints
from primum.data.cells import PADDING
from primum.data.columns import Column, Columns
from primum.data.frames import VALUE_LABELS, columns_named
from primum.study.errors import StudyError
from primum.study.settings import EndpointSettings, Study
from primum.study.sizes import MAX_LEVELS
from primum.study.wording import Faults, listing, naming, nearest, quote


def columns_read(endpoint: EndpointSettings) -> list[str]:
    """What an endpoint reads from its table, besides `id`."""
    return [*endpoint.where, *endpoint.columns, *([endpoint.time] if endpoint.time else [])]


def join_endpoints(
    frame: pd.DataFrame, study: Study, tables: Mapping[str, pd.DataFrame] | None
) -> tuple[pd.DataFrame, Study]:
    """The table with a column for each endpoint that has `data`, and the study that names those columns."""
    if not any(endpoint.data for endpoint in study.endpoints):
        return frame, study
    if study.id is None:
        raise StudyError("An endpoint with `data` is joined on `id`. Name the column that identifies patients.")
    patients = _patients(columns_named(frame, [study.id])[study.id])
    frame, tables, faults, endpoints = frame.copy(deep=False), tables or {}, Faults(), []
    for endpoint in study.endpoints:
        if endpoint.data is None:
            endpoints.append(endpoint)
        elif endpoint.data not in tables:
            given = f" `tables` has {listing(tables)}." if tables else ""
            faults.append(f"{quote(endpoint.name)} needs `tables={{{endpoint.data!r}: frame}}`.{given}")
        else:
            with faults.gathered(with_source=True), naming(endpoint.data):
                columns = columns_named(tables[endpoint.data], [study.id, *columns_read(endpoint)])
                endpoints.append(_join(frame, patients, columns[study.id], columns, endpoint))
    faults.refuse()
    return frame, replace(study, outcome=endpoints[0], adverse_events=tuple(endpoints[1:]))


def _patients(column: Column) -> pd.Index:
    keys = _keys(column)
    if (faulty := column.blank | keys.duplicated()).any():
        raise StudyError(
            f"Identifier {quote(column.name)} is blank or repeated in {column.whereabouts(faulty)}. "
            "Other tables are joined on it, so each patient needs their own."
        )
    return keys


def _keys(column: Column) -> pd.Index:
    """Identifiers without what formats add or lose: padding, case, leading zeros and a closing `.0`."""
    text = pc.utf8_lower(pc.utf8_trim(column.text.fill_null(""), PADDING))
    return pd.Index(pc.replace_substring_regex(text, r"^0*(\d+)(\.0*)?$", r"\1").to_pandas())


def _join(
    frame: pd.DataFrame, patients: pd.Index, ids: Column, columns: Columns, endpoint: EndpointSettings
) -> EndpointSettings:
    """Add the endpoint's columns to `frame`, and name them in its settings."""
    chosen = _matching_rows(columns, endpoint, len(ids))
    ids = ids.take(chosen)
    place: Ints = patients.get_indexer(_keys(ids)).astype(np.int64)
    if (strangers := place < 0).any():
        raise StudyError(
            f"Identifier {quote(ids.name)} matches no patient of the main table in {ids.whereabouts(strangers)}. "
            "Write it the same way in both tables. To analyse some patients, keep all in the main table and use "
            "`subset`."
        )

    def added(name: str, values: pd.Series, labels: Mapping[str, str]) -> str:
        title = f"{name} of {endpoint.data}"
        title += f" ({len(frame.columns)})" if title in frame.columns else ""
        frame[title] = values.array
        frame.attrs[VALUE_LABELS] = frame.attrs.get(VALUE_LABELS, {}) | {title: labels}
        return title

    if not endpoint.columns:
        any_row = pd.Series(np.bincount(place, minlength=len(patients)) > 0)
        return replace(endpoint, columns=(added(endpoint.name, any_row, {}),), data=None, where={})
    if (again := pd.Index(place).duplicated()).any():
        raise StudyError(
            f"{quote(endpoint.name)} needs one row a patient, but {quote(ids.name)} repeats in "
            f"{ids.whereabouts(again)}. Narrow `where` to one visit and parameter or, to count any matching row as an "
            "event, leave out `column`."
        )

    def joined(name: str) -> str:
        column = columns[name].take(chosen)
        return added(name, column.series.set_axis(place).reindex(range(len(patients))), column.labels)

    time = joined(endpoint.time) if endpoint.time else None
    return replace(endpoint, columns=tuple(map(joined, endpoint.columns)), time=time, data=None, where={})


def _matching_rows(columns: Columns, endpoint: EndpointSettings, count: int) -> Bools:
    """A `where` that matches nothing, or a misspelt level in it, would pass for an absence of events."""
    chosen = np.ones(count, dtype=bool)
    for name, levels in endpoint.where.items():
        column = columns[name]
        rows = column.among(levels)
        for level in (level for level in levels if not column.among([level]).any()):
            found = [] if column.has_more_levels_than(10 * MAX_LEVELS) else column.take(~rows).levels.labels
            # Beside a level that is there, one that no row has is a fault only if it looks misspelt.
            hint = "" if any(map(str.isdigit, level)) and rows.any() else nearest(level, found, cutoff=0.8)
            if hint or not rows.any():
                raise StudyError(f"`where` asks for {quote(level)} in column {quote(name)}, but no row has it.{hint}")
        chosen &= rows
    if not chosen.any():
        what = f"No row meets `where` in {listing(endpoint.where)} at once" if count else "The table has no rows"
        raise StudyError(f"{what}, for {quote(endpoint.name)}. If there really was no event, give a 0/1 column.")
    return chosen
