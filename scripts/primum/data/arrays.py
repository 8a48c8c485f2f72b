"""Names for the array types, and a sample of long ones."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def some_rows(rows: Bools, most: int) -> Ints:
    """At most `most` of these rows, drawn at random: a stride would meet only one of two alternating arms."""
    found = np.flatnonzero(rows)
    return found if len(found) <= most else np.sort(np.random.default_rng(0).choice(found, most, replace=False))
