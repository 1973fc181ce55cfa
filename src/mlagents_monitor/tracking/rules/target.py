"""The level reaches its owner's target, once in each lesson. Its state is a Behavior's `Target`."""

from ..criteria import ROUNDING, Criteria
from ..facts import Scalar
from ..measure import series
from ..state import Behavior, Run
from .rule import Finding, Rule

POINTS_IN_LESSON = 5  # Until then, the level may be that of the lesson before.
HOLD_POINTS = 30
HOLD_SHARE = 0.25  # Of its steps.


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    target, steady, curve = criteria.target, behavior.trend.level, behavior.curve
    if target != behavior.target.reached:
        behavior.target.reached = None  # The target that it reached has been changed, so it has one to reach again.
    if target is None or steady is None or behavior.target.reached is not None:
        return None
    if len(curve.steps) - curve.index(behavior.curriculum.last_change) < series.grace(behavior, POINTS_IN_LESSON):
        return None
    # The trainer writes 32-bit numbers, in which 0.9 is a little less than the 0.9 of the config.
    if min(steady, curve.levels()[-1]) < behavior.sign * target - ROUNDING * abs(target):
        return None
    behavior.target.reached, behavior.target.step = target, fact.step
    parameter, lesson = behavior.furthest_lesson
    return Finding.of("target", target=target, level=behavior.level, tag=parameter, lesson=lesson)


def is_reached_for_good(behavior: Behavior) -> bool:
    """Say whether the target was reached in the last lesson.

    No file says which lesson is the last. It is taken to be one that goes on long after the target was reached.
    """
    if behavior.target.reached is None or not behavior.curriculum.lessons:
        return behavior.target.reached is not None
    points = HOLD_POINTS if behavior.density == "dense" else 2
    return behavior.step - behavior.target.step >= max(points * behavior.summary_gap, HOLD_SHARE * behavior.step)


RULE = Rule("target", at_point=judge)
