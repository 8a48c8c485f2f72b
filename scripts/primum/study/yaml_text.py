"""A study file's YAML, with every value kept as it was typed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from primum.study.errors import StudyError
from primum.study.files import as_utf8, read_bytes
from primum.study.schema import Unquoted
from primum.study.sizes import MAX_STUDY_BYTES, MAX_STUDY_VALUES
from primum.study.wording import quote

MAX_DEPTH = 20
TOO_MANY_VALUES = f"The file holds more than {MAX_STUDY_VALUES:,} values, the limit for a study file."


def read_yaml(path: Path) -> Any:
    text = as_utf8(read_bytes(path, MAX_STUDY_BYTES, "a study file")).decode().replace("\N{NO-BREAK SPACE}", " ")
    try:
        _refuse_sprawl(text)
        root = YAML(typ="safe", pure=True).compose(text)
        return None if root is None else _plain(root, iter(range(MAX_STUDY_VALUES)))
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        tabs = " Indent with spaces, not tabs." if "'\\t'" in problem else ""
        raise StudyError(f"This is not valid YAML{where}: {problem}.{tabs}") from None
    except StudyError:
        raise
    except (RecursionError, AssertionError, ValueError):
        raise StudyError("This is not a study file: its YAML is malformed or nested too deeply.") from None


def _refuse_sprawl(text: str) -> None:
    """Stop early on text that would take long to parse whole."""
    depth = 0
    for count, event in enumerate(YAML(typ="safe", pure=True).parse(text)):
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise RecursionError
        if count > MAX_STUDY_VALUES:
            raise StudyError(TOO_MANY_VALUES)


def _plain(node: Node, budget: Iterator[int]) -> Any:
    if next(budget, None) is None:  # aliases can multiply a small file
        raise StudyError(TOO_MANY_VALUES)
    if isinstance(node, ScalarNode):
        if node.style:
            return node.value
        return None if node.value in ("", "~", "null") else Unquoted(node.value)
    if not isinstance(node, MappingNode):
        return [_plain(item, budget) for item in node.value]
    mapping = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, ScalarNode):
            raise YAMLError(f"the key on line {line} is not a name")
        if key.value.strip() in mapping:
            raise YAMLError(f"the key {quote(key.value)} is given twice, the second time on line {line}")
        mapping[key.value.strip()] = _plain(value, budget)
    return mapping
