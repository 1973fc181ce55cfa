"""How far a behavior's figures can be trusted, and what can be read off its level. Higher is always better here."""

from ..state import Behavior
from .noise import median_noise
from .plateau import FEWEST_POINTS

FEWEST_EPISODES = 10
SCATTER_PER_ERROR = 1.2  # Published curves scatter this much more than their episodes explain, at the median.
ERROR_OF_MEDIAN = 0.55  # Of five points, as a share of one point's.
NEARLY_ALL = 0.9


def is_too_short(behavior: Behavior) -> bool:
    """It has had too little training to be ranked."""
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
