"""From a template, its facts and its plots to the files."""

import base64
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from platform import python_version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from primum import __version__
from primum.report import words
from primum.report.canvas import Panel
from primum.report.groups import SMALLEST_GROUP
from primum.study.files import replacing

LIBRARIES = "NumPy", "SciPy", "pandas", "scikit-learn", "LightGBM", "highspy"


@dataclass(frozen=True)
class Page:
    template: str
    facts: Mapping[str, Any]
    figures: Mapping[str, Sequence[Panel]]


def write_page(page: Page, folder: Path) -> None:
    html = render(page)
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    for panels in page.figures.values():
        for panel in panels:
            (folder / "figures" / f"{panel.name}.svg").write_bytes(panel.svg)
            (folder / "figures" / f"{panel.name}.pdf").write_bytes(panel.pdf)
    with replacing(folder / "report.html") as scratch:
        scratch.write_text(html, encoding="utf-8")


def render(page: Page) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = words.number, words.exact, words.percent, words.joined, words.count, embedded
    templates.filters |= {function.__name__: function for function in filters}
    shared = {"figures": page.figures, "version": __version__, "versions": versions(), "smallest": SMALLEST_GROUP}
    return templates.get_template(page.template).render(**page.facts, **shared)


def embedded(panel: Panel) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(panel.svg).decode()}"


def versions() -> list[str]:
    found = [f"Python {python_version()}"]
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            found.append(f"{library} {version(library)}")
    return found
