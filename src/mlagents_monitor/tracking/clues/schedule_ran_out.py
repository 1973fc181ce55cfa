"""A linear schedule took the learning rate to zero while the reward was still rising, with room left to rise."""

from statistics import median

from ..measure.curve import median_noise
from ..state import Behavior
from .clue import Clue, ClueRule, rounded
from .traces import LEARNING_RATE, Traces, has_opponent, setting

RUN_OUT = 0.15  # Of the first rate. A summary's rate is a mean, and by default a summary is a tenth of the run.
FEWEST_POINTS = 8
LATE_GAIN = 0.2  # The share of its gain that came in the second half. The rate is low by then.
NOISES = 1.5
ROOM = 2 / 3  # How far its best episode is above its level, as a share of its gain.
LONGER = 3


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    rate, first_rate = traces.curves.get(LEARNING_RATE), setting(behavior, "learning_rate")
    if not rate or rate.last[-1] > RUN_OUT * first_rate or behavior.short or not behavior.max_steps:
        return None
    if rate.count < FEWEST_POINTS or has_opponent(behavior) or traces.is_failing(behavior):
        return None
    curve, since = behavior.curve, behavior.baseline_step
    values = curve.values[curve.index(since) :]
    if len(values) < FEWEST_POINTS:
        return None

    def level(start: float, end: float) -> float:
        first, last = (curve.index(int(since + share * (behavior.step - since))) for share in (start, end))
        return median(curve.values[first : last + 1] or curve.values[-1:])

    start, half, end = median(values[:3]), level(0.4, 0.6), level(0.85, 1)
    gain = end - start
    if gain <= 0 or end - half <= max(LATE_GAIN * gain, NOISES * median_noise(values)):
        return None
    reward = traces.reward if traces.scatter.count and not behavior.tag else None
    # A gain that is small beside the luck of one episode is no sign of more to come.
    if reward and (gain < traces.scatter.start or reward.highest - end < ROOM * gain):
        return None
    levels = {"halfway_level": half, "level": end if behavior.level is None else behavior.level}
    evidence = {name: behavior.sign * value for name, value in levels.items()} | {"max_steps": behavior.max_steps}
    return Clue("schedule_ran_out", evidence, {"max_steps": int(rounded(LONGER * behavior.max_steps, 2))})


RULE = ClueRule((LEARNING_RATE,), find)
