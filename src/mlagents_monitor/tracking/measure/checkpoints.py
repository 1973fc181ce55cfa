"""A behavior's checkpoints: which have been told, how good each is, and which are worth keeping."""

from bisect import bisect_left, insort
from collections.abc import Callable
from itertools import pairwise
from statistics import median_low
from typing import Any

from ..criteria import Sensitivity
from ..facts import Listed, Saved
from ..state import Behavior, Resume, Run
from . import series
from .curve import REACH, median_noise, reach
from .plateau import ELO_GAIN
from .ranking import Checkpoint, better, choose
from .regression import NOISE_POINTS

STEPS_KEPT = 500
CHECKPOINTS_KEPT = 5
MOST_WAITING = 100  # Of those whose points are yet to come, as while a mounted drive holds the event file back.
SLACK_NOISES = 1.5  # About two standard errors of the difference between two levels.
EPISODES_A_SUMMARY = 5  # With fewer, their scatter is itself a guess.
CHANCE = 0.5  # The variance of the mean of two summaries, as a share of that of one.
LEAST_SLACK = 0.01  # Of the gain.
MOST_SLACK = 0.15  # Of the gain or of the score's size. Among a few points, a collapse passes for noise.


def is_told(behavior: Behavior, step: int) -> bool:
    at = bisect_left(behavior.saves.steps, step)
    return behavior.saves.steps[at : at + 1] == [step] or (at == 0 and len(behavior.saves.steps) == STEPS_KEPT)


def add(behavior: Behavior, fact: Saved | Listed, began: float) -> dict[str, Any]:
    """Take in a new checkpoint, and give the details of its event. `began` is when the present launch did."""
    behavior.saves.size = getattr(fact, "size", 0) or behavior.saves.size
    insort(behavior.saves.steps, fact.step)
    del behavior.saves.steps[:-STEPS_KEPT]
    if behavior.past.just_resumed and fact.time >= began:
        behavior.past.resumes[-1].saves = [*behavior.past.resumes[-1].saves[1 - MOST_WAITING :], fact.step]
    if fact.step in behavior.saves.saved_over:
        behavior.saves.saved_over.remove(fact.step)
    rival, checkpoint = behavior.best_checkpoint, Checkpoint(fact.time, fact.step, fact.file, launch=behavior.file)
    score(behavior, checkpoint)
    *older, _ = known = sorted([*behavior.saves.recent, checkpoint], key=lambda c: c.step)
    behavior.saves.recent = [c for c in known[-MOST_WAITING:-CHECKPOINTS_KEPT] if not c.sure] + known[
        -CHECKPOINTS_KEPT:
    ]
    # No more points will come for one that leaves the list.
    behavior.saves.settled = choose(
        [behavior.saves.settled, *(c for c in older if c.sure or c not in behavior.saves.recent)]
    )

    value, before, highest = checkpoint.value, behavior.saves.last_value, behavior.saves.highest_value
    # The score decides which model is best, but a line that shows a lower value must not claim to be the best.
    is_highest = value is not None and (highest is None or value >= highest)
    is_best = bool(rival) and better(rival, checkpoint) is checkpoint and not behavior.trend.incident
    behavior.saves.last_value, behavior.saves.highest_value = value, value if is_highest else highest
    change = None if value is None or before is None else value - before
    best_so_far = is_best and is_highest and (change is None or change >= 0)
    return {"model": fact.file or None, "step": fact.step, "value": value, "change": change, "best_so_far": best_so_far}


def begin_part(behavior: Behavior, step: int) -> None:
    """Begin a launch's part of the curve.

    A launch has had its first summary, at `step`. Earlier launches have no part in the curve from there on.
    """
    if behavior.past.resumes:
        *earlier, own = behavior.past.resumes
        kept = (Resume(each.first, [s for s in each.saves if s < step]) for each in earlier if (each.first or 0) < step)
        behavior.past.resumes = [*kept, Resume(step, own.saves)]


def score_newest(behavior: Behavior) -> None:
    """Score the newest checkpoints again.

    After a new point, since a score also rests on the points that follow its checkpoint.
    """
    for checkpoint in behavior.saves.recent:
        if not checkpoint.sure:
            score(behavior, checkpoint)
            if checkpoint.sure:
                behavior.saves.settled = choose([behavior.saves.settled, checkpoint])


def score(behavior: Behavior, checkpoint: Checkpoint) -> None:
    """Give it the value and the score that its own launch's points show, if there are any.

    Its own point is the first at or after its step: the trainer saves just short of a summary.
    """
    curve, at, part = behavior.curve, behavior.curve.index(checkpoint.step), _own_launch(behavior, checkpoint.step)
    own = max(part.start, min(at, part.stop - 1))
    checkpoint.sure = bool(part) and curve.is_final(max(at, own))
    # One from before the curve began, as after a change of metric, has no point of its own.
    if not part or checkpoint.step < curve.steps[0] - (behavior.summary_gap or curve.steps[0]):
        return
    if behavior.from_checkpoints and curve.steps[own] != checkpoint.step:
        return
    if behavior.summary_gap and checkpoint.step > (behavior.summary_step or behavior.step) + 2 * behavior.summary_gap:
        return  # The event file is held back, as on a mounted drive, and says nothing of this step yet.
    if not _has_point_nearby(behavior, checkpoint.step, own):
        return
    checkpoint.value = curve.values[own]
    if behavior.spoils(checkpoint.step) or own < curve.first or checkpoint.step < curve.start:
        return
    near = range(max(0, own - reach(own)), min(len(curve.steps), own + reach(own) + 1))
    if curve.coarse or (part.start <= near.start and near.stop <= part.stop):
        checkpoint.score = curve.levels()[own] + _own_part(behavior, own)
    else:  # The level there rests on another launch's points too.
        checkpoint.score = median_low(
            curve.values[max(curve.first, part.start, near.start) : min(part.stop, near.stop)]
        )
    checkpoint.slack = _slack(behavior, own)
    # The good points before a collapse must not speak for a model saved after it.
    if behavior.trend.falling and curve.steps[own] >= (behavior.trend.since or 0):
        checkpoint.score = min(checkpoint.score, checkpoint.value)


def _own_launch(behavior: Behavior, step: int) -> range:
    """The positions in the curve of the points of the launch that saved this step."""
    curve, firsts = behavior.curve, [resume.first for resume in behavior.past.resumes if resume.first is not None]
    if not behavior.past.resumes or behavior.from_checkpoints:
        return range(len(curve.steps))
    first = max((first for first in firsts if first <= step), default=0)
    if early := next((resume for resume in reversed(behavior.past.resumes) if step in resume.saves), None):
        if early.first is None:
            return range(0)
        first = early.first
    following = [curve.index(later) for later in firsts if later > first]
    return range(curve.index(first), min(following, default=len(curve.steps)))


def _own_part(behavior: Behavior, own: int) -> float:
    """How far the two summaries around a model lie from the level, less what chance in their episodes explains.

    A policy can swing faster than a median follows. Only a swing of both summaries raises a score.
    """
    curve, episodes = behavior.curve, behavior.episodes
    if curve.coarse or episodes.count < EPISODES_A_SUMMARY * len(curve.steps):
        return 0.0
    level, pair = curve.levels()[own], curve.values[own : own + 2]
    if len(pair) < 2:
        return 0.0
    swing = min(sum(pair) / 2, max(level, min(pair))) - level
    swing = min(swing, max(curve.levels()[curve.first :]) - level)  # Above every level so far, it is a spike.
    by_chance = CHANCE * episodes.variance
    return swing - by_chance / swing if swing * swing > by_chance else 0.0


def _slack(behavior: Behavior, own: int) -> float:
    if behavior.metric == "elo":
        return ELO_GAIN
    curve, levels, end = behavior.curve, behavior.curve.levels(), own + reach(own) + 1
    points = curve.values[max(curve.first, end - NOISE_POINTS) : end]
    level, gain = levels[own], levels[own] - min(levels[curve.first : own + 1])
    slack = min(max(SLACK_NOISES * median_noise(points), LEAST_SLACK * gain), MOST_SLACK * max(gain, abs(level)))
    # A summary is of episodes that began earlier. So a model saved just before a fall may have the fault already.
    return -LEAST_SLACK * gain if level - points[-1] > 2 * slack else slack


def _has_point_nearby(behavior: Behavior, step: int, own: int) -> bool:
    """While no episode ends, the curve has no points, and those from before say nothing of a model."""
    steps = behavior.curve.steps[max(0, own - REACH - 1) : own + REACH + 1]
    distance = min(abs(step - point) for point in steps)
    if distance <= REACH * behavior.summary_gap:
        return True
    gaps = [later - point for point, later in pairwise(steps)] or [behavior.summary_gap or steps[0]]
    return distance <= REACH * median_low(gaps)


def spoil(behavior: Behavior, step: int) -> None:
    """Mark the models that may hold a NaN.

    The summary at `step` has a NaN, so a model that was saved since the summary before may have it too.
    """
    if not behavior.poisoned:
        behavior.nan.sound_until = step - behavior.summary_gap
    behavior.nan.seen, behavior.nan.last_step = True, max(behavior.nan.last_step, step)
    for checkpoint in behavior.saves.recent:
        if checkpoint.step > behavior.nan.sound_until:
            checkpoint.score, checkpoint.sure = None, True
    if behavior.saves.settled and behavior.saves.settled.step > behavior.nan.sound_until:
        behavior.saves.settled = choose(behavior.saves.recent)


def settle(behavior: Behavior) -> None:
    """Make the last launch's best model final.

    At a new launch. Only the best model of the last one is still kept, so later points must not unseat it.
    """
    behavior.saves.settled = behavior.best_checkpoint
    for checkpoint in behavior.saves.recent:
        checkpoint.sure = checkpoint.sure or checkpoint.score is not None or behavior.spoils(checkpoint.step)


def adopt(behavior: Behavior, kept: Checkpoint) -> None:
    """Take in a kept model that the trainer deleted before this record began."""
    if behavior.is_comparable(kept) and kept.step not in behavior.saves.steps:
        behavior.saves.settled = choose([behavior.saves.settled, kept])


def note_which_exist(behavior: Behavior, exists: Callable[[str], bool]) -> None:
    """Note which models still exist.

    So that the next best model takes the place of one that the trainer deleted before it could be kept.
    """
    for checkpoint in filter(None, (behavior.saves.settled, behavior.saves.spare, *behavior.saves.recent)):
        checkpoint.gone = not exists(checkpoint.file)
    behavior.saves.spare = _best_sure(behavior)


def replace_point(behavior: Behavior, step: int, value: float, rule: Sensitivity) -> None:
    """Change a checkpoint's reward."""
    behavior.curve.put(step, value)
    series.judge_again(behavior, rule)
    for checkpoint in filter(None, (behavior.saves.settled, *behavior.saves.recent)):
        checkpoint.to_beat = None
        if checkpoint.step == step:
            score(behavior, checkpoint)
    behavior.saves.settled, behavior.saves.spare = choose([behavior.saves.settled, *behavior.saves.recent[:-1]]), None


def worth_keeping(run: Run, behavior: Behavior) -> list[Checkpoint]:
    """The model to use and, while the next points can still unseat it, those that would take its place."""
    best = choose(behavior.at_hand)
    if best is None or run.ended or best.sure:
        return [best] if best else []
    sure = _best_sure(behavior)
    rivals = [c for c in behavior.at_hand if not c.sure and better(sure, c) is c]
    return [best, *{c.step: c for c in (*rivals, sure) if c and c.step != best.step}.values()]


def _best_sure(behavior: Behavior) -> Checkpoint | None:
    return choose(c for c in behavior.at_hand if c.sure or c is behavior.saves.settled or c is behavior.saves.spare)
