"""Carries out `run --recover`: stops a trainer that has hung or collapsed, and starts one again that has failed."""

import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from ..control import restart_rules as rules
from ..control.activity import Activity
from ..control.restart_rules import Failure
from ..control.signals import Signals
from ..control.training import Training
from ..results.command_line import Plan, error_line
from ..results.exit_files import read_timers
from ..results.weights import Weights
from ..tracking.facts import Recovery, Restart, Setting
from ..tracking.lifecycle import stall
from ..tracking.state import Run
from ..watching.launch_claims import Cause, last_word
from .companion import Companion
from .starts import NoWayOn, Reading, Starts, Way, read_run, way_on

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
    def __init__(
        self, most: int, starts: Starts, plan: Plan, companion: Companion, signals: Signals, say: Callable[[str], None]
    ) -> None:
        self._most, self._starts, self._plan = most, starts, plan
        self._companion, self._signals, self._say = companion, signals, say
        self._restarts: list[Restart] = []
        self._began = time.time()
        self._from: dict[str, Weights] = {}  # Those from which the present launch set out.
        self._taken: Way | None = None  # The way of the present launch, unless it starts as its owner wrote it.
        self._chosen: dict[str, int] = {}  # As `why_not_back` takes them.
        self._seen_at: float | None = None  # Since when there has been a reason to stop the trainer.
        self._stopped_for: Failure | None = None
        self._activity: Activity | None = None  # Since it fell silent, or since it was asked to stop.
        self._last_write, self._wrote_at = 0.0, 0.0  # By the file system's clock, and when that was first seen.
        self._exit_seen_at: float | None = None  # Since when its exit files have been there.
        self._lingers: bool | None = None  # Whether those files say that it has not finished. None until they are read.
        self._is_here = False  # A trainer's process has been seen on this machine.
        self._gave_up: str | None = None  # Why a collapse was left to train on.

    def train(
        self, command: Sequence[str], way: Way | None, new: Callable[[Sequence[str]], Training]
    ) -> tuple[Training, int]:
        """Until the run has ended for good. Gives the last start, and the last trainer's exit code."""
        self._from = way.weights if way else self._starts.resumed_from(self._plan)
        self._taken, self._chosen = way, _steps(self._from)
        if not self._plan.has_game:
            self._say(IN_EDITOR)
        training = new(command)
        while True:
            self._seen_at = self._stopped_for = self._activity = self._exit_seen_at = self._lingers = None
            code = training.follow(self._look)
            recovery, next_command = self._what_follows(training)
            training.close(recovery)
            if not next_command:
                return training, code
            self._companion.wait_until_read(training)
            training = new(next_command)
            if owner := self._owner(training):
                training.cause = Cause("stopped", stopped_by=owner, recovery=Recovery([*self._restarts]))
                return training, code

    def _look(self, training: Training) -> None:
        """About once a second, while the trainer runs."""
        now, files = time.monotonic(), {launch.file for launch in training.launches if launch.file}
        self._is_here |= any(launch.trainer for launch in training.launches)
        if training.owner:
            return
        if self._stopped_for:
            if (written := _last_write(self._plan.folder)) != self._last_write:
                self._last_write, self._wrote_at = written, now
            if rules.will_not_save(self._watch(training, now), self._wrote_at, now):
                self._say("The trainer neither saves nor exits after its Ctrl+C, so it is killed.")
                self._wrote_at = now
                training.kill()
        elif not files:  # `stop` cannot reach a trainer that has no event file yet.
            if owner := last_word(self._plan.folder, self._began):
                training.ask(owner)
            elif self._restarts and time.time() - training.began > STARTS_WITHIN:
                self._stop(training, Failure("stalled"))
        elif not self._plan.has_game:  # In the Editor, nobody may be there to press Play.
            return
        elif self._outlives_its_exit(training, now):
            if now - (self._exit_seen_at or now) > EXITS_WITHIN and not self._owner(training):
                self._say("The trainer has saved and written its exit files, but does not exit, so it is killed.")
                self._stopped_for, self._wrote_at = Failure("stalled"), now
                training.kill()
        else:
            run = self._companion.stored_run()
            failure = None
            if run and not files.isdisjoint(run.launch.files.values()):
                failure = rules.while_training(run, fixed := self._companion.settings.stall_limit(run.name))
                if not failure or failure.trigger != "stalled":
                    self._activity = None
                elif not rules.has_hung(self._watch(training, now), stall.limit(run, fixed), now):
                    failure = None
            self._seen_at = (self._seen_at or now) if failure else None
            if not failure:
                self._gave_up = None
            elif now - (self._seen_at or now) > ACTIONS_GO_FIRST and self._may_stop(training, failure):
                self._stop(training, failure)

    def _watch(self, training: Training, now: float) -> Activity:
        self._activity = self._activity or Activity(now)
        self._activity.look([launch.trainer.pid for launch in training.launches if launch.trainer], now)
        return self._activity

    def _outlives_its_exit(self, training: Training, now: float) -> bool:
        """Whether the trainer's process lives on after its own exit files, which are short of `max_steps`."""
        alive = [each.trainer for each in training.launches if each.trainer and not each.trainer.is_gone()]
        if alive and self._lingers is None:
            with suppress(OSError, NoWayOn):
                if read_timers(os.path.join(self._plan.folder, "run_logs", "timers.json")).ended > training.began:
                    self._exit_seen_at = self._exit_seen_at or now
                if now - (self._exit_seen_at or now) > EXIT_FILES_TAKE:
                    run = read_run(self._plan, self._companion.settings).run  # The files may be a second start's.
                    self._lingers = run.state == "ended_early" and alive[0].file in run.launch.files.values()
                    if self._lingers:
                        training.hold_endings()
        return bool(alive and self._lingers)

    def _may_stop(self, training: Training, failure: Failure) -> bool:
        """A collapsed run that cannot go back trains on, since it may yet come back by itself."""
        if self._owner(training):
            return False
        if failure.trigger != "regression":
            return True
        if self._gave_up:
            return False
        try:
            if not any(launch.trainer for launch in training.launches):
                raise NoWayOn("its trainer is in a container or on another machine, and could not read a changed YAML")
            self._way(read_run(self._plan, self._companion.settings), failure)
        except NoWayOn as reason:
            self._gave_up = str(reason)
            self._companion.tell_trouble("not_recovered", str(reason))
        return not self._gave_up

    def _stop(self, training: Training, failure: Failure) -> None:
        self._stopped_for, self._activity, self._wrote_at = failure, None, time.monotonic()
        training.ask("recover", failure.trigger)

    def _what_follows(self, training: Training) -> tuple[Recovery | None, list[str] | None]:
        """What the ending is told with, and the command of the next start if there is one."""
        command, gave_up = None, None
        try:
            command = self._restart(training)
        except NoWayOn as reason:
            gave_up = str(reason)
        except Exception as error:  # The ending must be told, whatever happens here.
            gave_up = f"the monitor had a fault: {error_line(repr(error), self._plan.secrets)}"
        is_told = self._restarts or gave_up
        return Recovery([*self._restarts], bool(command), gave_up) if is_told else None, command

    def _restart(self, training: Training) -> list[str] | None:
        """Waits out the pause. Raises NoWayOn."""
        cause = training.cause
        if self._owner(training) or (cause.cause == "stopped" and not self._stopped_for):
            return None
        training.clear_up()
        files = {launch.file for launch in training.launches if launch.file}
        reading = read_run(self._plan, self._companion.settings) if files else None
        if reading and files.isdisjoint(reading.run.launch.files.values()):
            reading = None
        has_trained = reading and any(each.summary_step is not None for each in rules.in_launch(reading.run))
        if self._from and not has_trained and rules.may_pass(cause.error, restarted=bool(self._restarts)):
            return self._try_again(training)
        if not reading:
            raise NoWayOn("this start was never seen to train")
        if not (failure := rules.at_exit(reading.run, cause.cause, cause.error, self._stopped_for)):
            return None
        if rules.FULL_DISK.search(cause.error or "") or _is_full(reading.run):
            raise NoWayOn("the disk is full")
        way = self._way(reading, failure)
        if not self._pause(training, failure):
            return None
        before: dict[str, Setting] = {}
        after: dict[str, Setting] = {}
        for name in way.back:
            key, before[key], after[key] = self._starts.halve_rate(name, among_several=len(way.weights) > 1)
        command = self._starts.command(way, is_here=self._is_here)
        self._taken, self._from, self._gave_up, steps = way, way.weights, None, _steps(way.weights)
        self._chosen |= {name: steps[name] for name in way.back}
        step = max(steps[name] for name in way.back or steps)
        notes = [*way.notes] + ([] if self._plan.has_game else ["Press Play in the Editor now, or it gives up."])
        model, attempt = ", ".join(way.back.values()) or None, len(self._restarts) + 1
        self._restarts.append(Restart(attempt, self._most, failure.trigger, step, model, after, before, notes))
        return command

    def _try_again(self, training: Training) -> list[str] | None:
        """The same start once more, since it failed before it trained. Raises NoWayOn."""
        if reason := rules.why_no_more(len(self._restarts), self._most):
            raise NoWayOn(reason)
        if not self._pause(training, Failure("crashed")):
            return None
        command, step = self._starts.command(self._taken, is_here=self._is_here), max(_steps(self._from).values())
        is_cut = rules.CUT_BUFFER.search(training.cause.error or "")
        notes = ["Its replay buffer was cut short, and starts empty."] if is_cut else []
        self._restarts.append(Restart(len(self._restarts) + 1, self._most, "crashed", step, notes=notes))
        return command

    def _pause(self, training: Training, failure: Failure) -> bool:
        """Waits before a restart. False if the owner has ended the run meanwhile."""
        pause = rules.pause_before(failure, self._restarts, training.cause.error)
        self._say(f"The trainer starts again in {pause:g} s. Ctrl+C prevents that.")
        deadline = time.monotonic() + pause
        while not (owner := self._owner(training)) and time.monotonic() < deadline:
            time.sleep(0.1)
        return not owner

    def _way(self, reading: Reading, failure: Failure) -> Way:
        """Raises NoWayOn."""
        run = reading.run
        if reason := rules.why_no_more(len(self._restarts), self._most):
            raise NoWayOn(reason)
        way = way_on(reading, failure.fallen, self._from, after_nan=failure.trigger == "non_finite")
        if failure.fallen:
            reason = rules.why_not_back(run, failure, self._chosen)
        else:
            steps = {name: each.step for name, each in way.weights.items() if each.saved >= run.launch.began}
            reason = rules.why_not_on(run, steps, _steps(self._from), restarted=bool(self._restarts))
        if reason:
            raise NoWayOn(reason)
        return way

    def _owner(self, training: Training) -> str | None:
        """Who has asked for the run to end, if anyone has."""
        received = (meaning for meaning in self._signals.received.copy() if meaning != "pause")
        training.owner = training.owner or next(received, None) or last_word(self._plan.folder, self._began)
        return training.owner


def _steps(weights: Mapping[str, Weights]) -> dict[str, int]:
    return {name: each.step for name, each in weights.items()}


def _is_full(run: Run) -> bool:
    with suppress(OSError):
        disk = shutil.disk_usage(run.path)
        needed = LEAST_ROOM + 2 * sum(behavior.model_bytes for behavior in run.behaviors.values())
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
