"""The arms and other groups of a cohort, and those in which an endpoint is too seldom observed."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from primum.data.arrays import Bools
from primum.data.cohort import Decision
from primum.study.settings import Study
from primum.study.wording import counted

SMALLEST_ARM = 10
SMALLEST_TELLING_LEVEL = 20
BEYOND_CHANCE = 1e-5


def arms(decision: Decision) -> Iterator[tuple[str, Bools]]:
    for arm, name in enumerate(decision.arms):
        yield f"{decision.treatment.column} = {name}", decision.due & (decision.arm == arm)


def too_few(count: int, folds: int) -> str | None:
    """Why an arm of this size will not do, or None if it will."""
    if count < SMALLEST_ARM:
        return f"{counted(count, 'patient')}, and each arm needs at least {SMALLEST_ARM}."
    if count < 2 * folds:
        return f"{counted(count, 'patient')}, too few for {folds} folds: each fold needs two. Lower `folds`."
    return None


def unobserved_groups(study: Study, decisions: Sequence[Decision], observed: Bools) -> list[str]:
    """Weighting lets observed patients stand for others like them. These groups have too few to do that."""
    if not observed.any():
        return ["is blank in every row."]
    stages = [list(arms(decision)) for decision in decisions]
    empty = [(f"with {arm}", rows) for arm, rows in stages[0] if rows.any() and not observed[rows].any()]
    empty = empty or [(name, rows) for name, rows in _paths(decisions) if _tellingly_empty(rows, observed, 1)]
    empty = empty or [
        (name, rows)
        for name, rows in _level_groups(decisions, stages)
        if _tellingly_empty(rows, observed, SMALLEST_TELLING_LEVEL)
    ]
    if empty:
        return [
            f"is blank for all {counted(int(rows.sum()), 'patient')} {name}. "
            "Weighting cannot stand in for a group in which it was never observed."
            for name, rows in empty
        ]
    return [
        f"is observed with {arm} in only {cause}"
        for stage in stages
        for arm, rows in stage
        if not too_few(int(rows.sum()), study.folds) and (cause := too_few(int(observed[rows].sum()), study.folds))
    ]


def _paths(decisions: Sequence[Decision]) -> Iterator[tuple[str, Bools]]:
    """Each arm, with each thing that could follow it."""
    for before, decision in pairwise(decisions):
        steps = [(f"and {arm}", rows) for arm, rows in arms(decision)]
        steps.append(("who were not randomised again", ~decision.due))
        yield from ((f"with {arm} {step}", rows & then) for arm, rows in arms(before) for step, then in steps)


def _level_groups(
    decisions: Sequence[Decision], stages: Sequence[Sequence[tuple[str, Bools]]]
) -> Iterator[tuple[str, Bools]]:
    """Each level of each covariate, in each arm."""
    for decision, stage_arms in zip(decisions, stages, strict=True):
        for item, x in decision.encoding.blocks(decision.x):
            levels = {f.level or "blank": x[:, i] == 1 for i, f in enumerate(item.features) if f.kind != "number"}
            rest = "no" if item.kind == "yes_no" else item.levels[0] if len(item.levels) == 2 else None
            if rest is not None:
                levels.setdefault(rest, ~x.any(axis=1))
            for level, rows in levels.items():
                yield from ((f"with {item.column} = {level} and {arm}", rows & given) for arm, given in stage_arms)


def _tellingly_empty(rows: Bools, observed: Bools, smallest: int) -> bool:
    size = int(rows.sum())
    if size < smallest or (rows & observed).any():
        return False
    return bool((1 - observed[~rows].mean()) ** size < BEYOND_CHANCE)
