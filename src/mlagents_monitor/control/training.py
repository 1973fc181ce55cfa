"""The command that `run` trains with: started apart from the terminal, and followed to its end."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress

import psutil
from msgspec import structs

from ..command_words import TRAINER, flag_of, secrets_in
from ..results.command_line import Plan, error_line, is_the_trainer, recorded_secrets
from ..results.process import Trainer
from ..tracking.facts import Recovery
from ..watching.launch_claims import Attended, Cause, request_to
from .identity import NotStopped
from .launches import Launch, Launches
from .outcome import outcome, shell_code, thread_exception
from .relay import APART, Relay
from .shield import Shield, new_mark, sigterm_blocked
from .signals import FORCE_KEY, Signals
from .stopping import Stopping

TICK = 0.1
LOOK_EVERY = 1.0
SHARE_OF_TIME = 0.01  # Looks at a large folder, or at a machine's many processes, are made less often.
NOT_FOUND, NOT_RUNNABLE = 127, 126  # As in a shell.


class Training:
    def __init__(
        self,
        command: Sequence[str],
        plan: Plan,
        relay: Relay,
        signals: Signals,
        say: Callable[[str], None],
        resume: str | None = None,
    ) -> None:
        """`say` must not block. `resume` is as in an Attended."""
        self._command, self._plan, self._relay, self._signals, self._say = command, plan, relay, signals, say
        self._launches: Launches | None = None
        self._shield: Shield | None = None
        self._stopping: Stopping | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._resume, self._tail = resume, ""
        self._forced = False
        self._last_fault = ""
        self._thread_error: str | None = None
        self._secrets = set(plan.secrets)
        self.began = time.time()
        self.cause = Cause()
        self.owner: str | None = None  # How its owner asked it to end, if they did.

    @property
    def launches(self) -> list[Launch]:
        return self._launches.launches if self._launches else []

    @property
    def went_unseen(self) -> bool:
        """Nobody stopped the command, and yet no trainer wrote where it was expected to."""
        return bool(self._launches and not self._launches.saw_training and not self.cause.stopped_by)

    def run(self) -> int:
        """Until the command has ended. Gives its exit code."""
        code = self.follow()
        self.close()
        return code

    def follow(self, recover: "Callable[[Training], None] | None" = None) -> int:
        """As `run`, but the ending is not told until `close`. `recover` is called once a second."""
        with self._harmless():
            goes_back = bool(recover) and self._plan.has_game
            record = Attended(self.began, recovers=bool(recover), resume=self._resume, goes_back=goes_back)
            self._launches = Launches(self._plan, record)
        try:
            self._child = child = self._start(recovers=bool(recover))
        except OSError as error:
            problem = f"cannot start {self._command[0]}: {error.strerror}"
            self._say(problem)
            self.cause = Cause("crashed", error_line(problem, self._plan.secrets))
            return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
        self._stopping = stopping = Stopping(child.pid, self._training, self._say)
        next_look = next_call = 0.0
        while (code := child.poll()) is None:
            with self._harmless():
                self._answer_signals(child, stopping)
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
            self._relay.drain()
            self._tail = self._relay.take_tail()
            self.cause = self._ending(None)
            if self._launches:
                self._note_unloaded(self._launches)
                self._launches.look(time.time(), self._ending)
                if recover:
                    self._launches.hold_endings()
        return shell_code(code)

    def ask(self, by: str, trigger: str | None = None) -> None:
        """Ask the trainer to save and exit."""
        if by != "recover":
            self.owner = by
        else:
            self.hold_endings()
        if self._stopping:
            self._stopping.ask(by, trigger)

    def hold_endings(self) -> None:
        """No monitor tells its ending until `close`, since a restart may follow."""
        if self._launches:
            self._launches.hold_endings()

    def kill(self) -> None:
        if child := self._child:
            with suppress(psutil.Error):
                for process in psutil.Process(child.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        process.kill()
            child.kill()

    def clear_up(self) -> None:
        """End all that the command has left behind."""
        if self._shield:
            self._shield.clear_up(everything=True)

    def close(self, recovery: Recovery | None = None) -> None:
        """Record how it ended, for any monitor to tell."""
        with self._harmless():
            self.cause = structs.replace(self.cause, recovery=recovery)
            for launch in self._launches.under_way if self._launches else ():
                assert self._launches
                cause = structs.replace(self._ending(launch), recovery=recovery)
                if self.owner and cause.stopped_by == "recover":
                    cause = structs.replace(cause, stopped_by=self.owner, trigger=None)
                self._launches.close(launch, cause, time.time())
                # Only a launch knows who asked it. Were the two to differ in that, one failure would be told twice.
                self.cause = structs.replace(self.cause, stopped_by=cause.stopped_by, trigger=cause.trigger)

    def _start(self, *, recovers: bool) -> "subprocess.Popen[bytes]":
        shielded = sys.platform == "linux" and any(map(TRAINER.fullmatch, self._command))
        env = {"PYTHONUNBUFFERED": "1", **os.environ}  # Through a pipe, Python would hold its output back.
        mark = new_mark() if shielded or recovers else {}
        command, stdin = [*self._command], None
        if sys.platform == "win32":
            command[0], stdin = shutil.which(command[0]) or command[0], subprocess.DEVNULL
            env |= {"PYTHONIOENCODING": "utf-8"} if self._relay.out.is_terminal else {}
        out, err = self._relay.open()
        try:
            with sigterm_blocked() if shielded else nullcontext():
                child = subprocess.Popen(command, stdin=stdin, stdout=out, stderr=err, env=env | mark, **APART)
        finally:
            os.close(out)
            os.close(err)
        self._shield = Shield(child.pid, mark) if mark else None
        return child

    def _look(self) -> None:
        if self._child and not is_the_trainer(self._command):
            self._secrets.update(_secrets_below(self._child.pid))
        if self._launches:
            if (error := thread_exception(self._relay.recent_errors())) and error != self._thread_error:
                self._launches.note_dead_thread(error_line(error, self._all_secrets()), time.time())
            self._thread_error = error
            self._note_unloaded(self._launches)
            self._launches.look(time.time(), lambda launch: self._outcome(None, self._relay.take_tail(), launch))
        if self._shield:
            self._shield.look(time.monotonic(), [launch.trainer.pid for launch in self.launches if launch.trainer])

    def _note_unloaded(self, launches: Launches) -> None:
        if self._relay.weights_did_not_fit:
            self._relay.weights_did_not_fit = False
            launches.note_unloaded()

    def _all_secrets(self) -> tuple[str, ...]:
        return (*self._secrets, *(secret for launch in self.launches for secret in recorded_secrets(launch.run)))

    def _answer_signals(self, child: "subprocess.Popen[bytes]", stopping: Stopping) -> None:
        received = self._signals.received
        if self._shield and self._shield.was_hit() and not received:
            received.append("SIGTERM")
        while received:
            meaning = received.popleft()
            if meaning == "force":
                self._say("Killing the trainer. What it has not saved is lost.")
                self._forced, self.owner = True, meaning
                self.kill()
            elif meaning == "pause":
                _pause(child)
            else:
                self.ask(meaning)
        stopping.follow_up(time.monotonic())

    def _training(self) -> dict[Trainer, str]:
        with self._harmless():
            self._look()
        return {one.trainer: one.run for one in self.launches if one.trainer and not one.trainer.is_gone()}

    def _ending(self, launch: Launch | None) -> Cause:
        return self._outcome(self._child, self._tail, launch) if self._child else self.cause

    def _outcome(self, child: "subprocess.Popen[bytes] | None", tail: str, launch: Launch | None) -> Cause:
        asked = request_to(launch.record.host, launch.record.pid, self.began) if launch else None
        if self._stopping and not asked:
            asked = self._stopping.request_to(launch.trainer if launch else None)
        code = child.returncode if child else None
        if self._forced:
            return Cause("killed", FORCE_KEY if sys.platform == "win32" else "SIGKILL", "force")
        by_script = (
            child and launch and launch.record.pid not in (None, child.pid) and not is_the_trainer(self._command)
        )
        in_editor = is_the_trainer(self._command) and not self._plan.has_game
        # A script can succeed though its trainer failed, so its success tells nothing.
        return outcome(None if by_script and code == 0 else code, tail, asked, self._all_secrets(), in_editor=in_editor)

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        """No fault of ours may end the training."""
        try:
            yield
        except NotStopped as error:
            self._say(f"The trainer was not signalled: {error}. {FORCE_KEY} kills it.")
        except Exception as error:
            if (fault := error_line(repr(error), self._plan.secrets)) != self._last_fault:
                self._last_fault = fault
                self._say(f"A fault of the monitor, which does not affect training: {fault}")


def _secrets_below(pid: int) -> Iterator[str]:
    """Those that a script has given to the trainers that it started."""
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error, OSError):
                words = process.cmdline()
                if any(TRAINER.fullmatch(word) or flag_of(word) == "--env-args" for word in words):
                    yield from secrets_in(words)


def _pause(child: "subprocess.Popen[bytes]") -> None:
    """Ctrl+Z, until the shell's `fg` or `bg`."""
    if sys.platform != "win32":
        os.killpg(child.pid, signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        os.killpg(child.pid, signal.SIGCONT)
