"""A behavior's points, from summaries or else from checkpoint rewards, and its pace."""

from ..criteria import Criteria, Sensitivity
from ..facts import Metric, Scalar
from ..state import Behavior
from .curve import Curve, EpisodeSums
from .plateau import Plateau
from .regression import Trend

PACE_MEMORY = 0.9
RANK = {"reward": 0, "group_reward": 1, "elo": 2}


def grace(behavior: Behavior, points: int) -> int:
    """Give the number of low points to ignore after a resume. A run with few points cannot spare many."""
    return {"dense": points, "sparse": points // 3, "checkpoints": 0}[behavior.density]


def pace(behavior: Behavior, step: int, time: float) -> None:
    behavior.speed.stride = None
    if behavior.speed.counted_at is not None and step >= behavior.step and time >= behavior.speed.counted_at:
        behavior.speed.stride = steps, seconds = step - behavior.step, time - behavior.speed.counted_at
        behavior.speed.trained += seconds
        if steps and seconds:
            behavior.speed.steps = PACE_MEMORY * behavior.speed.steps + steps
            behavior.speed.seconds = PACE_MEMORY * behavior.speed.seconds + seconds
    behavior.speed.counted_at = time


def new_baseline(behavior: Behavior, grace: int = 0, *, shelve: bool = False) -> None:
    behavior.trend, behavior.past.fell_at, behavior.saves.before_fall = Trend(grace=grace), None, None
    behavior.plateau = Plateau()
    forget_scores(behavior, shelve=shelve)


def forget_scores(behavior: Behavior, *, shelve: bool) -> None:
    """Start the ranking of checkpoints anew.

    With `shelve`, the best model so far stays kept, and those from now on go to a folder of their own.
    """
    if shelve and (behavior.best_checkpoint or behavior.curriculum.changes):
        behavior.saves.shelf = f"-from-{behavior.step}"
    behavior.saves.settled, behavior.saves.spare, behavior.saves.highest_value = None, None, None
    for checkpoint in behavior.saves.recent:
        checkpoint.score = None


def choose_metric(behavior: Behavior, criteria: Criteria) -> None:
    """Start a new curve if its owner now wants another one."""
    if (behavior.tag, behavior.goal) != (criteria.tag, criteria.goal):
        behavior.past.head_start = behavior.past.head_start or bool(behavior.curve.steps)
        forget_scores(behavior, shelve=True)
        new_series(behavior, None)
        behavior.tag, behavior.goal, behavior.target.reached = criteria.tag, criteria.goal, None
        for checkpoint in behavior.saves.recent:
            checkpoint.value = None


def new_series(behavior: Behavior, metric: Metric | None, from_checkpoints: bool = False) -> None:
    behavior.metric, behavior.from_checkpoints, behavior.curve = metric, from_checkpoints, Curve()
    behavior.curve.start, behavior.curve.coarse = behavior.lesson_step, from_checkpoints
    behavior.saves.last_value, behavior.episodes = None, EpisodeSums()
    new_baseline(behavior)


def take(behavior: Behavior, fact: Scalar) -> bool:
    """Add a summary's number to the curve, and say so, if it is of the chosen metric, or else of the best there is."""
    metric = fact.measure
    if behavior.tag:
        if fact.tag != behavior.tag:
            return False
        metric = metric if metric in RANK else fact.tag
    elif metric not in RANK:
        return False
    if metric != behavior.metric or behavior.from_checkpoints:
        outranked = not behavior.from_checkpoints and RANK.get(metric, 0) < RANK.get(behavior.metric or "", 0)
        if not behavior.tag and (outranked or (metric == "group_reward" and fact.value == 0)):
            return False
        new_series(behavior, metric)
    if behavior.curve.steps and fact.step <= behavior.curve.steps[-1]:
        return False
    behavior.curve.set_coarse(behavior.density != "dense")
    behavior.curve.add(fact.step, behavior.sign * fact.value)
    return True


def takes_listed(behavior: Behavior, metric: Metric) -> bool:
    """Say whether checkpoint rewards make the curve.

    A checkpoint's reward is a mean of a few episodes, so it counts only where there is no better curve.
    """
    if behavior.tag:
        return False
    if behavior.metric is None or (behavior.from_checkpoints and behavior.metric != metric):
        new_series(behavior, metric, from_checkpoints=True)
    return behavior.from_checkpoints


def go_back(behavior: Behavior, step: int, rule: Sensitivity) -> None:
    """Forget the points from `step` on, and judge what is left."""
    old = behavior.trend
    behavior.curve.cut(step)
    behavior.curriculum.changes = [began for began in behavior.curriculum.changes if began < step]
    behavior.curriculum.last_change = min(behavior.curriculum.last_change, step)
    old.baseline_step = old.baseline_step if (old.baseline_step or 0) < step else None
    judge_again(behavior, rule)
    trend = behavior.trend
    trend.noise_at_best = max(trend.noise_at_best, old.noise_at_best)  # Merged points look calmer than they were.
    trend.incident = old.incident and trend.incident
    if old.incident or behavior.plateau.since_step >= step:
        find_plateau_again(behavior, len(behavior.curve.steps))


def judge_again(behavior: Behavior, rule: Sensitivity) -> None:
    curve, behavior.trend = behavior.curve, Trend(baseline_step=behavior.trend.baseline_step)
    for at in range(curve.index(behavior.baseline_step), len(curve.steps)):
        behavior.trend.judge(curve.steps[at], curve.values[at], rule, behavior.metric == "elo", behavior.density)


def find_plateau_again(behavior: Behavior, points: int) -> None:
    """Work out the plateau anew.

    From that many points of the curve. They have no times, so they are taken to have come at the recent pace.
    """
    curve, first = behavior.curve, behavior.curve.index(behavior.baseline_step)
    plateau = behavior.plateau = Plateau()
    pace, elo = behavior.speed.seconds / (behavior.speed.steps or 1), behavior.metric == "elo"
    for at in range(first, points):
        seconds = pace * (curve.steps[at] - curve.steps[max(first, at - 1)])
        plateau.take(curve.steps[at], seconds, curve.values[at], elo=elo, patience=None, sparse=curve.coarse)
    plateau.unheard, plateau.zeros_alerted, plateau.trained = plateau.open, False, behavior.speed.trained
