"""Keys that need one another, and keys that rule one another out."""

from collections.abc import Iterator, Mapping
from typing import Any

from primum.study.build import Keys, arms_in
from primum.study.wording import fold, listing, quote

ONE_DECISION_KEYS = ("repeats", "targeting", "gamma", "max_iter", "grid")
STAGE_KEYS = ("covariates", "treatment", "rule_inputs")
TIME_KEYS = ("horizon", "competing", "event_is", "measure")


def combination_faults(given: Keys, valid: Keys) -> Iterator[str]:
    """`valid` is `given` without the values that break the schema, which are not reported twice."""
    yield from _design_faults(given)
    if isinstance(outcome := given.get("outcome"), Mapping):
        yield from _endpoint_faults(outcome, "outcome")
        yield from _outcome_faults(outcome)
    for place, event in _entries(given, "adverse_events"):
        yield from _endpoint_faults(event, place)
        yield from _cap_faults(event, place)
    for stage in (given, *(stage for _, stage in _entries(given, "stages"))):
        if isinstance(stage.get("treatment"), Mapping):
            yield from _level_faults(stage["treatment"])
    try:
        treatments = [stage["treatment"] for stage in valid.get("stages", [valid])]
        arms = [[arm.name for arm in arms_in(treatment)[1:]] for treatment in treatments]
    except KeyError:  # reported above
        return
    for treatment, names in zip(treatments, arms, strict=True):
        yield from _probability_faults(treatment, names)
    for name, rules in valid.get("regimes", {}).items():
        yield from _regime_faults(name, rules if isinstance(rules, list) else [rules], arms)


def _entries(settings: Keys, key: str) -> list[tuple[str, Keys]]:
    entries = settings[key] if isinstance(settings.get(key), list) else []
    return [(f"{key}[{number}]", entry) for number, entry in enumerate(entries, 1) if isinstance(entry, Mapping)]


def _design_faults(settings: Keys) -> Iterator[str]:
    if "stages" in settings:
        yield from (f"With `stages`, `{key}` belongs inside a stage." for key in STAGE_KEYS if key in settings)
        yield from (f"`{key}` does nothing with `stages`. Remove it." for key in ONE_DECISION_KEYS if key in settings)
        return
    if "search" in settings:
        yield "`search` does nothing without `stages`. Remove it."
    yield from (f"The key `{key}` is missing." for key in ("covariates", "treatment") if key not in settings)


def _endpoint_faults(endpoint: Keys, place: str) -> Iterator[str]:
    if "column" not in endpoint and ("data" not in endpoint or "time" in endpoint or "max_added_mean" in endpoint):
        yield f"The key `column` is missing in `{place}`."
    elif "column" not in endpoint:
        for key in (key for key in ("event", "missing", "blank_means") if key in endpoint):
            yield f"`{place}.{key}` does nothing without `column`. Choose the rows that count with `where`."
    if "where" in endpoint and "data" not in endpoint:
        yield f"`{place}.where` chooses rows of another table, so it needs `data`."
    if "time" not in endpoint:
        yield from (f"`{place}.{key}` does nothing without `time`." for key in TIME_KEYS if key in endpoint)
    elif "horizon" not in endpoint:
        yield f"`{place}` has a `time`, so it needs a `horizon`: how long patients count for, in the same unit."
    if "time" in endpoint and isinstance(endpoint.get("column"), list) and len(endpoint["column"]) > 1:
        yield f"`{place}` has a `time`, so its `column` must be one column, which says how follow-up ended."
    if "time" in endpoint and "competing" in endpoint and "event" not in endpoint:
        yield f"`{place}` has `competing` codes, so it needs `event` codes too."


def _outcome_faults(outcome: Keys) -> Iterator[str]:
    if "time" in outcome and "event_is" not in outcome:
        yield "`outcome` has a `time`, so it needs `event_is`: `bad`, as for death, or `good`, as for recovery."
    if "time" in outcome and "goal" in outcome:
        yield "With `time`, `event_is` replaces `outcome.goal`. Remove `goal`."


def _cap_faults(event: Keys, place: str) -> Iterator[str]:
    if "max_added_mean" not in event:
        if "max_added_risk" not in event:
            yield f"The key `max_added_risk` is missing in `{place}`. For a count or an amount, give `max_added_mean`."
        return
    for key in (key for key in ("max_added_risk", "event", "time") if key in event):
        yield f"`{place}` has `max_added_mean`, which is for a count or an amount, so it cannot have `{key}`."
    if isinstance(event.get("column"), list) and len(event["column"]) > 1:
        yield f"`{place}` has `max_added_mean`, so its `column` must be one column."


def _level_faults(treatment: Keys) -> Iterator[str]:
    name = quote(treatment.get("column", ""))
    if "arms" in treatment and "treated" in treatment:
        yield f"Treatment {name} has both `arms` and `treated`. `arms` replaces `treated`."
    elif "arms" in treatment and "control" not in treatment:
        yield f"Treatment {name} has `arms`, so it needs `control`: the levels of the care given without this study."
    elif "arms" not in treatment and ("treated" in treatment) != ("control" in treatment):
        yield f"Treatment {name} needs both `treated` and `control`, or neither if it is 0/1."


def _probability_faults(treatment: Keys, arms: list[str]) -> Iterator[str]:
    stated, name = treatment.get("probability"), quote(treatment.get("column", ""))
    if isinstance(stated, str) and len(arms) > 1:
        yield f"Treatment {name} has several arms, so `probability` needs a column for each: {{ARM: COLUMN, ...}}."
    if isinstance(stated, Mapping) and sorted(map(fold, stated)) != sorted(map(fold, arms)):
        yield (
            f"The `probability` of treatment {name} must name each of {listing(arms, 10)} once, and the control has "
            f"the rest. It has {listing(stated) or 'none'}."
        )


def _regime_faults(name: str, rules: list[Any], arms: list[list[str]]) -> Iterator[str]:
    if len(rules) != len(arms):
        yield f"Regime {quote(name)} needs one rule for each decision: {len(arms)}, not {len(rules)}."
    for rule, names in zip(rules, arms, strict=False):
        if isinstance(rule, Mapping):
            for arm in (arm for arm in rule if fold(arm) not in map(fold, names)):
                yield f"Regime {quote(name)} has {quote(arm)}, which is not one of the arms {listing(names, 10)}."
        elif len(names) > 1 and fold(rule) not in ("never", "false"):
            yield f"Regime {quote(name)} must say which arm to give, as `{{{names[0]}: CONDITION}}`."
