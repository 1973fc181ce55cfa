"""Decides when `--recover` stops a trainer, and whether it starts one again. `run` and `replay` both ask here."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import median
from typing import NamedTuple

import psutil

from ..text.numbers import clipped, counted
from ..tracking.events import Event, about_run
from ..tracking.facts import Recovery, Restart, Setting
from ..tracking.launches import NAN
from ..tracking.state import Behavior, Run

BUSY_SHARE = 0.05  # Of one core. A process that only waits uses far less.
POLLING_SHARE = 0.04  # Of its time, in the system. ML-Agents 1.1.0 has 0.1 while it waits, and 0.005 in an update.
SHORTEST_SAMPLE = 1.0

# benchmarks/going_back.py gives the counts from which these were chosen.
DEEP = 0.6  # The share of its gain that a deep fall has lost.
DEEP_LASTS, OTHER_LASTS = 15, 50  # In summaries.
LASTING_SHARE = 0.3  # Of max_steps. A run with the trainer's default settings has only ten summaries.
GAPS_KNOWN = 2
FIRST_PAUSE, LONGEST_PAUSE = 2.0, 60.0
PORT_PAUSE = 8.0  # The system, or a game that is still closing, can hold a port for a while.
LEAST_REST, MOST_REST = 3.0, 60.0  # How long a silent trainer must be seen not to compute.
LEAST_GRACE, POLLS_TIMES_LIMIT = 30.0, 3
MAY_COMPUTE, TIMES_LIMIT = 3600.0, 10
SAVES_WITHIN = 30.0
BUSY_PORT = re.compile(r"UnityWorkerInUse|address already in use|failed to bind", re.IGNORECASE)
# The words of h5py, which the trainer uses for nothing else.
CUT_BUFFER = re.compile(r"(?:Unable to|Can't) (?:synchronously )?(?:open (?:file|object)|read data|get group info) \(")
FULL_DISK = re.compile(r"no space left|not enough space|disk quota|file write failed", re.IGNORECASE)
FINAL_SIGNALS = ("SIGTERM", "SIGHUP")  # Somebody meant these.


class Activity:
    """Tells a trainer that computes from one that hangs, by the processor time that it uses.

    It knows when a trainer, and when the processes that it started, last computed. Until it has looked, both just did.
    The two are kept apart, because a game can spin for ever while its trainer waits for it. The trainer spins too
    while it waits: it asks the system for the answer without a pause, and its memory stays just as it is. `worked_at`
    is when it last did not look like that.
    """

    def __init__(self, now: float) -> None:
        self.since = self.trainer_at = self.helpers_at = self.worked_at = now
        self._steady = (now, 0, 0.0, 0.0)  # Since when it has had which memory, and its user and system time then.
        self._sampled_at = now - SHORTEST_SAMPLE
        self._used: dict[psutil.Process, float] = {}

    def look(self, pids: list[int], now: float) -> None:
        """Note the processor time that has been used.

        `pids` are those of the trainers. `now` is from a clock that is never set.
        """
        if (seconds := now - self._sampled_at) < SHORTEST_SAMPLE:
            return
        trainers, helpers = [], []
        for pid in pids:
            with suppress(psutil.Error):
                trainers.append(trainer := psutil.Process(pid))
                helpers += trainer.children(recursive=True)
        before, self._used, self._sampled_at = self._used, {}, now
        if sum(self._gained(process, before) for process in trainers) >= BUSY_SHARE * seconds:
            self.trainer_at = now
        if sum(self._gained(process, before) for process in helpers) >= BUSY_SHARE * seconds:
            self.helpers_at = now
        with suppress(psutil.Error):
            self._look_for_polling(trainers, now)

    def _look_for_polling(self, trainers: list[psutil.Process], now: float) -> None:
        memory, times = sum(each.memory_info().rss for each in trainers), [each.cpu_times() for each in trainers]
        user, system = sum(each.user for each in times), sum(each.system for each in times)
        if memory != self._steady[1]:
            self._steady = now, memory, user, system
        since, _, user_then, system_then = self._steady
        polls = system - system_then > POLLING_SHARE * (user - user_then + system - system_then)
        self.worked_at = since if polls else now

    def _gained(self, process: psutil.Process, before: dict[psutil.Process, float]) -> float:
        with suppress(psutil.Error):
            times = process.cpu_times()
            self._used[process] = times.user + times.system
            return self._used[process] - before.get(process, 0.0)
        return 0.0


class Failure(NamedTuple):
    trigger: str  # As in a Restart.
    fallen: tuple[str, ...] = ()  # The behaviors that go back to their best model.


def while_training(run: Run, stall_after: float | None, *, goes_back: bool = True) -> Failure | None:
    """What is worth stopping the trainer for. `stall_after` is the owner's own limit, if there is one."""
    training = [behavior for behavior in in_launch(run) if goes_back and (behavior.short or not behavior.max_steps)]
    if run.ended:
        return None
    if poisoned := tuple(behavior.name for behavior in training if behavior.poisoned):
        return Failure("non_finite", poisoned)
    if collapsed := tuple(behavior.name for behavior in training if has_lasted(behavior)):
        return Failure("regression", collapsed)
    # Until its rhythm is known, a slow game looks just like a hung one.
    is_sure = stall_after is not None or len(run.gaps) >= GAPS_KNOWN
    return Failure("stalled") if run.state == "stalled" and is_sure else None


def has_hung(activity: Activity, limit: float, now: float) -> bool:
    """Whether a trainer that has been silent for its stall `limit`, and watched since, shows that it hangs.

    One that computes may be in a long update, and gets a long time. It gets less if it only seems to poll for its
    game's answer, though a wait for a GPU can look the same. A game that computes alone may be loading a level.
    """
    watched, rest = now - activity.since, min(MOST_REST, max(LEAST_REST, limit))
    if now - activity.trainer_at < rest:
        only_polls = now - activity.worked_at > max(LEAST_GRACE, POLLS_TIMES_LIMIT * limit)
        return only_polls or watched > max(MAY_COMPUTE, TIMES_LIMIT * limit)
    return now - activity.helpers_at >= rest or watched > max(LEAST_GRACE, limit)


def will_not_save(activity: Activity, wrote_at: float, now: float) -> bool:
    """Whether a trainer that has been watched since its Ctrl+C, and last wrote a file at `wrote_at`, is past hope."""
    is_idle = now - activity.trainer_at > SAVES_WITHIN
    return now - wrote_at > (SAVES_WITHIN if is_idle else MAY_COMPUTE)


def may_pass(error: str | None, *, restarted: bool) -> bool:
    """Whether a resume that failed with this error, before it trained, may work the next time.

    The trainer writes a cut replay buffer anew as it fails. A port that is busy at the first start is likely to be
    another trainer's, perhaps of this very run.
    """
    return bool(CUT_BUFFER.search(error or "") or (restarted and BUSY_PORT.search(error or "")))


def at_exit(run: Run, cause: str | None, error: str | None, stopped_for: Failure | None = None) -> Failure | None:
    """Say what an exit is to be recovered from.

    None if the trainer finished, or was meant to end. `stopped_for` is why `--recover` itself stopped it.
    """
    behaviors = in_launch(run)
    if run.state == "completed" or (not stopped_for and (cause == "stopped" or error in FINAL_SIGNALS)):
        return None
    if poisoned := tuple(behavior.name for behavior in behaviors if behavior.poisoned):
        return Failure("non_finite", poisoned)
    if NAN.search(error or ""):  # The trainer raises this before a summary shows it, and names no behavior.
        return Failure("non_finite", tuple(behavior.name for behavior in behaviors))
    if stopped_for and stopped_for.fallen:
        return stopped_for
    if collapsed := tuple(behavior.name for behavior in behaviors if has_lasted(behavior)):
        return Failure("regression", collapsed)
    return stopped_for or Failure("crashed" if cause == "crashed" else "killed")


def has_lasted(behavior: Behavior) -> bool:
    """Whether a fall has lasted long enough to go back from.

    Many falls are over within a few summaries, and to go back from those would waste training.
    """
    trend, steps = behavior.trend, behavior.curve.steps
    # Until a launch's first summary, the curve is still that of the launch before.
    if trend.state != "regressed" or trend.since is None or behavior.summary_step is None or not steps:
        return False
    share = (steps[-1] - trend.since) / behavior.max_steps if behavior.max_steps else 0.0
    count, best = len(steps) - bisect_left(steps, trend.since), trend.best or 0.0
    lost = best - median(behavior.curve.values[-min(5, count) :])
    # An ELO swings widely as the teams take turns, so its depth says little.
    is_deep = behavior.metric != "elo" and lost >= DEEP * (best - (trend.lowest or 0.0))
    return count >= (DEEP_LASTS if is_deep else OTHER_LASTS) or share >= LASTING_SHARE


def why_not_back(run: Run, failure: Failure, chosen: Mapping[str, int]) -> str | None:
    """Say why the run should not go back, if it should not.

    `chosen` has the steps at which the owner resumed the behaviors, or to which they last went back.
    """
    for name in chosen.keys() & failure.fallen if failure.trigger == "regression" else ():
        steps, since = run.behaviors[name].curve.steps, run.behaviors[name].trend.since or 0
        if bisect_left(steps, since) <= bisect_right(steps, chosen[name]):
            return f"{clipped(name)} has been down ever since it was resumed, so going back would gain nothing"
    return None


def why_not_on(run: Run, steps: Mapping[str, int], began: Mapping[str, int], *, restarted: bool) -> str | None:
    """Say why the run should not be resumed, if it should not.

    `steps` are those of the newest models that this launch saved, and `began` those from which it set out.
    """
    # A trainer that hangs or crashes at once still saves a checkpoint, a few steps on. That is no progress.
    trained = [behavior for behavior in in_launch(run) if behavior.summary_step is not None or not restarted]
    if any(steps.get(behavior.name, 0) > began.get(behavior.name, 0) for behavior in trained):
        return None
    return "the last restart gained nothing" if restarted else "this start saved no progress"


def why_no_more(restarts: int, most: int) -> str | None:
    return f"it has had the {counted(most, 'restart')} that --recover allows" if restarts >= most else None


def pause_before(failure: Failure, restarts: Sequence[Restart], error: str | None) -> float:
    """The seconds to wait before a restart. A cause that keeps coming back gets more time to pass."""
    repeats = sum(restart.trigger == failure.trigger for restart in restarts[-10:])
    return min(LONGEST_PAUSE, (PORT_PAUSE if BUSY_PORT.search(error or "") else FIRST_PAUSE) * 2.0**repeats)


def rate_key(behavior: str, *, among_several: bool) -> str:
    return f"{behavior}.learning_rate" if among_several else "learning_rate"


def in_launch(run: Run) -> list[Behavior]:
    return [behavior for behavior in run.behaviors.values() if behavior.name in run.launch.files]


class RestartRehearsal:
    """Tells, for `replay --recover`, where the trainer of a past run would have been started again.

    The past cannot be changed, so after each restart the run goes on as it really did.
    """

    def __init__(self, most: int, run: Run, stall_after: float | None = None) -> None:
        self._most, self._run, self._stall_after = most, run, stall_after
        self._restarts: list[Restart] = []
        self._launch = ""
        self._chosen: dict[str, int] = {}  # As `why_not_back` takes them.
        self._handled: set[tuple[str, str, tuple[int | None, ...]]] = set()

    def after(self, event: Event) -> Iterator[Event]:
        run = self._run
        if run.launch.id != self._launch:
            self._launch, self._chosen = run.launch.id, {}
        if run.launch.before and event.behavior and event.event == "progress":
            self._chosen.setdefault(event.behavior.name, event.behavior.step - 1)
        # The files alone cannot tell a crash from Ctrl+C.
        if event.event == "died" or (event.event == "ended_early" and event.cause in ("crashed", "killed")):
            failure = at_exit(run, event.cause, event.error)
        else:
            failure = while_training(run, self._stall_after)
        if not failure or why_no_more(len(self._restarts), self._most):
            return
        fallen = [run.behaviors[name] for name in failure.fallen]
        marks = [each.trend.since if failure.trigger == "regression" else None for each in fallen]
        episode = (run.launch.id, failure.trigger, tuple(marks or [each.step for each in in_launch(run)]))
        if episode in self._handled or why_not_back(run, failure, self._chosen):
            return
        self._handled.add(episode)
        before: dict[str, Setting] = {}
        after: dict[str, Setting] = {}
        for behavior in fallen:
            key = rate_key(behavior.name, among_several=len(run.launch.files) > 1)
            earlier = [restart.settings[key] for restart in self._restarts if key in restart.settings]
            if isinstance(rate := earlier[-1] if earlier else behavior.settings.get("learning_rate"), float):
                before[key], after[key] = rate, rate / 2
        # The trainer has deleted most of the models that a monitor would have kept.
        best = [each.best_checkpoint for each in fallen]
        known = [c for c, mark in zip(best, marks, strict=True) if c and (mark is None or c.step < mark)]
        starts = known if fallen else [each.latest for each in in_launch(run) if each.latest]
        step, model = max((c.step for c in starts), default=None), ", ".join(c.file for c in known) or None
        restart = Restart(len(self._restarts) + 1, self._most, failure.trigger, step, model, after, before)
        self._restarts.append(restart)
        details = {"trigger": failure.trigger, "model": model, "error": event.error, "dry_run": True}
        recovery = Recovery([*self._restarts], goes_on=True)
        yield about_run(run, "restarted", event.time, recovery=recovery, source=event.id, **details)
