"""Time up to a horizon, cut into periods 1…K. Period 0 has no length: it holds those who were never followed."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from primum.data.arrays import Floats, Ints

PERIODS = 50


@dataclass(frozen=True)
class Periods:
    """Within a period the events come first, all at its `middle`; censoring and decisions follow them."""

    ends: Floats  # of periods 1…K; the last is the horizon
    middles: Floats  # the median time of each period's events

    def __len__(self) -> int:
        return len(self.ends)

    def holding(self, time: Floats) -> Ints:
        """The period of an event at this time. One at the horizon counts; a later one is in K + 1."""
        return np.searchsorted(self.ends, time) + 1

    def outlived(self, time: Floats) -> Ints:
        """The last period that someone who leaves at this time has survived.

        Counting every period that they began would invent survival. By the middles, errors either way cancel.
        """
        return np.where(np.isnan(time), 0, np.searchsorted(self.middles, time, side="right"))


def accumulate(operation: np.ufunc, values: Floats) -> Floats:
    """Over the periods of an array of periods by patients, in place. NumPy's own takes one patient at a time."""
    for earlier, later in pairwise(values):
        operation(earlier, later, out=later)
    return values


def cut_periods(time: Floats, event_time: Floats, marks: Floats) -> Periods:
    """Periods end at the recorded times if those are few, else at their quantiles, and at `marks` up to the horizon."""
    time = np.sort(time[time < marks[-1]])
    ends = np.unique(time)
    if len(ends) > PERIODS:
        ends = time[np.arange(1, PERIODS) * len(time) // PERIODS]
    ends = np.union1d(ends, marks)

    event_time = np.sort(event_time)
    bounds = np.append(0, np.searchsorted(event_time, ends, side="right"))
    filled = np.diff(bounds) > 0
    first, last = bounds[:-1][filled], bounds[1:][filled] - 1
    middles = (np.append(0, ends[:-1]) + ends) / 2
    middles[filled] = (event_time[(first + last) // 2] + event_time[(first + last + 1) // 2]) / 2
    return Periods(ends, middles)
