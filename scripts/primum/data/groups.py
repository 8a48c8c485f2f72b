"""The arms and other groups of a cohort, and those in which an endpoint is too seldom observed."""

from collections.abc import Iterator, Sequence

from primum.data.arrays import Bools
from primum.data.cohort import Decision
from primum.study.settings import Study
from primum.study.wording import counted

SMALLEST_ARM = 10
SMALLEST_TELLING_GROUP = 20
BEYOND_CHANCE = 1e-5


def arms(decision: Decision) -> Iterator[tuple[str, Bools]]:
    for arm, name in enumerate(decision.arms):
        yield f"{decision.treatment.column} = {name}", decision.due & (decision.arm == arm)


def smallest_arm(folds: int) -> int:
    return max(SMALLEST_ARM, 2 * folds)


def unobserved_groups(study: Study, decisions: Sequence[Decision], observed: Bools) -> list[str]:
    """Weighting lets observed patients stand for others like them. These groups have too few to do that."""
    if not observed.any():
        return ["is blank in every row."]
    stages = [list(arms(decision)) for decision in decisions]
    groups = [(f"with {arm}", rows) for arm, rows in stages[0]]
    if len(decisions) > 1:
        paths = [(f"and {arm}", rows) for arm, rows in stages[1]]
        paths.append(("who were not randomised again", ~decisions[1].due))
        groups += [(f"with {arm} {path}", rows & then) for arm, rows in stages[0] for path, then in paths]
    empty = [(name, rows) for name, rows in groups if rows.any() and not observed[rows].any()]
    if not empty:
        empty = [(name, rows) for name, rows in _level_groups(decisions, stages) if _tellingly_empty(rows, observed)]
    if empty:
        return [
            f"is blank for all {counted(int(rows.sum()), 'patient')} {name}. "
            "Weighting cannot stand in for a group in which it was never observed."
            for name, rows in empty
        ]
    needed = smallest_arm(study.folds)
    return [
        f"is observed for {counted(int(observed[rows].sum()), 'patient')} with {arm}, too few for {study.folds} folds, "
        f"which need {needed}."
        for stage in stages
        for arm, rows in stage
        if observed[rows].sum() < needed <= rows.sum()
    ]


def _level_groups(
    decisions: Sequence[Decision], stages: Sequence[Sequence[tuple[str, Bools]]]
) -> Iterator[tuple[str, Bools]]:
    """Each level of each covariate, in each arm."""
    for decision, stage_arms in zip(decisions, stages, strict=True):
        start = 0
        for item in decision.encoding.inputs:
            x = decision.x[:, start : start + len(item.features)]
            start += len(item.features)
            levels = {f.level or "blank": x[:, i] == 1 for i, f in enumerate(item.features) if f.kind != "number"}
            rest = "no" if item.kind == "yes_no" else item.levels[0] if len(item.levels) == 2 else None
            if rest is not None:
                levels.setdefault(rest, ~x.any(axis=1))
            for level, rows in levels.items():
                yield from ((f"with {item.column} = {level} and {arm}", rows & given) for arm, given in stage_arms)


def _tellingly_empty(rows: Bools, observed: Bools) -> bool:
    size = int(rows.sum())
    if size < SMALLEST_TELLING_GROUP or (rows & observed).any():
        return False
    return bool((1 - observed[~rows].mean()) ** size < BEYOND_CHANCE)
