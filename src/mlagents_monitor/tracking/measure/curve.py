"""A behavior's curve in bounded space: recent points as they came, older ones merged."""

from bisect import bisect_left
from itertools import pairwise

from msgspec import Struct

from . import level
from .noise import middle

MOST_POINTS = 240
RAW_POINTS = 40
BARS = "▁▂▃▄▅▆▇█"


class Curve(Struct, omit_defaults=True):
    """These fields are stored."""

    steps: list[int] = []
    values: list[float] = []
    known_levels: list[float] = []  # See `levels`.
    start: int = 0  # The step at which its present lesson, or a changed environment, began.
    coarse: bool = False  # It has so few points that each is a level already.

    @property
    def first(self) -> int:
        """The position of the first point since `start`."""
        return self.index(self.start)

    def levels(self) -> list[float]:
        """One for each point. They are worked out when they are first needed, and outlast the merging."""
        if len(self.known_levels) < len(self.values):
            if self.coarse:
                self.known_levels += self.values[len(self.known_levels) :]
            else:
                if len(self.known_levels) < self.first:  # Releases up to 0.2.0 stored none.
                    level.bring_up_to_date(self.known_levels, self.values[: self.first], 0)
                level.bring_up_to_date(self.known_levels, self.values, self.first)
        return self.known_levels

    def is_final(self, at: int) -> bool:
        """Whether no later point can change the level at that position."""
        count = len(self.steps)
        if self.coarse or at < self.first:
            return at < count
        return at + level.reach(at) < count and count - self.first >= level.FEWEST_POINTS

    def add(self, step: int, value: float) -> None:
        self.steps.append(step)
        self.values.append(value)
        if len(self.steps) > MOST_POINTS:
            self._merge_old_points()

    def put(self, step: int, value: float) -> None:
        """Replace the point at `step`, or insert one."""
        at = self.index(step)
        end = at + (self.steps[at : at + 1] == [step])
        self.steps[at:end], self.values[at:end] = [step], [value]
        del self.known_levels[at:]

    def cut(self, step: int) -> None:
        """Forget the points from `step` on."""
        self.levels()
        at = self.index(step)
        del self.steps[at:], self.values[at:], self.known_levels[at:]
        self.start = min(self.start, step)

    def begin_anew(self, step: int) -> None:
        self.levels()
        self.start = step
        del self.known_levels[self.first :]

    def set_coarse(self, coarse: bool) -> None:
        if coarse != self.coarse:
            self.coarse = coarse
            del self.known_levels[self.first :]

    def times(self, sign: int) -> "Curve":
        """A copy, upside down if `sign` is -1."""
        return Curve([*self.steps], [sign * v for v in self.values], [sign * v for v in self.levels()], self.start)

    def index(self, step: int) -> int:
        return bisect_left(self.steps, step)

    def merged(self, buckets: int) -> "Curve":
        """At most `buckets` points, each the median of an equal span of steps."""
        return self if len(self.steps) <= buckets else self._joined(self._edges(len(self.steps), buckets))

    def _merge_old_points(self) -> None:
        """The first point and the best level stay as they are, and no span reaches across `start`."""
        old, levels, first = len(self.steps) - RAW_POINTS, self.levels(), self.first
        peak = max(range(first, old), key=levels.__getitem__, default=0)
        kept_apart = (at for at in (1, first, peak, peak + 1) if at < old)
        new = self._joined(sorted({*self._edges(old, MOST_POINTS // 2), *kept_apart}))
        self.steps[:old], self.values[:old], levels[:old] = new.steps, new.values, new.known_levels

    def _edges(self, count: int, buckets: int) -> list[int]:
        """The positions that divide the first `count` points into equal spans of steps."""
        first, span = self.steps[0], self.steps[count - 1] - self.steps[0] + 1
        return sorted({self.index(first + span * bucket // buckets) for bucket in range(buckets + 1)})

    def _joined(self, edges: list[int]) -> "Curve":
        spans, levels = list(pairwise(edges)), self.known_levels
        steps = [self.steps[(start + end) // 2] for start, end in spans]
        values = [middle(self.values[start:end]) for start, end in spans]
        return Curve(steps, values, [middle(levels[start:end]) for start, end in spans if end <= len(levels)])

    def sparkline(self, width: int) -> str:
        # The last bar is the last point, or a fresh fall would be lost in a median.
        values = Curve(self.steps[:-1], self.values[:-1]).merged(width - 1).values + self.values[-1:]
        if len(values) < 2:
            return ""
        low, span = min(values), max(values) - min(values)
        return "".join(BARS[round((value - low) / span * 7) if span else 3] for value in values)
