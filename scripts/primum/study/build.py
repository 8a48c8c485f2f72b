"""From keys that fit the schema to a `Study`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

from primum.study.settings import (
    AMONG_TREATED,
    Arm,
    Budget,
    EndpointSettings,
    Label,
    Learner,
    Learners,
    StageSettings,
    Study,
    Treatment,
    WrittenRule,
)
from primum.study.wording import fold, name_key

Keys = Mapping[str, Any]


def fields_in(settings: Keys, record: type) -> dict[str, Any]:
    """The settings that are fields of `record`. The others keep the record's defaults."""
    given = {field.name: settings[field.name] for field in fields(record) if field.name in settings}
    return {key: tuple(value) if isinstance(value, list) else value for key, value in given.items()}


def build_study(settings: Keys) -> Study:
    events, given = settings.get("adverse_events", []), settings.get("stages", [settings])
    spelt = _speller(name for stage in given for name in (*stage.get("covariates", ()), stage["treatment"]["column"]))
    stages = tuple(_stage(stage, spelt) for stage in given)
    outcome = _endpoint({"measure": "mean_time" if "time" in settings["outcome"] else "risk", **settings["outcome"]})
    harms = tuple(map(_endpoint, events))
    if fold(outcome.name) in (fold(harm.name) for harm in harms):  # results are listed by name
        outcome = replace(outcome, name=f"{outcome.name} (outcome)")
    subset = settings.get("subset", {})
    values = fields_in(settings, Study)
    values |= {
        "stages": stages,
        "outcome": outcome,
        "goal": _goal_of_time(outcome) if outcome.time else settings["outcome"].get("goal", Study.goal),
        "goal_stated": bool(outcome.time) or "goal" in settings["outcome"],
        "adverse_events": harms,
        "caps": tuple(float(event.get("max_added_risk", event.get("max_added_mean", 0))) for event in events),
        "budgets": _budgets(settings.get("max_treated_share", 1), stages),
        "subset": subset if isinstance(subset, str) else _tuples(subset),
        "learners": Learners(**{key: tuple(map(_learner, v)) for key, v in settings.get("learners", {}).items()}),
        "categorical": tuple(spelt(name) for name in settings.get("categorical", ())),
        "missing": {spelt(key): tuple(v) for key, v in settings.get("missing", {}).items()},
        "regimes": {name: _regime(rules, stages) for name, rules in settings.get("regimes", {}).items()},
        "labels": {spelt(name): _label(label) for name, label in settings.get("labels", {}).items()},
        "gamma": float(settings.get("gamma", Study.gamma)),
    }
    for key, grid in settings.get("grid", {}).items():
        if isinstance(grid, list):
            values[key + "s"] = tuple(sorted(set(map(float, grid))))
    return Study(**values)


def arms_in(settings: Keys) -> tuple[Arm, ...]:
    """The arms of a `treatment`, control first."""
    if "control" not in settings:
        return Treatment.arms
    arms = settings["arms"] if "arms" in settings else {"/".join(settings["treated"]): settings["treated"]}
    named = arms.items() if isinstance(arms, Mapping) else [(level, [level]) for level in arms]
    control = "/".join(settings["control"]), settings["control"]
    return tuple(Arm(name=name, levels=tuple(levels)) for name, levels in (control, *named))


def _speller(known: Iterable[str], key: Callable[[str], str] = name_key) -> Callable[[str], str]:
    """Gives a name as it is spelt where the study introduces it."""
    names = list(known)
    spellings = {key(name): name for name in names} | {name: name for name in names}
    return lambda name: spellings.get(name) or spellings.get(key(name), name)


def _tuples(lists: Keys) -> dict[str, tuple[str, ...]]:
    return {name: tuple(levels) for name, levels in lists.items()}


def _stage(settings: Keys, spelt: Callable[[str], str]) -> StageSettings:
    values = fields_in({"covariates": (), **settings}, StageSettings)
    values["treatment"] = _treatment(settings["treatment"])
    for key in {"rule_inputs", "effect_modifiers"} & set(values):
        values[key] = tuple(dict.fromkeys(spelt(name) for name in values[key]))
    return StageSettings(**values)


def _treatment(settings: Keys) -> Treatment:
    arms, probability = arms_in(settings), settings.get("probability")
    if isinstance(probability, Mapping):
        by_arm = {fold(name): chance for name, chance in probability.items()}
        probability = tuple(by_arm[fold(arm.name)] for arm in arms[1:])
    elif probability is not None:
        probability = (probability,) * (len(arms) - 1)
    values: dict[str, Any] = {"arms": arms, "probability": probability, "listed": "arms" in settings}
    return Treatment(**fields_in(settings, Treatment) | values)


def _endpoint(settings: Keys) -> EndpointSettings:
    columns = tuple(settings.get("column", ()))
    values = fields_in(settings, EndpointSettings)
    values |= {
        "name": settings.get("name") or " or ".join(columns) or settings["data"],
        "columns": columns,
        "blank_means_no": "blank_means" in settings,
        "amount": "max_added_mean" in settings,
        "where": _tuples(settings.get("where", {})),
    }
    if "horizon" in settings:
        values["horizon"] = float(settings["horizon"])
    if fold(settings.get("among")) == AMONG_TREATED:
        values["among"] = AMONG_TREATED
    return EndpointSettings(**values)


def _goal_of_time(outcome: EndpointSettings) -> str:
    """A bad event should come late and seldom."""
    return "maximize" if (outcome.event_is == "bad") == (outcome.measure == "mean_time") else "minimize"


def _budgets(shares: float | Keys, stages: tuple[StageSettings, ...]) -> tuple[Budget, ...]:
    spelt = _speller((name for stage in stages for name in stage.treatment.names), fold)
    by_arm = [(spelt(arm), share) for arm, share in shares.items()] if isinstance(shares, Mapping) else [(None, shares)]
    return tuple(Budget(arm=arm, share=float(share)) for arm, share in by_arm if share < 1)


def _regime(rules: Any, stages: tuple[StageSettings, ...]) -> tuple[WrittenRule, ...]:
    rules = rules if isinstance(rules, list) else [rules]
    return tuple(_written_rule(rules[index], stage.treatment) for index, stage in enumerate(stages))


def _written_rule(rule: str | Keys, treatment: Treatment) -> WrittenRule:
    if isinstance(rule, str):
        return ((1, rule),)
    arms = {fold(name): arm for arm, name in enumerate(treatment.names) if arm}
    return tuple((arms[fold(name)], condition) for name, condition in rule.items())


def _label(label: str | Keys) -> Label:
    return Label(name=label) if isinstance(label, str) else Label(**label)


def _learner(entry: str | Keys) -> Learner:
    if isinstance(entry, str):
        return Learner(estimator=entry)
    return Learner(estimator=entry["estimator"], params=entry.get("params", {}))
