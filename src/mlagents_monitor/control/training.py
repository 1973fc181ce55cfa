"""The command that `run` trains with: started apart from the terminal, and followed to its end."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

import psutil
from msgspec import structs

from ..results.command_line import Plan, error_line, is_the_trainer
from ..results.process import Trainer
from ..watching.launch_claims import Cause, request_to
from .identity import NotStopped
from .launches import Launch, Launches
from .outcome import outcome, shell_code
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
        self, command: Sequence[str], plan: Plan, relay: Relay, signals: Signals, say: Callable[[str], None]
    ) -> None:
        """`say` must not block."""
        self._command, self._plan, self._relay, self._signals, self._say = command, plan, relay, signals, say
        self._launches: Launches | None = None
        self._shield: Shield | None = None
        self._stopping: Stopping | None = None
        self._forced = False
        self._last_fault = ""
        self.began = time.time()
        self.cause = Cause()

    @property
    def launches(self) -> list[Launch]:
        return self._launches.launches if self._launches else []

    @property
    def went_unseen(self) -> bool:
        """Nobody stopped the command, and yet no trainer wrote where it was expected to."""
        return bool(self._launches and not self._launches.saw_training and not self.cause.stopped_by)

    def run(self) -> int:
        """Until the command has ended. Gives its exit code."""
        with self._harmless():
            self._launches = Launches(self._plan, self.began)
        try:
            child = self._start()
        except OSError as error:
            problem = f"cannot start {self._command[0]}: {error.strerror}"
            self._say(problem)
            self._close(lambda _: Cause("crashed", error_line(problem, self._plan.secrets)))
            return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
        self._stopping = stopping = Stopping(child.pid, self._training, self._say)
        next_look = 0.0
        while (code := child.poll()) is None:
            with self._harmless():
                self._answer_signals(child, stopping)
                if (started := time.monotonic()) >= next_look:
                    next_look = started + LOOK_EVERY
                    self._look()
                    next_look = max(next_look, started + min(10, (time.monotonic() - started) / SHARE_OF_TIME))
            time.sleep(TICK)
        with self._harmless():
            if self._shield:
                self._shield.clear_up(killed=code < 0)
        with self._harmless():
            self._relay.drain()
            self._close(partial(self._outcome, child, self._relay.take_tail()))
        return shell_code(code)

    def _start(self) -> "subprocess.Popen[bytes]":
        shielded = sys.platform == "linux" and is_the_trainer(self._command)
        env = {"PYTHONUNBUFFERED": "1", **os.environ}  # Through a pipe, Python would hold its output back.
        mark = new_mark() if shielded else {}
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
        self._shield = Shield(child.pid, mark) if shielded else None
        return child

    def _look(self) -> None:
        if self._launches:
            self._launches.look(time.time(), lambda launch: self._outcome(None, self._relay.take_tail(), launch))
        if self._shield:
            self._shield.look(time.monotonic())

    def _answer_signals(self, child: "subprocess.Popen[bytes]", stopping: Stopping) -> None:
        received = self._signals.received
        if self._shield and self._shield.was_hit() and not received:
            received.append("SIGTERM")
        while received:
            meaning = received.popleft()
            if meaning == "force":
                self._say("Killing the trainer. What it has not saved is lost.")
                self._kill(child)
            elif meaning == "pause":
                _pause(child)
            else:
                stopping.ask(meaning)
        stopping.follow_up(time.monotonic())

    def _training(self) -> dict[Trainer, str]:
        with self._harmless():
            self._look()
        return {one.trainer: one.run for one in self.launches if one.trainer and not one.trainer.is_gone()}

    def _kill(self, child: "subprocess.Popen[bytes]") -> None:
        self._forced = True
        with suppress(psutil.Error):
            for process in psutil.Process(child.pid).children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
        child.kill()

    def _outcome(self, child: "subprocess.Popen[bytes] | None", tail: str, launch: Launch | None) -> Cause:
        asked = request_to(launch.run, launch.record.host, launch.record.pid, self.began) if launch else None
        if self._stopping and not asked:
            asked = self._stopping.request_to(launch.trainer if launch else None)
        code = child.returncode if child else None
        if self._forced:
            return Cause("killed", FORCE_KEY if sys.platform == "win32" else "SIGKILL", "force")
        by_script = (
            child and launch and launch.record.pid not in (None, child.pid) and not is_the_trainer(self._command)
        )
        # A script can succeed though its trainer failed, so its success tells nothing.
        return outcome(None if by_script and code == 0 else code, tail, asked, self._plan.secrets)

    def _close(self, ending: Callable[[Launch | None], Cause]) -> None:
        self.cause = ending(None)
        if attendance := self._launches:
            attendance.look(time.time(), ending)
            for launch in attendance.under_way:
                attendance.close(launch, cause := ending(launch), time.time())
                # Only a launch knows who asked it. Were the two to differ in that, one failure would be told twice.
                self.cause = structs.replace(self.cause, stopped_by=cause.stopped_by, trigger=cause.trigger)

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


def _pause(child: "subprocess.Popen[bytes]") -> None:
    """Ctrl+Z, until the shell's `fg` or `bg`."""
    if sys.platform != "win32":
        os.killpg(child.pid, signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        os.killpg(child.pid, signal.SIGCONT)
