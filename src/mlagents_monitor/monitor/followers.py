"""Looks at each run with its follower, and commits what is new.

One process at a time has the claim to follow a run. Any other that watches the run reads along, stores nothing, and
shows only its progress. It takes over from the stored record when the claim is free.
"""

import os
from contextlib import suppress
from functools import partial
from typing import Protocol

from ..alerts.routing import recipients
from ..config import Settings
from ..errors import MonitorError
from ..results.discovery import Listing, Location, list_run
from ..results.files import Warn, cause
from ..store import Claims, Database, Runs, StoreError, decode, encode
from ..tracking.events import Event
from ..tracking.kinds import traits
from ..tracking.state import ENDED
from .follower import Follower, Record
from .kept_models import Keeper, adopt_kept_models
from .known_runs import KnownRuns
from .news import DAY, twins
from .publisher import Publisher
from .troubles import Outages, Troubles

SMALL_HISTORY = 16 << 20
FOLLOW = "follow "


class Listener(Protocol):
    """Hears what the monitor's loop finds and stores, and that it is getting on."""

    def found(self, events: list[Event]) -> None: ...
    def committed(self, events: list[Event]) -> None: ...
    def store_failed(self, error: StoreError) -> None: ...
    def beat(self) -> None: ...


class Followers:
    """Holds a follower for each run that this process follows, and stores what each look brings."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        known_runs: KnownRuns,
        keeper: Keeper,
        troubles: Troubles,
        publisher: Publisher,
        listener: Listener,
        warn: Warn,
    ) -> None:
        self._settings, self._database, self._known_runs, self._keeper = settings, database, known_runs, keeper
        self._troubles, self._publisher, self._listener, self._warn = troubles, publisher, listener, warn
        self._runs, self._claims = Runs(database), Claims(database)
        self.roots = {path: os.path.realpath(path) for path in settings.paths}
        self.outages = Outages(troubles)
        self.active: dict[str, Follower] = {}  # The runs that can stall or die. The others are on disk only.
        self._stored: dict[str, int] = {}  # For each of those, a hash of the stored record that it goes on from.
        self._claimed_by_others: set[str] = set()
        self._unsaved: list[tuple[str, str, str]] = []

    def find(self, location: Location, listing: Listing, record: str | None, now: float, *, few: bool) -> list[Event]:
        """Give the run's `found` event.

        If it has no record yet, what it holds is history, which `save_found` stores.
        """
        try:
            return [self._find(location, listing, record, now, few=few)]
        except MonitorError:
            raise
        except Exception as error:  # One bad run never stops the others.
            self._warn(location.path, f"this run cannot be followed: {error!r}")
            return []

    def save_found(self, now: float) -> None:
        unsaved, self._unsaved = self._unsaved, []
        if unsaved:
            with self._database.transaction():
                for path, mark, record in unsaved:
                    self._runs.add(path, mark, record, now)

    def trust(self, location: Location, lag: float) -> None:
        """Take a new run as news, since it was seen to advance, though its clock is `lag` seconds behind."""
        follower = self.active[location.path] = self._follower(location, None)
        follower.record.lag = lag

    def welcome_back(self, location: Location, record: str, now: float) -> None:
        """Take up a run that is in sight again. The time for which it was out of sight is no silence."""
        follower = self.active[location.path] = self._follower(location, record)
        follower.tracker.forgive(now)

    def due(self, now: float) -> set[str]:
        """The runs that need a look with no change to their files."""
        due = {path for path, follower in self.active.items() if follower.is_due(now)}
        if self._claimed_by_others:
            held = {claim.work for claim in self._claims.starting_with(FOLLOW) if claim.state == "held"}
            due |= {path for path in self._claimed_by_others if _work(path) not in held}
        return due

    def look(self, path: str, now: float) -> None:
        """Look at one run, and commit what is new.

        A run whose reading raises is tried again at each scan. Its owner is told, unless the run is an old one.
        """
        known = self._known_runs.known[path]
        try:
            self._look(path, now)
        except MonitorError:
            raise
        except Exception as error:
            self._warn(path, f"this run cannot be followed: {error!r}")
            self._known_runs.known[path] = known._replace(signature=None)
            is_old = known.finished
            with suppress(Exception):
                is_old = now - list_run(known.location).modified > DAY
            if not is_old:
                self._troubles.tell("run_unreadable", path, repr(error), now, run=known.location.name)
        if path not in self.active:
            self.let_go(path)

    def let_go(self, path: str) -> None:
        self.active.pop(path, None)
        self._stored.pop(path, None)
        self._claims.release(_work(path))
        if path not in self._known_runs.known:
            self._claimed_by_others.discard(path)

    def let_go_of_all(self) -> None:
        """Give up the claims on all runs, since a reload may have taken some away."""
        for claim in self._claims.starting_with(FOLLOW):
            if claim.state == "mine":
                self._claims.release(claim.work)

    def since(self, root: str) -> float:
        return self._runs.since(self.roots[root]) or 0.0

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
            self._unsaved.append((location.path, follower.mark(listing), record := encode(follower.record)))
            self._stored[location.path] = hash(record)
        old = event.state in ENDED or now - listing.modified > DAY or bool(follower.record.unread)
        self._hold(follower, finished=event.state in ENDED, dormant=old)
        return event

    def _look(self, path: str, now: float) -> None:
        known, is_mine = self._known_runs.known[path], self._claim(path, now)
        follower = self.active.pop(path, None) or self._follower(known.location, self._runs.load(path))
        try:
            listing, events = follower.look(now, self.since(known.root))
        except OSError as error:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                self._warn(path, cause(error))
            if follower.run.heard is not None and not follower.run.ended and not follower.run.stall_told:
                self.outages.lose(known.root, path, now)
            del self._known_runs.known[path]  # Its record stays, for when a scan finds it again.
            return
        self._known_runs.note_files(path, listing)
        problem = None if follower.run.ended else follower.reader.problem
        self.outages.read(known.root, path, follower.run.name, problem, now)
        if not (is_mine and self._commit(follower, listing, events, now)):
            self._claimed_by_others.add(path)
            self._stored.pop(path, None)
            self._listener.committed([event for event in events if not traits(event.event).sent])
        finished = known.finished if follower.record.unread else follower.run.ended
        self._hold(follower, finished=finished, dormant=finished or now - listing.modified > DAY)

    def _claim(self, path: str, now: float) -> bool:
        """A monitor that was given --stall-after goes first, so that the flag holds. Next comes the run's own `run`."""
        if self._claims.holds(_work(path)):
            return True
        rank = 2 * self._settings.stall_after_is_flag + (path in self._settings.names)
        if not self._claims.take(_work(path), now, rank):
            return False
        self._claimed_by_others.discard(path)
        if self._stored.get(path) != hash(self._runs.load(path)):
            self.active.pop(path, None)
        return True

    def _commit(self, follower: Follower, listing: Listing, events: list[Event], now: float) -> bool:
        """Says whether the run was still this process's."""
        path = follower.location.path
        # A resume is news only with its first summary, and by then the trainer may have rotated a model out.
        if follower.record.phase == "news" or follower.run.launch.began > self.since(self._known_runs.known[path].root):
            self._keeper.ask(follower.run)
            events = list(map(self._keeper.promised, events))
        if not events and hash(encode(follower.record)) == self._stored.get(path):
            return True
        with self._publisher.transaction(now) as post:
            if not self._claims.holds(_work(path)):
                return False
            pacing, lag = follower.record.pacing, follower.record.lag
            events = [post(event, pacing, max(event.time, listing.modified) + lag) for event in events]
            self._runs.save(path, follower.mark(listing), record := encode(follower.record), now)
        self._stored[path] = hash(record)
        self._explain(follower, events, now)
        return True

    def _hold(self, follower: Follower, *, finished: bool, dormant: bool) -> None:
        path, known = follower.location.path, self._known_runs.known
        known[path] = known[path]._replace(signature=follower.record.signature, finished=finished, dormant=dormant)
        if follower.active:
            self.active[path] = follower
        else:
            self._stored.pop(path, None)

    def _follower(self, location: Location, record: str | None) -> Follower:
        try:
            stored = decode(record, Record) if record else None
        except ValueError as error:  # Its events are found again, and the journal knows by their ids which were told.
            stored = None
            self._warn(location.path, f"what was stored of this run is damaged ({error}), so it is read again")
        follower = Follower(location, self._settings, self._warn, stored)
        follower.is_copy = partial(self._is_copy, location.path)
        follower.is_kept, follower.adopt_kept = self._keeper.has, partial(adopt_kept_models, self._keeper)
        self._stored[location.path] = hash(record)
        return follower

    def _is_copy(self, path: str, listing: Listing) -> bool:
        """Of two folders with one run, the one that is ahead is told of. At a tie, the one that has been told of."""
        for other, lead in twins(path, listing, self._known_runs.with_same_files(listing)):
            if lead > 0 or (
                lead == 0 and (record := self._runs.load(other)) and decode(record, Record).phase == "news"
            ):
                return True
        return False

    def _explain(self, follower: Follower, events: list[Event], now: float) -> None:
        """For --verbose: who gets each alert, and how near the run is to one."""
        for event in events:
            if traits(event.event).sent:
                names = recipients(event, self._publisher.destinations)
                follower.log.debug("event_routed", kind=event.event, to=",".join(names) or "nobody")
        deadline = follower.tracker.deadline
        for name in {event.behavior.name for event in events if event.behavior} & follower.run.behaviors.keys():
            behavior = follower.run.behaviors[name]
            figures = {"step": behavior.step, "value": behavior.value, "best": behavior.best}
            stall_in = deadline and round(deadline - now)
            follower.log.debug(
                "judged", behavior=name, **figures, trend=behavior.trend.state, stall_in_seconds=stall_in
            )


def _work(path: str) -> str:
    return FOLLOW + ascii(path)
