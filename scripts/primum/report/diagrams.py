"""Boxes and lines: a trial's design, and a rule that is a tree."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes

from primum.report.canvas import BLUE, GREY, INK, PALE, PALE_BLUE, figure_of, fitted
from primum.report.words import percent

Node = Mapping[str, Any]  # of the summary's tree


def boxed(colour: str) -> dict[str, Any]:
    return {"boxstyle": "round,pad=0.35", "facecolor": colour, "linewidth": 0}


def draw_design(axes: Axes, first: Mapping[str, Mapping[str, int]], headings: Sequence[str]) -> None:
    """`first` holds, for each first treatment, the patients on each second."""

    def box(x: float, y: float, name: str, count: int, colour: str) -> None:
        axes.text(x, y, f"{fitted(name, 20, 1)}\n{count:,}", ha="center", va="center", size=9, bbox=boxed(colour))

    def link(start: tuple[float, float], end: tuple[float, float]) -> None:
        bend = (start[0] + end[0]) / 2 - 0.05
        axes.plot([start[0], bend, bend, end[0]], [start[1], start[1], end[1], end[1]], color=GREY, linewidth=1)

    rows = sum(map(len, first.values()))
    root, top = (0.15, (rows - 1) / 2), 0
    box(*root, "Patients", sum(sum(later.values()) for later in first.values()), PALE)
    for name, later in first.items():
        middle = 1.05, top + (len(later) - 1) / 2
        link(root, middle)
        box(*middle, name, sum(later.values()), PALE_BLUE)
        for row, (second, count) in enumerate(later.items(), start=top):
            link(middle, (2.25, row))
            box(2.25, row, second, count, PALE_BLUE)
        top += len(later)
    for x, heading in zip((1.05, 2.25), headings, strict=True):
        axes.text(x, -0.65, fitted(heading, 18), ha="center", va="bottom", size=9, fontweight="bold")
    axes.set(xlim=(-0.15, 2.8), ylim=(rows - 0.5, -1.3))
    axes.set_axis_off()
    figure_of(axes).set_figheight(0.6 + 0.52 * rows)


def branches(node: Node, conditions: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Node]]:
    """Every node with the conditions that lead to it, each before its children."""
    yield conditions, node
    if "treat" not in node:
        for answer in ("no", "yes"):
            yield from branches(node[answer], (*conditions, node[f"if_{answer}"]))


def treated_branches(tree: Node) -> list[tuple[str, ...]]:
    return [conditions for conditions, node in branches(tree) if node.get("treat")]


def draw_tree(axes: Axes, tree: Node, arms: Sequence[str]) -> None:
    """As an outline, which leaves room for long names at any depth."""
    nodes, indent = list(branches(tree)), 0.055
    rows = {conditions: row for row, (conditions, _) in enumerate(nodes)}
    for row, (conditions, node) in enumerate(nodes):
        x = indent * len(conditions)
        text = fitted(conditions[-1], 38 - 3 * len(conditions)) if conditions else "All patients"
        axes.text(x, row, text, va="center", size=9.5, bbox=boxed(PALE))
        if conditions:
            stem = x - 0.7 * indent
            axes.plot([stem, stem, x], [rows[conditions[:-1]], row, row], color=GREY, linewidth=1)
        if "treat" in node:
            treat = node["treat"]
            colours: dict[str, Any] = {"color": "white" if treat else INK, "bbox": boxed(BLUE if treat else PALE_BLUE)}
            axes.plot([x, 0.8], [row, row], ":", color=GREY, linewidth=1)
            axes.text(0.78, row, fitted(arms[treat], 11), ha="center", va="center", size=9.5, weight="bold", **colours)
            axes.text(1.04, row, percent(node["share"]), ha="right", va="center", size=9)
    for x, heading, align in ((0.78, "Give", "center"), (1.04, "Patients", "right")):
        axes.text(x, 0 if len(nodes) > 1 else -0.8, heading, ha=align, va="center", size=9, color=GREY)
    axes.set(xlim=(-0.02, 1.05), ylim=(len(nodes) - 0.4, -0.6 if len(nodes) > 1 else -1.2))
    axes.set_axis_off()
    figure_of(axes).set_figheight(0.4 + 0.42 * len(nodes))
