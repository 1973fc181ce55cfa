"""Gives the one verdict on a behavior, and says how far its figures can be trusted. Higher is always better here."""

import math
from typing import NamedTuple

from ..state import Behavior, Verdict
from .curve import median_noise
from .plateau import FEWEST_POINTS, PATIENCE_SHARE
from .regression import YOUNG_POINTS

FEWEST_EPISODES = 10
SCATTER_PER_ERROR = 1.2  # Published curves scatter this much more than their episodes explain, at the median.
ERROR_OF_MEDIAN = 0.55  # Of five points, as a share of one point's.
NEARLY_ALL = 0.9

PLAIN_GAIN = 2.5  # Times the noise.
CLEAR_RISE = 4.0  # In standard errors. Neighbouring points are alike, so a smaller rise often is chance.
POSSIBLE_RISE = 2.0
SHARE_OF_SIZE = 0.05  # A smaller rise is none to speak of, however sure.
SLID_BACK = 0.25  # Of its range.
FLAT = 0.03  # Of its range.
LATE = 2 / 3  # Of max_steps. From then on, a level curve has little training left in which to pick up.
POSSIBLE_UNTIL = 40  # With this many points, a rise that is still in doubt is none.
NEAR_THE_END = 0.15  # Of the range of its episodes' rewards.


def is_too_short(behavior: Behavior) -> bool:
    """Say whether a behavior has had too little training to be ranked."""
    return len(behavior.curve.steps) < FEWEST_POINTS or 0 < behavior.episodes.count < FEWEST_EPISODES


def noise(behavior: Behavior) -> float:
    """How far single points scatter: near its best level, over its lesson, or by their episodes, whichever is most."""
    by_chance = SCATTER_PER_ERROR * behavior.episodes.error_at_best
    return max(behavior.trend.noise_at_best, median_noise(behavior.curve.values[behavior.curve.first :]), by_chance)


def best_error(behavior: Behavior) -> float:
    """The standard error of its best level."""
    curve = behavior.curve
    is_one_point = curve.coarse or len(curve.steps) - curve.first < FEWEST_POINTS
    return noise(behavior) * (1 if is_one_point else ERROR_OF_MEDIAN)


def first_level(behavior: Behavior) -> float | None:
    """Where its curve began. A quick learner has done most of its rising by its second point, so the first counts."""
    curve = behavior.curve
    return min(curve.values[0], curve.levels()[0]) if curve.values else None


def nearly_there(behavior: Behavior) -> int | None:
    """The step at which its level first had 90% of this lesson's gain. None if it gained no more than its noise."""
    curve, best = behavior.curve, behavior.best
    if best is None:
        return None
    levels = curve.levels()[curve.first :]
    start = min(curve.values[curve.first], levels[0])
    if best - start <= noise(behavior):
        return None
    enough = min(best, start + NEARLY_ALL * (best - start))
    return next(step for step, level in zip(curve.steps[curve.first :], levels, strict=True) if level >= enough)


class Judgement(NamedTuple):
    verdict: Verdict | None
    since: int | None = None  # The step since which it has been level or collapsed, or has had no episode.
    too_early: bool = False  # There is no verdict because it has trained too little.


def judge(behavior: Behavior, *, training: bool) -> Judgement:
    """Give a behavior's verdict.

    While it is `training`, it gets the patience of the plateau rule, since it may yet gain.
    """
    trend, plateau, steps = behavior.trend, behavior.plateau, behavior.curve.steps
    if trend.incident is not None:
        return Judgement("collapsed", trend.since)
    if behavior.poisoned:
        return Judgement("collapsed")
    if behavior.dry_spell.told and behavior.metric != "elo" and not behavior.tag:
        return Judgement("no_episodes", steps[-1] if steps else None)
    # That the environment was changed is only a guess, until the curve rises from its new baseline.
    if trend.baseline_step and not learns_again(behavior):
        return Judgement("collapsed", behavior.past.fell_at)
    if not steps or (plateau.all_zero and len(steps) > 1):
        return Judgement(None)
    verdict = plateau.verdict and (plateau.verdict if _has_plain_gain(behavior) else _without_a_plain_gain(behavior))
    if verdict is None or (is_too_short(behavior) and not plateau.open):
        return Judgement(None, too_early=True)
    since = plateau.top_step
    if verdict == "improving" and (flat := _flat_since(behavior)):
        verdict, since = "level", flat
    if verdict == "improving" and _has_slid_back(behavior):
        return Judgement(None)
    is_late = behavior.max_steps is not None and behavior.step >= LATE * behavior.max_steps
    waits = training and not (is_late and verdict == "level")
    # Points that are far down can be too few to call a collapse, and yet too many to call it level.
    if verdict != "improving" and not plateau.open and (waits or (trend.falling and verdict == "level")):
        return Judgement(None)
    return Judgement(verdict, since if verdict == "level" else None)


def learns_again(behavior: Behavior) -> bool:
    """Whether it has risen from the low level to which it fell at a resume, by more than a few points do by chance."""
    plateau = behavior.plateau
    return plateau.learned and plateau.gain > SHARE_OF_SIZE * abs(plateau.level)


def has_learned(behavior: Behavior) -> bool:
    done_before = began_trained(behavior) or behavior.baseline_step > 0 or behavior.target.reached is not None
    return done_before or _has_plain_gain(behavior) or _rise(behavior, since_third=0) > CLEAR_RISE


def began_trained(behavior: Behavior) -> bool:
    """Say whether a behavior was already trained when its curve began.

    It started from another model, its first event file is missing, or it was good from its first summary.
    """
    low, high, levels = behavior.episodes.lowest, behavior.episodes.highest, behavior.curve.levels()
    place = (levels[0] - low) / (high - low) if levels and low < high and behavior.sign > 0 else 0.5
    if behavior.past.head_start or (behavior.init_path and not behavior.past.abandoned):
        return place > NEAR_THE_END or levels[0] > 0
    return place > 1 - NEAR_THE_END and levels[0] > 0


def _has_plain_gain(behavior: Behavior) -> bool:
    """Among a few noisy points, some always rise from the lowest. So the best level must also be above the first."""
    curve, best = behavior.curve, behavior.best
    if not behavior.plateau.learned or best is None or behavior.metric == "elo":
        return behavior.plateau.learned
    values = curve.values[curve.first :]
    noise = max(behavior.plateau.noise, median_noise(values))
    return best - min(values[0], curve.levels()[curve.first]) > PLAIN_GAIN * noise


def _without_a_plain_gain(behavior: Behavior) -> Verdict | None:
    plateau = behavior.plateau
    if behavior.from_checkpoints:
        return "level"
    if plateau.open:
        return "level" if has_learned(behavior) else "never_learned"
    if plateau.count < YOUNG_POINTS and (behavior.short or behavior.max_steps is None):
        return None
    if has_learned(behavior):
        return "improving" if _rise(behavior, since_third=1) > POSSIBLE_RISE else "level"
    may_rise = plateau.count < POSSIBLE_UNTIL and _rise(behavior, since_third=0) > POSSIBLE_RISE
    return None if may_rise else "never_learned"


def _has_slid_back(behavior: Behavior) -> bool:
    """Its recent part is still above the earlier ones, but it has lost much of its gain since its best."""
    levels = behavior.curve.levels()[behavior.curve.first :]
    noise = max(behavior.plateau.noise, median_noise(behavior.curve.values[behavior.curve.first :]))
    return max(levels) - levels[-1] > max(SLID_BACK * (max(levels) - min(levels)), PLAIN_GAIN * noise)


def _flat_since(behavior: Behavior) -> int | None:
    """If its level has stood still for the last quarter. The plateau's moving mean can still be catching up then."""
    curve = behavior.curve
    steps, levels = curve.steps[curve.first :], curve.levels()[curve.first :]
    if len(steps) < YOUNG_POINTS:
        return None
    band = FLAT * (max(levels) - min(levels))
    at = next((at for at in reversed(range(len(levels))) if abs(levels[at] - levels[-1]) > band), -1) + 1
    return steps[at] if steps[-1] - steps[at] >= PATIENCE_SHARE * (steps[-1] - steps[0]) else None


def _rise(behavior: Behavior, since_third: int) -> float:
    """By how many standard errors the last third of its points is above an earlier one. Noise can hide a slow gain."""
    values = behavior.curve.values[behavior.curve.first :]
    size = max(2, len(values) // 3)
    if len(values) < 2 * size or behavior.metric == "elo":
        return 0.0
    early, late = values[since_third * size :][:size], values[-size:]
    before, after = sum(early) / size, sum(late) / size
    if after - before <= SHARE_OF_SIZE * abs(before):
        return 0.0
    squares = sum((value - before) ** 2 for value in early) + sum((value - after) ** 2 for value in late)
    return (after - before) / math.sqrt(squares / size / (size - 1)) if squares else math.inf
