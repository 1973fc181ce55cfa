"""The geometry of the charts. A place is in thousandths of the chart's width and height, so it fits any screen."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from ...messages.figures import steps
from ...tracking.measure.curve import Curve
from ..levels import levels

SIZE = 1000
STRETCH = 2  # The most by which other runs may stretch the scales of the leading ones.


class Line(NamedTuple):
    steps: list[int]
    values: list[float]
    levels: list[float]

    @classmethod
    def of(cls, curve: Curve, most: int) -> "Line":
        """Points are left out and never averaged, so that each value that is shown is one of the curve's."""
        stride = math.ceil(len(curve.steps) / most) or 1
        shown = slice((len(curve.steps) - 1) % stride, None, stride)
        return cls(curve.steps[shown], curve.values[shown], levels(curve.values)[shown])

    def up_to(self, step: float) -> "Line":
        count = bisect_right(self.steps, step)
        return Line(self.steps[:count], self.values[:count], self.levels[:count])

    @property
    def data(self) -> str:
        """For the script, which shows the point that is pointed at."""
        return " ".join(f"{step} {value:.5g} {level:.5g}" for step, value, level in zip(*self, strict=True))


class Frame(NamedTuple):
    first: float
    last: float
    low: float
    high: float

    @classmethod
    def around(cls, first_step: int, last_step: int, values: list[float]) -> "Frame":
        low, high = min(values), max(values)
        margin = max((high - low) * 0.08, abs(high) * 1e-3) if high > low else abs(high) * 0.1 or 1
        first = 0 if 4 * first_step <= last_step or first_step == last_step else first_step
        return cls(first, max(last_step, first + 1), low - margin, high + margin)

    @classmethod
    def around_all(cls, leading: list[Line], others: list[Line]) -> "Frame":
        """A run that went on far longer, or far astray, must not squash the leading ones. It is cut at the edge."""
        top = [level for line in leading for level in line.levels]
        low, high, lines = min(top), max(top), leading + others
        reach = (STRETCH - 1) * (high - low) / 2 or math.inf
        last = min(max(line.steps[-1] for line in lines), STRETCH * max(line.steps[-1] for line in leading))
        shown = (level for line in lines for level in line.up_to(last).levels)
        near = [level for level in shown if low - reach <= level <= high + reach]
        return cls.around(min(line.steps[0] for line in lines), last, near)

    def x(self, step: float) -> int:
        return min(SIZE, max(0, round(SIZE * (step - self.first) / (self.last - self.first))))

    def y(self, value: float) -> int:
        return min(SIZE, max(0, round(SIZE * (self.high - value) / (self.high - self.low))))

    def path(self, at: list[int], values: list[float]) -> str:
        """A single point is a line of no length, which its round end makes a dot."""
        points = " ".join(f"{self.x(step)} {self.y(value)}" for step, value in zip(at, values, strict=True))
        return f"M{points}" + "h0" * (len(at) == 1) if at else ""

    def notches(self, at: Iterable[int]) -> str:
        return "".join(f"M{x} {SIZE}v-45" for x in sorted({self.x(step) // 4 * 4 for step in at}))

    @property
    def data(self) -> str:
        return " ".join(f"{edge:.9g}" for edge in self)

    @property
    def step_ticks(self) -> list[tuple[int, str]]:
        return [(self.x(step), steps(round(step))) for step in _round_numbers(self.first, self.last)]

    @property
    def value_ticks(self) -> list[tuple[int, str]]:
        return [(self.y(value), _label(value)) for value in _round_numbers(self.low, self.high)]


def _round_numbers(low: float, high: float) -> list[float]:
    """Two to five of them."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    gap = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) < 5.001)
    return [count * gap for count in range(math.ceil(low / gap), math.floor(high / gap) + 1)]


def _label(value: float) -> str:
    if 1e4 <= abs(value) < 1e12 and float(f"{value:.3g}") == value:
        return "-" * (value < 0) + steps(round(abs(value)))
    return f"{value:,.5g}"
