"""One look for every plot. A panel is narrow enough to read on a phone, and fills one column of a journal."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# From Okabe and Ito's palette. Marks also differ in shape or fill, so that they survive a grey printer.
BLUE, ORANGE, RED = "#0072b2", "#e69f00", "#d55e00"
INK, GREY, PALE, PALE_BLUE, PALE_RED = "#1c2733", "#66727f", "#e4e8ec", "#d6e8f3", "#fbeee5"

WIDTH, HEIGHT = 4.5, 3.3  # inches

STYLE = {
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10,
    "text.parse_math": False,  # a $ in a name stays a $
    "text.color": INK,
    "svg.fonttype": "none",  # text stays text, in any script
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "svg.hashsalt": "primum",
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.2,
    "figure.constrained_layout.use": True,
}


@dataclass(frozen=True)
class Panel:
    name: str  # of its file
    description: str  # for those who cannot see it
    svg: bytes
    pdf: bytes


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # in an SVG, the reader's own fonts draw the text
        yield


def saved(figure: Figure, kind: str, **metadata: None) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=200, metadata=metadata)
    return file.getvalue()


def panel(name: str, description: str, draw: Callable[..., None], *data: Any) -> Panel:
    """Call `draw(axes, *data)` on a new figure."""
    with styled():
        figure = Figure((WIDTH, HEIGHT))
        draw(figure.add_subplot(), *data)
        svg = saved(figure, "svg", Date=None, Creator=None, Type=None, Format=None)
        figure.set_layout_engine("none")  # once is enough
        return Panel(name, description, svg, saved(figure, "pdf", CreationDate=None))


def fitted(text: str, width: int = 44, lines: int = 2) -> str:
    """A user's text, made to fit. XML cannot hold control characters."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    wrapped = textwrap.wrap(printable, width)
    if len(wrapped) > lines:
        # Names that share a beginning are told apart by their ends.
        wrapped[lines - 1 :] = [f"{wrapped[lines - 1][: width // 2 - 1]}…{printable[-(width // 2) :]}"]
    return "\n".join(wrapped)


def label(axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
    axes.set_xlabel(fitted(x, 52))
    axes.set_ylabel(fitted(y, 34))
    axes.set_title(fitted(title, 42))


def figure_of(axes: Axes) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def legend(axes: Axes, columns: int = 3) -> None:
    """Below the plot, where it hides nothing."""
    figure_of(axes).legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def list_rows(axes: Axes, names: list[str], *, each: float = 0.27, besides: float = 1.1, lines: int = 1) -> None:
    """One row for each name, from the top down, in a figure as tall as they need."""
    figure_of(axes).set_figheight(besides + each * max(len(names), 2))
    axes.set_yticks(range(len(names)), [fitted(name, 26, lines) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
