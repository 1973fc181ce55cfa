"""Finds why a launch ended: from what `run` and `stop` recorded, else from Unity's log, else not at all.

It also notices a restart that failed after its `run` was killed.
"""

import math
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from ..results.command_line import error_line, recorded_secrets, resume_command
from ..results.discovery import Listing
from ..results.event_file import Origin, origin
from ..results.player_log import last_fault
from ..results.process import Trainer, command_line
from ..store import Database, Journal
from ..tracking.events import Event, with_standings
from ..tracking.facts import Exited, Fact, Gone, Recovery
from ..tracking.launches import AT_ALL
from ..tracking.state import Run
from .launch_claims import Cause, LaunchNote, launches_of, request_to

LONGEST_WAIT = 15.0  # The trainer's process ends after its exit files are written: seconds after, on a GPU.
SLACK = 2.0  # An event file's name, and the end of a launch in timers.json, hold whole seconds.
LOG_CLOSES = 60.0  # A game writes its last lines within this time of the exit files.
NOTICED_WITHIN = 60.0  # The files that a trainer wrote last are read within this time.
FAILED_START = 600.0  # A launch that never made an event file has lasted no longer than this.

BETWEEN_STARTS = 15.0  # `run` begins the next start within this time of recording how the last one ended.
SETTLES = 3.0  # Files that the trainer wrote as it ended have been read by then.
STARTS_WITHIN = 20 * 60.0
GAVE_UP = "`run` was killed, and its last restart never began to train"


class Causes:
    """Adds to one run's events what its files do not show, such as why a launch ended."""

    def __init__(self, run: str) -> None:
        self._run = run
        self._waiting_since: float | None = None

    def should_wait(self, listing: Listing, now: float, *, ending: bool) -> bool:
        """Whether an `ending` that the files or the process show should wait, since `run` will soon say why."""
        since, under_way = self._waiting_since or now, self._under_way(listing, now) if ending else []
        waits = any(launch.may_restart or abs(now - since) < LONGEST_WAIT for launch in under_way)
        self._waiting_since = since if waits else None
        return waits

    def explained(self, fact: Fact, listing: Listing) -> Fact:
        if not isinstance(fact, (Exited, Gone)) or fact.cause:  # A union would be built anew for every fact.
            return fact
        if isinstance(fact, Gone):
            source = origin(fact.file)
        else:
            source = max((source for source in _origins(listing) if source.time <= fact.time), default=None)
        own = self._launch_note(source)
        resume = (own and own.resume) or fact.resume
        return structs.replace(fact, resume=resume, **structs.asdict(self._cause(fact, source, listing)))

    def with_way_back(self, event: Event, trainer: Trainer) -> Event:
        """Adds the command that will resume a launch that still trains. Its files say that only when it exits."""
        own = self._launch_note(origin(trainer.file))
        command = (own and own.resume) or resume_command(command_line(trainer), self._run) or event.command
        details = event.details | ({"goes_back": True} if own and own.goes_back else {})
        return structs.replace(event, command=command, details=details)

    def with_unloaded(self, event: Event) -> Event:
        """Adds that the weights did not load, if the trainer said so. No file shows a change of the observations."""
        own = self._launch_note(origin(event.launch))
        if not (own and own.unloaded and len(event.standings) == 1):  # Its warning names no behavior.
            return event
        return with_standings(event, lambda each: structs.replace(each, unloaded=each.unloaded or AT_ALL))

    def with_dead_thread(self, stall: Event) -> Event:
        """Adds the exception that ended a thread, unless training went on after it."""
        last_progress = stall.time - (stall.seconds or 0.0)
        for launch in launches_of(self._run):
            if launch.ended is None and launch.thread_error and launch.thread_ended > last_progress - NOTICED_WITHIN:
                return structs.replace(stall, error=launch.thread_error)
        return stall

    def unseen_death(self, run: Run) -> Gone | None:
        """Find a death that only `run` has recorded.

        `run` can see a trainer fail whose process no monitor sees, as one in a container.
        """
        sources = {source: file for file in run.launch.files.values() if (source := origin(file))}
        for launch in launches_of(self._run) if sources else ():
            failed = launch.ended and launch.ended >= run.updated - SLACK and launch.outcome.error
            for file in (file for source, file in sources.items() if failed and is_of(launch, source)):
                return Gone(launch.ended or 0.0, file, **structs.asdict(launch.outcome))
        return None

    def _launch_note(self, source: Origin | None) -> LaunchNote | None:
        return next((launch for launch in launches_of(self._run) if source and is_of(launch, source)), None)

    def _under_way(self, listing: Listing, now: float) -> list[LaunchNote]:
        newest, found = max(_origins(listing), default=None), launches_of(self._run)
        # Where `run` does not know the run id, it names the results folder until it has seen the launch.
        if newest and now - newest.time < LONGEST_WAIT and not any(is_of(launch, newest) for launch in found):
            found += [launch for parent in Path(self._run).parents for launch in launches_of(str(parent))]
        open_ones = (launch for launch in found if launch.ended is None)
        return [launch for launch in open_ones if newest is None or launch.pid is None or is_of(launch, newest)]

    def _cause(self, fact: Exited | Gone, source: Origin | None, listing: Listing) -> Cause:
        recorded = self._recorded(fact, source)
        # A trainer that saves leaves exit files, so one that is gone without them did not stop in good order.
        unasked = recorded.cause == "stopped" and isinstance(fact, Gone) and not recorded.stopped_by
        if recorded.cause == "unknown" or unasked:
            fault = self._fault(fact, source, listing)
            return Cause("crashed" if fault else "unknown", fault or recorded.error, recovery=recorded.recovery)
        return recorded

    def _recorded(self, fact: Exited | Gone, source: Origin | None) -> Cause:
        for launch in reversed(launches_of(self._run)):
            if launch.ended is None or launch.outcome == Cause():
                continue
            if is_of(launch, source) if source else launch.began - SLACK <= fact.time <= launch.ended + SLACK:
                return launch.outcome
        request = source and request_to(source.host, source.pid, source.time)
        if request and isinstance(fact, Exited) and request.time <= fact.time + SLACK:
            return Cause("stopped", None, request.by, request.trigger)
        return Cause()

    def _fault(self, fact: Exited | Gone, source: Origin | None, listing: Listing) -> str | None:
        if source and max(_origins(listing), default=source)[1:] != source[1:]:
            return None  # The next launch has written over the log.
        ended = listing.status.modified + LOG_CLOSES if isinstance(fact, Exited) and listing.status else math.inf
        fault = last_fault(self._run, source.time if source else ended - LOG_CLOSES - FAILED_START, ended)
        return fault and error_line(fault, recorded_secrets(self._run))


def _origins(listing: Listing) -> list[Origin]:
    return [source for _, name in listing.event_files if (source := origin(name))]


def is_of(launch: LaunchNote, source: Origin) -> bool:
    """Whether a note is of this event file's launch. A container's pid is always the same, so the time counts too."""
    ended = launch.ended if launch.ended and launch.ended >= launch.began else math.inf  # Or its clock was set back.
    in_time = launch.began - SLACK <= source.time <= ended + SLACK
    return in_time and (launch.host, launch.pid) == (source.host, source.pid)


class FailedRestarts:
    """Tells that a run has ended when its last restart failed and no `run` is left to say so."""

    def __init__(
        self, database: Database, stored_run: Callable[[str], Run | None], tell: Callable[[Event], None]
    ) -> None:
        self._journal, self._stored_run, self._tell = Journal(database), stored_run, tell
        self._seq = 0
        self._open: dict[str, tuple[int, Event]] = {}  # By run, a `restarted` that may still be its last word.
        self._without_run_since: dict[str, float] = {}

    def check(self, in_sight: Container[str], unread: Container[str], now: float) -> None:
        """Tell of each restart that has come to nothing.

        The runs that are `unread` have changes that are yet to be stored. Raises StoreError.
        """
        last = self._journal.last_seq()
        self._open |= {event.path: (seq, event) for seq, event in self._journal.of_kind_after("restarted", self._seq)}
        self._seq = last
        for path, (seq, restarted) in list(self._open.items()):
            run = self._still_ended(seq, restarted) if path in in_sight else None
            if run and (path in unread or _is_starting(restarted, now)):
                self._without_run_since.pop(path, None)
            elif not run or abs(now - self._without_run_since.setdefault(path, now)) >= SETTLES:
                if run:
                    self._tell(_ending(restarted, run, now))
                del self._open[path]
                self._without_run_since.pop(path, None)

    def _still_ended(self, seq: int, restarted: Event) -> Run | None:
        """The run, unless it has been launched since, or `run` has told of the failure itself."""
        if not any(event.path == restarted.path for _, event in self._journal.of_kind_after("ended_early", seq)):
            with suppress(ValueError):  # Its look tells of a record that cannot be read.
                run = self._stored_run(restarted.path)
                return run if run and run.ended and run.launch.id == restarted.launch else None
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
