"""Gives the one verdict on a behavior, and says how far its figures can be trusted. Higher is always better here."""

from functools import lru_cache
from typing import NamedTuple

from ..state import Behavior, Verdict
from .curve import Curve, median_noise, middle
from .lengths import got_fast
from .plateau import FEWEST_POINTS
from .regression import ELO_MARGIN, YOUNG_POINTS
from .shape import CLEAR_GAIN, Shape

FEWEST_EPISODES = 10
SCATTER_PER_ERROR = 1.2  # Published curves scatter this much more than their episodes explain, at the median.
ERROR_OF_MEDIAN = 0.55  # Of five points, as a share of one point's.
NEARLY_ALL = 0.9

PLAIN_GAIN = 2.5  # Times the noise.
SHARE_OF_SIZE = 0.05  # A smaller rise is none to speak of, however sure.
SLID_BACK = 0.25  # Of its range.
MOST_KEPT = 0.6  # Of its gain. With less, it has collapsed.
AT_ONCE = 0.1  # Of its steps. A fall that began this soon lost nothing that was learned.
FLAT = 0.03  # Of its gain.
DIPS = 0.25  # The share of a level stretch that may lie below it.
LATE = 2 / 3  # Of max_steps. From then on, a level curve has little training left in which to pick up.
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
    if (shape := _shape(behavior)) and not shape.still_rises():
        best = min(best, shape.top)  # A peak on a level end is chance, and no gain.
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
    shape = _shape(behavior)
    if trend.incident is not None and (shape is None or _fall_is_collapse(behavior, shape)):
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
    learned = has_learned(behavior) or behavior.from_checkpoints
    young = plateau.count < YOUNG_POINTS and (behavior.short or behavior.max_steps is None)
    unsure = is_too_short(behavior) or plateau.count < FEWEST_POINTS or (young and not learned)
    if shape is None or (unsure and not plateau.open):
        return Judgement(None, too_early=True)
    waits = training and not plateau.open
    if not learned:
        return Judgement(None if waits else "never_learned")
    if not training and _has_sunk(behavior, shape):
        return Judgement("collapsed", trend.since or _last_near(behavior, min(shape.top, behavior.best or 0)))
    if shape.gain and trend.incident is None and not (training and plateau.open) and shape.still_rises():
        has_slid = shape.top - (behavior.level or 0) > max(SLID_BACK * shape.gain, PLAIN_GAIN * noise(behavior))
        return Judgement(None if has_slid else "improving")
    is_late = behavior.max_steps is not None and behavior.step >= LATE * behavior.max_steps
    # Points that are far down can be too few to call a collapse, and yet too many to call it level.
    if (waits and not is_late) or (trend.state == "falling" and not plateau.open):
        return Judgement(None)
    return Judgement("level", _level_since(behavior, shape))


def learns_again(behavior: Behavior) -> bool:
    """Whether it has risen from the low level to which it fell at a resume, by more than a few points do by chance."""
    plateau = behavior.plateau
    return plateau.learned and plateau.gain > SHARE_OF_SIZE * abs(plateau.level)


def has_learned(behavior: Behavior) -> bool:
    done_before = began_trained(behavior) or behavior.baseline_step > 0 or behavior.target.reached is not None
    # A few points can lie in a smooth line by chance, so their episodes say how much they scatter.
    by_chance = PLAIN_GAIN * behavior.episodes.error_at_best if behavior.plateau.count < YOUNG_POINTS else 0.0
    return done_before or got_fast(behavior) or bool((shape := _shape(behavior)) and shape.gain > by_chance)


def began_trained(behavior: Behavior) -> bool:
    """Say whether a behavior was already trained when its curve began.

    It started from another model, its first event file is missing, or it was good from its first summary.
    """
    low, high, levels = behavior.episodes.lowest, behavior.episodes.highest, behavior.curve.levels()
    place = (
        (levels[0] - low) / (high - low)
        if levels and low < high and behavior.sign > 0 and behavior.metric != "elo"
        else 0.5
    )
    if behavior.past.head_start or (behavior.init_path and not behavior.past.abandoned):
        return place > NEAR_THE_END or levels[0] > 0
    return place > 1 - NEAR_THE_END and levels[0] > 0


def _shape(behavior: Behavior) -> Shape | None:
    """The shape of its present lesson."""
    curve, first = behavior.curve, behavior.curve.index(behavior.baseline_step)
    return _shape_of(tuple(curve.steps[first:]), tuple(curve.values[first:]), elo=behavior.metric == "elo")


@lru_cache(maxsize=16)  # One verdict asks several times, and so does each event at a run's end.
def _shape_of(steps: tuple[int, ...], values: tuple[float, ...], *, elo: bool) -> Shape | None:
    return Shape(Curve([*steps], [*values]), elo=elo) if steps else None


def _fall_is_collapse(behavior: Behavior, shape: Shape) -> bool:
    """An open regression is a collapse, unless most of the gain is kept or there was nothing to lose."""
    curve = behavior.curve
    if shape.gain:
        return (behavior.best or 0) - middle(curve.values[-3:]) > (1 - MOST_KEPT) * shape.gain
    at_once = (behavior.trend.since or 0) <= AT_ONCE * curve.steps[-1]
    return has_learned(behavior) or not (at_once or behavior.metric == "elo")


def _has_sunk(behavior: Behavior, shape: Shape) -> bool:
    """Say whether it has lost most of its gain, though too slowly or too noisily for a regression."""
    if behavior.from_checkpoints:  # Each of its few points is a level.
        best = behavior.best or 0
        return best - (behavior.level or 0) > max(MOST_KEPT * shape.gain, abs(best), PLAIN_GAIN * noise(behavior))
    least = (
        ELO_MARGIN if behavior.metric == "elo" else max(CLEAR_GAIN * 2**0.5 * shape.error, SLID_BACK * abs(shape.top))
    )
    return shape.top - (shape.end + (behavior.level or 0)) / 2 > max(MOST_KEPT * shape.gain, least)


def _last_near(behavior: Behavior, level: float) -> int | None:
    curve = behavior.curve
    return max((step for step, each in zip(curve.steps, curve.levels(), strict=True) if each >= level), default=None)


def _level_since(behavior: Behavior, shape: Shape) -> int:
    """The step from which its level has been about as high as it ends, but for dips."""
    curve, first = behavior.curve, behavior.curve.index(behavior.baseline_step)
    levels = curve.levels()
    floor = min(shape.end, levels[-1]) - max(FLAT * shape.gain, 2 * median_noise(curve.values[first:]))
    since, below = len(levels) - 1, 0
    for at in reversed(range(first, len(levels))):
        below += levels[at] < floor
        if levels[at] >= floor and below <= DIPS * (len(levels) - at):
            since = at
    return max(curve.steps[since], nearly_there(behavior) or 0)
