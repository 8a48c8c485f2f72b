"""From a study file, or a mapping with its keys, to checked settings. Light enough for the Snakefile to import."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from primum.study.build import build_study, fields_in
from primum.study.combinations import combination_faults
from primum.study.roles import role_faults
from primum.study.schema import conform, schema, schema_faults
from primum.study.settings import Study
from primum.study.wording import Faults, FaultsError, naming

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
    return ReadOptions(**fields_in(settings, ReadOptions))


def resolve(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path.replace("\0", ""))))


def path_faults(settings: Mapping[str, Any], study_path: Path | None) -> Iterator[str]:
    yield from (f"The key `{key}` is missing." for key in ("data", "output") if key not in settings)
    if not all(isinstance(settings.get(key), str) for key in ("data", "output")):
        return
    data, output = resolve(settings["data"]), resolve(settings["output"])
    tables = [data, *map(resolve, _endpoint_tables(settings))]
    for table in (table for table in tables if not os.path.isfile(table)):
        yield f"`data`: there is no file {table}. Paths are relative to the working directory."
    if blocker := next((folder for folder in (output, *output.parents) if os.path.isfile(folder)), None):
        yield f"`output` must be a folder, but {blocker} is a file."
    elif any(table.is_relative_to(output) for table in tables):
        yield f"`output` ({output}) holds the data file, which a run could overwrite. Give results their own folder."
    elif study_path is not None and study_path.resolve() in [output / name for name in RESULT_FILES]:
        yield f"`output` ({output}) would overwrite the study file. Give results their own folder."


def _endpoint_tables(settings: Mapping[str, Any]) -> list[str]:
    events = settings.get("adverse_events")
    endpoints = [settings.get("outcome"), *(events if isinstance(events, list) else ())]
    return [entry["data"] for entry in endpoints if isinstance(entry, dict) and isinstance(entry.get("data"), str)]


def draft_study(settings: Any) -> tuple[Study | None, dict[str, Any], list[str]]:
    """The study as far as its faults let it be made out, the settings that it is made of, and all the faults."""
    found = list(schema_faults(settings))
    faults = [message for _, message in found]
    usable = settings
    for path, _ in found:
        usable = _without(usable, path)
    faults += combination_faults(settings, usable)
    try:
        study = build_study(usable)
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
