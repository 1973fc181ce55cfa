"""A curriculum that moves to another lesson. Its state is `lessons` and `lesson_steps` of a Behavior."""

import math

from ..criteria import Criteria
from ..facts import Scalar
from ..measure import series
from ..state import Behavior, Run
from .rule import Finding, Rule

LESSONS_KEPT = 100
MIXED_POINTS = 2  # The summaries around a change mix episodes of both lessons.


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    if not math.isfinite(fact.value):
        return None
    number = int(fact.value)
    before = behavior.lessons.get(fact.tag, number)
    behavior.lessons[fact.tag] = number
    if number == before:
        return None
    # A model of an easier lesson must not replace the kept one.
    series.new_baseline(behavior, series.grace(behavior, MIXED_POINTS), shelve=number < before)
    behavior.lesson_steps = [*behavior.lesson_steps[1 - LESSONS_KEPT :], fact.step]
    if number < before and run.launch.unannounced:
        return None  # The `resumed` that is still to come says so.
    return Finding.of("lesson", tag=fact.tag, lesson=number)


RULE = Rule("lesson", measures=("lesson",), at_number=judge)
