"""Memory and time to ask of a cluster. They follow the size of what a job reads, and double on a retry."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

# Below this size the steps that only read and write take seconds, less than they would wait in a queue.
SMALL_DATA_MB = 20
# Roughly what a megabyte of a packed format would fill as CSV.
UNPACKING = dict.fromkeys((".gz", ".xlsx", ".xlsm", ".xlsb", ".ods", ".parquet", ".pq", ".zsav"), 5)


def data_mb(data: Path) -> float:
    return data.stat().st_size / 1e6 * UNPACKING.get(data.suffix.lower(), 1)


def scaled(base: float, per_mb: float, other_mb: float = 0) -> Callable[[Any, Any, int], int]:
    """A resource of `base`, and `per_mb` more for each megabyte of the job's inputs and of `other_mb`."""
    return lambda wildcards, input, attempt: round((base + per_mb * (input.size_mb + other_mb)) * 2 ** (attempt - 1))
