"""The kinds of plot. Each takes plain numbers in the units that it shows, and returns a drawing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain, cycle

from primum.report.drawing import (
    ARM_COLOURS,
    BLUE,
    GREEN,
    GREY,
    INK,
    LEADING,
    ORANGE,
    PALE,
    PALE_BLUE,
    RED,
    WIDTH,
    Axis,
    Dot,
    Drawing,
    Line,
    Point,
    Text,
    fitted,
)
from primum.report.words import count, exact, percent

DASHED = 4, 3
LEFT, NAMES, RIGHT = 44, 128, WIDTH - 14  # where the marks start, with numbers or names before them, and end

Span = tuple[float, float, float]  # an estimate, and the low and high ends of its bar


def bottom_axis(drawing: Drawing, x: Axis, label: str, ticks: Mapping[float, str] | None = None) -> None:
    foot = drawing.height
    drawing.lines.append(Line([(x.start, foot), (x.end, foot)]))
    for value, text in (ticks or {tick: exact(tick) for tick in x.ticks(round((x.end - x.start) / 42))}).items():
        drawing.lines.append(Line([(x(value), foot), (x(value), foot + 3)]))
        drawing.texts.append(Text(x(value), foot + 13, text, "middle"))
    drawing.height += 17
    drawing.write(label, RIGHT, "end")
    drawing.height += 3


def frame(
    xs: Iterable[float], ys: Iterable[float], across: str, up: str, ticks: Mapping[float, str] | None = None
) -> tuple[Drawing, Axis, Axis]:
    """Two axes that reach these values."""
    drawing = Drawing()
    drawing.write(up, bold=True)
    x, y = Axis.over(xs, LEFT, RIGHT), Axis.over(ys, drawing.height + 158, drawing.height + 8)
    for tick in y.ticks():
        drawing.lines.append(Line([(LEFT, y(tick)), (RIGHT, y(tick))], GREY if tick == 0 else PALE))
        drawing.texts.append(Text(LEFT - 6, y(tick) + 3, exact(tick), "end"))
    drawing.height = y.start
    bottom_axis(drawing, x, across, ticks)
    return drawing, x, y


def named_row(drawing: Drawing, name: str, least: float = 15) -> float:
    """Add a row with its name on the left, and return its middle."""
    lines = fitted(name, 25, 3)
    height = max(LEADING * len(lines) + 3, least)
    middle = drawing.height + height / 2
    for index, line in enumerate(lines):
        drawing.texts.append(Text(NAMES - 7, middle + LEADING * (index - (len(lines) - 1) / 2) + 3, line, "end"))
    drawing.height += height
    return middle


def frontier(
    path: Sequence[tuple[Span, Span, bool]],
    marks: Mapping[str, tuple[Span, Span]],
    chosen: str | None,
    limit: tuple[str, float],
    across: str,
    up: str,
) -> Drawing:
    """`path` holds each candidate's cost, its gain and whether it passed; `marks` the same for named policies."""
    costs, gains = zip(*(point[:2] for point in path), *marks.values(), strict=True)
    drawing, x, y = frame(chain([0, limit[1]], *costs), chain([0], *gains), across, up)
    band = [(x(cost[0]), y(gain[1])) for cost, gain, _ in path] + [(x(c[0]), y(g[2])) for c, g, _ in path[::-1]]
    line = [(x(cost[0]), y(gain[0])) for cost, gain, _ in path]
    passed = Line([point for point, (*_, passed) in zip(line, path, strict=True) if passed], BLUE, 1.8)
    rest, edge = Line(line, GREY, 1, (1.5, 2)), Line([(x(limit[1]), y.start), (x(limit[1]), y.end)], RED, 1.2, DASHED)
    drawing.lines.insert(0, Line(band, PALE_BLUE, 0))  # under the grid
    drawing.lines += [mark for mark in (rest, passed, edge) if mark.points]
    legend: list[tuple[str, Line | Dot]] = [("Shown to keep the limits", passed), ("Not shown to", rest)]
    legend.append((limit[0], edge))
    for (name, (cost, gain)), colour in zip(marks.items(), cycle((INK, ORANGE, GREEN, *ARM_COLOURS[4:]))):
        dot = Dot(x(cost[0]), y(gain[0]), BLUE if name == chosen else colour, name != chosen, 3.5)
        drawing.lines.append(Line([(x(cost[1]), dot.y), (x(cost[2]), dot.y)], dot.colour, 1))
        drawing.lines.append(Line([(dot.x, y(gain[1])), (dot.x, y(gain[2]))], dot.colour, 1))
        drawing.dots.append(dot)
        legend.append((name, dot))
    drawing.legend(legend)
    return drawing


def forest(rows: Mapping[str, Mapping[str, Span]], across: str, cap: float | None = None) -> Drawing:
    """For each name, a bar for each of its series."""
    ends = [value for series in rows.values() for span in series.values() for value in span]
    drawing, x = Drawing(4), Axis.over([0, cap or 0, *ends], NAMES, RIGHT)
    legend: dict[str, Line | Dot] = {}
    for name, series in rows.items():
        top = named_row(drawing, name, 7 * len(series) + 11) - 3.5 * (len(series) - 1)
        for index, (label, (estimate, low, high)) in enumerate(series.items()):
            dot = Dot(x(estimate), top + 7 * index, (BLUE, GREY, ORANGE, GREEN)[index], index % 2 == 1, 2.5)
            drawing.lines.append(Line([(x(low), dot.y), (x(high), dot.y)], dot.colour, 1.2))
            drawing.dots.append(dot)
            legend |= {label: dot} if label else {}
    drawing.lines.append(Line([(x(0), 4), (x(0), drawing.height)]))
    if cap is not None:
        legend[f"Cap: {exact(cap)}"] = edge = Line([(x(cap), 4), (x(cap), drawing.height)], RED, 1.2, DASHED)
        drawing.lines.append(edge)
    bottom_axis(drawing, x, across)
    drawing.legend(legend.items())
    return drawing


def balance(rows: Mapping[str, tuple[float, float, float]], title: str) -> Drawing:
    """For each name: its difference as recorded, after weighting, and the most that is expected."""
    drawing, x = Drawing(), Axis.over([0, *(value for row in rows.values() for value in row)], NAMES, RIGHT)
    drawing.write(title, bold=True)
    for name, (before, after, limit) in rows.items():
        y = named_row(drawing, name)
        drawing.box(x(0), y - 5, x(limit), y + 5, PALE)
        drawing.dots += [Dot(x(before), y, GREY, hollow=True), Dot(x(after), y)]
    bottom_axis(drawing, x, "Standardised difference")
    marks = Dot(0, 0, GREY, hollow=True), Dot(0, 0), Line([], PALE, 0)
    drawing.legend(zip(("As recorded", "Weighted", "Expected"), marks, strict=True))
    return drawing


def shares(groups: Mapping[str, Mapping[str, Sequence[float]]], arms: Sequence[str]) -> Drawing:
    """Under each heading, a bar for each group of patients, split among the arms."""
    drawing, x = Drawing(), Axis(0, 1, NAMES, RIGHT)
    for heading, bands in groups.items():
        drawing.write(heading, bold=True)
        for name, parts in bands.items():
            y = named_row(drawing, name)
            for part, end, colour in zip(parts, accumulate(parts), ARM_COLOURS, strict=False):
                drawing.box(x(end - part), y - 6.5, x(end), y + 6.5, colour)
                if part >= 0.15:
                    drawing.texts.append(Text(x(end - part / 2), y + 3.3, percent(part), "middle"))
        drawing.height += 5
    drawing.legend((arm, Line([], colour, 0)) for arm, colour in zip(arms, ARM_COLOURS, strict=False))
    return drawing


def outline(rows: Iterable[tuple[int, str, str]]) -> Drawing:
    """A tree, from each node's depth, its words and what stands to its right. Parents come before their children."""
    drawing, stems = Drawing(), dict[int, float]()
    for depth, text, answer in rows:
        drawing.height += 5
        left, top = 4 + 13 * depth, drawing.height
        if depth:
            drawing.lines.append(Line([(left - 9, stems[depth - 1]), (left - 9, top + 7), (left - 2, top + 7)]))
        drawing.write(text, left, letters=36 - 3 * depth)
        stems[depth], drawing.height = drawing.height + 1, top
        drawing.write(answer, WIDTH - 2, "end", bold=True, letters=24)
        drawing.height = max(drawing.height, stems[depth])
    return drawing


def lines(
    series: Mapping[str, tuple[Sequence[Point], Line]], across: str, up: str, ticks: Mapping[float, str] | None = None
) -> tuple[Drawing, Axis, Axis]:
    """For each name, its points and the pen to draw them with."""
    xs, ys = zip(*(point for points, _ in series.values() for point in points), strict=True)
    drawing, x, y = frame(xs, [0, *ys], across, up, ticks)
    drawing.lines += [replace(pen, points=[(x(a), y(b)) for a, b in points]) for points, pen in series.values()]
    drawing.legend((name, pen) for name, (_, pen) in series.items())
    return drawing, x, y


def add_at_risk(drawing: Drawing, x: Axis, times: Sequence[float], rows: Mapping[str, Sequence[int]]) -> None:
    drawing.height += 4
    drawing.write("Patients at risk", bold=True)
    for name, counts in rows.items():
        drawing.write(name)
        drawing.height += LEADING
        for time, patients in zip(times, counts, strict=True):
            drawing.texts.append(Text(x(time), drawing.height - 3, count(patients), "middle", colour=GREY))


def calibration(predicted: Sequence[float], seen: Sequence[Span], across: str, up: str) -> Drawing:
    reach = [*predicted, *(value for span in seen for value in span)]
    drawing, x, y = frame(reach, reach, across, up)
    drawing.lines.append(Line([(x.start, y.start), (x.end, y.end)], GREY, 1, DASHED))
    for expected, (estimate, low, high) in zip(predicted, seen, strict=True):
        drawing.lines.append(Line([(x(expected), y(low)), (x(expected), y(high))], BLUE, 1.2))
        drawing.dots.append(Dot(x(expected), y(estimate)))
    return drawing


def histogram(edges: Sequence[float], groups: Mapping[str, Sequence[float]], across: str, title: str) -> Drawing:
    """Each group's percentage of all patients, stacked in the colours of the arms."""
    totals = list(map(sum, zip(*groups.values(), strict=True)))
    drawing, x, y = frame(edges, [0, *totals], across, f"{title}: % of patients")
    for left, right, *parts in zip(edges, edges[1:], *groups.values(), strict=False):
        for part, top, colour in zip(parts, accumulate(parts), ARM_COLOURS, strict=False):
            if part:
                drawing.box(x(left), y(top), x(right) - 0.6, y(top - part), colour)
    drawing.legend((name, Line([], colour, 0)) for name, colour in zip(groups, ARM_COLOURS, strict=False))
    return drawing
