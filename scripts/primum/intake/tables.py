"""Reading users' tables."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from primum.intake.study_file import ReadOptions


def read_table(path: Path, wanted: Sequence[str], options: ReadOptions | None = None) -> pd.DataFrame:
    if Path(path).suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path, dtype=str, keep_default_na=False)
