"""Whatever passes between stages, as one Parquet file that is read back exactly.

Arrays are the table: a column for each type of number, and row groups that each hold a run of one
array's values. The nesting around them is JSON in the file's metadata.
"""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from primum.study.files import replacing

GROUP_ROWS = 1 << 18  # small enough to stay in the processor's cache on its way through
METADATA_KEY = "primum"

Found = dict[int, tuple[int, NDArray[Any]]]  # by id, so that an array met twice is stored once


def save(value: Any, path: Path) -> None:
    """Store nested frozen dataclasses, arrays, tuples, lists, dicts with text keys, paths and scalars."""
    found: Found = {}
    tree = _describe(value, found)
    arrays = [array for _, array in found.values()]
    layouts = [(array.dtype.name, array.shape, _order(array)) for array in arrays]
    types = sorted({array.dtype.name for array in arrays} | {"float64"})
    schema = pa.schema(
        [(name, pa.from_numpy_dtype(_stored(name))) for name in types],
        metadata={METADATA_KEY: json.dumps({"tree": tree, "arrays": layouts})},
    )
    plain = {"compression": None, "write_statistics": False, "use_dictionary": ["bool"]}
    with replacing(path) as scratch, scratch.open("wb") as file, pq.ParquetWriter(file, schema, **plain) as writer:
        for array in arrays:
            for run in _runs(array.ravel(_order(array))):
                columns = [
                    # pa.array would import pandas, which costs a small job more than its work.
                    pa.Array.from_buffers(field.type, len(run), [None, pa.py_buffer(run)])
                    if field.name == array.dtype.name
                    else pa.nulls(len(run), field.type)
                    for field in schema
                ]
                writer.write_table(pa.Table.from_arrays(columns, schema=schema))


def load(path: Path) -> Any:
    with pq.ParquetFile(path) as file:
        content = json.loads(file.schema_arrow.metadata[METADATA_KEY.encode()])
        groups = iter(range(file.num_row_groups))
        arrays = []
        for dtype, shape, order in content["arrays"]:
            array = np.empty(shape, dtype, order)
            for run in _runs(array.ravel(order)):
                values = file.read_row_group(next(groups), [dtype], use_threads=False)[dtype].chunk(0)
                run[:] = np.frombuffer(values.buffers()[1], run.dtype, len(run))
            arrays.append(array)
    return _rebuild(content["tree"], arrays)


def _stored(dtype: str) -> np.dtype[Any]:
    return np.dtype("uint8" if dtype == "bool" else dtype)


def _runs(flat: NDArray[Any]) -> list[NDArray[Any]]:
    flat = flat.view(_stored(flat.dtype.name))
    return [flat[start : start + GROUP_ROWS] for start in range(0, len(flat), GROUP_ROWS)]


def _order(array: NDArray[Any]) -> Any:
    """Rows or columns first. It is kept, because it decides the order of sums and so their last digits."""
    by_columns = array.ndim > 1 and not array.flags.c_contiguous and abs(array.strides[0]) < abs(array.strides[-1])
    return "F" if by_columns else "C"


def _describe(value: Any, found: Found) -> Any:
    """A JSON scalar, or a list that starts with the kind of value."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return ["array", found.setdefault(id(value), (len(found), value))[0]]
    if isinstance(value, np.generic):
        return ["numpy", value.dtype.str, value.item()]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Path):
        return ["path", str(value)]
    if type(value) in (tuple, list):
        return [type(value).__name__, [_describe(item, found) for item in value]]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return ["dict", {key: _describe(item, found) for key, item in value.items()}]
    if is_dataclass(value):
        members = {field.name: _describe(getattr(value, field.name), found) for field in fields(value) if field.init}
        return ["dataclass", f"{type(value).__module__}:{type(value).__qualname__}", members]
    raise TypeError(f"cannot store this {type(value).__name__}: {value!r:.200}")


def _rebuild(node: Any, arrays: list[NDArray[Any]]) -> Any:
    match node:
        case ["array", index]:
            return arrays[index]
        case ["numpy", dtype, item]:
            return np.dtype(dtype).type(item)
        case ["path", text]:
            return Path(text)
        case ["tuple", items]:
            return tuple(_rebuild(item, arrays) for item in items)
        case ["list", items]:
            return [_rebuild(item, arrays) for item in items]
        case ["dict", members]:
            return {key: _rebuild(item, arrays) for key, item in members.items()}
        case ["dataclass", name, members]:
            return _own_dataclass(name)(**_rebuild(["dict", members], arrays))
    return node


def _own_dataclass(name: str) -> Any:
    """A file may name the package's dataclasses and nothing else, so that opening it runs no other code."""
    if name.startswith("primum.") and is_dataclass(kind := resolve_name(name)):
        return kind
    raise TypeError(f"{name} is not one of Primum's dataclasses")
