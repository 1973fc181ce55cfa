"""What else moved when a behavior collapsed. None of it need be the cause."""

from bisect import bisect_left
from collections.abc import Iterator
from statistics import median

from ...messages.curve_meanings import MEANINGS
from ...messages.figures import clipped, number, setting, steps
from ...tracking.clues.traces import ENTROPY, LENGTH, POLICY_LOSS, VALUE_LOSS
from ...tracking.measure.noise import median_noise
from ..comparison import ROUTINE
from ..curves import Points
from ..summary import BehaviorSummary

BEFORE = 8  # Points.
AFTER = 4
NOISES = 4
# How far each must move, as a share of the larger of its two values.
LEAST_MOVES = {ENTROPY: 0.15, POLICY_LOSS: 0.5, VALUE_LOSS: 0.7, LENGTH: 0.3}
MOST_SETTINGS = 4


def what_moved(behavior: BehaviorSummary) -> Iterator[str]:
    step, times = behavior.standing.since_step, behavior.logged.times.steps
    if behavior.standing.verdict != "collapsed" or step is None or not times:
        return
    at = min(bisect_left(times, step), len(times) - 1)
    earliest = times[max(0, at - AFTER)]
    for mark in behavior.marks:
        if earliest <= mark.step <= times[min(at + 1, len(times) - 1)] and mark.kind in ("lesson", "resume"):
            changed = [f"{clipped(name)} {setting(v)}" for name, v in mark.changed.items() if name not in ROUTINE]
            how = f"now with {', '.join(changed[:MOST_SETTINGS])}" if changed else "with the same settings"
            what = "The lesson changed" if mark.kind == "lesson" else "It was resumed"
            yield f"{what} at step {steps(mark.step)}{f', {how}' if mark.kind == 'resume' else ''}."
    for tag, least in LEAST_MOVES.items():
        if move := _move(behavior.logged.stats.get(tag) or Points(), step, least):
            verb = "rose" if move[1] > move[0] else "fell"
            yield f"The {MEANINGS[tag].title.lower()} {verb} from {number(move[0])} to {number(move[1])}."


def _move(points: Points, step: int, least: float) -> tuple[float, float] | None:
    """Its level before the step and after it, if the two really differ."""
    at = bisect_left(points.steps, step)
    before, after = points.values[max(0, at - 1 - BEFORE) : max(0, at - 1)], points.values[at : at + AFTER]
    if len(before) < 2 or not after:
        return None
    old, new = median(before), median(after)
    return (old, new) if abs(new - old) > max(least * max(abs(old), abs(new)), NOISES * median_noise(before)) else None
