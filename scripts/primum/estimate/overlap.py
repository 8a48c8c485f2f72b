"""Kinds of patient who never had an arm, or too seldom: the data say nothing of what it would do for them.

This reads covariates and treatments alone, so every fold may see it.
"""

from dataclasses import dataclass

import numpy as np

from primum.data.arrays import Bools, Floats, Ints
from primum.data.cohort import Cohort
from primum.data.history import History, given_features
from primum.estimate.folds import subsample
from primum.estimate.rarity import Rarity, rarity_of, tree_nodes
from primum.policies.boxes import Box, Condition, inside
from primum.policies.support import Region, Support
from primum.study.settings import Study

MOST_ROWS = 60_000
MOST_CELLS = 3_000_000  # patients times features
UNMARKED = 0.01  # of the patients who seem due


@dataclass(frozen=True)
class Overlap:
    """Of one stage. Boxes and slopes number the features of its history."""

    arms: tuple[Rarity, ...]
    never_due: tuple[Box, ...] = ()
    needs_mark: bool = False  # some patients were not due, and their history does not show it

    def support(
        self, history: History, mass: Floats, least: float = 0.0, tolerated: float = 0.0, *, first: bool = True
    ) -> Support:
        """An arm is closed where its chance is under `least`, unless that is so for only a `tolerated` share of `mass`.

        A later control is never closed for being seldom given, since that would force a treatment.
        """
        untried = []
        for index, arm in enumerate(self.arms):
            never, seldom = arm.region(history.x, 0.0), arm.region(history.x, least if index or first else 0.0)
            matters = seldom != never and mass @ (seldom.holds(history.x) & ~never.holds(history.x)) > tolerated
            untried.append(seldom if matters else never)
        return Support.of(history.features, tuple(untried), Region(self.never_due))


def find_overlaps(cohort: Cohort, study: Study) -> tuple[Overlap, ...]:
    overlaps = []
    for index, (decision, history) in enumerate(zip(cohort.decisions, cohort.histories, strict=True)):
        rows = sample_of(decision.due, history, study.seed)
        x, sampling = np.asfortranarray(history.x[rows]), cohort.sampling.take(rows)
        given = decision.arm[rows] == np.arange(len(decision.arms))[:, None]
        # With two arms, the trees for one are those for the other.
        nodes = [box for had in given[int(len(given) == 2) :] for box in tree_nodes(x, had)]
        arms = tuple(rarity_of(x, had, nodes, sampling) for had in given)
        overlaps.append(Overlap(arms) if decision.due.all() else Overlap(arms, *never_due(cohort, study, index)))
    return tuple(overlaps)


def sample_of(rows: Bools, history: History, seed: int) -> Ints:
    most = int(np.clip(MOST_CELLS // max(len(history.features), 1), MOST_ROWS // 4, MOST_ROWS))
    return subsample(np.flatnonzero(rows), most, seed)


def never_due(cohort: Cohort, study: Study, index: int) -> tuple[tuple[Box, ...], bool]:
    """The kinds of patient who never faced this decision, and whether that leaves some unexplained."""
    from primum.study.syntax import rule_columns

    before, decision, history = cohort.decisions[index - 1], cohort.decisions[index], cohort.histories[index]
    positions = [history.features.index(feature) for feature in given_features(before.treatment)]
    after = [tuple(Condition(j, False, 0.5) for j in positions), *((Condition(j, True, 0.5),) for j in positions)]
    boxes = [box for arm, box in enumerate(after) if not decision.due[before.arm == arm].any()]
    reads_interim = bool(set(rule_columns(study, index)) & set(decision.encoding.columns))
    seem_due = (decision.measured | (not reads_interim)) & ~inside(boxes, history.x).any(axis=0)
    if study.stages[index].randomised is None and not decision.due[seem_due].all():
        rows = sample_of(seem_due, history, study.seed)
        x, due = history.x[rows], decision.due[rows]
        rarity = rarity_of(x, due, tree_nodes(x, due), cohort.sampling.take(rows))
        boxes += [box for box, share in zip(rarity.boxes, rarity.shares, strict=True) if share == 0]
        seem_due &= ~inside(boxes, history.x).any(axis=0)
    return tuple(boxes), bool((seem_due & ~decision.due).sum() > UNMARKED * seem_due.sum())
