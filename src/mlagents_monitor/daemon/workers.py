"""Threads that cannot fail in silence: the main thread ends the process when one crashes or sticks."""

import threading
import time
from collections.abc import Callable

from ..errors import MonitorError

CHECK_EVERY = 0.5


class Worker(threading.Thread):
    """A thread that keeps its error, and counts as stuck when it has been silent for `limit` seconds."""

    def __init__(self, name: str, work: Callable[[], None], limit: float | None = None) -> None:
        super().__init__(name=name, daemon=True)
        self._work, self.limit = work, limit
        self.error: BaseException | None = None
        self.silence = 0.0

    def run(self) -> None:
        try:
            self._work()
        except BaseException as error:  # A SystemExit would end only this thread, unseen.
            self.error = error

    def check(self) -> None:
        """Raise MonitorError if it has crashed or is stuck."""
        if isinstance(self.error, MonitorError):
            raise self.error
        if self.error:
            raise MonitorError(f"{self.name} crashed: {self.error!r}. Start the monitor again") from self.error
        if self.limit is not None and self.silence > self.limit + 1:
            raise MonitorError(f"{self.name} is stuck, perhaps on a network drive. Start the monitor again")


class Workers:
    """The threads of one config, which are stopped together.

    A send or a command can outlast the stop. So each thread holds the lock of its name in `turns`, and with the same
    `turns` the next config's thread waits for it.
    """

    def __init__(self, stuck_after: float, turns: dict[str, threading.Lock]) -> None:
        self._stuck_after, self._turns = stuck_after, turns
        self._workers: list[Worker] = []
        self.stopping = threading.Event()

    def start(self, name: str, work: Callable[[], None], patience: float | None = 0) -> None:
        """Start a thread. `patience` is added to the time after which it counts as stuck. None sets no limit."""

        def in_turn() -> None:
            with self._turns.setdefault(name, threading.Lock()):
                work()

        worker = Worker(name, in_turn, None if patience is None else self._stuck_after + patience)
        worker.start()
        self._workers.append(worker)

    def beat(self) -> bool:
        """Note that the calling thread is getting on. Says whether it should go on."""
        if isinstance(worker := threading.current_thread(), Worker):
            worker.silence = 0.0
        return not self.stopping.is_set()

    def silence(self, name: str) -> float:
        return max((worker.silence for worker in self._workers if worker.name == name), default=0.0)

    def supervise(self) -> None:
        """Wait a moment, then check each thread. Silence is counted in rounds, so that a machine's sleep adds none."""
        self.stopping.wait(CHECK_EVERY)
        for worker in self._workers:
            worker.silence += CHECK_EVERY
            worker.check()

    def join(self, seconds: float) -> bool:
        """Wait for the threads to end. Says whether they have, and those of earlier configs too."""
        deadline = time.monotonic() + seconds
        for worker in self._workers:
            worker.join(max(0, deadline - time.monotonic()))
        is_alive = any(worker.is_alive() for worker in self._workers)
        return not (is_alive or any(turn.locked() for turn in self._turns.copy().values()))
