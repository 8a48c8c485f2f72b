"""The part that each column plays in a study, and the faults that show before any data are read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations

from primum.study import syntax
from primum.study.errors import StudyError
from primum.study.learners import learner_name_faults
from primum.study.settings import Study
from primum.study.sizes import MAX_GRID_CELLS
from primum.study.wording import fold, listing, nearest, quote

DECISION_COLUMN = re.compile(r"(recommend|arm)(_[1-6])?|probability|score|smooth_arm|supported")
# A column may play two parts only if they are one of these pairs.
COMPATIBLE = [
    {"the outcome", "an adverse event"},
    {"an adverse event"},
    {"a probability"},
    {"a covariate", "a probability"},
    {"a covariate", "the cluster"},
    {"a covariate", "the weight"},
    {"a covariate", "the `randomised` column"},
    {"an adverse event", "the `randomised` column"},
    {"the identifier", "the cluster"},
    {"the `randomised` column"},
    {"an endpoint's time"},
    {"an endpoint's time", "an adverse event"},
    {"a covariate", "a decision's time"},
]


def roles(study: Study) -> Iterator[tuple[str, str]]:
    """Each use of a column, as its name and its part."""
    for stage in study.stages:
        yield stage.treatment.column, "a treatment"
        yield from ((name, "a probability") for name in stage.treatment.probability or () if isinstance(name, str))
        if stage.randomised:
            yield stage.randomised, "the `randomised` column"
        if stage.time:
            yield stage.time, "a decision's time"
        yield from ((name, "a covariate") for name in stage.covariates)
    for endpoint in (endpoint for endpoint in study.endpoints if endpoint.data is None):
        role = "the outcome" if endpoint is study.outcome else "an adverse event"
        yield from ((name, role) for name in endpoint.columns)
        if endpoint.time:
            yield endpoint.time, "an endpoint's time"
    others = {"the identifier": study.id, "the cluster": study.cluster, "the weight": study.weight}
    yield from ((name, role) for role, name in others.items() if name)


def columns_of(study: Study) -> tuple[str, ...]:
    """Every column that the study reads from its main table."""
    return tuple(dict.fromkeys([*(name for name, _ in roles(study)), *subset_columns(study)]))


def columns_besides_covariates(study: Study) -> set[str]:
    return {name for name, role in roles(study) if role != "a covariate"}


def subset_columns(study: Study) -> tuple[str, ...]:
    if not isinstance(study.subset, str):
        return tuple(study.subset)
    with suppress(StudyError):  # reported with the other conditions
        return syntax.names_in(syntax.parse_condition(study.subset))
    return ()


def role_faults(study: Study) -> Iterator[str]:
    yield from clash_faults(study, {})
    for check in (syntax.faults, _stage_faults, _arm_faults, _code_faults, _name_faults, learner_name_faults):
        yield from check(study)
    cells = len(study.betas) * len(study.lambdas or ())
    if cells > MAX_GRID_CELLS:
        yield f"`grid` has {cells:,} cells (beta by lambda); the limit is {MAX_GRID_CELLS:,}."


def clash_faults(study: Study, headers: Mapping[str, str]) -> Iterator[str]:
    """Columns in parts that they cannot play. Only the table's `headers` can tell whether `Y` and `y` are one."""
    yield from _double_uses(study, headers)
    yield from _subset_faults(study, headers)


def _double_uses(study: Study, headers: Mapping[str, str]) -> Iterator[str]:
    uses = defaultdict(list)
    for name, role in roles(study):
        uses[headers.get(name, name)].append((name, role))
    for found in uses.values():
        for (name, first), (_, second) in combinations(found[:10], 2):
            if {first, second} in COMPATIBLE:
                continue
            if first == second:
                yield f"Column {quote(name)} is listed twice as {first}."
            elif "a covariate" in (first, second):
                other = second if first == "a covariate" else first
                yield f"Column {quote(name)} is {other}, so it cannot be a covariate. Remove it from `covariates`."
            else:
                yield f"Column {quote(name)} cannot be both {first} and {second}."


def _subset_faults(study: Study, headers: Mapping[str, str]) -> Iterator[str]:
    after = ("the outcome", "an adverse event", "an endpoint's time")
    later = {headers.get(name, name): role for name, role in roles(study) if role in after}
    for stage in study.stages[1:]:
        names = (*stage.covariates, stage.treatment.column, stage.randomised, stage.time)
        later |= {headers.get(name, name): "a column of a later stage" for name in names if name}
    for name in subset_columns(study):
        if role := later.get(headers.get(name, name)):
            yield (
                f"`subset` uses {quote(name)}, which is {role}. Choosing patients by what happened "
                "after treatment biases the comparison; use baseline columns only."
            )


def _stage_faults(study: Study) -> Iterator[str]:
    first = study.stages[0]
    if len(study.stages) == 1:
        for name in [name for name in first.rule_inputs or () if name not in first.covariates][:50]:
            yield f"`rule_inputs` has {quote(name)}, which is not a covariate.{nearest(name, first.covariates)}"
    if first.randomised:
        yield "`randomised` belongs to the later stages: everyone is randomised at the first."
    if first.time:
        yield "`time` belongs to the later stages: the first decision is taken at time 0."
    timed = any(endpoint.time for endpoint in study.endpoints)
    for number, stage in enumerate(study.stages[1:], 2):
        if timed and not stage.time:
            yield f"Stage {number} needs `time`: the column with the time of its decision, on the endpoints' clock."
        if stage.time and not timed:
            yield f"`time` of stage {number} does nothing where no endpoint has a `time`. Remove it."
    covariates = {name for stage in study.stages for name in stage.covariates}
    for key, names in (("categorical", study.categorical), ("missing", study.missing)):
        for name in [name for name in names if name not in covariates][:50]:
            yield f"`{key}` has {quote(name)}, which is not a covariate.{nearest(name, covariates)}"


def _arm_faults(study: Study) -> Iterator[str]:
    for treatment in (stage.treatment for stage in study.stages):
        name = quote(treatment.column)
        for first, second in combinations(treatment.arms, 2):
            if both := sorted(set(map(fold, first.levels)) & set(map(fold, second.levels))):
                yield f"Treatment {name} has {listing(both)} in two arms. A level belongs to one."
            elif fold(first.name) == fold(second.name):
                yield f"Treatment {name} has two arms named {quote(first.name)}. The control is named by its levels."
        total = sum(chance for chance in treatment.probability or () if not isinstance(chance, str))
        if total > 1 - 1e-9:
            yield (
                f"The `probability` of treatment {name} adds up to {total:g} over its arms, which leaves nothing for "
                f"the control. With equal chances, write {1 / len(treatment.arms):.4g}."
            )
    arms = [name for stage in study.stages for name in stage.treatment.names[1:]]
    for budget in study.budgets:
        if budget.arm is not None and budget.arm not in arms:
            yield f"`max_treated_share` has {quote(budget.arm)}, which is not one of the arms {listing(arms)}."


def _code_faults(study: Study) -> Iterator[str]:
    for endpoint in study.endpoints:
        codes = {"event": endpoint.event, "competing": endpoint.competing, "missing": endpoint.missing}
        for first, second in combinations(codes, 2):
            if both := sorted(set(map(fold, codes[first])) & set(map(fold, codes[second]))):
                yield f"{quote(endpoint.name)} has {listing(both)} in both `{first}` and `{second}`."
        if endpoint.data and not study.id:
            yield f"{quote(endpoint.name)} is in another table, so the study needs an `id` to join it on."


def _name_faults(study: Study) -> Iterator[str]:
    names = Counter(fold(event.name) for event in study.adverse_events)
    for name in (name for name, count in names.items() if count > 1):
        yield f"Two adverse events are named {quote(name)}. Give each its own `name`."
    if study.id and DECISION_COLUMN.fullmatch(study.id):
        yield f"`id` is {quote(study.id)}, which is also a column of the decisions. Rename it in the table."
