"""What a summary means for its launch: that it is alive, and where it took up from."""

from ..criteria import Sensitivity
from ..events import Event
from ..facts import Scalar
from ..measure import checkpoints, series
from ..state import Behavior, Run
from . import going_back, launches, resumes, stall

RESUME_GRACE = 5


def owner(run: Run, fact: Scalar) -> Behavior | None:
    """The behavior that a number belongs to, or None if the number is no part of the present launch's training."""
    behavior = run.behaviors.get(fact.behavior)
    # A file that a sync tool has cut short is read again from its start.
    if not behavior or behavior.file != fact.file or fact.step < (behavior.summary_step or 0):
        return None
    return None if run.launch.idle and fact.step >= (behavior.max_steps or 0) else behavior


def began(run: Run, behavior: Behavior, fact: Scalar, now: float, rule: Sensitivity) -> list[Event]:
    """`fact` is the first number of a new summary."""
    events = launches.trains_after_all(run, behavior) if run.launch.idle else []
    if behavior.summary_step is None:
        _first_of_launch(run, behavior, fact, rule)
    else:
        behavior.summary_gap = fact.step - behavior.summary_step
        run.launch.awaiting = []
    behavior.summary_step = fact.step
    latest = behavior.latest
    if latest and fact.step < latest.step and fact.time < latest.time:
        behavior.stride = None
        return events  # A mounted drive held it back, and a checkpoint has shown later progress already.
    if run.state == "stalled" or stall.was_pause(run, fact.time):
        behavior.paced_at = None
    elif behavior.paced_at is not None and len(run.behaviors) > 1 and any(rival is behavior for rival in run.rivals):
        behavior.paced_at = run.progressed  # The time in which it waited for its turn is not its own.
    series.pace(behavior, fact.step, fact.time)
    behavior.step = max(fact.step, behavior.final.step if behavior.final else 0)
    stall.learn(run, fact.time, run.progressed)
    return events + stall.hear(run, fact.time, now)


def _first_of_launch(run: Run, behavior: Behavior, fact: Scalar, rule: Sensitivity) -> None:
    if behavior.from_checkpoints:
        series.new_series(behavior, None)
    steps, latest, gap = behavior.curve.steps, behavior.latest, behavior.summary_gap
    saved_later = latest is not None and latest.time < run.launch.began and fact.step < latest.step
    if saved_later or (steps and fact.step <= steps[-1]):
        if steps and fact.step > (gap or steps[0]):
            going_back.go_back(run, behavior, fact.step, rule)
        else:
            launches.start_over(run, behavior)
    checkpoints.begin_part(behavior, fact.step)
    if not behavior.curve.steps and not behavior.trained:
        behavior.head_start = 0 < 2 * gap < fact.step or behavior.init_path
    if behavior.metric != "elo":
        resumes.heard_of(run, behavior.name)
    behavior.trend.resume(series.grace(behavior, RESUME_GRACE))
    behavior.plateau.resume()
