"""Takes back a `restarted` if its `run` was killed, and the new trainer then failed before it wrote anything."""

from collections.abc import Callable, Container
from contextlib import suppress

from msgspec import structs

from ..store import Database, Journal, Runs, decode
from ..tracking.events import Event
from ..tracking.facts import Recovery
from ..tracking.state import Run
from .follower import Record
from .launch_claims import launches_of

BETWEEN_STARTS = 15.0  # `run` begins the next start within this time of recording how the last one ended.
SETTLES = 3.0  # Files that the trainer wrote as it ended have been read by then.
STARTS_WITHIN = 20 * 60.0
GAVE_UP = "`run` was killed, and its last restart never began to train"


class FailedRestarts:
    def __init__(self, database: Database, tell: Callable[[Event], None]) -> None:
        self._journal, self._runs, self._tell = Journal(database), Runs(database), tell
        self._seq = 0
        self._open: dict[str, tuple[int, Event]] = {}  # By run, a `restarted` that may still be its last word.
        self._unattended_since: dict[str, float] = {}

    def check(self, in_sight: Container[str], unread: Container[str], now: float) -> None:
        """The runs that are `unread` have changes that are yet to be stored. Raises StoreError."""
        last = self._journal.last_seq()
        self._open |= {event.path: (seq, event) for seq, event in self._journal.of_kind_after("restarted", self._seq)}
        self._seq = last
        for path, (seq, restarted) in list(self._open.items()):
            run = self._still_ended(seq, restarted) if path in in_sight else None
            if run and (path in unread or _is_starting(restarted, now)):
                self._unattended_since.pop(path, None)
            elif not run or abs(now - self._unattended_since.setdefault(path, now)) >= SETTLES:
                if run:
                    self._tell(_ending(restarted, run, now))
                del self._open[path]
                self._unattended_since.pop(path, None)

    def _still_ended(self, seq: int, restarted: Event) -> Run | None:
        """The run, unless it has been launched since, or `run` has told of the failure itself."""
        if not any(event.path == restarted.path for _, event in self._journal.of_kind_after("ended_early", seq)):
            with suppress(ValueError):  # Its look tells of a record that cannot be read.
                run = decode(self._runs.load(restarted.path) or "", Record).run
                return run if run.ended and run.launch.id == restarted.launch else None
        return None


def _is_starting(restarted: Event, now: float) -> bool:
    """Whether a `run` still sees to it, or a trainer that it started is alive and may be waiting for its game."""
    import psutil

    ends = [launch.ended for launch in launches_of(restarted.path)]
    last = max(filter(None, [restarted.time, *ends]))
    if None in ends or abs(now - last) < BETWEEN_STARTS:
        return True
    began_then = (p for p in psutil.process_iter(["create_time"]) if abs((p.info["create_time"] or 0) - last) < 60)
    for process in began_then if abs(now - last) < STARTS_WITHIN else ():
        with suppress(psutil.Error):
            if "--resume" in " ".join(process.cmdline()):
                return True
    return False


def _ending(restarted: Event, run: Run, now: float) -> Event:
    recovery = Recovery(restarted.recovery.restarts if restarted.recovery else [], gave_up=GAVE_UP)
    resume = None if any(standing.poisoned for standing in restarted.behaviors) else run.resume
    ending = structs.replace(restarted, event="ended_early", time=now, source="restart failed", recovery=recovery)
    return structs.replace(ending, model=None, resume=resume, command=run.resume)
