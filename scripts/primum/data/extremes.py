"""Values so far from all the others that they are more likely a code, such as 9999, than a measurement."""

import numpy as np

from primum.data.arrays import Floats

MOST_WILD_VALUES = 3  # at each end
CHANCE_OF_FALSE_ALARM = 1e-4


def all_nines(value: float) -> bool:
    return set(f"{abs(value):.15g}") <= set("9.")


def wild_value(ordered: Floats) -> float | None:
    """An extreme value with a gap before it that the rest of its tail cannot explain.

    Distances are taken from the far side of the bulk, on a log scale. There, the top gap of any tail up
    to a power law is at most exponential, with a mean that the next values give (Hill's estimator).
    """
    if len(ordered) < 20:
        return None
    for sign, values in ((1, ordered), (-1, -ordered[::-1])):
        anchor, top = values[len(values) // 10], len(values)
        for _ in range(MOST_WILD_VALUES):
            extreme = values[top - 1]
            top = int(np.searchsorted(values, extreme))
            tail = values[max(top - 51, 0) : top]
            tail = np.log(tail[tail > anchor] - anchor)
            if len(tail) < 5 or top < 0.75 * len(values):
                break
            gap, count = np.log(extreme - anchor) - tail[-1], len(tail) - 1
            by_chance = np.mean(tail[1:] - tail[0]) * count * (CHANCE_OF_FALSE_ALARM ** (-1 / count) - 1)
            if gap > (np.log(3) if all_nines(extreme) else max(np.log(8), by_chance)):
                return float(sign * extreme)
    return None
