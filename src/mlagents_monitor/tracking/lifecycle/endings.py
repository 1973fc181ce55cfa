"""How a launch ends."""

import re
from typing import Any

from msgspec import structs

from ..events import Event, about_run
from ..facts import Exited, Final, Gone
from ..measure import checkpoints
from ..state import Run, State
from . import loading
from .states import Trigger, move, put_back

CLOCK_SLACK = 2.0
LONGEST_EXIT = 60.0  # From the exit files to the end of the process.
# The trainer's errors when its policy gives NaN, for continuous and for discrete actions. It then saves those weights.
# "The observations provided had NaN values" is the game's fault, and that NaN never reaches the network.
NAN = re.compile(r"\bNaN action|probability tensor contains")


def exited(run: Run, fact: Exited) -> list[Event]:
    launch = run.launch
    if launch.idle or (launch.files and fact.time < launch.began):
        return []  # Exit files outlive their launch.
    finals = _own_finals(run, fact)
    # A second start that fails on the busy port writes all the exit files, while the first trains on.
    if launch.files and not any(finals.values()):
        if fact.started is not None and fact.started > launch.began + CLOCK_SLACK:
            return []
        if fact.started is None and fact.trainer_alive and not fact.inference:
            launch.doubted = structs.replace(fact, trainer_alive=False)
            return []
    if fact.inference and launch.before:
        _restore(run, launch.before, fact)
        return []
    is_new = any(final and final != run.behavior(name).final for name, final in finals.items())
    corrects = run.state == "died" or not launch.files or (launch.unreadable and not fact.unreadable)
    # A launch that crashes before it has an event file writes the old exit files again.
    if run.ended and not (is_new and corrects):
        return []
    trained = [run.behavior(name) for name in finals]
    for behavior in trained:
        if (final := finals[behavior.name]) and not loading.takes_save(behavior, final.step):
            finals[behavior.name] = None
        if behavior.name not in launch.files:
            behavior.max_steps = fact.max_steps.get(behavior.name, behavior.max_steps)
        behavior.final = final = finals[behavior.name]
        behavior.step = final.step if final else behavior.step
        behavior.unexported = None if final else fact.unexported.get(behavior.name)
        behavior.init_path = behavior.init_path or fact.init_path
    complete = trained and all(behavior.final and not behavior.short for behavior in trained)
    told_already = launch.unreadable and run.state == ("completed" if complete else "ended_early")
    run.resume, launch.unreadable = fact.resume, fact.unreadable is not None
    if told_already:
        return []
    return _end(run, "full_exit" if complete else "short_exit", fact.time, fact)


def gone(run: Run, fact: Gone, now: float) -> list[Event]:
    if run.ended or fact.file not in run.launch.files.values():
        return []
    time, doubted = min(now, fact.time), run.launch.doubted
    if doubted and time - doubted.time < LONGEST_EXIT:
        return exited(run, doubted)
    run.resume = fact.resume or run.resume
    return _end(run, "process_gone", time, fact)


def reconsider(run: Run) -> list[Event]:
    """An event file came after the exit files, and shows that a completion was short of max_steps."""
    short = [behavior.final.time for behavior in run.behaviors.values() if behavior.short and behavior.final]
    if run.state == "completed" and not run.launch.idle and short:
        return _end(run, "short_exit", max(short))
    return []


def _own_finals(run: Run, fact: Exited) -> dict[str, Final | None]:
    """By the launch's behaviors. A resume carries an earlier launch's final checkpoint over, even one from before
    a --force, so an old one proves nothing."""
    launch = run.launch
    if not launch.files:
        return fact.finals
    own = {name: final for name, final in fact.finals.items() if final and final.time >= launch.began}
    return {name: own.get(name) for name in (*launch.files, *own)}


def _restore(run: Run, before: State, fact: Exited) -> None:
    """Inference trained nothing, so the run is as it was."""
    put_back(run, before)
    if displaced := run.launch.displaced:
        run.launch = displaced
        for name, file in displaced.files.items():
            behavior = run.behavior(name)
            behavior.file, behavior.summary_step, behavior.paced_at = file, None, None
    for name, final in fact.finals.items():
        if final and name in run.behaviors and before in ("completed", "ended_early"):
            run.behaviors[name].final, run.behaviors[name].step = final, final.step


def _end(run: Run, trigger: Trigger, time: float, fact: Exited | Gone | None = None) -> list[Event]:
    move(run, trigger)
    lasted_until = run.updated if isinstance(fact, Gone) else time
    details: dict[str, Any] = {"unreadable": getattr(fact, "unreadable", None)}
    if run.launch.files:
        details["seconds"] = max(0.0, lasted_until - run.launch.began)
    if run.state != "completed":
        details |= {key: getattr(fact, key, None) for key in ("error", "stopped_by", "trigger")}
        details["cause"] = (fact and fact.cause) or "unknown"
        for behavior in run.behaviors.values() if NAN.search(details["error"] or "") else ():
            checkpoints.spoil(behavior, (behavior.summary_step or behavior.step - 1) + behavior.summary_gap)
        # A resume would take up the weights that gave NaN.
        details["resume"] = None if any(behavior.poisoned for behavior in run.behaviors.values()) else run.resume
    run.launch.cause, run.launch.stopped_by = details.get("cause"), details.get("stopped_by")
    details["recovery"] = recovery = fact.recovery if fact else None
    run.restarting = bool(recovery and recovery.goes_on)
    if recovery and recovery.goes_on:
        details |= {"trigger": recovery.restarts[-1].trigger, "model": recovery.restarts[-1].model, "resume": None}
    return [about_run(run, "restarted" if run.restarting else run.state, time, **details)]
