"""What a checkpoint means for its launch: that there is one, and that it is alive."""

from ..events import Event
from ..facts import Listed, Saved
from ..measure import series
from ..state import Behavior, Run
from . import launches, loading, stall


def is_stale(run: Run, fact: Saved | Listed) -> bool:
    """From before a --force, from an older run restored over this one, or from a launch that trains nothing."""
    return run.launch.idle or (bool(run.launch.files) and fact.time < run.began)


def is_untrained(run: Run, fact: Saved | Listed) -> bool:
    """Whether the present launch saved it from weights that did not load."""
    behavior = run.behavior(fact.behavior)
    # In a copy, a model's time is not that of its save. A launch saves over no older one than the newest.
    is_older = behavior.latest is not None and 0 < fact.step < behavior.latest.step
    return fact.time >= run.launch.began and not is_older and not loading.takes_save(behavior, fact.step)


def launch_behind(run: Run, fact: Listed) -> list[Event]:
    """With no event file to announce it, a launch shows only in its checkpoints."""
    if not run.launch.id:
        return launches.infer(run, fact.time, afresh=True)
    behavior = run.behavior(fact.behavior)
    latest = behavior.latest
    went_back = latest and fact.step < latest.step and fact.time > latest.time
    if not run.launch.files and latest and went_back and (run.ended or fact.top_step < latest.step):
        return launches.infer(run, fact.time, afresh=True)
    if run.ended and run.state != "died" and fact.step > behavior.step:
        return launches.infer(run, fact.time, afresh=False)
    return []


def is_past_summaries(run: Run, behavior: Behavior, step: int) -> bool:
    """Whether a summary should have come before this step. The checkpoint is then the only sign of progress."""
    return not run.launch.files or step > (behavior.summary_step or behavior.step) + behavior.summary_gap


def progressed(run: Run, behavior: Behavior, fact: Saved | Listed, now: float) -> list[Event]:
    previous, only_sign = behavior.latest, is_past_summaries(run, behavior, fact.step)
    if not run.launch.files:
        series.pace(behavior, fact.step, fact.time)
        stall.learn(run, fact.time, previous.time if previous else None)
    elif only_sign and fact.step > behavior.step:
        series.pace(behavior, fact.step, fact.time)
        stall.follow_checkpoints(run, fact.time, max(run.launch.began, previous.time if previous else 0.0))
    behavior.step = max(behavior.step, fact.step)
    # Ctrl+C on a hung trainer saves one more model, at the step where it hung. Real progress brings a summary too.
    return stall.hear(run, fact.time, now) if only_sign or run.state == "running" else []
