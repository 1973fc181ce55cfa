"""Follows a launch while it trains: what each summary and checkpoint shows, and when silence is a stall."""

from itertools import pairwise
from statistics import median_low

from . import launches
from .criteria import Sensitivity
from .events import Event, about_run
from .facts import Listed, Saved, Scalar
from .launches import change_state
from .measure import checkpoints, series
from .state import Behavior, Run

GAPS = 50
TIMES_LONGEST_GAP = 3
SHORTEST_STALL = 295.0  # So that the alert is out within five minutes.
ORDINARY_GAP = 600.0  # A policy update can take this long. So can any gap of a few times the run's median one.
ALIKE = 1.5  # Two gaps are alike if one is at most this many times the other.
FIRST_LIMIT = 20 * 60.0  # Before any gap is known.

RESUME_GRACE = 5


def stall_limit(run: Run, fixed: float | None, shortest: float = SHORTEST_STALL) -> float:
    """Give the seconds of silence that make a stall.

    A few long hiccups must not hide a real hang, so a very long gap counts only if there was another like it.
    """
    if fixed is not None:
        return fixed
    if not run.gaps:
        return FIRST_LIMIT
    if (longest := max(run.gaps)) <= ORDINARY_GAP:
        return max(shortest, TIMES_LONGEST_GAP * longest)
    gaps = sorted(run.gaps, reverse=True)
    ordinary = min(longest, max(ORDINARY_GAP, TIMES_LONGEST_GAP * median_low(gaps)))
    recurring = next((gap for gap, next_gap in pairwise(gaps) if gap <= ALIKE * next_gap), 0.0)
    return max(TIMES_LONGEST_GAP * ordinary, ALIKE * recurring)


def stall_deadline(run: Run, fixed: float | None) -> float | None:
    """When to tell of a stall, if at all."""
    if run.heard is None or run.ended or run.stall_told:
        return None
    if fixed is None and not run.gaps and not run.launch.files:
        return None  # One checkpoint says nothing of when the next is due.
    return run.heard + stall_limit(run, fixed)


def tell_stall(run: Run, now: float, fixed: float | None) -> list[Event]:
    """Give the event for a run that has been silent for too long."""
    due = stall_deadline(run, fixed)
    if due is None or now < due:
        return []
    change_state(run, "silence")
    return [about_run(run, "stalled", due, seconds=stall_limit(run, fixed))]


def was_pause(run: Run, time: float) -> bool:
    """Whether the gap up to `time` was long enough for a stall, even if nobody was watching."""
    gap = time - (run.progressed or time)
    return gap > SHORTEST_STALL and gap > stall_limit(run, None)


def learn_rhythm(run: Run, time: float, since: float | None) -> None:
    """Remember the gap since the last progress."""
    if run.progressed is not None and since is not None and time > since:
        run.gaps.append(time - since)
        del run.gaps[:-GAPS]
    run.progressed = time


def follow_checkpoints(run: Run, time: float, previous: float) -> None:
    """Judge silence by checkpoints.

    Models come and summaries do not, so the gap between two models is the rhythm from now on.
    """
    gap = time - previous
    if run.progressed is not None and gap > max(run.gaps, default=0.0) / ALIKE:
        run.gaps = [gap]
    run.progressed = time


def note_progress(run: Run, time: float, now: float) -> list[Event]:
    """Note that the run has moved on, which ends a stall or an ending that was never sure."""
    if run.state == "running" and not run.stall_told:
        run.heard, run.launch.doubted = now, None
        return []
    # It moves after an ending that was never sure: the process, or the exit files, were another's. Say so.
    unsure = run.state == "died" or (run.state == "ended_early" and run.launch.files and not _has_final(run))
    revived = unsure and time > run.updated
    if run.ended and not revived:
        return []
    told = run.stall_told or revived
    change_state(run, "progress")
    run.heard, run.launch.doubted = now, None
    return [about_run(run, "unstalled", time)] if told else []


def _has_final(run: Run) -> bool:
    return any(behavior.final for behavior in run.behaviors.values())


def forgive_silence(run: Run, now: float) -> None:
    """Start the wait for a stall anew.

    The time since the last progress proves nothing: the machine slept, or the files were out of sight.
    """
    if run.heard is not None:
        run.heard = now
    run.progressed = None
    for behavior in run.behaviors.values():
        behavior.speed.counted_at = None


def is_stale(run: Run, fact: Saved | Listed) -> bool:
    """Say whether a checkpoint is no part of the present training.

    From before a --force, from an older run restored over this one, or from a launch that trains nothing.
    """
    return run.launch.idle or (bool(run.launch.files) and fact.time < run.began)


def is_untrained(run: Run, fact: Saved | Listed) -> bool:
    """Whether the present launch saved it from weights that did not load."""
    behavior = run.behavior(fact.behavior)
    # In a copy, a model's time is not that of its save. A launch saves over no older one than the newest.
    is_older = behavior.latest is not None and 0 < fact.step < behavior.latest.step
    return fact.time >= run.launch.began and not is_older and not launches.takes_save(behavior, fact.step)


def launch_behind(run: Run, fact: Listed) -> list[Event]:
    """Infer the launch that saved a checkpoint.

    With no event file to announce it, a launch shows only in its checkpoints.
    """
    if not run.launch.id:
        return launches.infer_launch(run, fact.time, afresh=True)
    behavior = run.behavior(fact.behavior)
    latest = behavior.latest
    went_back = latest and fact.step < latest.step and fact.time > latest.time
    if not run.launch.files and latest and went_back and (run.ended or fact.top_step < latest.step):
        return launches.infer_launch(run, fact.time, afresh=True)
    if run.ended and run.state != "died" and fact.step > behavior.step:
        return launches.infer_launch(run, fact.time, afresh=False)
    return []


def is_past_summaries(run: Run, behavior: Behavior, step: int) -> bool:
    """Whether a summary should have come before this step. The checkpoint is then the only sign of progress."""
    return not run.launch.files or step > (behavior.summary_step or behavior.step) + behavior.summary_gap


def checkpoint_came(run: Run, behavior: Behavior, fact: Saved | Listed, now: float) -> list[Event]:
    previous, only_sign = behavior.latest, is_past_summaries(run, behavior, fact.step)
    if not run.launch.files:
        series.pace(behavior, fact.step, fact.time)
        learn_rhythm(run, fact.time, previous.time if previous else None)
    elif only_sign and fact.step > behavior.step:
        series.pace(behavior, fact.step, fact.time)
        follow_checkpoints(run, fact.time, max(run.launch.began, previous.time if previous else 0.0))
    behavior.step = max(behavior.step, fact.step)
    # Ctrl+C on a hung trainer saves one more model, at the step where it hung. Real progress brings a summary too.
    return note_progress(run, fact.time, now) if only_sign or run.state == "running" else []


def behavior_of(run: Run, fact: Scalar) -> Behavior | None:
    """The behavior that a number belongs to, or None if the number is no part of the present launch's training."""
    behavior = run.behaviors.get(fact.behavior)
    # A file that a sync tool has cut short is read again from its start.
    if not behavior or behavior.file != fact.file or fact.step < (behavior.summary_step or 0):
        return None
    return None if run.launch.idle and fact.step >= (behavior.max_steps or 0) else behavior


def summary_began(run: Run, behavior: Behavior, fact: Scalar, now: float, rule: Sensitivity) -> list[Event]:
    """Note the progress that a new summary shows. `fact` is the first number of a new summary."""
    events = launches.trains_after_all(run, behavior) if run.launch.idle else []
    if behavior.summary_step is None:
        _first_of_launch(run, behavior, fact, rule)
    else:
        behavior.summary_gap = fact.step - behavior.summary_step
        run.launch.awaiting = []
    behavior.summary_step = fact.step
    latest = behavior.latest
    if latest and fact.step < latest.step and fact.time < latest.time:
        behavior.speed.stride = None
        return events  # A mounted drive held it back, and a checkpoint has shown later progress already.
    if run.state == "stalled" or was_pause(run, fact.time):
        behavior.speed.counted_at = None
    elif (
        behavior.speed.counted_at is not None
        and len(run.behaviors) > 1
        and any(rival is behavior for rival in run.rivals)
    ):
        behavior.speed.counted_at = run.progressed  # The time in which it waited for its turn is not its own.
    series.pace(behavior, fact.step, fact.time)
    behavior.step = max(fact.step, behavior.final.step if behavior.final else 0)
    learn_rhythm(run, fact.time, run.progressed)
    return events + note_progress(run, fact.time, now)


def _first_of_launch(run: Run, behavior: Behavior, fact: Scalar, rule: Sensitivity) -> None:
    if behavior.from_checkpoints:
        series.new_series(behavior, None)
    steps, latest, gap = behavior.curve.steps, behavior.latest, behavior.summary_gap
    saved_later = latest is not None and latest.time < run.launch.began and fact.step < latest.step
    if saved_later or (steps and fact.step <= steps[-1]):
        if steps and (behavior.init_path or fact.step > (gap or steps[0])):
            launches.go_back(run, behavior, fact.step, rule)
        else:
            launches.start_over(run, behavior)
    checkpoints.begin_part(behavior, fact.step)
    if not behavior.curve.steps and not behavior.speed.trained:
        behavior.past.head_start = 0 < 2 * gap < fact.step or behavior.init_path
    if behavior.metric != "elo":
        launches.heard_of(run, behavior.name)
    behavior.trend.resume(series.grace(behavior, RESUME_GRACE))
    behavior.plateau.resume()
