"""From a template, its facts and its plots to the files."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from platform import python_version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from primum import __version__
from primum.report import words
from primum.report.drawing import FONT, WIDTH, Drawing
from primum.report.groups import SMALLEST_GROUP
from primum.study.files import replacing

LIBRARIES = "NumPy", "SciPy", "pandas", "scikit-learn", "LightGBM"


@dataclass(frozen=True)
class Panel:
    name: str  # of its files
    description: str  # for those who cannot see it
    drawing: Drawing


def write_page(template: str, facts: Mapping[str, Any], figures: Mapping[str, Sequence[Panel]], folder: Path) -> None:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    filters = words.number, words.exact, words.percent, words.joined, words.count, words.capital
    templates.filters |= {function.__name__: function for function in filters}

    images = {}
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    for panel in (panel for panels in figures.values() for panel in panels):
        svg = templates.get_template("drawing.svg").render(drawing=panel.drawing, width=WIDTH, font=FONT).encode()
        (folder / "figures" / f"{panel.name}.svg").write_bytes(svg)
        (folder / "figures" / f"{panel.name}.pdf").write_bytes(panel.drawing.pdf())
        images[panel.name] = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"

    script = files(__package__).joinpath("templates", "calculator.js").read_text(encoding="utf-8")
    html = templates.get_template(template).render(
        **facts,
        figures=figures,
        images=images,
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),  # no other script may run
        version=__version__,
        versions=[f"Python {python_version()}", *(f"{library} {version(library)}" for library in LIBRARIES)],
        smallest=SMALLEST_GROUP,
    )
    with replacing(folder / "report.html") as scratch:
        scratch.write_text(html, encoding="utf-8")
