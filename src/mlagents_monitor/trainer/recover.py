"""Carries out `--recover`: stops a trainer that has hung or collapsed, and starts one again that has failed."""

import os
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress

from ..monitor.launch_claims import Cause, last_word
from ..results.command_line import error_line
from ..results.exits import read_timers
from ..results.model_files import Weights
from ..tracking import progress
from ..tracking.facts import Recovery, Restart, Setting
from ..tracking.state import Run
from . import recover_rules as rules
from .command import CommandBuilder
from .launch import Launch
from .monitor_thread import MonitorThread
from .recover_rules import Activity, Failure
from .resume_point import CannotResume, Reading, ResumePoint, read_run, resume_point

ACTIONS_GO_FIRST = 1.5  # A stop action on the same event is the owner's word, and ends the run for good.
EXIT_FILES_TAKE = 3.0
EXITS_WITHIN = 30.0  # After its exit files.
STARTS_WITHIN = 20 * 60.0
LEAST_ROOM = 1 << 20
IN_EDITOR = (
    "With no --env, a restart needs someone to press Play in the Editor. So --recover starts a trainer again that "
    "has crashed or was killed, but does not stop one after a hang, a collapse or NaN."
)


class Recoverer:
    """Sees one run through its launches, on the caller's thread. Several can share a `monitor` that watches their runs.

    A sweep's run never goes back after a collapse or NaN, since that would change the settings that it is to try.
    """

    def __init__(
        self,
        most: int,
        first: Launch,
        builder: CommandBuilder,
        monitor: MonitorThread,
        point: ResumePoint | None = None,
    ) -> None:
        """`builder` and `point` are those of the `first` launch."""
        self._most, self._launch, self._builder, self._monitor = most, first, builder, monitor
        self._plan, self._say = first.plan, first.say
        self._restarts: list[Restart] = []
        self._began = time.time()
        self._from = point.weights if point else builder.resumed_from(first.plan)  # Where the present launch set out.
        self._taken = point  # That of the present launch, unless it starts as its owner wrote it.
        self._chosen = _steps(self._from)  # As `why_not_back` takes them.
        self._seen_at: float | None = None  # Since when there has been a reason to stop the trainer.
        self._stopped_for: Failure | None = None
        self._activity: Activity | None = None  # Since it fell silent, or since it was asked to stop.
        self._last_write, self._wrote_at = 0.0, 0.0  # By the file system's clock, and when that was first seen.
        self._exit_seen_at: float | None = None  # Since when its exit files have been there.
        self._lingers: bool | None = None  # Whether those files say that it has not finished. None until they are read.
        self._is_here = False  # A trainer's process has been seen on this machine.
        self._gave_up: str | None = None  # Why a collapse was left to train on.
        self._ended_by: str | None = None

    def end(self, by: str, trigger: str | None) -> None:
        """End the run for good, from any thread. `by` and `trigger` are as in a Cause, where "force" kills it."""
        self._ended_by, self._wrote_at = by, time.monotonic()
        if by == "force":
            self._launch.kill()
        else:
            self._launch.ask_to_stop(by, trigger)

    def train(self) -> tuple[Launch, int]:
        """Train until the run has ended for good. Gives the last launch, and the last trainer's exit code."""
        if not self._plan.has_game:
            self._say(IN_EDITOR)
        launch = self._launch
        while True:
            self._seen_at = self._stopped_for = self._activity = self._exit_seen_at = self._lingers = None
            code = launch.follow(self._look)
            recovery, following = self._what_follows(launch)
            launch.record_ending(recovery)
            if not following:
                return launch, code
            self._monitor.wait_until_read(launch)
            launch = self._launch = following
            if owner := self._owner(launch):
                launch.cause = Cause("stopped", stopped_by=owner, recovery=Recovery([*self._restarts]))
                return launch, code

    def _look(self, launch: Launch) -> None:
        """About once a second, while the trainer runs."""
        now, files = time.monotonic(), {each.file for each in launch.trainers if each.file}
        self._is_here |= any(each.trainer for each in launch.trainers)
        is_unattended = self._ended_by == "sweep"  # Nobody is there to kill a trainer that will not save.
        if launch.owner and not is_unattended:
            return
        if self._stopped_for or is_unattended:
            if (written := _last_write(self._plan.folder)) != self._last_write:
                self._last_write, self._wrote_at = written, now
            if rules.will_not_save(self._watch(launch, now), self._wrote_at, now):
                self._say("The trainer neither saves nor exits after its Ctrl+C, so it is killed.")
                self._wrote_at = now
                launch.kill("recover")
        elif not files:  # `stop` cannot reach a trainer that has no event file yet.
            if owner := last_word(self._plan.folder, self._began):
                launch.ask_to_stop(owner)
            elif self._restarts and time.time() - launch.began > STARTS_WITHIN:
                self._stop(launch, Failure("stalled"))
        elif not self._plan.has_game:  # In the Editor, nobody may be there to press Play.
            return
        elif self._outlives_its_exit(launch, now):
            if now - (self._exit_seen_at or now) > EXITS_WITHIN and not self._owner(launch):
                self._say("The trainer has saved and written its exit files, but does not exit, so it is killed.")
                self._stopped_for, self._wrote_at = Failure("stalled"), now
                launch.kill("recover")
        else:
            run = self._monitor.stored_run(self._plan.folder)
            failure = None
            if run and not files.isdisjoint(run.launch.files.values()):
                fixed = self._monitor.settings.stall_limit(run.name)
                failure = rules.while_training(run, fixed, goes_back=not launch.in_sweep)
                if not failure or failure.trigger != "stalled":
                    self._activity = None
                elif not rules.has_hung(self._watch(launch, now), progress.stall_limit(run, fixed), now):
                    failure = None
            self._seen_at = (self._seen_at or now) if failure else None
            if not failure:
                self._gave_up = None
            elif now - (self._seen_at or now) > ACTIONS_GO_FIRST and self._may_stop(launch, failure):
                self._stop(launch, failure)

    def _watch(self, launch: Launch, now: float) -> Activity:
        self._activity = self._activity or Activity(now)
        self._activity.look([each.trainer.pid for each in launch.trainers if each.trainer], now)
        return self._activity

    def _outlives_its_exit(self, launch: Launch, now: float) -> bool:
        """Whether the trainer's process lives on after its own exit files, which are short of `max_steps`."""
        alive = [each.trainer for each in launch.trainers if each.trainer and not each.trainer.is_gone()]
        if alive and self._lingers is None:
            with suppress(OSError, CannotResume):
                if read_timers(os.path.join(self._plan.folder, "run_logs", "timers.json")).ended > launch.began:
                    self._exit_seen_at = self._exit_seen_at or now
                if now - (self._exit_seen_at or now) > EXIT_FILES_TAKE:
                    run = read_run(self._plan, self._monitor.settings).run  # The files may be a second start's.
                    self._lingers = run.state == "ended_early" and alive[0].file in run.launch.files.values()
                    if self._lingers:
                        launch.hold_endings()
        return bool(alive and self._lingers)

    def _may_stop(self, launch: Launch, failure: Failure) -> bool:
        """A collapsed run that cannot go back trains on, since it may yet come back by itself."""
        if self._owner(launch):
            return False
        if failure.trigger != "regression":
            return True
        if self._gave_up:
            return False
        try:
            if not any(each.trainer for each in launch.trainers):
                raise CannotResume(
                    "its trainer is in a container or on another machine, and could not read a changed YAML"
                )
            self._point(read_run(self._plan, self._monitor.settings), failure)
        except CannotResume as reason:
            self._gave_up = str(reason)
            self._monitor.tell_trouble(self._plan.folder, "not_recovered", str(reason))
        return not self._gave_up

    def _stop(self, launch: Launch, failure: Failure) -> None:
        self._stopped_for, self._activity, self._wrote_at = failure, None, time.monotonic()
        launch.ask_to_stop("recover", failure.trigger)

    def _what_follows(self, launch: Launch) -> tuple[Recovery | None, Launch | None]:
        """What the ending is told with, and the next launch if there is one."""
        following, gave_up = None, None
        try:
            following = self._restart(launch)
        except CannotResume as reason:
            gave_up = str(reason)
        except Exception as error:  # The ending must be told, whatever happens here.
            gave_up = f"the monitor had a fault: {error_line(repr(error), self._plan.secrets)}"
        is_told = self._restarts or gave_up
        return Recovery([*self._restarts], bool(following), gave_up) if is_told else None, following

    def _restart(self, launch: Launch) -> Launch | None:
        """Waits out the pause. Raises CannotResume."""
        cause = launch.cause
        if self._owner(launch) or (cause.cause == "stopped" and not self._stopped_for):
            return None
        launch.end_leftovers()
        files = {each.file for each in launch.trainers if each.file}
        reading = read_run(self._plan, self._monitor.settings) if files else None
        if reading and files.isdisjoint(reading.run.launch.files.values()):
            reading = None
        has_trained = reading and any(each.summary_step is not None for each in rules.in_launch(reading.run))
        if self._from and not has_trained and rules.may_pass(cause.error, restarted=bool(self._restarts)):
            return self._try_again(launch)
        if not reading:
            raise CannotResume("this start was never seen to train")
        if not (failure := rules.at_exit(reading.run, cause.cause, cause.error, self._stopped_for)):
            return None
        if failure.fallen and launch.in_sweep:
            if failure.trigger == "non_finite":
                return None
            failure = self._stopped_for or Failure("crashed" if cause.cause == "crashed" else "killed")
        if rules.FULL_DISK.search(cause.error or "") or _is_full(reading.run):
            raise CannotResume("the disk is full")
        point = self._point(reading, failure)
        if not self._pause(launch, failure):
            return None
        before: dict[str, Setting] = {}
        after: dict[str, Setting] = {}
        for name in point.back:
            key, before[key], after[key] = self._builder.halve_rate(name, among_several=len(point.weights) > 1)
        following = launch.again(point, is_here=self._is_here)
        self._taken, self._from, self._gave_up, steps = point, point.weights, None, _steps(point.weights)
        self._chosen |= {name: steps[name] for name in point.back}
        step = max(steps[name] for name in point.back or steps)
        notes = [*point.notes] + ([] if self._plan.has_game else ["Press Play in the Editor now, or it gives up."])
        model, attempt = ", ".join(point.back.values()) or None, len(self._restarts) + 1
        self._restarts.append(Restart(attempt, self._most, failure.trigger, step, model, after, before, notes))
        return following

    def _try_again(self, launch: Launch) -> Launch | None:
        """The same start once more, since it failed before it trained. Raises CannotResume."""
        if reason := rules.why_no_more(len(self._restarts), self._most):
            raise CannotResume(reason)
        if not self._pause(launch, Failure("crashed")):
            return None
        following, step = launch.again(self._taken, is_here=self._is_here), max(_steps(self._from).values())
        is_cut = rules.CUT_BUFFER.search(launch.cause.error or "")
        notes = ["Its replay buffer was cut short, and starts empty."] if is_cut else []
        self._restarts.append(Restart(len(self._restarts) + 1, self._most, "crashed", step, notes=notes))
        return following

    def _pause(self, launch: Launch, failure: Failure) -> bool:
        """Waits before a restart. False if the owner has ended the run meanwhile."""
        pause = rules.pause_before(failure, self._restarts, launch.cause.error)
        self._say(f"The trainer starts again in {pause:g} s. Ctrl+C prevents that.")
        deadline = time.monotonic() + pause
        while not (owner := self._owner(launch)) and time.monotonic() < deadline:
            time.sleep(0.1)
        return not owner

    def _point(self, reading: Reading, failure: Failure) -> ResumePoint:
        """Raises CannotResume."""
        run = reading.run
        if reason := rules.why_no_more(len(self._restarts), self._most):
            raise CannotResume(reason)
        point = resume_point(reading, failure.fallen, self._from, after_nan=failure.trigger == "non_finite")
        if failure.fallen:
            reason = rules.why_not_back(run, failure, self._chosen)
        else:
            steps = {name: each.step for name, each in point.weights.items() if each.saved >= run.launch.began}
            reason = rules.why_not_on(run, steps, _steps(self._from), restarted=bool(self._restarts))
        if reason:
            raise CannotResume(reason)
        return point

    def _owner(self, launch: Launch) -> str | None:
        """Who has asked for the run to end, if anyone has."""
        received = (meaning for meaning in launch.requests.copy() if meaning != "pause")
        launch.owner = (
            launch.owner or self._ended_by or next(received, None) or last_word(self._plan.folder, self._began)
        )
        return launch.owner


def _steps(weights: Mapping[str, Weights]) -> dict[str, int]:
    return {name: each.step for name, each in weights.items()}


def _is_full(run: Run) -> bool:
    with suppress(OSError):
        disk = shutil.disk_usage(run.path)
        needed = LEAST_ROOM + 2 * sum(behavior.saves.size for behavior in run.behaviors.values())
        return bool(disk.total) and disk.free < needed  # Some mounted drives report no size at all.
    return False


def _last_write(folder: str) -> float:
    """A game's log does not count, since a game can go on writing while its trainer hangs."""
    times = [0.0]
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                times += [] if name.endswith(".log") else [os.path.getmtime(os.path.join(parent, name))]
    return max(times)
