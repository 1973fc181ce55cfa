"""Holds a behavior's curve in bounded space, with its level and its noise. Recent points stay as they came."""

import math
from bisect import bisect_left
from itertools import pairwise
from operator import sub

from msgspec import Struct

from ..facts import Episodes

REACH = 2  # A level is the median of a point and this many on each side.
LONG_REACH = 4
LONG_CURVE = 60  # From this point on, the long reach holds.
FEWEST_POINTS = 6  # Until a curve has this many, its windows are narrower, and all its levels can still change.

SIGMA_PER_MEDIAN_DIFFERENCE = 1.048
SIGMA_PER_MEAN_DIFFERENCE = 0.886

MOST_POINTS = 240
RAW_POINTS = 40
BARS = "▁▂▃▄▅▆▇█"

MEMORY = 5  # About this many summaries count toward `variance`.


def reach(at: int) -> int:
    return REACH if at < LONG_CURVE else LONG_REACH


def bring_up_to_date(levels: list[float], values: list[float], first: int) -> None:
    """Give `levels` one for each value. The values before `first` are of another lesson, and count for no later one."""
    begin, last = len(levels) - LONG_REACH, len(values) - 1
    begin = first if begin - first < FEWEST_POINTS else begin
    levels[begin:] = values[begin:]
    edge = max(0, min(REACH, (last - first - 1) // 2))
    for at in range(max(begin, first + edge), last + 1 - edge) if edge else ():
        half = min(reach(at), at - first, last - at) if edge == REACH else edge
        levels[at] = sorted(values[at - half : at + half + 1])[half]
    for at in range(last + 1 - edge, last + 1):
        levels[at] = _carried_on(levels[at - 2], levels[at - 1], values[at])
    for at in reversed(range(begin, first + edge)):
        levels[at] = _carried_on(levels[at + 2], levels[at + 1], values[at])


def _carried_on(before: float, last: float, value: float) -> float:
    """Tukey's rule for the ends, which have no window. They follow a slope that is there already, but no spike."""
    return sorted((last, value, 3 * last - 2 * before))[1]


def median_noise(values: list[float]) -> float:
    """Estimate the noise from a median.

    From successive differences, so that neither a jump nor a climb counts. It overlooks rare spikes.
    """
    differences: list[float] = list(map(sub, values[1:], values)) or [0.0]
    slope = middle(differences)
    spread = min(middle(list(map(abs, differences))), middle([abs(each - slope) for each in differences]))
    return SIGMA_PER_MEDIAN_DIFFERENCE * spread


def mean_noise(values: list[float]) -> float:
    """Estimate the noise from a mean, which sees rare spikes. The net rise or fall is left out."""
    ups_and_downs = sum(map(abs, map(sub, values[1:], values))) - abs(values[-1] - values[0])
    # The differences overstate a regular zigzag, and no noise is more than half the range.
    return min(SIGMA_PER_MEAN_DIFFERENCE * ups_and_downs / len(values), (max(values) - min(values)) / 2)


def middle(values: list[float]) -> float:
    """The median. The statistics module is slower, and this runs for many points."""
    ordered, middle = sorted(values), len(values) // 2
    return ordered[middle] if len(ordered) % 2 else (ordered[middle - 1] + ordered[middle]) / 2


class Curve(Struct, omit_defaults=True):
    """A behavior's metric by step, in bounded space. These fields are stored."""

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
        """Give the curve's levels.

        One for each point. They are worked out when they are first needed, and outlast the merging.
        """
        if len(self.known_levels) < len(self.values):
            if self.coarse:
                self.known_levels += self.values[len(self.known_levels) :]
            else:
                if len(self.known_levels) < self.first:  # Releases up to 0.2.0 stored none.
                    bring_up_to_date(self.known_levels, self.values[: self.first], 0)
                bring_up_to_date(self.known_levels, self.values, self.first)
        return self.known_levels

    def is_final(self, at: int) -> bool:
        """Whether no later point can change the level at that position."""
        count = len(self.steps)
        if self.coarse or at < self.first:
            return at < count
        return at + reach(at) < count and count - self.first >= FEWEST_POINTS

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


class EpisodeSums(Struct, omit_defaults=True):
    """Running sums over a behavior's episodes. Of the reward that is the metric. These fields are stored."""

    count: int = 0
    lowest: float = 0.0  # The reward of the worst episode of all.
    highest: float = 0.0
    variance: float = 0.0  # Of a recent summary's mean, by chance alone.
    variance_at_best: float = 0.0

    def take(self, fact: Episodes, *, at_best: bool) -> None:
        variance = fact.scatter**2 / max(1, fact.count - 1)
        if not self.count:
            self.lowest, self.highest, self.variance = fact.lowest, fact.highest, variance
        self.count += fact.count
        if fact.lowest < self.lowest:
            self.lowest = fact.lowest
        if fact.highest > self.highest:
            self.highest = fact.highest
        self.variance += (variance - self.variance) / MEMORY
        if at_best:
            self.variance_at_best = self.variance

    @property
    def error_at_best(self) -> float:
        return math.sqrt(self.variance_at_best)
