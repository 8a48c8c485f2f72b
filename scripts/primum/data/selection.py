"""Which rows of a table count as the study's patients."""

from dataclasses import dataclass, field

import numpy as np

from primum.data.arrays import Bools
from primum.data.columns import Columns
from primum.data.conditions import truth
from primum.data.decisions import has_left, untreated
from primum.study.roles import subset_columns
from primum.study.settings import Study
from primum.study.syntax import parse_condition
from primum.study.wording import Faults, name_key, nearest, quote


@dataclass
class Selection:
    used: Bools
    left_out: dict[str, int] = field(default_factory=dict)  # a row is counted under its first reason
    dropouts: dict[int, Bools] = field(default_factory=dict)  # by stage: randomised there, with no treatment recorded

    def leave_out(self, rows: Bools, reason: str) -> None:
        if (rows & self.used).any():
            self.left_out[reason] = self.left_out.get(reason, 0) + int((rows & self.used).sum())
            self.used = self.used & ~rows


def select_rows(table: Columns, study: Study, count: int, faults: Faults) -> Selection:
    """After a fault that hides which rows count, all do, so that the other faults still show."""
    selection = Selection(np.ones(count, dtype=bool))
    with faults.gathered():
        selection = _selection(table, study, count, faults)
    if not selection.used.any():
        reasons = ", ".join(f"{rows:,} {why}" for why, rows in selection.left_out.items())
        faults.append(f"No row is left: {reasons}.")
        faults.refuse()
    return selection


def _selection(table: Columns, study: Study, count: int, faults: Faults) -> Selection:
    selection = Selection(np.ones(count, dtype=bool))
    selection.leave_out(~_in_subset(table, study, count, faults), "outside the subset")
    first, *later = study.stages
    if first.treatment.column in table:
        selection.leave_out(untreated(table, first), "with no treatment recorded")
    if study.weight and study.weight in table:
        selection.leave_out(table[study.weight].amounts == 0, "with a weight of zero")
    for index, stage in enumerate(later, 1):
        if stage.randomised and stage.randomised in table and stage.treatment.column in table:
            lost = selection.used & (table[stage.randomised].yes_no == 1) & untreated(table, stage)
            if (lost := lost & ~has_left(table, study, stage)).any():
                selection.dropouts[index] = lost
                which = "second treatment" if index == 1 else f"treatment at stage {index + 1}"
                selection.leave_out(lost, f"randomised again with no {which} recorded")
    return selection


def _in_subset(table: Columns, study: Study, count: int, faults: Faults) -> Bools:
    kept = np.ones(count, dtype=bool)
    if isinstance(study.subset, str):
        if set(subset_columns(study)) <= set(table):
            # A code for unknown, such as an age of 999, is not an old patient.
            unknown = {name_key(name): codes for name, codes in study.missing.items()}
            with faults.gathered("`subset`"):
                known = {name: table[name].without(unknown.get(name_key(name), ())) for name in subset_columns(study)}
                kept = truth(parse_condition(study.subset), known, count)
        return kept
    for name in (name for name in study.subset if name in table):
        column, levels = table[name], study.subset[name]
        kept &= column.among(levels)
        for level in (level for level in levels if len(faults) < 50 and not column.among([level]).any()):
            hint = "" if column.has_more_levels_than(1000) else nearest(level, column.levels.labels)
            faults.append(f"`subset` asks for {quote(level)} in column {quote(name)}, but no row has it.{hint}")
    return kept
