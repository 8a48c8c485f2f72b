"""Names for the array types, and a stride through long ones."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def evenly(count: int, most: int) -> slice:
    """Picks at most `most` of `count` items, evenly spaced."""
    return slice(None, None, max(-(-count // most), 1))
