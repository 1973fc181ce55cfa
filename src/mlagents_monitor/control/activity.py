"""Tells a trainer that computes from one that hangs, by the processor time that it uses."""

from contextlib import suppress

import psutil

BUSY_SHARE = 0.05  # Of one core. A process that only waits uses far less.
POLLING_SHARE = 0.04  # Of its time, in the system. ML-Agents 1.1.0 has 0.1 while it waits, and 0.005 in an update.
SHORTEST_SAMPLE = 1.0


class Activity:
    """When a trainer, and when the processes that it started, last computed. Until it has looked, both just did.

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
        """`pids` are those of the trainers. `now` is from a clock that is never set."""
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
