"""How a launch ends."""

from .events import Event, about_run
from .facts import Exited, Gone
from .state import ENDED, Run, State


def exited(run: Run, fact: Exited) -> list[Event]:
    launch = run.launch
    if launch.idle or (launch.files and fact.time < launch.began):
        return []  # Exit files outlive their launch.
    if run.state in ("completed", "ended_early") and (launch.files or not _has_new_final(run, fact)):
        return []

    # A resume carries the earlier launch's final checkpoint over, until it saves its own.
    own = {name: final for name, final in fact.finals.items() if final and final.time >= launch.began}
    trained = [run.behavior(name) for name in ({**launch.files, **own} if launch.files else fact.finals)]
    for behavior in trained:
        if behavior.name not in launch.files:
            behavior.max_steps = fact.max_steps.get(behavior.name, behavior.max_steps)
        final = fact.finals.get(behavior.name)
        reached = final and behavior.max_steps and final.step >= behavior.max_steps
        if final and (behavior.name in own or reached or fact.inference or not launch.files):
            behavior.final, behavior.step = final, final.step
        else:
            behavior.final, behavior.unexported = None, fact.unexported.get(behavior.name)
    if fact.inference and launch.before in ENDED:
        run.state = launch.before
        return []
    run.resume = fact.resume
    complete = trained and all(behavior.final and not behavior.short for behavior in trained)
    return _end(run, "completed" if complete else "ended_early", fact.time)


def gone(run: Run, fact: Gone, now: float) -> list[Event]:
    if run.ended or fact.file not in run.launch.files.values():
        return []
    return _end(run, "died", min(now, fact.time), lasted_until=run.updated)


def reconsider(run: Run) -> list[Event]:
    """An event file came after the exit files, and shows that a completion was short of max_steps."""
    if run.state == "completed" and not run.launch.idle and any(b.short and b.final for b in run.behaviors.values()):
        return _end(run, "ended_early", run.updated)
    return []


def _has_new_final(run: Run, fact: Exited) -> bool:
    return any(final and final != run.behavior(name).final for name, final in fact.finals.items())


def _end(run: Run, state: State, time: float, lasted_until: float | None = None) -> list[Event]:
    assert state != "running"
    run.state, run.stall_told = state, False
    seconds = max(0.0, (lasted_until or time) - run.launch.began) if run.launch.files else None
    return [about_run(run, state, time, seconds=seconds, resume=None if state == "completed" else run.resume)]
