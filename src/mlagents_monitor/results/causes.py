"""Why a launch ended: from the notes that `run` and `stop` leave, else from Unity's log, else not at all."""

import math
from pathlib import Path
from typing import TypeVar

from msgspec import Struct, structs

from ..tracking.facts import Exited, Gone, Recovery
from . import notes
from .command_line import recorded_secrets, without_secrets
from .discovery import Listing
from .event_file import Origin, origin
from .player_log import last_fault
from .process import Trainer

T = TypeVar("T")

LONGEST_WAIT = 15.0  # The trainer's process ends after its exit files are written: seconds after, on a GPU.
LONGEST_ERROR = 300
SLACK = 2.0  # An event file's name, and the end of a launch in timers.json, hold whole seconds.
LOG_CLOSES = 60.0  # A game writes its last lines within this time of the exit files.
FAILED_START = 600.0  # A launch that never made an event file has lasted no longer than this.


class Cause(Struct, frozen=True, omit_defaults=True):
    """These become the fields of the same names in an ending."""

    cause: str = "unknown"
    error: str | None = None
    stopped_by: str | None = None  # "ctrl_c", "stop", "action", or the name of a signal that `run` got.
    trigger: str | None = None  # The kind of event for which an action stopped it.
    recovery: Recovery | None = None


class Attended(Struct, frozen=True):
    """The note of a launch under `run`."""

    witness: Trainer  # The process of `run` itself.
    began: float
    host: str | None = None  # With the pid, as the launch's event files name it. None while there are none.
    pid: int | None = None
    ended: float | None = None
    outcome: Cause = Cause()


class Asked(Struct, frozen=True):
    """The note that a trainer was sent its one SIGINT."""

    host: str
    pid: int
    time: float
    by: str
    trigger: str | None = None


def request_to(run: str, host: str | None, pid: int | None, since: float) -> Asked | None:
    found = notes.read(notes.shelf_of(run), "asked", Asked).values()
    return next((asked for asked in found if (asked.host, asked.pid) == (host, pid) and asked.time >= since), None)


def error_line(text: str, secrets: list[str] | tuple[str, ...]) -> str:
    """Secrets go first, or the cut could leave the start of one."""
    line = " ".join(without_secrets(text, secrets).split())
    line = "".join(character if character.isprintable() else "?" for character in line[: LONGEST_ERROR + 1])
    return line if len(line) <= LONGEST_ERROR else f"{line[: LONGEST_ERROR - 1]}…"


class Causes:
    """For one run's reader."""

    def __init__(self, run: str) -> None:
        self._run = run
        self._waiting_since: float | None = None
        self.waiting = False

    def wait(self, listing: Listing, now: float, *, ending: bool) -> bool:
        """Says whether an `ending` that the files or the process show should wait, since `run` will soon tell why."""
        since = self._waiting_since or now
        self.waiting = ending and abs(now - since) < LONGEST_WAIT and self._is_attended(listing, now)
        self._waiting_since = since if self.waiting else None
        return self.waiting

    def explained(self, fact: T, listing: Listing) -> T:
        if not isinstance(fact, Exited | Gone) or fact.cause:
            return fact
        return structs.replace(fact, **structs.asdict(self._cause(fact, listing)))

    def _is_attended(self, listing: Listing, now: float) -> bool:
        newest, found = max(_launches(listing), default=None), _attended(self._run)
        # Where `run` does not know the run id, it leaves a note on the results folder until it has seen the launch.
        if newest and now - newest.time < LONGEST_WAIT and not any(_is_of(note, newest) for note in found):
            found += [note for parent in Path(self._run).parents for note in _attended(str(parent))]
        return any(
            note.ended is None
            and (newest is None or note.pid is None or _is_of(note, newest))
            and not note.witness.is_gone()
            for note in found
        )

    def _cause(self, fact: Exited | Gone, listing: Listing) -> Cause:
        launches = _launches(listing)
        if isinstance(fact, Gone):
            launch = origin(fact.file)
        else:
            launch = max((source for source in launches if source.time <= fact.time), default=None)
        noted = self._noted(fact, launch)
        # A trainer that saves leaves exit files, so one that is gone without them did not stop in good order.
        if noted.cause == "unknown" or (noted.cause == "stopped" and isinstance(fact, Gone) and not noted.stopped_by):
            fault = self._fault(fact, launch, listing)
            return Cause("crashed", fault) if fault else Cause(error=noted.error)
        return noted

    def _noted(self, fact: Exited | Gone, launch: Origin | None) -> Cause:
        for note in reversed(_attended(self._run)):
            if note.ended is None or note.outcome == Cause():
                continue
            if _is_of(note, launch) if launch else note.began - SLACK <= fact.time <= note.ended + SLACK:
                return note.outcome
        asked = launch and request_to(self._run, launch.host, launch.pid, launch.time)
        if asked and isinstance(fact, Exited) and asked.time <= fact.time + SLACK:
            return Cause("stopped", None, asked.by, asked.trigger)
        return Cause()

    def _fault(self, fact: Exited | Gone, launch: Origin | None, listing: Listing) -> str | None:
        if launch and max(_launches(listing), default=launch)[1:] != launch[1:]:
            return None  # The next launch has written over the log.
        ended = listing.status.modified + LOG_CLOSES if isinstance(fact, Exited) and listing.status else math.inf
        fault = last_fault(self._run, launch.time if launch else ended - LOG_CLOSES - FAILED_START, ended)
        return fault and error_line(fault, recorded_secrets(self._run))


def _attended(folder: str) -> list[Attended]:
    return [*notes.read(notes.shelf_of(folder), "attended", Attended).values()]


def _launches(listing: Listing) -> list[Origin]:
    return [source for _, name in listing.event_files if (source := origin(name))]


def _is_of(note: Attended, launch: Origin) -> bool:
    """A container's trainer has the same pid at each launch, so the time counts too."""
    in_time = note.began - SLACK <= launch.time <= (note.ended or math.inf) + SLACK
    return in_time and (note.host, note.pid) == (launch.host, launch.pid)
