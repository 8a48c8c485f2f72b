"""Settings against `study.schema.json`: values in the types that their keys take, and faults in plain words."""

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

from primum.study.errors import StudyError
from primum.study.wording import fold, nearest, quote

TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
SPELLINGS = {"maximise": "maximize", "minimise": "minimize", "\t": "tab", "\\t": "tab", " ": "space"}
SHARES = ("max_added_risk", "max_treated_share", "confidence", "probability")
NEVER_EMPTY = ("goal", "event_is")  # a default here could ask for more deaths
BOUNDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}
KINDS = {
    "array": "a list, such as [a, b]",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "object": "a set of keys and values",
    "string": "one name",
}


class Unquoted(str):
    """A value typed in a study file without quotes. Its key decides whether it is text, so `010` stays `010`."""


@cache
def schema() -> dict[str, Any]:
    return dict(json.loads(files("primum.study").joinpath("study.schema.json").read_text("utf-8")))


def conform(value: Any, part: Mapping[str, Any]) -> Any:
    """`value` in the type that `part` of the schema asks for. What cannot be converted is left for validation."""
    if "$ref" in part:
        part = schema()["$defs"][part["$ref"].rpartition("/")[2]]
    kinds = _kinds(part)
    if hasattr(value, "tolist"):  # numpy and pandas
        value = value.tolist()
    if isinstance(value, Mapping):
        known, other = part.get("properties", {}), part.get("additionalProperties") or {}
        return {
            str(key): conform(item, known.get(key, other))
            for key, item in value.items()
            if item is not None or key not in known or key in NEVER_EMPTY
        }
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | range):
        return [conform(item, part.get("items", {})) for item in value]
    if "array" in kinds and value is not None and not ("string" in kinds and fold(value) == "auto"):
        return [conform(value, part["items"])]
    if value is False and "no" in part.get("enum", ()):  # as YAML 1.1 reads the word
        return "no"
    if "enum" in part and isinstance(value, str):
        return SPELLINGS.get(value) or SPELLINGS.get(fold(value), fold(value))
    if not part and isinstance(value, Unquoted):  # a learner's parameter, of any type
        kinds = ["number", "boolean"] if fold(value) in ("true", "false") else ["number"]
    return _scalar(value, kinds)


def _kinds(part: Mapping[str, Any]) -> list[str]:
    kinds = part.get("type", [])
    return [kinds] if isinstance(kinds, str) else list(kinds)


def _scalar(value: Any, kinds: Sequence[str]) -> Any:
    if isinstance(value, str):
        if "boolean" in kinds and fold(value) in TRUTH:
            return TRUTH[fold(value)]
        for convert in (int, float) if {"number", "integer"} & set(kinds) else ():
            with suppress(ValueError):
                return _scalar(convert(value), kinds)
        return str(value).strip() if "string" in kinds else str(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # NaN would pass every bound
    if "integer" in kinds and isinstance(value, float) and value.is_integer():
        return int(value)
    if "string" in kinds and "number" not in kinds and isinstance(value, int | float | os.PathLike):
        return str(value)
    return value


def schema_faults(settings: Any) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Each fault, with the path to the value that has it."""
    from jsonschema import Draft202012Validator

    if not isinstance(settings, dict):
        raise StudyError("A study is a set of keys and values, such as `outcome: {column: NAME}`.")
    for error in Draft202012Validator(schema()).iter_errors(settings):
        path = tuple(error.absolute_path)
        part: Any = error.schema
        value: Any = error.instance
        inside = f" in {key_name(path)}" if path else ""
        if error.validator == "additionalProperties":
            for key in [key for key in value if key not in part["properties"]][:100]:
                yield (*path, key), f"Unknown key {quote(key)}{inside}.{nearest(key, part['properties'])}"
        elif error.validator == "required":
            yield from ((path, f"The key `{key}` is missing{inside}.") for key in part["required"] if key not in value)
        else:
            yield path, f"{key_name(path)} {_complaint(str(error.validator), part, value, path)}"


def key_name(path: Sequence[str | int]) -> str:
    """A path as `stages[2].treatment`, counting from 1."""
    return "`" + "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in path)[1:] + "`"


def _complaint(rule: str, part: Mapping[str, Any], value: Any, path: Sequence[str | int]) -> str:
    share = any(key in SHARES for key in path[-2:])
    found = "empty" if value is None else quote(value)
    if rule in BOUNDS:
        allowed = " and ".join(f"{words} {part[bound]}" for bound, words in BOUNDS.items() if bound in part)
        percent = f" If {value}% was meant, write {value / 100:g}." if share and 1 <= value <= 100 else ""
        return f"is {value}, but must be {allowed}.{percent}"
    if rule == "enum":
        return f"is {found}, but must be one of {', '.join(map(repr, part['enum']))}."
    if rule == "type":
        advice = " Write a share, such as 0.05 for 5%." if share else ""
        return f"is {found}, but must be {' or '.join(KINDS[kind] for kind in _kinds(part))}.{advice}"
    if rule.startswith("min"):
        return f"needs {part[rule]} entries, and has {len(value)}." if value else "is empty."
    if rule.startswith("max"):
        return f"has {len(value):,} {'characters' if rule == 'maxLength' else 'entries'}; the limit is {part[rule]:,}."
    return f"is {quote(value)}, but must be `auto` or a list of numbers."
