"""From a study file, or a mapping with its keys, to checked settings. Light enough for the Snakefile to import."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from primum.study.roles import role_faults
from primum.study.schema import conform, schema, schema_faults
from primum.study.settings import EndpointSettings, Learner, Learners, StageSettings, Study, Treatment
from primum.study.wording import Faults, FaultsError, name_key, naming

ONE_DECISION_KEYS = ("repeats", "targeting", "gamma", "max_iter", "grid", "rule", "tree_depth")
TWO_DECISION_KEYS = ("search", "regimes")
STAGE_KEYS = ("covariates", "treatment", "rule_inputs")
RESULT_FILES = ("report.html", "summary.json", "policy.json", "recommendations.parquet")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What settles a file that is ambiguous. None leaves it to the reader."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None  # from 1
    sheet: str | None = None


@dataclass(frozen=True, kw_only=True)
class StudyFile:
    data: Path  # absolute, as is `output`
    output: Path
    options: ReadOptions
    study: Study
    settings: dict[str, Any]  # the keys as given, in plain types; `parse_study_file` takes them back


def parse_study(mapping: Mapping[str, Any]) -> Study:
    """Check a study's keys. Those that concern files are allowed, and ignored."""
    study, _, faults = draft_study(conform(mapping, schema()))
    if study is None or faults:
        raise FaultsError(faults)
    return study


def read_study_file(path: str | os.PathLike[str]) -> StudyFile:
    from primum.study.yaml_text import read_yaml

    with naming(path):
        return parse_study_file(read_yaml(Path(path)), Path(path))


def parse_study_file(mapping: Mapping[str, Any], path: Path | None = None) -> StudyFile:
    """Check a study that names its `data` and `output`, which are relative to the working directory."""
    settings = conform(mapping, schema())
    study, _, faults = draft_study(settings)
    faults += path_faults(settings, path)
    if study is None or faults:
        raise FaultsError(faults)
    data, output = (resolve(settings[key]) for key in ("data", "output"))
    return StudyFile(data=data, output=output, options=read_options(settings), study=study, settings=settings)


def parse_read_options(mapping: Mapping[str, Any]) -> ReadOptions:
    """Check the options of a command that reads a table. None stands for one that was not given."""
    settings = conform(mapping, schema())
    Faults(message for path, message in schema_faults(settings) if path).refuse()
    return read_options(settings)


def read_options(settings: Mapping[str, Any]) -> ReadOptions:
    return ReadOptions(**_fields_in(settings, ReadOptions))


def resolve(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path.replace("\0", ""))))


def path_faults(settings: Mapping[str, Any], study_path: Path | None) -> Iterator[str]:
    yield from (f"The key `{key}` is missing." for key in ("data", "output") if key not in settings)
    if not all(isinstance(settings.get(key), str) for key in ("data", "output")):
        return
    data, output = resolve(settings["data"]), resolve(settings["output"])
    if not os.path.isfile(data):
        yield f"`data`: there is no file {data}. Paths are relative to the working directory."
    if blocker := next((folder for folder in (output, *output.parents) if os.path.isfile(folder)), None):
        yield f"`output` must be a folder, but {blocker} is a file."
    elif data.is_relative_to(output):
        yield f"`output` ({output}) holds the data file, which a run could overwrite. Give results their own folder."
    elif study_path is not None and study_path.resolve() in [output / name for name in RESULT_FILES]:
        yield f"`output` ({output}) would overwrite the study file. Give results their own folder."


def draft_study(settings: Any) -> tuple[Study | None, dict[str, Any], list[str]]:
    """The study as far as its faults let it be made out, the settings that it is made of, and all the faults."""
    found = list(schema_faults(settings))
    faults = [message for _, message in found] + list(_design_faults(settings))
    usable = settings
    for path, _ in found:
        usable = _without(usable, path)
    try:
        study = _study(usable)
    except (KeyError, IndexError):  # a needed key is missing or faulty, and has been reported
        if not faults:
            raise
        return None, usable, faults
    return study, usable, faults + list(role_faults(study))


def _without(value: Any, path: tuple[str | int, ...]) -> Any:
    """A copy that lacks the key at `path`, or the list that holds the entry at `path`."""
    if not path or isinstance(value, dict) and path[0] not in value:
        return value
    if isinstance(value, list):
        return [_without(item, path[1:]) if index == path[0] else item for index, item in enumerate(value)]
    if all(isinstance(step, int) for step in path[1:]):
        return {key: item for key, item in value.items() if key != path[0]}
    return {**value, path[0]: _without(value[path[0]], path[1:])}


def _design_faults(settings: Mapping[str, Any]) -> Iterator[str]:
    if "stages" in settings:
        yield from (f"With `stages`, `{key}` belongs inside a stage." for key in STAGE_KEYS if key in settings)
        yield from (f"`{key}` does nothing with `stages`. Remove it." for key in ONE_DECISION_KEYS if key in settings)
        return
    yield from (f"`{key}` does nothing without `stages`. Remove it." for key in TWO_DECISION_KEYS if key in settings)
    yield from (f"The key `{key}` is missing." for key in ("covariates", "treatment") if key not in settings)
    if not settings.get("adverse_events"):
        yield "The key `adverse_events` is missing. Name at least one, as `[{column: NAME, max_added_risk: 0.05}]`."


def _fields_in(settings: Mapping[str, Any], record: type) -> dict[str, Any]:
    """The settings that are fields of `record`. The others keep the record's defaults."""
    given = {field.name: settings[field.name] for field in fields(record) if field.name in settings}
    return {key: tuple(value) if isinstance(value, list) else value for key, value in given.items()}


def _study(settings: Mapping[str, Any]) -> Study:
    values = _fields_in(settings, Study) | {"goal": settings["outcome"].get("goal", Study.goal)}
    events = settings.get("adverse_events", [])
    stages = settings.get("stages", [settings])
    known = [name for stage in stages for name in (*stage["covariates"], stage["treatment"]["column"])]
    spellings = {name_key(name): name for name in known} | {name: name for name in known}

    def spelt(name: str) -> str:
        """A name as it is spelt where the study introduces it."""
        return str(spellings.get(name) or spellings.get(name_key(name), name))

    values |= {
        "stages": tuple(_stage(stage, spelt) for stage in stages),
        "outcome": _endpoint(settings["outcome"]),
        "adverse_events": tuple(map(_endpoint, events)),
        "caps": tuple(float(event["max_added_risk"]) for event in events if "max_added_risk" in event),
        "learners": Learners(**{key: tuple(map(_learner, v)) for key, v in settings.get("learners", {}).items()}),
        "categorical": tuple(spelt(name) for name in settings.get("categorical", ())),
        "missing": {spelt(key): tuple(v) for key, v in settings.get("missing", {}).items()},
    }
    values |= {key: {name: tuple(v) for name, v in settings.get(key, {}).items()} for key in ("subset", "regimes")}
    values |= {key: float(settings[key]) for key in ("max_treated_share", "gamma") if key in settings}
    for key, grid in settings.get("grid", {}).items():
        if isinstance(grid, list):
            values[key + "s"] = tuple(sorted(set(map(float, grid))))
    return Study(**values)


def _stage(settings: Mapping[str, Any], spelt: Callable[[str], str]) -> StageSettings:
    values = _fields_in(settings, StageSettings)
    values["treatment"] = Treatment(**_fields_in(settings["treatment"], Treatment))
    for key in {"rule_inputs", "effect_modifiers"} & set(values):
        values[key] = tuple(dict.fromkeys(spelt(name) for name in values[key]))
    return StageSettings(**values)


def _endpoint(settings: Mapping[str, Any]) -> EndpointSettings:
    columns = tuple(settings["column"])
    return EndpointSettings(**{"name": " or ".join(columns), "columns": columns, **_fields_in(settings, EndpointSettings)})


def _learner(entry: str | Mapping[str, Any]) -> Learner:
    if isinstance(entry, str):
        return Learner(estimator=entry)
    return Learner(estimator=entry["estimator"], params=entry.get("params", {}))


def label_catalog(data: Path) -> Path | None:
    """SAS keeps its value labels apart, in a catalog named after the table or `formats`."""
    catalogs = [data.with_suffix(".sas7bcat"), data.with_name("formats.sas7bcat")]
    return next((path for path in catalogs if data.suffix.lower() == ".sas7bdat" and path.is_file()), None)
