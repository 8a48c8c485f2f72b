"""Formats that store each column's type: Parquet, SAS, Stata and SPSS."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from primum.data.cells import level_key
from primum.data.frames import TITLES, VALUE_LABELS
from primum.data.layout import places_of
from primum.data.sources import label_catalog
from primum.study.files import refuse_overgrowth
from primum.study.sizes import MAX_ROWS, refuse_oversize
from primum.study.study_file import ReadOptions
from primum.study.wording import tidy

PACKAGE_READERS = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
}


def read_parquet(path: Path, wanted: Sequence[str] | None) -> tuple[pd.DataFrame, Sequence[str]]:
    """The wanted columns, and the whole header."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        names, layout = file.schema_arrow.names, file.metadata
        refuse_oversize(rows=layout.num_rows, columns=len(names))
        refuse_overgrowth(path, sum(layout.row_group(index).total_byte_size for index in range(layout.num_row_groups)))
        table = file.read(list(dict.fromkeys(names[place] for place in places_of(names, wanted))))
    table.validate(full=True)
    # Whole numbers with blanks stay whole, so that long identifiers keep every digit.
    return table.to_pandas(ignore_metadata=True, types_mapper={pa.int64(): pd.Int64Dtype()}.get), names


def read_package_file(
    path: Path, wanted: Sequence[str] | None, options: ReadOptions
) -> tuple[pd.DataFrame, Sequence[str]]:
    """A statistics package's own file. Its user-defined missing values become blanks; its labels go in `attrs`."""
    import pyreadstat

    # A transport file does not say how many rows it has, so its reader cannot notice that some are gone.
    if path.suffix.lower() == ".xpt" and path.stat().st_size % 80:
        raise ValueError("it is not made of whole 80-byte records, and may have been cut short")
    read = getattr(pyreadstat, PACKAGE_READERS[path.suffix.lower()])
    about = read(str(path), metadataonly=True, encoding=options.encoding)[1]
    names = about.column_names
    refuse_oversize(rows=about.number_rows or 0, columns=len(names))
    chosen = [names[place] for place in places_of(names, wanted)]
    refuse_overgrowth(path, 8 * (about.number_rows or 0) * len(chosen))
    frame = read(str(path), usecols=chosen or names[:1], row_limit=MAX_ROWS + 1, encoding=options.encoding)[0]
    frame = frame.astype({name: "float32" for name in chosen if about.readstat_variable_types[name] == "float"})
    titles = about.column_names_to_labels
    frame.attrs[TITLES] = {name: tidy(titles[name]) for name in chosen if titles.get(name)}
    labels = about.variable_value_labels | _catalog_labels(path, about, options)
    frame.attrs[VALUE_LABELS] = {
        name: {level_key(code): tidy(label) for code, label in labels[name].items() if tidy(label)}
        for name in chosen
        if name in labels
    }
    return frame, names


def _catalog_labels(path: Path, about: Any, options: ReadOptions) -> dict[str, Any]:
    import pyreadstat

    if (catalog := label_catalog(path)) is None:
        return {}
    formats = pyreadstat.read_sas7bcat(str(catalog), encoding=options.encoding)[1].value_labels
    return {name: formats[key] for name, key in about.variable_to_label.items() if key in formats}
