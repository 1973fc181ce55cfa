"""Looking at one run: the first time, when it is history, and each time after, when its news is committed."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

from ..config import Destination, Settings
from ..delivery.schedule import schedule
from ..errors import MonitorError
from ..results.discovery import Listing, Location, list_run
from ..results.files import Warn, cause
from ..store import Database, Journal, Runs, StoreError, decode, encode
from ..tracking.events import Event
from ..tracking.kinds import traits
from ..tracking.state import ENDED
from .follower import Follower, Record
from .keeper import Keeper
from .news import DAY, twins
from .outages import Outages
from .roster import Roster
from .troubles import Troubles

SMALL_HISTORY = 16 << 20


class Listener(Protocol):
    def found(self, events: list[Event]) -> None: ...
    def committed(self, events: list[Event]) -> None: ...
    def store_failed(self, error: StoreError) -> None: ...
    def beat(self) -> None: ...


class Followers:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        roster: Roster,
        keeper: Keeper,
        troubles: Troubles,
        listener: Listener,
        warn: Warn,
        audience: Callable[[Event], list[Destination]],
    ) -> None:
        self._settings, self._database, self._roster, self._keeper = settings, database, roster, keeper
        self._troubles, self._listener, self._warn, self._audience = troubles, listener, warn, audience
        self._runs, self._journal = Runs(database), Journal(database)
        self.roots = {path: os.path.realpath(path) for path in settings.paths}
        self.outages = Outages(troubles)
        self.active: dict[str, Follower] = {}  # The runs that can stall or die. The others are on disk only.

    def find(self, location: Location, listing: Listing, record: str | None, now: float, *, few: bool) -> list[Event]:
        """The run's `found`. If it has no record yet, what it holds is history."""
        try:
            return [self._find(location, listing, record, now, few=few)]
        except MonitorError:
            raise
        except Exception as error:  # One bad run never stops the others.
            self._warn(location.path, f"this run cannot be followed: {error!r}")
            return []

    def trust(self, location: Location, lag: float) -> None:
        """A new run was seen to advance, though its clock is `lag` seconds behind."""
        follower = self.active[location.path] = self._follower(location, None)
        follower.record.lag = lag

    def welcome_back(self, location: Location, record: str, now: float) -> None:
        """The time for which a run was out of sight is no silence."""
        with suppress(ValueError):  # Its look will tell of a record that cannot be read.
            follower = self.active[location.path] = self._follower(location, record)
            follower.tracker.forgive(now)

    def _find(self, location: Location, listing: Listing, record: str | None, now: float, *, few: bool) -> Event:
        follower = self._follower(location, record)
        if not record:
            follower.take_as_history(listing, now)
        event = follower.found(listing, now, in_full=few)
        if not record:
            training = follower.record.cursor.trainer or (event.state not in ENDED and now - listing.written < DAY)
            shown = few and sum(file.size for file in listing.event_files.values()) < SMALL_HISTORY
            if training or shown:
                follower.read_history(listing, now, self._listener.beat)
                event = follower.found(listing, now)
            self._runs.save(location.path, follower.mark(listing), encode(follower.record), now)
            follower.log.debug("taken_as_history", state=event.state, why="it was there before the watch")
        old = event.state in ENDED or now - listing.modified > DAY or bool(follower.record.unread)
        self._hold(follower, finished=event.state in ENDED, dormant=old)
        return event

    def look(self, path: str, now: float) -> None:
        """A run whose reading raises is tried again at each sweep. Its owner is told, unless the run is an old one."""
        known = self._roster.known[path]
        try:
            self._look(path, now)
        except MonitorError:
            raise
        except Exception as error:
            self._warn(path, f"this run cannot be followed: {error!r}")
            self._roster.known[path] = known._replace(signature=None)
            is_old = known.finished
            with suppress(Exception):
                is_old = now - list_run(known.location).modified > DAY
            if not is_old:
                self._troubles.tell("run_unreadable", path, repr(error), now, run=known.location.name)

    def _look(self, path: str, now: float) -> None:
        known = self._roster.known[path]
        follower = self.active.pop(path, None) or self._follower(known.location, self._runs.load(path))
        try:
            listing, events = follower.look(now, self.since(known.root))
        except OSError as error:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                self._warn(path, cause(error))
            if follower.run.heard is not None and not follower.run.ended and not follower.run.stall_told:
                self.outages.lose(known.root, path, now)
            del self._roster.known[path]  # Its record stays, for when a sweep finds it again.
            return
        problem = None if follower.run.ended else follower.reader.problem
        self.outages.read(known.root, path, follower.run.name, problem, now)
        if follower.record.live:
            self._keeper.ask(follower.run)
            events = list(map(self._keeper.promised, events))
        routed = [schedule(e, self._audience(e), follower.record.pacing, now) for e in events]
        with self._database.transaction():
            for event, names in routed:
                if traits(event.event).sent:
                    self._journal.append(event, names, now)
            record = encode(follower.record)
            if record != self._runs.load(path):
                self._runs.save(path, follower.mark(listing), record, now)
        finished = known.finished if follower.record.unread else follower.run.ended
        self._hold(follower, finished=finished, dormant=finished or now - listing.modified > DAY)
        _explain(follower, routed, now)
        self._listener.committed([event for event, _ in routed])

    def _hold(self, follower: Follower, *, finished: bool, dormant: bool) -> None:
        path, known = follower.location.path, self._roster.known
        known[path] = known[path]._replace(signature=follower.record.signature, finished=finished, dormant=dormant)
        if follower.active:
            self.active[path] = follower

    def _follower(self, location: Location, record: str | None) -> Follower:
        follower = Follower(location, self._settings, self._warn, decode(record, Record) if record else None)
        follower.is_copy = partial(self._is_copy, location.path)
        follower.is_kept, follower.kept = self._keeper.has, self._keeper.copies
        return follower

    def _is_copy(self, path: str, listing: Listing) -> bool:
        """Of two folders with one run, the one that is ahead is told of. At a tie, the one that has been told of."""
        for other, lead in twins(path, listing, self._roster.known):
            if lead > 0 or (lead == 0 and (record := self._runs.load(other)) and decode(record, Record).live):
                return True
        return False

    def since(self, root: str) -> float:
        return self._runs.since(self.roots[root]) or 0.0


def _explain(follower: Follower, routed: list[tuple[Event, list[str]]], now: float) -> None:
    """For --verbose: what became of each event, and how near the run is to one."""
    for event, names in routed:
        if traits(event.event).sent:
            waits = event.held_until and round(event.held_until - now)
            follower.log.debug("event_routed", kind=event.event, to=",".join(names) or "nobody", waits_seconds=waits)
    deadline = follower.tracker.deadline
    for name in {event.behavior.name for event, _ in routed if event.behavior} & follower.run.behaviors.keys():
        behavior = follower.run.behaviors[name]
        figures = {"step": behavior.step, "value": behavior.value, "best": behavior.best}
        stall_in = deadline and round(deadline - now)
        follower.log.debug("judged", behavior=name, **figures, trend=behavior.trend.state, stall_in_seconds=stall_in)
