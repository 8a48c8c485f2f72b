"""Walk each row of candidates from the safest, and stop before the first that may break a limit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from primum.arrays import Bools, Ints
from primum.certify import count_passed
from primum.cohort import Cohort
from primum.intervals import Means
from primum.single.candidates import DECISION_LEVELS, SMOOTH_LEVELS, Candidates
from primum.single.family import Family
from primum.single.fitting import Fit, population_of
from primum.single.ledger import SHARE, Ledger, held_out_nuisances, ledger_of
from primum.single.stages import DECISION
from primum.study import Study

BLOCK_CELLS = 200_000  # candidates times patients judged at once
SMALLEST_BLOCK = 8
SLIVER, BROAD = 0.02, 0.25  # treated shares


@dataclass(frozen=True)
class Selection:
    rows: dict[str, tuple[tuple[Candidates, ...], ...]]  # for each task: folds by repeats
    passed: dict[str, Ints]  # the levels that passed


def limited_rows(study: Study) -> dict[int, float]:
    """Each limit, by its row in the ledger."""
    rows = [*range(1, 1 + len(study.caps)), SHARE]
    return {row: limit for row, limit in zip(rows, study.limits, strict=True) if np.isfinite(limit)}


def within_limits(means: Sequence[Means], study: Study) -> Bools:
    """Every limit must pass, so none needs a correction for the others."""
    pairs = zip(means, limited_rows(study).values(), strict=True)
    return np.asarray(np.all([mean.upper(study.confidence) <= limit for mean, limit in pairs], axis=0))


def blocks(levels: Ints, patients: int) -> list[Ints]:
    size = max(SMALLEST_BLOCK, BLOCK_CELLS // patients)
    return [levels[start : start + size] for start in range(0, len(levels), size)]


def starting_share(ledger: Ledger, study: Study) -> float:
    """Where the walk starts. It looks at the noise in each added risk, never at its size.

    Under a cap so tight that even a harmless sliver of patients would fail, only a treatment that lowers
    harm can pass, and only a broad rule can show that.
    """
    everyone, nothing = np.ones((1, len(ledger.sampling.weight))), np.zeros(1)
    for row, cap in enumerate(study.caps, start=1):
        noise = ledger.means(row, everyone)
        sliver = Means(nothing, SLIVER * noise.variance, nothing, noise.dof)
        if (
            sliver.with_unseen_events(nothing + ledger.accounts[row].surprise.mean() / everyone.size).upper(
                study.confidence
            )
            > cap
        ):
            return min(BROAD, study.max_treated_share / 2)
    return 0.0


def walk(families: Sequence[Family], ledger: Ledger, study: Study) -> Ints:
    """The levels that pass in every one of the families, so that any of them may then be chosen."""
    levels, passed = max((family.levels for family in families), key=len), 0
    shares = SMOOTH_LEVELS if families[0].smooth else DECISION_LEVELS
    levels = levels[shares[levels] >= starting_share(ledger, study)]
    for block in blocks(levels, len(ledger.sampling.weight)):
        verdicts = [within_limits(f.means(ledger, list(limited_rows(study)), block), study) for f in families]
        passed += (count := count_passed(np.all(verdicts, axis=0)))
        if count < len(block):
            break
    return levels[:passed]


def pooled_ledger(cohort: Cohort, fits: Sequence[Fit]) -> Ledger:
    return ledger_of(cohort, [held_out_nuisances(fits, repeat) for repeat in range(len(fits[0].splits))])


def select(
    cohort: Cohort, study: Study, fits: Sequence[Fit], solved: Sequence[Mapping[str, tuple[Candidates, ...]]]
) -> Selection:
    population, ledger = population_of(cohort, study, fits[0].overlap), pooled_ledger(cohort, fits)
    rows = {task: tuple(fold[task] for fold in solved) for task in sorted(solved[0])}
    passed: dict[str, Ints] = {}
    for tasks in ([DECISION], [task for task in rows if task != DECISION]):
        levels = walk([Family(rows[task], fits, population) for task in tasks], ledger, study)
        passed |= dict.fromkeys(tasks, levels)
    return Selection(rows, passed)
