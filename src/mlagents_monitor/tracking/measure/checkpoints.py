"""A behavior's checkpoints: which have been told, how good each is, and which is the best."""

from bisect import bisect_left, insort
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from statistics import median_low
from typing import Any

from msgspec import structs

from ..criteria import Sensitivity
from ..facts import Listed, Saved
from ..state import Behavior, Checkpoint, Run, better
from . import series

STEPS_KEPT = 500
CHECKPOINTS_KEPT = 5
MOST_WAITING = 100  # Of those whose points are yet to come, as while a mounted drive holds the event file back.
SCORE_REACH = series.SCORE_POINTS // 2


def is_told(behavior: Behavior, step: int) -> bool:
    at = bisect_left(behavior.told, step)
    return behavior.told[at : at + 1] == [step] or (at == 0 and len(behavior.told) == STEPS_KEPT)


def add(behavior: Behavior, fact: Saved | Listed) -> dict[str, Any]:
    """Gives the details of its `checkpoint` event."""
    behavior.model_bytes = getattr(fact, "size", 0) or behavior.model_bytes
    insort(behavior.told, fact.step)
    del behavior.told[:-STEPS_KEPT]
    rival, checkpoint = behavior.best_checkpoint, Checkpoint(fact.time, fact.step, fact.file)
    score(behavior, checkpoint)
    *older, _ = known = sorted([*behavior.checkpoints, checkpoint], key=lambda c: c.step)
    waiting = [c for c in known[-MOST_WAITING:-CHECKPOINTS_KEPT] if not _is_scored(behavior, c)]
    behavior.checkpoints = waiting + known[-CHECKPOINTS_KEPT:]
    # No more points will come for one that leaves the list, or that the curve has passed.
    final = [c for c in older if c not in behavior.checkpoints or _is_scored(behavior, c)]
    behavior.settled = reduce(better, final, behavior.settled)

    value, before, highest = checkpoint.value, behavior.told_value, behavior.highest_told
    # The score decides which model is best, but a line that shows a lower value must not claim to be the best.
    is_highest = value is not None and (highest is None or value >= highest)
    is_best = bool(rival) and better(rival, checkpoint) is checkpoint and not behavior.trend.incident
    behavior.told_value, behavior.highest_told = value, value if is_highest else highest
    change = None if value is None or before is None else value - before
    best_so_far = is_best and is_highest and (change is None or change >= 0)
    return {"model": fact.file or None, "step": fact.step, "value": value, "change": change, "best_so_far": best_so_far}


def score_newest(behavior: Behavior) -> None:
    """After a new point, since a score also rests on the points that follow its checkpoint."""
    series.note_peak(behavior, len(behavior.curve.steps) - 1)
    for checkpoint in reversed(behavior.checkpoints):
        if (after := _points_after(behavior, checkpoint)) > SCORE_REACH:
            break
        score(behavior, checkpoint)
        if after == SCORE_REACH:
            behavior.settled = better(behavior.settled, checkpoint)


def score(behavior: Behavior, checkpoint: Checkpoint) -> None:
    """Its own point is the first at or after its step: the trainer saves just short of a summary."""
    curve = behavior.curve
    first, own = curve.index(behavior.baseline_step), min(curve.index(checkpoint.step), len(curve.steps) - 1)
    # One from before the curve began, as after a change of metric, has no point of its own.
    if own < 0 or checkpoint.step < curve.steps[0] - (behavior.summary_gap or curve.steps[0]):
        return
    if behavior.from_checkpoints and curve.steps[own] != checkpoint.step:
        return
    if behavior.summary_gap and checkpoint.step > (behavior.summary_step or behavior.step) + 2 * behavior.summary_gap:
        return  # The event file is held back, as on a mounted drive, and says nothing of this step yet.
    if not _has_point_nearby(behavior, checkpoint.step, own):
        return
    checkpoint.value = curve.values[own]
    spoilt = behavior.poisoned or (behavior.non_finite and checkpoint.step <= behavior.non_finite_step)
    if spoilt or own < first or checkpoint.step < behavior.baseline_step:
        return
    reach = 0 if behavior.from_checkpoints else SCORE_REACH
    checkpoint.score = median_low(curve.values[max(first, own - reach) : own + reach + 1])
    if behavior.trend.falling:  # The good points before a collapse must not speak for a model saved after it.
        checkpoint.score = min(checkpoint.score, checkpoint.value)


def _has_point_nearby(behavior: Behavior, step: int, own: int) -> bool:
    """While no episode ends, the curve has no points, and those from before say nothing of a model."""
    steps = behavior.curve.steps[max(0, own - SCORE_REACH - 1) : own + SCORE_REACH + 1]
    distance = min(abs(step - point) for point in steps)
    if distance <= SCORE_REACH * behavior.summary_gap:
        return True
    gaps = [later - point for point, later in pairwise(steps)] or [behavior.summary_gap or steps[0]]
    return distance <= SCORE_REACH * median_low(gaps)


def spoil(behavior: Behavior, step: int) -> None:
    """The summary at `step` has a NaN, so a model that was saved since the summary before may have it too."""
    for checkpoint in behavior.checkpoints:
        if checkpoint.step > step - behavior.summary_gap:
            checkpoint.score = None


def settle(behavior: Behavior) -> None:
    """At a new launch. Only the best model of the last one is still kept, so later points must not unseat it."""
    best = behavior.best_checkpoint
    behavior.settled = best and structs.replace(best)


def adopt(behavior: Behavior, kept: Checkpoint) -> None:
    """Take in a kept model that the trainer deleted before this record began."""
    if kept.step >= behavior.baseline_step and kept.step not in behavior.told:
        behavior.settled = better(behavior.settled, kept)


def note_which_exist(behavior: Behavior, exists: Callable[[str], bool]) -> None:
    """So that the next best model takes the place of one that the trainer deleted before it could be kept."""
    for checkpoint in filter(None, (behavior.settled, behavior.spare, *behavior.checkpoints)):
        checkpoint.gone = not exists(checkpoint.file)
    behavior.spare = _best_sure(behavior)


def replace_point(behavior: Behavior, step: int, value: float, rule: Sensitivity) -> None:
    """Change a checkpoint's reward."""
    behavior.curve.put(step, value)
    series.judge_again(behavior, rule)
    earlier = [c for c in (behavior.settled, *behavior.checkpoints[:-1]) if c]
    for checkpoint in (*earlier, *behavior.checkpoints[-1:]):
        if checkpoint.step == step:
            score(behavior, checkpoint)
    behavior.spare = None
    behavior.settled = max((c for c in earlier if c.score is not None), key=lambda c: c.score or 0, default=None)


def worth_keeping(run: Run, behavior: Behavior) -> list[Checkpoint]:
    """The best checkpoint and, while the next points can still unseat it, those that would take its place."""
    best = behavior.best_at_hand
    if best is None or run.ended or _is_scored(behavior, best):
        return [best] if best else []
    sure = _best_sure(behavior)
    rivals = [c for c in behavior.at_hand if c.step != best.step and better(sure, c) is c and c.score is not None]
    return list({c.step: c for c in (best, *rivals)}.values())


def _best_sure(behavior: Behavior) -> Checkpoint | None:
    """The best of those at hand whose score is final."""
    scored = (c for c in behavior.at_hand if c is behavior.settled or c is behavior.spare or _is_scored(behavior, c))
    return reduce(better, scored, None)


def _is_scored(behavior: Behavior, checkpoint: Checkpoint) -> bool:
    return behavior.from_checkpoints or _points_after(behavior, checkpoint) >= SCORE_REACH


def _points_after(behavior: Behavior, checkpoint: Checkpoint) -> int:
    return len(behavior.curve.steps) - behavior.curve.index(checkpoint.step) - 1
