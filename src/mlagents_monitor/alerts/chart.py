"""A curve as a PNG that can be read at a phone's width. It has no names: the built-in font knows few letters."""

import math
from pathlib import Path
from statistics import median

from PIL import Image, ImageDraw, ImageFont

from ..tracking.events import Picture, Standing
from .figures import METRICS, number, steps

SCALE = 2  # Drawn large and reduced, since Pillow's lines have no antialiasing.
WIDTH, HEIGHT, FONT = 1800, 1100, 56
INK, GRID, POINTS, LEVEL = "#30343b", "#e6e8eb", "#b3cdf0", "#1a5fc4"
BEST, FALL, FALL_AREA, LESSON = "#12893b", "#c62828", "#fde8e8", "#8e44ad"


def draw_chart(standing: Standing, picture: Picture, path: Path) -> None:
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

    reach = min(4, len(curve.values) // 16)
    levels = [median(curve.values[max(0, at - reach) : at + reach + 1]) for at in range(len(curve.values))]
    if reach:
        levels[-reach:] = [median(curve.values[-2 * n - 1 :]) for n in reversed(range(reach))]
    for values, colour, width in ((curve.values, POINTS, 5), (levels, LEVEL, 10)):
        draw.line([(x(s), y(v)) for s, v in zip(curve.steps, values, strict=True)], colour, width, "curve")

    legend = [(METRICS[standing.metric], LEVEL)]
    if picture.checkpoints:
        legend.append(("checkpoints", INK))
    if (best := standing.best_model) and best.score is not None:
        at_x, at_y = x(best.step), y(best.score)
        draw.ellipse((at_x - 24, at_y - 24, at_x + 24, at_y + 24), BEST, "white", 6)
        legend.append((f"best model {number(best.score)}", BEST))
    legend += [("fall", FALL)] * (picture.fall is not None) + [("lesson", LESSON)] * bool(picture.lessons)
    at_x = 40
    for text, colour in legend:
        if text == "checkpoints":
            draw.polygon([(at_x, 78), (at_x + 34, 78), (at_x + 17, 44)], colour)
        else:
            draw.ellipse((at_x, 44, at_x + 34, 78), colour)
        draw.text((at_x + 46, 60), text, colour, font, "lm")
        at_x += 86 + draw.textlength(text, font)
    image.reduce(SCALE).save(path, "PNG")


def _ticks(low: float, high: float) -> list[float]:
    """Two to five round numbers in the range."""
    unit = 10 ** math.floor(math.log10((high - low) / 5))
    gap = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) < 5.001)
    return [count * gap for count in range(math.ceil(low / gap), math.floor(high / gap) + 1)] or [low]


def _label(value: float) -> str:
    return f"{value:,.6g}"
