"""Follows a run's launches: how each begins, where a resume takes up from, and how it ends."""

import hashlib
import re
from datetime import datetime, timezone
from typing import Any, Literal

from msgspec import structs

from .criteria import Sensitivity
from .events import Event, about_run
from .facts import Exited, Final, Gone, Opened, Scalar
from .measure import checkpoints, series
from .measure.ranking import Checkpoint, choose
from .measure.regression import ELO_MARGIN
from .state import ENDED, Abandoned, Behavior, Resume, Run, Setback, State, TrackedLaunch

Trigger = Literal["launch", "progress", "silence", "full_exit", "short_exit", "process_gone"]

_EXITS: dict[Trigger, State] = {"launch": "running", "full_exit": "completed", "short_exit": "ended_early"}
NEXT: dict[State, dict[Trigger, State]] = {
    "running": {**_EXITS, "progress": "running", "silence": "stalled", "process_gone": "died"},
    "stalled": {**_EXITS, "progress": "running", "silence": "stalled", "process_gone": "died"},
    # Progress after a death shows that the wrong process was watched. Exit files can also come late.
    "died": {**_EXITS, "progress": "running"},
    # Files that a sync tool brings late can correct an ending.
    "completed": _EXITS,
    # Progress after an exit with no final model shows that the exit files were those of another start.
    "ended_early": {**_EXITS, "progress": "running"},
}

# Saved weights do not fit a network in which one of these differs. The trainer only warns, and draws new ones.
DECIDE_SHAPE = ("hidden_units", "num_layers", "memory.memory_size", "normalize")
AT_ALL = "at all"  # As `Past.unloaded`, where no changed setting is the cause.

DEFAULT_ELO = 1200.0

MOST_ABANDONED = 20

CLOCK_SLACK = 2.0
LONGEST_EXIT = 60.0  # From the exit files to the end of the process.
# The trainer's errors when its policy gives NaN, for continuous and for discrete actions. It then saves those weights.
# "The observations provided had NaN values" is the game's fault, and that NaN never reaches the network.
NAN = re.compile(r"\bNaN action|probability tensor contains")

RESUMES_KEPT = 50


def change_state(run: Run, trigger: Trigger) -> None:
    """Move the run to the state that the trigger leads to. Raises KeyError for a move that the table does not have."""
    run.state, run.stall_told = NEXT[run.state][trigger], trigger == "silence"


def undo_launch(run: Run, before: State) -> None:
    """Undo a launch that trained nothing. A run that had not ended is silent again, which is no news."""
    run.state, run.heard, run.stall_told = before if before in ENDED else "stalled", None, False


def changed_shape(behavior: Behavior, fact: Opened) -> str | None:
    """The setting that keeps this launch from loading the weights of the one before, if there is one.

    With an `init_path`, or after a launch that did not load, it is not known whose weights are loaded.
    """
    if not (behavior.step and behavior.settings and fact.settings) or fact.init_path or behavior.past.unloaded:
        return None
    known = (name for name in DECIDE_SHAPE if "." in name or (name in behavior.settings and name in fact.settings))
    return next((name for name in known if behavior.settings.get(name) != fact.settings.get(name)), None)


def takes_save(behavior: Behavior, step: int) -> bool:
    """Note that the present launch has saved this step. Says whether that can be a trained model.

    It cannot at step 0, which a resume saves on its way out if it could not load at all. Nor can it before the first
    summary of a launch whose weights did not load.
    """
    if not behavior.past.resumes:
        return True
    if step == 0 and (behavior.step or behavior.curve.steps):
        behavior.past.unloaded = AT_ALL if behavior.past.just_resumed else behavior.past.unloaded
        return False
    if behavior.past.unloaded and behavior.past.just_resumed:
        behavior.saves.saved_over = sorted({*behavior.saves.saved_over, step})
        return False
    return True


def postpone_resume(run: Run, behavior: Behavior) -> None:
    """Hold back the `resumed` event until the first numbers show what the resume lost."""
    run.launch.unannounced = True
    may_go_back = behavior.metric == "elo" or behavior.init_path or behavior.past.unloaded
    run.launch.awaiting = [*behavior.curriculum.lessons, *([behavior.name] if may_go_back else [])]


def note_setbacks(run: Run, behavior: Behavior, fact: Scalar) -> None:
    """Hold a number of the new launch against the one that the last launch ended with."""
    setbacks = run.launch.setbacks
    if fact.measure == "lesson":
        if fact.value < (lesson := behavior.curriculum.lessons.get(fact.tag, fact.value)):
            setbacks.append(Setback("lesson", fact.tag, lesson, fact.value))
        heard_of(run, fact.tag)
    elif fact.measure == "elo":
        if (
            behavior.metric == "elo"
            and (before := behavior.value)
            and behavior.sign > 0
            and _is_back_at_start(behavior, before, fact.value)
        ):
            setbacks.append(Setback("elo", behavior.name, before, fact.value))
            series.forget_scores(behavior, shelve=True)
            series.new_series(behavior, "elo")
            behavior.past.head_start = True
        heard_of(run, behavior.name)


def heard_of(run: Run, name: str) -> None:
    """Stop waiting for the first number of this behavior or lesson."""
    if name in run.launch.awaiting:
        run.launch.awaiting.remove(name)


def announce_resume(run: Run) -> list[Event]:
    """Give the `resumed` event that was held back, if it is news."""
    launch = run.launch
    if not launch.unannounced:
        return []
    launch.unannounced, launch.awaiting = False, []
    is_told, run.restarting = run.restarting, False
    if is_told and all(setback.what == "step" for setback in launch.setbacks):
        return []
    return [about_run(run, "resumed", launch.began, setbacks=[*launch.setbacks])]


def _is_back_at_start(behavior: Behavior, before: float, elo: float) -> bool:
    from_start = min(abs(elo - start) for start in (behavior.curve.values[0], DEFAULT_ELO))
    return before - elo > max(ELO_MARGIN / 2, 2 * from_start)


def ends_where_it_went_back(run: Run, name: str, final: Final) -> bool:
    """Say whether the launch took up an earlier model, and saved it again before any summary could show that."""
    behavior = run.behaviors.get(name)
    if not (behavior and behavior.init_path and behavior.summary_step is None and behavior.curve.steps):
        return False
    return not run.ended and final.time >= run.launch.began and 0 < final.step < behavior.curve.steps[-1]


def go_back(run: Run, behavior: Behavior, step: int, rule: Sensitivity) -> None:
    """Take a behavior back to the step that a launch resumed from.

    `step` is that of the launch's first summary. What earlier launches did from there on is abandoned.
    """
    curve, began, model = behavior.curve, run.launch.began, choose(behavior.at_hand)
    behavior.past.abandoned = [*behavior.past.abandoned[1 - MOST_ABANDONED :], Abandoned(began, step)]
    changes_lesson = step <= curve.start
    series.go_back(behavior, step, rule)
    if lost := [checkpoint for checkpoint in behavior.saves.recent if behavior.has_abandoned(checkpoint)]:
        run.launch.setbacks.append(Setback("step", behavior.name, lost[-1].step, step))
        _forget_models(behavior, step, began, lost[-1].file.rpartition(".")[2])
    if changes_lesson:  # The trainer takes its lessons from the status file, whatever model it loads.
        series.new_baseline(behavior)
    if model and behavior.has_abandoned(model):
        shelve(behavior, model)
    if model and (changes_lesson or behavior.has_abandoned(model)):
        behavior.saves.shelf = _shelf(behavior.past.abandoned[-1])


def shelve(behavior: Behavior, model: Checkpoint) -> None:
    """Leave an abandoned model where it is kept. The trainer will save others under the same names."""
    part = next(part for part in behavior.past.abandoned if model.step >= part.step and model.time < part.time)
    behavior.saves.before_fall, behavior.past.fell_at, behavior.saves.shelf = model, None, _shelf(part)


def _shelf(part: Abandoned) -> str:
    return f"-from-{part.step}-{int(part.time)}"


def _forget_models(behavior: Behavior, step: int, began: float, suffix: str) -> None:
    behavior.saves.recent = [c for c in behavior.saves.recent if not behavior.has_abandoned(c)]
    behavior.saves.steps = sorted(
        {*(told for told in behavior.saves.steps if told < step), *(c.step for c in behavior.saves.recent)}
    )
    if behavior.saves.steps and not behavior.saves.recent:  # The one that it went back to had left the list.
        behavior.saves.recent = [
            Checkpoint(began, behavior.saves.steps[-1], f"{behavior.name}-{behavior.saves.steps[-1]}.{suffix}")
        ]
        checkpoints.score(behavior, behavior.saves.recent[0])
    earlier = [c for c in (behavior.saves.settled, behavior.saves.spare) if c and not behavior.has_abandoned(c)]
    behavior.saves.settled, behavior.saves.spare = (
        choose([*earlier, *(c for c in behavior.saves.recent if c.sure)]),
        None,
    )
    behavior.saves.last_value = behavior.latest.value if behavior.latest else None


def end_by_exit(run: Run, fact: Exited) -> list[Event]:
    """End the launch whose trainer wrote its exit files."""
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
        if (final := finals[behavior.name]) and not takes_save(behavior, final.step):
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


def end_by_death(run: Run, fact: Gone, now: float) -> list[Event]:
    """End the launch whose process is gone."""
    if run.ended or fact.file not in run.launch.files.values():
        return []
    time, doubted = min(now, fact.time), run.launch.doubted
    if doubted and time - doubted.time < LONGEST_EXIT:
        return end_by_exit(run, doubted)
    run.resume = fact.resume or run.resume
    return _end(run, "process_gone", time, fact)


def reconsider_completion(run: Run) -> list[Event]:
    """Take back a completion that proves wrong.

    An event file came after the exit files, and shows that a completion was short of max_steps.
    """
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
    undo_launch(run, before)
    if displaced := run.launch.displaced:
        run.launch = displaced
        for name, file in displaced.files.items():
            behavior = run.behavior(name)
            behavior.file, behavior.summary_step, behavior.speed.counted_at = file, None, None
    for name, final in fact.finals.items():
        if final and name in run.behaviors and before in ("completed", "ended_early"):
            run.behaviors[name].final, run.behaviors[name].step = final, final.step


def _end(run: Run, trigger: Trigger, time: float, fact: Exited | Gone | None = None) -> list[Event]:
    change_state(run, trigger)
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
    run.launch.trigger = details.get("trigger")
    details["recovery"] = recovery = fact.recovery if fact else None
    run.restarting = bool(recovery and recovery.goes_on)
    if recovery and recovery.goes_on:
        details |= {"trigger": recovery.restarts[-1].trigger, "model": recovery.restarts[-1].model, "resume": None}
    return [about_run(run, "restarted" if run.restarting else run.state, time, **details)]


def note_event_file(run: Run, fact: Opened, now: float) -> list[Event]:
    """Take in a new event file, which begins a launch or joins the present one."""
    joins, is_new = _joins(run, fact), False
    if not joins:
        if run.launch.files and fact.time < run.launch.began and not fact.alive:
            return []  # An earlier launch's file, which came late.
        idle = run.state == "completed" and not fact.first
        before = run.state if run.launch.id and not fact.first else None
        displaced = structs.replace(run.launch, displaced=None) if before and not run.ended else None
        run.launch = TrackedLaunch(fact.file, fact.time, before=before, idle=idle, displaced=displaced)
        if fact.first:
            _new_lineage(run, fact.time)
        is_new = not idle
    launch, behavior = run.launch, run.behavior(fact.behavior)
    launch.host, launch.pid, launch.began = fact.host, fact.pid, min(launch.began, fact.time)
    launch.files[fact.behavior] = fact.file
    run.began = min(run.began, fact.time)
    behavior.max_steps = fact.max_steps or behavior.max_steps
    behavior.summary_gap = fact.summary_gap or behavior.summary_gap
    if behavior.file != fact.file:
        if behavior.file:
            behavior.past.resumes = [*behavior.past.resumes[1 - RESUMES_KEPT :], Resume()]
            behavior.past.unloaded = changed_shape(behavior, fact)
        behavior.file, behavior.summary_step, behavior.speed.counted_at = fact.file, None, None
    behavior.self_play, behavior.init_path, behavior.settings = fact.self_play, fact.init_path, fact.settings
    if launch.idle and (behavior.short or behavior.max_steps is None):
        launch.idle, is_new = False, True
    if not is_new:
        return reconsider_completion(run)

    _begin(run)
    run.heard, run.progressed = now, fact.time
    if fact.first and not joins:
        return [about_run(run, "started", fact.time)]
    postpone_resume(run, behavior)
    return []


def infer_launch(run: Run, time: float, afresh: bool) -> list[Event]:
    """Begin a launch that nothing announced.

    A launch for which there is no event file. The first is not told: nothing says when it began.
    """
    known = bool(run.launch.id)
    run.launch = TrackedLaunch(f"checkpoint at {time} after {run.updated}", time)
    if afresh:
        _new_lineage(run, time)
    _begin(run)
    return [about_run(run, "started" if afresh else "resumed", time)] if known else []


def trains_after_all(run: Run, behavior: Behavior) -> list[Event]:
    """Take back the finding that a launch trains nothing.

    A launch that seemed to have nothing left to do was forced, and the old event files stayed.
    """
    run.launch.idle = False
    start_over(run, behavior)
    _begin(run)
    behavior.step = 0
    return [about_run(run, "started", run.launch.began)]


def start_over(run: Run, behavior: Behavior) -> None:
    """Begin the run afresh.

    Its steps began anew beside the old event files, which old releases and sync tools do not delete.
    """
    behavior.rule_states, behavior.past.abandoned, behavior.curriculum.last_change = {}, [], 0
    behavior.saves.steps, behavior.saves.recent, behavior.curriculum.lessons = [], [], {}
    behavior.curriculum.changes, behavior.saves.shelf, behavior.speed.trained, behavior.target.reached = (
        [],
        "",
        0.0,
        None,
    )
    behavior.past.resumes, behavior.past.unloaded, behavior.saves.saved_over = [], None, []
    series.new_series(behavior, None)
    run.lineage, run.began = _lineage(run, run.launch.began), run.launch.began


def _joins(run: Run, fact: Opened) -> bool:
    """Whether this is a further event file of the current launch."""
    launch = run.launch
    if not launch.files:
        return bool(launch.id) and fact.time <= run.updated
    if fact.behavior in launch.files:
        return launch.files[fact.behavior] == fact.file
    same_process = (launch.host, launch.pid) == (fact.host, fact.pid)
    return same_process and (launch.idle or not run.ended or fact.time <= run.updated)


def _begin(run: Run) -> None:
    change_state(run, "launch")
    run.last_resume, run.resume, run.progressed = run.resume or run.last_resume, None, None
    for behavior in run.behaviors.values():
        behavior.final = behavior.unexported = behavior.speed.counted_at = None
        checkpoints.settle(behavior)
        behavior.nan.seen, behavior.nan.last_step = False, -1
        if behavior.latest:
            behavior.step = behavior.latest.step


def _new_lineage(run: Run, time: float) -> None:
    run.behaviors, run.gaps = {}, []
    run.lineage, run.began = _lineage(run, time), time


def _lineage(run: Run, time: float) -> str:
    unique = hashlib.sha256(ascii((run.path, run.launch.id)).encode()).hexdigest()[:4]
    return f"{run.name}/{datetime.fromtimestamp(time, timezone.utc):%Y%m%d-%H%M}-{unique}"
