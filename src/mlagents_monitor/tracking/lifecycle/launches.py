"""How a launch begins."""

import hashlib
from datetime import datetime, timezone

from msgspec import structs

from ..events import Event, about_run
from ..facts import Opened
from ..measure import checkpoints, series
from ..state import Behavior, Launch, Resume, Run
from . import endings, loading, resumes
from .states import move

RESUMES_KEPT = 50


def opened(run: Run, fact: Opened, now: float) -> list[Event]:
    joins, is_new = _joins(run, fact), False
    if not joins:
        if run.launch.files and fact.time < run.launch.began and not fact.alive:
            return []  # An earlier launch's file, which came late.
        idle = run.state == "completed" and not fact.first
        before = run.state if run.launch.id and not fact.first else None
        displaced = structs.replace(run.launch, displaced=None) if before and not run.ended else None
        run.launch = Launch(fact.file, fact.time, before=before, idle=idle, displaced=displaced)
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
            behavior.resumes = [*behavior.resumes[1 - RESUMES_KEPT :], Resume()]
            behavior.unloaded = loading.changed_shape(behavior, fact)
        behavior.file, behavior.summary_step, behavior.paced_at = fact.file, None, None
    behavior.self_play, behavior.init_path, behavior.settings = fact.self_play, fact.init_path, fact.settings
    if launch.idle and (behavior.short or behavior.max_steps is None):
        launch.idle, is_new = False, True
    if not is_new:
        return endings.reconsider(run)

    _begin(run)
    run.heard, run.progressed = now, fact.time
    if fact.first and not joins:
        return [about_run(run, "started", fact.time)]
    resumes.postpone(run, behavior)
    return []


def infer(run: Run, time: float, afresh: bool) -> list[Event]:
    """A launch for which there is no event file. The first is not told: nothing says when it began."""
    known = bool(run.launch.id)
    run.launch = Launch(f"checkpoint at {time} after {run.updated}", time)
    if afresh:
        _new_lineage(run, time)
    _begin(run)
    return [about_run(run, "started" if afresh else "resumed", time)] if known else []


def trains_after_all(run: Run, behavior: Behavior) -> list[Event]:
    """A launch that seemed to have nothing left to do was forced, and the old event files stayed."""
    run.launch.idle = False
    start_over(run, behavior)
    _begin(run)
    behavior.step = 0
    return [about_run(run, "started", run.launch.began)]


def start_over(run: Run, behavior: Behavior) -> None:
    """Its steps began anew beside the old event files, which old releases and sync tools do not delete."""
    behavior.rule_states, behavior.abandoned, behavior.any_lesson_step = {}, [], 0
    behavior.told, behavior.checkpoints, behavior.lessons = [], [], {}
    behavior.lesson_steps, behavior.shelf, behavior.trained, behavior.target_told = [], "", 0.0, None
    behavior.resumes, behavior.unloaded, behavior.saved_over = [], None, []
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
    move(run, "launch")
    run.last_resume, run.resume, run.progressed = run.resume or run.last_resume, None, None
    for behavior in run.behaviors.values():
        behavior.final = behavior.unexported = behavior.paced_at = None
        checkpoints.settle(behavior)
        behavior.non_finite, behavior.non_finite_step = False, -1
        if behavior.latest:
            behavior.step = behavior.latest.step


def _new_lineage(run: Run, time: float) -> None:
    run.behaviors, run.gaps = {}, []
    run.lineage, run.began = _lineage(run, time), time


def _lineage(run: Run, time: float) -> str:
    unique = hashlib.sha256(ascii((run.path, run.launch.id)).encode()).hexdigest()[:4]
    return f"{run.name}/{datetime.fromtimestamp(time, timezone.utc):%Y%m%d-%H%M}-{unique}"
