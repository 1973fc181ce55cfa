"""Stops a launch's processes so that no model is lost: one Ctrl+C for each trainer, and no death by SIGTERM."""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from typing import NamedTuple

import psutil

from ..monitor.launch_claims import StopRequest, claim_signal
from ..monitor.safe_stop import Answer, NotStopped, PutOff, ask_to_stop, in_signal_set, press_ctrl_c
from ..results.discovery import list_run, locate
from ..results.process import CLOCK_SLACK, Trainer
from .signals import FORCE_KEY

LAUNCHER_EXITS_IN = 1.0
SAID: dict[Answer, str] = {
    "asked": "Asked the trainer to save and exit.",
    "asked_before": f"The trainer is saving its model. Press {FORCE_KEY} to force it to end, unsaved.",
    "exiting": "The trainer has a new final model, so it seems to be exiting. If it goes on, it will be asked to stop.",
}
NOBODY_NEW = f"The command has been asked to stop, and may be saving. Press {FORCE_KEY} to force it to end."

GRACE = 5.0  # If everyone got it, the trainer needs its workers until it has begun to save.
LAST_GRACE = 1.0  # For a game that is closing by itself.
# A game has a session of its own, and no parent once the trainer is gone. Only what it inherits shows whose it is.
MARK = "MLAGENTS_MONITOR_SHIELD"


class Program(NamedTuple):
    process: psutil.Process
    arguments: tuple[str, ...]  # A shell can turn into its last command, which keeps the shell's pid.


class CommandStopper:
    """Passes each request to stop on to a command. A script can start many trainers, and each gets only one Ctrl+C."""

    def __init__(self, pid: int, training: Callable[[], dict[Trainer, str]], say: Callable[[str], None]) -> None:
        """`pid` is the command's. `training` gives its trainers that are seen to be alive, each with its run."""
        self._pid, self._training, self._say = pid, training, say
        self._by = ""  # Who asked last.
        self._trigger: str | None = None
        self._request: StopRequest | None = None  # The last one that was passed on.
        self._reached: set[Program] = set()  # They got a Ctrl+C of which there is no note.
        self._claimed: set[int] = set()  # The pids whose signal it has claimed, not knowing if they are trainers.
        self._put_off = PutOff()
        self._saving: list[Trainer] = []
        self._script_due: float | None = None  # When a script that outlives its trainers gets its own Ctrl+C.

    def ask(self, by: str, trigger: str | None = None) -> None:
        self._by, self._trigger = by, trigger
        said = self._pass_on()
        # A SIGTERM often comes twice, and nobody waits for an answer to it.
        if said and (by == "ctrl_c" or said not in (SAID["asked_before"], NOBODY_NEW)):
            self._say(said)

    def follow_up(self, now: float) -> None:
        """Carry on with a stop that was asked for. `now` is a monotonic time."""
        self._put_off.follow_up(now)
        if not all(trainer.is_gone() for trainer in self._saving):
            return
        if self._saving:
            self._saving, self._script_due = [], now + LAUNCHER_EXITS_IN
        elif self._script_due is not None and now > self._script_due:
            self._script_due = None
            self._pass_on()

    def request_to(self, trainer: Trainer | None) -> StopRequest | None:
        """The request to stop that a trainer was given.

        For an ending that has no note. A trainer that a script began after the Ctrl+C was not asked.
        """
        return self._request if trainer is None or self._has_reached(trainer) else None

    def _pass_on(self) -> str | None:
        """Gives what there is to say of it."""
        if not (training := self._training()):
            on_its_way = self._saving or self._script_due is not None
            return SAID["asked"] if not on_its_way and self._interrupt_the_rest() else NOBODY_NEW
        answers = [self._ask(trainer, run) for trainer, run in training.items()]
        for trainer in training:  # What starts a trainer is a script, so it may have one more for each trainer.
            with suppress(psutil.Error):
                scripts = psutil.Process(trainer.pid).parents()
                self._reached = {program for program in self._reached if program.process not in scripts}
        if sys.platform != "win32":  # There, Ctrl+C has reached all on the command's console.
            # A script gets its turn after its trainer has saved: some kill their child when they are interrupted.
            self._saving = [*training]
        return next((words for answer, words in SAID.items() if answer in answers), None)

    def _ask(self, trainer: Trainer, run: str) -> Answer | None:
        # On Windows, a Ctrl+C for one trainer reaches all the others too.
        if any(map(self._has_reached, self._training() if sys.platform == "win32" else [trainer])):
            return "asked_before"
        try:
            listing = list_run(locate(run))
            answer = ask_to_stop(
                run, listing, trainer, time.time(), self._by, self._trigger, reach="everyone", own_child=True
            )
        except NotStopped as error:
            self._say(f"The trainer was not signalled: {error}. {FORCE_KEY} kills it.")
            return None
        self._put_off.note(trainer, answer, lambda _: self._ask(trainer, run) == "asked" and self._say(SAID["asked"]))
        if answer != "exiting" and sys.platform == "win32":
            pids = {other.pid for other in self._training()}
            self._note([program for program in self._programs() if program.process.pid in pids])
        return answer

    def _has_reached(self, trainer: Trainer) -> bool:
        reached = {program for program in self._reached if program.process.pid == trainer.pid}
        # Of a trainer that has gone, only the pid is left to go by.
        return bool(reached) and (trainer.is_gone() or not reached.isdisjoint(self._programs()))

    def _interrupt_the_rest(self) -> bool:
        """As a terminal would, but any process that has had one may be a trainer that is saving out of sight."""
        programs = self._programs()
        new = [program for program in programs if program not in self._reached and self._may_signal(program)]
        if sys.platform == "win32":
            if new != programs:  # It goes to the whole console or to nobody.
                return False
            press_ctrl_c(self._pid, "everyone")
        else:
            for program in new:
                with suppress(psutil.Error):
                    program.process.send_signal(signal.SIGINT)
        self._note(new)
        return bool(new)

    def _may_signal(self, program: Program) -> bool:
        """A Python program may be a trainer in a folder that `run` does not see, and that `stop` can find."""
        pid, words = program.process.pid, " ".join(program.arguments[:2]).lower()
        if pid in self._claimed or not ("python" in words or "mlagents-learn" in words):
            return True
        with suppress(psutil.Error):
            asked = StopRequest(socket.gethostname(), pid, time.time(), self._by, self._trigger)
            if claim_signal(asked, program.process.create_time() - CLOCK_SLACK, own_child=True):
                self._claimed.add(pid)
        return pid in self._claimed

    def _note(self, reached: list[Program]) -> None:
        if reached:
            self._reached.update(reached)
            self._request = StopRequest(socket.gethostname(), self._pid, time.time(), self._by, self._trigger)

    def _programs(self) -> list[Program]:
        """Those that a terminal's Ctrl+C would reach. The command comes first: a shell must get it before its child."""
        found = []
        for pid in self._family() if sys.platform == "win32" else psutil.pids():
            with suppress(psutil.Error, OSError):
                if sys.platform == "win32" or (pid and os.getpgid(pid) == self._pid):
                    process = psutil.Process(pid)
                    found.append(Program(process, tuple(process.as_dict(["cmdline"])["cmdline"] or ())))
        return sorted(found, key=lambda program: program.process.pid != self._pid)

    def _family(self) -> list[int]:
        with suppress(psutil.Error):
            return [self._pid, *(child.pid for child in psutil.Process(self._pid).children(recursive=True))]
        return []


@contextmanager
def sigterm_blocked() -> Iterator[None]:
    """Block SIGTERM for any process that this thread starts meanwhile."""
    with ExitStack() as undo:
        if sys.platform == "linux":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def new_mark() -> dict[str, str]:
    """Make a mark for the trainer's environment."""
    return {MARK: os.urandom(8).hex()}


class SigtermShield:
    """Keeps SIGTERM from killing the trainer before it has saved, on Linux, and ends what the trainer leaves behind.

    Slurm and a shutdown send SIGTERM to every process at once, so it is not enough that `run` catches its own. The
    trainer starts with the signal blocked, which leaves it pending, where the launch can see it. The trainer's workers
    and games inherit the block, so a SIGTERM that is meant for one of them is carried out here.
    """

    def __init__(self, pid: int, mark: dict[str, str]) -> None:
        self._pid, self._mark, self._hit = pid, mark[MARK], False
        self._spared = {pid}  # The trainer, and the launchers above it.
        self._terminated: dict[psutil.Process, float | None] = {}  # Its descendants, and since when each has been.

    def was_hit(self) -> bool:
        """Whether a SIGTERM has come. True only once, though the signal stays pending."""
        before = self._hit
        self._hit = before or any(in_signal_set(pid, "ShdPnd", signal.SIGTERM) for pid in self._spared)
        return self._hit and not before

    def look(self, now: float, trainers: Collection[int]) -> None:
        with suppress(psutil.Error):
            for pid in set(trainers) - self._spared:
                line = [pid, *(parent.pid for parent in psutil.Process(pid).parents())]
                self._spared.update(takewhile(lambda each: each != os.getpid(), line))
            descendants = psutil.Process(self._pid).children(recursive=True)
            known = {process: since for process, since in self._terminated.items() if process.is_running()}
            self._terminated = dict.fromkeys(descendants) | known
        for process, since in self._terminated.items():
            if process.pid in self._spared:
                continue
            if since is None and in_signal_set(process.pid, "ShdPnd", signal.SIGTERM):
                self._terminated[process] = now
            elif since is not None and now - since > GRACE:
                _kill(process)

    def clear_up(self, *, everything: bool) -> None:
        """End the workers and games that were sent a SIGTERM, or `everything` that is left. They hold its ports.

        After a good ending, any other may have been left running on purpose.
        """
        family = {*self._terminated, *self._marked()}
        left = [each for each in family if everything or in_signal_set(each.pid, "ShdPnd", signal.SIGTERM)]
        for process in psutil.wait_procs(left, LAST_GRACE)[1]:
            _kill(process)

    def _marked(self) -> Iterator[psutil.Process]:
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if (process := psutil.Process(pid)).environ().get(MARK) == self._mark:
                    yield process


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.Error):  # psutil refuses if the pid has been reused.
        process.kill()
