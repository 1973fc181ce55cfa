"""Curves as a PNG that can be read at a phone's width. The built-in font knows few letters beyond ASCII."""

import math
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from ..tracking.events import Picture, Standing
from .numbers import metric_name, number, steps

SCALE = 2  # Drawn large and reduced, since Pillow's lines have no antialiasing.
WIDTH, HEIGHT, FONT = 1800, 1100, 56
PANEL_HEIGHT = 400
LONGEST_NAME = 16  # Of a metric, so that the legend fits in its one line.
INK, GRID, POINTS, LEVEL = "#30343b", "#e6e8eb", "#b3cdf0", "#1a5fc4"
PLATEAU, PLATEAU_AREA = "#a66a00", "#fdf4dc"
BEST, FALL, FALL_AREA, LESSON = "#12893b", "#c62828", "#fde8e8", "#8e44ad"


def draw_chart(standing: Standing, picture: Picture, path: Path) -> None:
    """Draw one behavior's curve as a PNG."""
    curve = picture.curve
    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(FONT)
    low, high = min(curve.values), max(curve.values)
    pad = (high - low) * 0.08 or abs(high) * 0.1 or 1
    low, high = low - pad, high + 2 * pad
    first, last = 0 if 4 * curve.steps[0] <= curve.steps[-1] else curve.steps[0], max(curve.steps[-1], standing.step)
    labels = {value: _label(value) for value in _ticks(low, high)}
    left = 50 + max(draw.textlength(label, font) for label in labels.values())
    right, top, bottom = WIDTH - 70, 130, HEIGHT - 110

    def x(step: float) -> float:
        return left + (right - left) * (min(max(step, first), last) - first) / (last - first)

    def y(value: float) -> float:
        return bottom - (bottom - top) * (min(max(value, low), high) - low) / (high - low)

    if picture.plateau is not None:
        draw.rectangle((x(picture.plateau), top, right, bottom), PLATEAU_AREA)
    if picture.fall is not None:
        began = curve.steps[max(0, curve.index(picture.fall) - 1)]
        draw.rectangle((x(began), top, right, bottom), FALL_AREA)
    for value, label in labels.items():
        draw.line((left, y(value), right, y(value)), GRID, 3)
        draw.text((left - 20, y(value)), label, INK, font, "rm")
    for step in _ticks(first, last):
        draw.text((x(step), bottom + 30), steps(round(step)), INK, font, "mt")
    for step in picture.lessons:
        draw.line((x(step), top, x(step), bottom), LESSON, 5)
    draw.line((left, bottom, right, bottom), INK, 3)
    for step in picture.checkpoints:
        draw.polygon([(x(step) - 13, bottom), (x(step) + 13, bottom), (x(step), bottom - 26)], INK)

    for values, colour, width in ((curve.values, POINTS, 5), (curve.levels(), LEVEL, 10)):
        draw.line([(x(s), y(v)) for s, v in zip(curve.steps, values, strict=True)], colour, width, "curve")

    name = metric_name(standing.metric).rpartition("/")[2]
    legend = [(name if name.isascii() and 0 < len(name) <= LONGEST_NAME else "metric", LEVEL)]
    if picture.checkpoints:
        legend.append(("checkpoints", INK))
    if (best := standing.best_model) and best.score is not None:
        at_x, at_y = x(best.step), y(best.score)
        draw.ellipse((at_x - 24, at_y - 24, at_x + 24, at_y + 24), BEST, "white", 6)
        legend.append((f"best model {number(best.score)}", BEST))
    if picture.fall is not None:
        legend.append(("fall", FALL))
    if picture.lessons:
        legend.append(("lesson", LESSON))
    if picture.plateau is not None and picture.fall is None:
        legend.append(("no gain", PLATEAU))
    at_x = 40
    for text, colour in legend:
        if text == "checkpoints":
            draw.polygon([(at_x, 78), (at_x + 34, 78), (at_x + 17, 44)], colour)
        else:
            draw.ellipse((at_x, 44, at_x + 34, 78), colour)
        draw.text((at_x + 46, 60), text, colour, font, "lm")
        at_x += 86 + draw.textlength(text, font)
    image.reduce(SCALE).save(path, "PNG")


def draw_panels(panels: list[tuple[str, Standing]], path: Path) -> None:
    """A small curve for each label, with its last level. Each has a scale of its own."""
    columns = 1 if len(panels) <= 2 else 2
    width, font = WIDTH // columns, ImageFont.load_default(FONT - 8)
    image = Image.new("RGB", (WIDTH, PANEL_HEIGHT * math.ceil(len(panels) / columns) + 30), "white")
    draw = ImageDraw.Draw(image)
    for at, (label, standing) in enumerate(panels):
        assert standing.picture
        curve, colour = standing.picture.curve, FALL if standing.unhealthy else LEVEL
        left, top = at % columns * width + 40, at // columns * PANEL_HEIGHT + 100
        right, bottom = left + width - 80, top + PANEL_HEIGHT - 110
        value = number(curve.levels()[-1])
        room = right - left - draw.textlength(f"  {value}", font)
        while draw.textlength(label, font) > room and len(label) > 4:
            label = f"...{label[4:]}"  # Names tend to differ at their ends.
        draw.text((left, top - 20), label, INK, font, "ls")
        draw.text((right, top - 20), value, colour, font, "rs")
        draw.rectangle((left, top, right, bottom), outline=GRID, width=3)
        low, span = min(curve.values), max(curve.values) - min(curve.values)
        first, length = curve.steps[0], max(1, curve.steps[-1] - curve.steps[0])
        xs = [left + (right - left) * (step - first) / length for step in curve.steps]
        for values, ink, thickness in ((curve.values, POINTS, 4), (curve.levels(), colour, 8)):
            ys = [bottom - 15 - (bottom - top - 30) * ((value - low) / span if span else 0.5) for value in values]
            draw.line(list(zip(xs, ys, strict=True)), ink, thickness, "curve")
    image.reduce(SCALE).save(path, "PNG")


def _ticks(low: float, high: float) -> list[float]:
    """Two to five round numbers in the range."""
    unit = 10 ** math.floor(math.log10((high - low) / 5))
    gap = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) < 5.001)
    return [count * gap for count in range(math.ceil(low / gap), math.floor(high / gap) + 1)] or [low]


def _label(value: float) -> str:
    return f"{value:,.6g}"
