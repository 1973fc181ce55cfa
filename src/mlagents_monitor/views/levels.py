"""Figures that are read off a behavior's curve. The tracker holds it so that higher is always better."""

from ..tracking.measure.margin import YOUNG_POINTS
from ..tracking.measure.noise import median_noise
from ..tracking.state import Behavior

REACH = 2  # A level is the median of a point and this many on each side.
LONG_CURVE = 60  # Past this many points, twice as many.
NEARLY_ALL = 0.9


def noise(behavior: Behavior) -> float:
    """How far single points scatter: just before its best level, or over the whole lesson if that is more."""
    return max(behavior.trend.noise_at_best, median_noise(_this_lesson(behavior)[1]))


def levels(values: list[float]) -> list[float]:
    return [_level(values, at) for at in range(len(values))]


def last_level(behavior: Behavior) -> float | None:
    """In the metric's own sign."""
    values, best = _this_lesson(behavior)[1], behavior.best
    if not values or best is None:
        return behavior.signed(behavior.value)
    # The best level is a median of more points, so a lucky few could pass it.
    return behavior.signed(min(_level(values, len(values) - 1), best))


def nearly_there(behavior: Behavior, scatter: float) -> int | None:
    """The step at which it first had 90% of its gain. None if it gained no more than its points scatter."""
    (steps, values), best = _this_lesson(behavior), behavior.best
    if best is None or not values:
        return None
    start, trend = values[0], behavior.trend
    if trend.count > len(values) and trend.best is not None:  # Its first points have been merged into one.
        start = min(start, trend.best - trend.gain)
    if best - start <= scatter:
        return None
    enough = start + NEARLY_ALL * (best - start)
    high = [at for at, value in enumerate(values) if value >= enough]
    # A median lags, so a curve that ends on a steep climb has only its last points up there.
    lasting = next((at for at in high if _level(values, at) >= enough), high[-1] if high else None)
    return None if lasting is None else steps[lasting]


def _level(values: list[float], at: int) -> float:
    """The running median. A short curve has no points to spare for one, and is taken as it is."""
    if len(values) <= YOUNG_POINTS:
        return values[at]
    after = min(at, len(values) - 1 - at, REACH * (2 if len(values) > LONG_CURVE else 1))
    window = sorted(values[at - min(at, max(after, 2 * REACH - after)) : at + after + 1])
    return window[len(window) // 2]


def _this_lesson(behavior: Behavior) -> tuple[list[int], list[float]]:
    first = behavior.curve.index(behavior.baseline_step)
    return behavior.curve.steps[first:], behavior.curve.values[first:]
