"""Lines, dots and text on a small sheet, written as SVG and as PDF. A plotting library would triple the job's time."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

# From Okabe and Ito's palette. Marks also differ in dash or fill, so that they survive a grey printer.
BLUE, ORANGE, RED, GREEN = "#0072b2", "#e69f00", "#d55e00", "#009e73"
INK, GREY, PALE, PALE_BLUE, WHITE = "#1c2733", "#66727f", "#e4e8ec", "#d6e8f3", "#ffffff"
ARM_COLOURS = "#a9b2bb", "#56b4e9", ORANGE, GREEN, "#cc79a7", RED, "#d9c917", "#7b5ea7", "#8c6d31", "#00434a", BLUE

WIDTH = 324  # points: one column of a journal, and readable on a phone
FONT, LEADING = 9.5, 12

Point = tuple[float, float]  # from the top left
Anchor = Literal["start", "middle", "end"]


@dataclass(frozen=True)
class Line:
    points: Sequence[Point]
    colour: str = GREY
    width: float = 0.8  # 0 fills the shape instead
    dash: tuple[float, ...] = ()


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    colour: str = BLUE
    hollow: bool = False
    radius: float = 3


@dataclass(frozen=True)
class Text:
    x: float
    y: float  # of the baseline
    text: str
    anchor: Anchor = "start"
    bold: bool = False
    colour: str = INK


@dataclass
class Drawing:
    """Grows downward. Text lies over dots, and dots over lines."""

    height: float = 0
    lines: list[Line] = field(default_factory=list)
    dots: list[Dot] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)

    def box(self, left: float, top: float, right: float, bottom: float, colour: str) -> None:
        self.lines.append(Line([(left, top), (right, top), (right, bottom), (left, bottom)], colour, 0))

    def write(self, text: str, x: float = 2, anchor: Anchor = "start", bold: bool = False, letters: int = 58) -> None:
        """Add a paragraph at the foot."""
        for line in fitted(text, letters, 3):
            self.height += LEADING
            self.texts.append(Text(x, self.height - 2, line, anchor, bold))

    def legend(self, entries: Iterable[tuple[str, Line | Dot]]) -> None:
        """Add each name at the foot, after a sample of its mark."""
        x = math.inf
        for name, mark in entries:
            (name,) = fitted(name, 54)
            width = 32 + stringWidth(name, "Helvetica", FONT)
            if x + width > WIDTH:
                x, self.height = 2, self.height + LEADING + 2
            y = self.height - 5
            if isinstance(mark, Dot):
                self.dots.append(Dot(x + 10, y, mark.colour, mark.hollow))
            else:
                self.lines.append(Line([(x, y), (x + 17, y)], mark.colour, mark.width or 8, mark.dash))
            self.texts.append(Text(x + 21, y + 3, name))
            x += width

    def pdf(self) -> bytes:
        top = self.height + 4
        sheet = Canvas(None, (WIDTH, top), invariant=True)
        for line in self.lines:
            path = sheet.beginPath()
            for index, (x, y) in enumerate(line.points):
                (path.lineTo if index else path.moveTo)(x, top - y)
            sheet.setStrokeColor(line.colour)
            sheet.setFillColor(line.colour)
            sheet.setLineWidth(line.width)
            sheet.setDash(list(line.dash))
            sheet.drawPath(path, stroke=int(line.width > 0), fill=int(line.width == 0))
        sheet.setDash([])
        sheet.setLineWidth(1.2)
        for dot in self.dots:
            sheet.setStrokeColor(dot.colour)
            sheet.setFillColor(WHITE if dot.hollow else dot.colour)
            sheet.circle(dot.x, top - dot.y, dot.radius, fill=1)
        draw = {"start": sheet.drawString, "middle": sheet.drawCentredString, "end": sheet.drawRightString}
        for text in self.texts:
            sheet.setFont("Helvetica-Bold" if text.bold else "Helvetica", FONT)
            sheet.setFillColor(text.colour)
            draw[text.anchor](text.x, top - text.y, text.text)
        return bytes(sheet.getpdfdata())


@dataclass(frozen=True)
class Axis:
    """Carries values from `low` to `high` to places from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    @staticmethod
    def over(values: Iterable[float], start: float, end: float) -> "Axis":
        low, *_, high = sorted([*values] * 2)
        margin = (high - low) / 25 or abs(high) or 1.0
        return Axis(low - margin * (low != 0), high + margin, start, end)

    def __call__(self, value: float) -> float:
        return self.start + (self.end - self.start) * (value - self.low) / (self.high - self.low)

    def ticks(self, most: int = 6) -> list[float]:
        """Multiples of 1, 2 or 5 times a power of ten."""
        least = (self.high - self.low) / most
        power = math.floor(math.log10(least))
        step = next(factor * 10.0**power for factor in (1, 2, 5, 10) if factor * 10.0**power >= least)
        multiples = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [round(float(multiple * step), -power) for multiple in multiples]


def fitted(text: str, letters: int, lines: int = 1) -> list[str]:
    """A user's text, made to fit. XML cannot hold control characters."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    wrapped = textwrap.wrap(printable, letters) or [""]
    if len(wrapped) > lines:
        # Names that share a beginning are told apart by their ends.
        wrapped[lines - 1 :] = [f"{wrapped[lines - 1][: letters // 2 - 1]}…{printable[-(letters // 2) :]}"]
    return wrapped
