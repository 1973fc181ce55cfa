"""On Linux, keeps SIGTERM from killing the trainer before it has saved.

Slurm and a shutdown send SIGTERM to every process at once, so it is not enough that `run` catches its own. The
trainer starts with the signal blocked, which leaves it pending, where `run` can see it. The trainer's workers and
games inherit the block, so `run` carries out a SIGTERM that is meant for one of them.
"""

import os
import signal
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile

import psutil

from .interrupt import in_signal_set

GRACE = 5.0  # If everyone got it, the trainer needs its workers until it has begun to save.
LAST_GRACE = 1.0  # For a game that is closing by itself.
# A game has a session of its own, and no parent once the trainer is gone. Only what it inherits shows whose it is.
MARK = "MLAGENTS_MONITOR_SHIELD"


@contextmanager
def sigterm_blocked() -> Iterator[None]:
    """For a process that this thread starts meanwhile."""
    with ExitStack() as undo:
        if sys.platform == "linux":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def new_mark() -> dict[str, str]:
    """For the trainer's environment."""
    return {MARK: os.urandom(8).hex()}


class Shield:
    def __init__(self, pid: int, mark: dict[str, str]) -> None:
        self._pid, self._mark, self._hit = pid, mark[MARK], False
        self._spared = {pid}  # The trainer, and the launchers above it.
        self._terminated: dict[psutil.Process, float | None] = {}  # Its descendants, and since when each has been.

    def was_hit(self) -> bool:
        """True only once, though the signal stays pending."""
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
