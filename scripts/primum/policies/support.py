"""For whom a policy may decide, and between which arms."""

from dataclasses import dataclass, replace

import numpy as np

from primum.data.arrays import Bools, Floats
from primum.data.encoding import Feature
from primum.data.history import History
from primum.policies.atoms import Slope, slope_values
from primum.policies.boxes import Box, inside


@dataclass(frozen=True)
class Region:
    """The patients inside any of the boxes, or for whom any of the slopes is negative."""

    boxes: tuple[Box, ...] = ()
    slopes: tuple[Slope, ...] = ()

    def holds(self, x: Floats) -> Bools:
        return np.asarray(inside(self.boxes, x).any(axis=0) | (slope_values(self.slopes, x) < 0).any(axis=0))

    @property
    def positions(self) -> set[int]:
        return {c.feature for box in self.boxes for c in box} | {j for slope in self.slopes for j in slope.features}

    def renumbered(self, new: dict[int, int]) -> "Region":
        return Region(
            tuple(tuple(replace(c, feature=new[c.feature]) for c in box) for box in self.boxes),
            tuple(replace(slope, features=tuple(new[j] for j in slope.features)) for slope in self.slopes),
        )


@dataclass(frozen=True)
class Support:
    features: tuple[Feature, ...]  # which the regions refer to by position
    untried: tuple[Region, ...]  # for each arm, the kinds of patient of whom too few had it
    never_due: Region = Region()  # the kinds for whom the study never took this decision

    @staticmethod
    def of(features: tuple[Feature, ...], untried: tuple[Region, ...], never_due: Region) -> "Support":
        """With only the features that the regions read."""
        used = sorted(never_due.positions.union(*(region.positions for region in untried)))
        new = {old: position for position, old in enumerate(used)}
        untried = tuple(region.renumbered(new) for region in untried)
        return Support(tuple(features[j] for j in used), untried, never_due.renumbered(new))

    def tried(self, history: History) -> Bools:
        """Arms by patients."""
        x = history.matrix(self.features)
        return ~np.array([region.holds(x) for region in self.untried])

    def ever_due(self, history: History) -> Bools:
        return ~self.never_due.holds(history.matrix(self.features))


def has_choice(tried: Bools, *, first: bool) -> Bools:
    """A decision needs two arms to compare. The first needs the control too, against which all is measured."""
    return np.asarray((tried.sum(axis=0) >= 2) & (tried[0] | (not first)))
