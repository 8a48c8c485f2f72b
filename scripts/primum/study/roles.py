"""The part that each column plays in a study, and the faults that show before any data are read."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations

from primum.study.settings import Study
from primum.study.sizes import MAX_GRID_CELLS
from primum.study.wording import fold, listing, nearest, quote

BUILT_IN_LEARNERS = ("linear", "spline", "boosting")
DECISION_COLUMNS = ("recommend", "recommend_1", "recommend_2", "probability", "score", "supported")
SCIKIT_LEARN_CLASS = re.compile(r"sklearn(\.[a-z]\w*)+\.[A-Z]\w*")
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
]


def roles(study: Study) -> Iterator[tuple[str, str]]:
    """Each use of a column, as its name and its part."""
    for stage in study.stages:
        yield stage.treatment.column, "a treatment"
        if isinstance(stage.treatment.probability, str):
            yield stage.treatment.probability, "a probability"
        if stage.randomised:
            yield stage.randomised, "the `randomised` column"
        yield from ((name, "a covariate") for name in stage.covariates)
    yield from ((name, "the outcome") for name in study.outcome.columns)
    yield from ((name, "an adverse event") for event in study.adverse_events for name in event.columns)
    others = {"the identifier": study.id, "the cluster": study.cluster, "the weight": study.weight}
    yield from ((name, role) for role, name in others.items() if name)


def columns_of(study: Study) -> tuple[str, ...]:
    """Every column that the study reads."""
    return tuple(dict.fromkeys([*(name for name, _ in roles(study)), *study.subset]))


def role_faults(study: Study) -> Iterator[str]:
    yield from clash_faults(study, {})
    for check in (_stage_faults, _code_faults, _learner_faults):
        yield from check(study)
    names = Counter(fold(event.name) for event in study.adverse_events)
    for name in (name for name, count in names.items() if count > 1):
        yield f"Two adverse events are named {quote(name)}. Give each its own `name`."
    if study.id in DECISION_COLUMNS:
        yield f"`id` is {quote(study.id)}, which is also a column of the decisions. Rename it in the table."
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
    later = {
        headers.get(name, name): role for name, role in roles(study) if role in ("the outcome", "an adverse event")
    }
    for stage in study.stages[1:]:
        names = (*stage.covariates, stage.treatment.column, stage.randomised)
        later |= {headers.get(name, name): "a second-stage column" for name in names if name}
    for name in study.subset:
        if role := later.get(headers.get(name, name)):
            yield (
                f"`subset` uses {quote(name)}, which is {role}. Choosing patients by what happened "
                "after treatment biases the comparison; use baseline columns only."
            )


def _stage_faults(study: Study) -> Iterator[str]:
    first = study.stages[0]
    if len(study.stages) > 1:
        from primum.study import syntax

        yield from syntax.faults(study)
    else:
        for name in [name for name in first.rule_inputs or () if name not in first.covariates][:50]:
            yield f"`rule_inputs` has {quote(name)}, which is not a covariate.{nearest(name, first.covariates)}"
    if first.randomised:
        yield "`randomised` belongs to the second stage: everyone is randomised at the first."
    covariates = {name for stage in study.stages for name in stage.covariates}
    for key, names in (("categorical", study.categorical), ("missing", study.missing)):
        for name in [name for name in names if name not in covariates][:50]:
            yield f"`{key}` has {quote(name)}, which is not a covariate.{nearest(name, covariates)}"


def _code_faults(study: Study) -> Iterator[str]:
    for treatment in (stage.treatment for stage in study.stages):
        if bool(treatment.treated) != bool(treatment.control):
            yield f"Treatment {quote(treatment.column)} needs both `treated` and `control`, or neither if it is 0/1."
        if both := sorted(set(map(fold, treatment.treated)) & set(map(fold, treatment.control))):
            yield f"Treatment {quote(treatment.column)} has {listing(both)} in both `treated` and `control`."
    for endpoint in study.endpoints:
        if both := sorted(set(map(fold, endpoint.event)) & set(map(fold, endpoint.missing))):
            yield f"{quote(endpoint.name)} has {listing(both)} in both `event` and `missing`."


def _learner_faults(study: Study) -> Iterator[str]:
    for key, learners in vars(study.learners).items():
        for learner in learners:
            name = learner.estimator
            if name not in BUILT_IN_LEARNERS and not SCIKIT_LEARN_CLASS.fullmatch(name):
                yield (
                    f"`learners.{key}` has {quote(name)}. Use {', '.join(BUILT_IN_LEARNERS)}, or a scikit-learn class "
                    f"such as sklearn.ensemble.RandomForestRegressor.{nearest(name, BUILT_IN_LEARNERS)}"
                )
            if name in BUILT_IN_LEARNERS and learner.params:
                yield f"`learners.{key}`: {name} tunes itself, and takes no `params`."
            try:
                json.dumps(learner.params)
            except (TypeError, ValueError):
                yield f"`learners.{key}`: the `params` of {quote(name)} must be plain numbers, text or lists."
