"""A curriculum that moves to another lesson, after which the best level and the best model start anew.

The trainer writes every lesson into the file of every behavior, whichever of them the curriculum is for. So with
several behaviors, a lesson counts only for one whose curve drops with it.
"""

import math

from msgspec import Struct

from ..criteria import Criteria
from ..facts import Scalar
from ..measure import series
from ..measure.curve import median_noise
from ..measure.regression import NOISES
from ..state import Behavior, Run
from .rule import Finding, Rule

LESSONS_KEPT = 100
MIXED_POINTS = 2  # The summaries around a change mix episodes of both lessons.
DROPS_WITHIN = 5
SHARE_OF_GAIN = 0.03  # After a smaller drop, the old scores still compare.


class LessonInDoubt(Struct, omit_defaults=True):
    points_left: int = 0
    floor: float = 0.0  # A point below this has dropped.
    dropped_at: int | None = None


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    if not math.isfinite(fact.value):
        return None
    number = int(fact.value)
    before = behavior.curriculum.lessons.get(fact.tag, number)
    behavior.curriculum.lessons[fact.tag] = number
    if number == before:
        return None
    behavior.curriculum.last_change, behavior.target.reached = fact.step, None
    is_own = len(run.behaviors) == 1 or number < before or behavior.from_checkpoints or behavior.level is None
    if is_own:
        # A model of an easier lesson must not replace the kept one.
        _begin(behavior, fact.step, series.grace(behavior, MIXED_POINTS), shelve=number < before)
    elif not behavior.trend.falling:
        _doubt(behavior, fact.step)
    if number < before and run.launch.unannounced:
        return None  # The `resumed` that is still to come says so.
    return Finding.of("lesson", tag=fact.tag, lesson=number, **({} if is_own else {"shared": True}))


def watch_for_drop(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> None:
    """Watch for a drop that a new lesson explains.

    It decides sooner than the regression rule, which would tell of the same drop.
    """
    if (
        behavior.curriculum.last_change <= behavior.lesson_step
        or not (doubt := behavior.state(LessonInDoubt)).points_left
    ):
        return
    if fact.value >= doubt.floor:
        doubt.points_left, doubt.dropped_at = doubt.points_left - 1, None
    elif doubt.dropped_at is None and behavior.density == "dense":
        doubt.dropped_at = fact.step
    else:
        _begin(behavior, doubt.dropped_at or fact.step, grace=0, shelve=False)
        doubt.points_left = 0


def _doubt(behavior: Behavior, step: int) -> None:
    doubt, trend, levels = behavior.state(LessonInDoubt), behavior.trend, behavior.curve.levels()
    level = levels[max(0, behavior.curve.index(step) - 1)]
    doubt.floor = level - max(NOISES * median_noise(trend.recent), SHARE_OF_GAIN * trend.gain)
    doubt.points_left, doubt.dropped_at = DROPS_WITHIN, None
    behavior.plateau.restart(step)  # If the lesson is its own, it has made progress that its curve does not show.


def _begin(behavior: Behavior, step: int, grace: int, *, shelve: bool) -> None:
    series.new_baseline(behavior, grace, shelve=shelve)
    behavior.curve.begin_anew(step)
    behavior.curriculum.changes = [*behavior.curriculum.changes[1 - LESSONS_KEPT :], step]


RULE = Rule("lesson", measures=("lesson",), at_number=judge, at_point=watch_for_drop)
