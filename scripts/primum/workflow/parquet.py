"""Parquet tables with a row for each patient, read back to the last bit.

Arrays are named columns. What is left of a value once they are taken out, such as the encoding of each covariate, is
JSON in the file's metadata, where each array's place lists its columns.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from primum.study.files import replacing

T = TypeVar("T")
METADATA_KEY = b"primum"
GROUP_ROWS = 1 << 17  # written at a time, so that a large cohort is never held twice


@dataclass(frozen=True)
class Block:
    """An array with a value for each patient. A matrix becomes a column `name:label` for each label."""

    name: str
    array: NDArray[Any] | None
    labels: Sequence[str] = ()
    patients_first: bool = False


def write_patients(path: Path, value: object, parts: Iterable[Sequence[Block]]) -> None:
    """Each part holds the same columns for some rows. Parts follow one another in the table."""
    places, tables, start = {}, [], 0
    for blocks in parts:
        columns: dict[str, NDArray[Any]] = {}
        for block in blocks:
            if block.array is not None:
                by_column = np.atleast_2d(block.array.T if block.patients_first else block.array)
                names = [f"{block.name}:{label}" for label in block.labels] if block.array.ndim > 1 else [block.name]
                names = [_add(columns, *pair) for pair in zip(names, by_column, strict=True)]
                places[id(block.array)] = {"columns": names, "start": start, "patients_first": block.patients_first}
        tables.append(columns)
        start += by_column.shape[1]
    types = [(name, pa.from_numpy_dtype(column.dtype)) for name, column in tables[0].items()]
    schema = pa.schema(types, {METADATA_KEY: _encode(value, places)})
    plain = {"compression": None, "write_statistics": False, "use_dictionary": False}
    with replacing(path) as scratch, scratch.open("wb") as file, pq.ParquetWriter(file, schema, **plain) as writer:
        for columns in tables:
            for first in range(0, len(next(iter(columns.values()))), GROUP_ROWS):
                writer.write_table(pa.table([c[first : first + GROUP_ROWS] for c in columns.values()], schema=schema))


def write_records(path: Path, value: object, records: Sequence[Mapping[str, Any]]) -> None:
    """A row for each record, and `value` in the metadata. A key that a record lacks is blank."""
    names = dict.fromkeys(name for record in records for name in record)
    table = pa.table({name: [record.get(name) for record in records] for name in names})
    with replacing(path) as scratch, scratch.open("wb") as file:
        pq.write_table(table.replace_schema_metadata({METADATA_KEY: _encode(value, {})}), file)


def read_records(path: Path) -> list[dict[str, Any]]:
    with path.open("rb") as source:
        return pq.ParquetFile(source).read(use_threads=False).to_pylist()


def read_column(path: Path, name: str) -> NDArray[Any]:
    with path.open("rb") as source:
        return pq.ParquetFile(source).read([name], use_threads=False)[name].to_numpy()


def read_value(path: Path, kind: type[T]) -> T:
    with path.open("rb") as source:
        file = pq.ParquetFile(source)

        def array(_: type, place: dict[str, Any]) -> NDArray[Any]:
            if "values" in place:
                return np.array(place["values"], place["dtype"]).reshape(place["shape"]).copy(place["order"])
            array = np.empty(place["shape"], place["dtype"], place["order"])
            by_column = np.atleast_2d(array.T if place["patients_first"] else array)
            for column, name in zip(by_column, place["columns"], strict=True):
                column[:] = file.read([name], use_threads=False)[name].slice(place["start"], len(column)).to_numpy()
            return array

        value = msgspec.convert(json.loads(file.schema_arrow.metadata[METADATA_KEY]), kind, dec_hook=array)
    pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow's allocator keeps
    return value


def _add(columns: dict[str, NDArray[Any]], name: str, column: NDArray[Any]) -> str:
    while name in columns:  # a user's column may be called what another's level is
        name += "'"
    columns[name] = column
    return name


def _encode(value: object, places: Mapping[int, dict[str, Any]]) -> str:
    def describe(array: Any) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        # Rows or columns first decides the order of sums, and so their last digits.
        order = "F" if array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1]) else "C"
        layout = {"shape": array.shape, "dtype": array.dtype.name, "order": order}
        return layout | (places.get(id(array)) or {"values": array.tolist()})

    return json.dumps(msgspec.to_builtins(value, enc_hook=describe))  # msgspec's own JSON has no infinity
