"""Reads a whole curve as a person does: whether it gained, and whether its end still rises. Higher is better."""

import math

from .curve import Curve, mean_noise, median_noise, middle

MOST_POINTS = 80  # A longer curve is read as this many equal spans of steps.
CLEAR_GAIN = 3.8  # In standard errors. Neighbouring points are alike, so a smaller gain often is chance.
SHARE_OF_SIZE = 0.03  # A smaller gain is none to speak of, however sure.
ELO_GAIN = 30.0
ENDS = (0.25, 0.4, 0.6)  # Shares of the curve.
SLOWEST_PACE = 0.25  # Of its gain, in as many steps again. An end that rises more slowly looks flat.
NEW_GROUND = 0.25  # Of the slowest rise. An end that passes its earlier top by less has only recovered from a dip.
SURE = 1.7  # In standard errors of a slope.


class Shape:
    """The figures of a curve of at least one point. A stretch is a fifth of the curve."""

    def __init__(self, curve: Curve, *, elo: bool) -> None:
        points = self._points = curve.merged(MOST_POINTS).values
        width = self._width = min(len(points), max(3, len(points) // 5))
        stretches = self._stretches = [_typical(points[at : at + width]) for at in range(len(points) - width + 1)]
        self.top, self.end = max(stretches), stretches[-1]
        # A quick learner has done most of its rising by its second point, and a slow one shows only between stretches.
        starts = {1: curve.values[0]} | {
            n: _typical(points[:n]) for n in (len(points) // 10, len(points) // 3) if n > 1
        }
        noise, first_noise = _noise(points), max(_noise(points), _noise(curve.values[:MOST_POINTS]))

        def is_clear(count: int, start: float) -> bool:
            error = (noise if count > 1 else first_noise) * math.sqrt(1 / count + 1 / width)
            later = max(stretches[count:], default=self.end)
            return later - start > (ELO_GAIN if elo else max(CLEAR_GAIN * error, SHARE_OF_SIZE * abs(start)))

        clear = [start for count, start in starts.items() if is_clear(count, start)]
        self.gain = self.top - min(clear, default=self.top)  # 0 unless it is beyond chance.
        self.error = noise / math.sqrt(width)  # Of a stretch.

    def still_rises(self) -> bool:
        """Say whether the end rises to new heights. The shortest end that is surely flat, or surely rising, decides."""
        slowest = SLOWEST_PACE * self.gain / len(self._points)
        for share in ENDS:
            count = max(4, round(share * len(self._points)))
            slope, error = _slope(self._points[-count:])
            if slope + error <= slowest:
                return False
            if slope > max(slowest, SURE * error):
                now = max(self.end, _typical(self._points[-max(3, self._width // 2) :]))
                return now - max(self._stretches[:-count], default=-math.inf) > NEW_GROUND * slowest * count
        return False


def _noise(points: list[float]) -> float:
    """Between the estimate that overlooks spikes and the one that they rule."""
    return (median_noise(points) + mean_noise(points)) / 2


def _typical(points: list[float]) -> float:
    """The mean without the highest and the lowest quarter, so that no spike moves it."""
    cut = (len(points) + 1) // 4
    kept = sorted(points)[cut : len(points) - cut]
    return sum(kept) / len(kept)


def _slope(points: list[float]) -> tuple[float, float]:
    """The slope of the line that fits best, and its standard error. A spike is first cut down to size."""
    if len(points) < 3:
        return 0.0, 0.0
    centre = middle(points)
    far = 5 * middle([abs(point - centre) for point in points])
    heights = [max(-far, min(far, point - centre)) for point in points]
    places = [at - (len(points) - 1) / 2 for at in range(len(points))]
    mean, spread = sum(heights) / len(points), sum(place**2 for place in places)
    slope = sum(place * height for place, height in zip(places, heights, strict=True)) / spread
    missed = sum((height - mean - slope * place) ** 2 for place, height in zip(places, heights, strict=True))
    return slope, math.sqrt(missed / (len(points) - 2) / spread)
