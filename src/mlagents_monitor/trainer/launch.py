"""Starts a training command, follows it, stops it on request, and says how it ended.

A launch sets no signal handler and owns none of the process's streams, so threads can have one each at the same time.
"""

import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import psutil
from msgspec import structs

from ..command_words import TRAINER, flag_of, secrets_in
from ..monitor.launch_claims import Cause, LaunchNote, forget_old_launches, record_launch, request_to, store_the_rest
from ..monitor.safe_stop import APART, NotStopped, descends_from
from ..results.command_line import Plan, error_line, is_the_trainer, recorded_secrets
from ..results.discovery import locate, scan
from ..results.event_file import origin
from ..results.process import Trainer, find_trainer
from ..tracking.facts import Recovery
from .outcome import bare_exit_code, outcome, shell_code, thread_exception
from .output import Output
from .signals import FORCE_KEY, suspend_with
from .stop import CommandStopper, SigtermShield, new_mark, sigterm_blocked

if TYPE_CHECKING:
    from .command import CommandBuilder
    from .resume_point import ResumePoint

# A launcher exits just after its trainer, and with its code. A script that goes on for longer has more to do.
SCRIPT_GOES_ON = 3.0

TICK = 0.1
LOOK_EVERY = 1.0
SHARE_OF_TIME = 0.01  # Looks at a large folder, or at a machine's many processes, are made less often.
NOT_FOUND, NOT_RUNNABLE, NOT_STARTED = 127, 126, 130  # As in a shell, where the last is for Ctrl+C.


@dataclass
class TrainerRecord:
    """One trainer of a launch. A script can start several."""

    run: str
    name: str  # Of its claim.
    record: LaunchNote
    file: str | None = None  # None until the trainer has made an event file.
    trainer: Trainer | None = None  # None if its process was never in sight.
    gone_since: float | None = None


class TrainerRecords:
    """Finds the trainers that a command starts, and stores how each ended for any monitor to read."""

    def __init__(self, plan: Plan, record: LaunchNote) -> None:
        """Each trainer begins with this `record`."""
        self._plan, self._folder, self._record = plan, plan.folder, record
        self._seen = self._event_files()
        self.pid: int | None = None  # The command's, once it has started.
        self.all: list[TrainerRecord] = []
        self.saw_training = False  # Also where it could not be shown to be the command's.
        self._add(self._folder)  # A record from the start, since a trainer can fail at any moment.
        forget_old_launches(record.began)

    @property
    def under_way(self) -> list[TrainerRecord]:
        return [each for each in self.all if each.record.ended is None]

    def look(self, now: float, ending: Callable[[TrainerRecord], Cause]) -> None:
        """Take in new trainers. `ending` tells why one ended, of a script that trains several in a row."""
        new = sorted(self._event_files() - self._seen)
        for each in self.under_way:
            if each.trainer and each.trainer.is_gone() and not each.record.recovers:
                each.gone_since = each.gone_since or now
                next_began = any((source := origin(file)) and source.pid != each.record.pid for _, file in new)
                if next_began or abs(now - each.gone_since) > SCRIPT_GOES_ON:
                    self.close(each, ending(each), now)
        for run, file in new:
            self._consider(run, file)
        self._seen.update(new)
        self.saw_training |= bool(new)
        store_the_rest()

    def hold_endings(self) -> None:
        """Keep monitors from telling an ending until it is recorded, since a restart may follow."""
        for each in self.under_way:
            self._write(each, may_restart=True)

    def note_dead_thread(self, error: str, now: float) -> None:
        for each in self.under_way:
            self._write(each, thread_error=error, thread_ended=now)

    def note_unloaded(self) -> None:
        for each in self.under_way:
            self._write(each, unloaded=True)

    def close(self, each: TrainerRecord, outcome: Cause, now: float) -> None:
        self._write(each, ended=now, outcome=outcome)

    def _consider(self, run: str, file: str) -> None:
        source, trainer = origin(file), find_trainer(file)
        assert source
        if any((o.run, o.record.host, o.record.pid) == (run, source.host, source.pid) for o in self.under_way):
            return  # The event file of a further behavior.
        # A trainer that is out of sight has ended already, or the command started it in a container or on a node.
        if descends_from(self.pid, trainer) if trainer else self._plan.run_id or source.host == socket.gethostname():
            each = next((o for o in self.under_way if o.run == run and not o.file), None) or self._add(run)
            each.file, each.trainer = file, trainer
            self._write(each, host=source.host, pid=source.pid)

    def _add(self, run: str) -> TrainerRecord:
        name = f"{self._record.began:.3f}-{len(self.all):04}-{os.urandom(4).hex()}"
        self.all.append(each := TrainerRecord(run, name, self._record))
        self._write(each)
        return each

    def _write(self, each: TrainerRecord, **changes: object) -> None:
        each.record = structs.replace(each.record, **changes)
        record_launch(each.run, each.name, each.record)

    def _event_files(self) -> set[tuple[str, str]]:
        root = locate(self._folder)
        runs = scan(root, root.path, (), lambda _path, _problem: None)
        return {(location.path, name) for location, listing in runs for _, name in listing.event_files}


class Launch:
    """One start of a command, apart from the terminal, and followed to its end.

    One thread calls `run`. Any thread may call `ask_to_stop` and `kill`, also before the start and after the end.
    """

    def __init__(
        self,
        command: "Sequence[str] | CommandBuilder",
        plan: Plan,
        output: Output,
        say: Callable[[str], None],
        requests: deque[str] | None = None,
        point: "ResumePoint | None" = None,
        *,
        is_here: bool = True,
        in_sweep: bool = False,
    ) -> None:
        """`say` must not block. `requests` are as in `Signals.received`, for those who can take no lock.

        A builder gives the launch a private YAML, and is given `point` and `is_here`. It can raise CannotResume.
        """
        self.plan, self._output, self.say, self.in_sweep = plan, output, say, in_sweep
        self.requests: deque[str] = deque() if requests is None else requests
        self._builder = None if isinstance(command, Sequence) else command
        self._command = command if isinstance(command, Sequence) else command.words(point, is_here=is_here)
        self._resume = self._builder.to_resume if self._builder else None
        self._lock = threading.RLock()
        self._records: TrainerRecords | None = None
        self._shield: SigtermShield | None = None
        self._stopper: CommandStopper | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self.tail = ""  # The last of its output, once it has ended.
        self._forced = False
        self._last_fault = ""
        self._thread_error: str | None = None
        self._secrets = set(plan.secrets)
        self.began = time.time()
        self.cause = Cause()
        self.owner: str | None = None  # How its owner asked it to end, if they did.

    @property
    def trainers(self) -> list[TrainerRecord]:
        return self._records.all if self._records else []

    @property
    def went_unseen(self) -> bool:
        """Whether nobody stopped the command, and yet no trainer wrote where it was expected to."""
        return bool(self._records and not self._records.saw_training and not self.cause.stopped_by)

    @property
    def gave_no_reason(self) -> bool:
        """Whether its exit code is all that is known of its failure."""
        return self._child is not None and self.cause.error == bare_exit_code(self._child.returncode)

    def again(self, point: "ResumePoint | None", *, is_here: bool) -> "Launch":
        """The next launch of the same run. Raises CannotResume."""
        command = self._builder or self._command
        return Launch(
            command, self.plan, self._output, self.say, self.requests, point, is_here=is_here, in_sweep=self.in_sweep
        )

    def run(self) -> int:
        """Start the command, follow it to its end, and delete its private YAML. Gives its exit code."""
        code = self.follow()
        self.record_ending()
        if self._builder:
            self._builder.close()
        return code

    def follow(self, recover: "Callable[[Launch], None] | None" = None) -> int:
        """Start the command and follow it to its end, which is not told until `record_ending`.

        `recover` is called once a second.
        """
        with self._lock:
            if self.owner:
                self.cause = Cause("stopped", stopped_by=self.owner)
                return NOT_STARTED
            self.began = time.time()
            with self._harmless():
                goes_back = bool(recover) and self.plan.has_game and not self.in_sweep
                record = LaunchNote(
                    self.began, recovers=bool(recover), resume=self._resume, goes_back=goes_back, in_sweep=self.in_sweep
                )
                self._records = TrainerRecords(self.plan, record)
            try:
                self._child = child = self._start(recovers=bool(recover))
            except OSError as error:
                problem = f"cannot start {self._command[0]}: {error.strerror}"
                self.say(problem)
                self.cause = Cause("crashed", error_line(problem, self.plan.secrets))
                return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
            self._stopper = stopper = CommandStopper(child.pid, self._training, self.say)
            if self._records:
                self._records.pid = child.pid
        next_listen = next_look = next_call = 0.0
        while (code := child.poll()) is None:
            with self._lock, self._harmless():
                self._answer_requests(child, stopper)
                if time.monotonic() >= next_listen:
                    next_listen = time.monotonic() + LOOK_EVERY
                    self._listen()
                if (started := time.monotonic()) >= next_look:
                    next_look = started + LOOK_EVERY
                    self._look()
                    next_look = max(next_look, started + min(10, (time.monotonic() - started) / SHARE_OF_TIME))
                if recover and started >= next_call:
                    next_call = started + LOOK_EVERY
                    recover(self)
            time.sleep(TICK)
        with self._harmless():
            if self._shield:
                self._shield.clear_up(everything=code < 0)
        with self._harmless():
            self._output.drain()
            self.tail = self._output.take_tail()
            self.cause = self._ending(None)
            if self._records:
                self._note_unloaded(self._records)
                self._records.look(time.time(), self._ending)
                if recover:
                    self._records.hold_endings()
        return shell_code(code)

    def ask_to_stop(self, by: str, trigger: str | None = None) -> None:
        """Asks the trainer to save and exit. `by` and `trigger` are as in a Cause."""
        with self._lock, self._harmless():
            if by != "recover":
                self.owner = by
            else:
                self.hold_endings()
            if self._stopper and self._child and self._child.poll() is None:
                self._stopper.ask(by, trigger)

    def hold_endings(self) -> None:
        """Keep monitors from telling an ending until it is recorded, since a restart may follow."""
        if self._records:
            self._records.hold_endings()

    def kill(self, by: str = "force") -> None:
        """Ends the command and all below it, unsaved."""
        with self._lock:
            child = self._child
            if by != "recover":
                self.owner = by
            if not child or child.poll() is not None:
                return
            self._forced |= by != "recover"
            with suppress(psutil.Error):
                for process in psutil.Process(child.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        process.kill()
            child.kill()

    def end_leftovers(self) -> None:
        """End all that the command has left behind."""
        if self._shield:
            self._shield.clear_up(everything=True)

    def record_ending(self, recovery: Recovery | None = None) -> None:
        """Record how it ended, for any monitor to tell."""
        with self._harmless():
            self.cause = structs.replace(self.cause, recovery=recovery)
            for each in self._records.under_way if self._records else ():
                assert self._records
                cause = structs.replace(self._ending(each), recovery=recovery)
                if self.owner and cause.stopped_by == "recover":
                    cause = structs.replace(cause, stopped_by=self.owner, trigger=None)
                self._records.close(each, cause, time.time())
                # Only a record knows who asked. Were the two to differ in that, one failure would be told twice.
                self.cause = structs.replace(self.cause, stopped_by=cause.stopped_by, trigger=cause.trigger)

    def _start(self, *, recovers: bool) -> "subprocess.Popen[bytes]":
        shielded = sys.platform == "linux" and any(map(TRAINER.fullmatch, self._command))
        env = {"PYTHONUNBUFFERED": "1", **os.environ}  # Through a pipe, Python would hold its output back.
        mark = new_mark() if shielded or recovers else {}
        command, stdin = [*self._command], None
        if sys.platform == "win32":
            command[0], stdin = shutil.which(command[0]) or command[0], subprocess.DEVNULL
            env |= {"PYTHONIOENCODING": "utf-8"} if self._output.out.is_terminal else {}
        out, err = self._output.open()
        try:
            with sigterm_blocked() if shielded else nullcontext():
                child = subprocess.Popen(command, stdin=stdin, stdout=out, stderr=err, env=env | mark, **APART)
        finally:
            os.close(out)
            os.close(err)
        self._shield = SigtermShield(child.pid, mark) if mark else None
        return child

    def _listen(self) -> None:
        """Note what can be seen only for a short time. Unlike a look, this is not put off on a busy machine."""
        if self._child and not is_the_trainer(self._command):
            self._secrets.update(_secrets_below(self._child.pid))
        if self._records:
            if (error := thread_exception(self._output.recent_errors())) and error != self._thread_error:
                self._records.note_dead_thread(error_line(error, self._all_secrets()), time.time())
            self._thread_error = error
            self._note_unloaded(self._records)

    def _look(self) -> None:
        if self._records:
            self._records.look(time.time(), lambda each: self._outcome(None, self._output.take_tail(), each))
        if self._shield:
            self._shield.look(time.monotonic(), [each.trainer.pid for each in self.trainers if each.trainer])

    def _note_unloaded(self, trainers: TrainerRecords) -> None:
        if self._output.weights_did_not_fit:
            self._output.weights_did_not_fit = False
            trainers.note_unloaded()

    def _all_secrets(self) -> tuple[str, ...]:
        return (*self._secrets, *(secret for each in self.trainers for secret in recorded_secrets(each.run)))

    def _answer_requests(self, child: "subprocess.Popen[bytes]", stopper: CommandStopper) -> None:
        received = self.requests
        if self._shield and self._shield.was_hit() and not received:
            received.append("SIGTERM")
        while received:
            meaning = received.popleft()
            if meaning == "force":
                self.say("Killing the trainer. What it has not saved is lost.")
                self.kill()
            elif meaning == "pause":
                suspend_with(child.pid)
            else:
                self.ask_to_stop(meaning)
        stopper.follow_up(time.monotonic())

    def _training(self) -> dict[Trainer, str]:
        with self._harmless():
            self._look()
        return {one.trainer: one.run for one in self.trainers if one.trainer and not one.trainer.is_gone()}

    def _ending(self, each: TrainerRecord | None) -> Cause:
        return self._outcome(self._child, self.tail, each) if self._child else self.cause

    def _outcome(self, child: "subprocess.Popen[bytes] | None", tail: str, each: TrainerRecord | None) -> Cause:
        asked = request_to(each.record.host, each.record.pid, self.began) if each else None
        if self._stopper and not asked:
            asked = self._stopper.request_to(each.trainer if each else None)
        code = child.returncode if child else None
        if self._forced:
            return Cause("killed", FORCE_KEY if sys.platform == "win32" else "SIGKILL", "force")
        by_script = child and each and each.record.pid not in (None, child.pid) and not is_the_trainer(self._command)
        in_editor = is_the_trainer(self._command) and not self.plan.has_game
        # A script can succeed though its trainer failed, so its success tells nothing.
        return outcome(None if by_script and code == 0 else code, tail, asked, self._all_secrets(), in_editor=in_editor)

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        """No fault of ours may end the training."""
        try:
            yield
        except NotStopped as error:
            self.say(f"The trainer was not signalled: {error}. {FORCE_KEY} kills it.")
        except Exception as error:
            if (fault := error_line(repr(error), self.plan.secrets)) != self._last_fault:
                self._last_fault = fault
                self.say(f"A fault of the monitor, which does not affect training: {fault}")


def _secrets_below(pid: int) -> Iterator[str]:
    """Those that a script has given to the trainers that it started."""
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error, OSError):
                words = process.cmdline()
                if any(TRAINER.fullmatch(word) or flag_of(word) == "--env-args" for word in words):
                    yield from secrets_in(words)
