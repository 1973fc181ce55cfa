"""The body of the monitor's loop. It has no thread and no clock: the daemon and the tests pass the time in."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import islice

import structlog

from ..alerts.routing import Pacing
from ..config import Destination, Settings
from ..config.settings import RESIDENT, is_excluded
from ..results.discovery import Listing, Location, list_run, locate
from ..results.files import Warn
from ..store import Claims, Database, Journal, Notes, Runs, StoreError
from ..tracking.events import FEW_RUNS, Event
from .causes import FailedRestarts
from .follower import stored_run
from .followers import FOLLOW, Followers, Listener
from .kept_models import Keeper
from .known_runs import Known, KnownRuns
from .news import DAY, FILE_TIME_LAG, Signs, decide, signs_on_arrival
from .publisher import Publisher
from .running import name_in
from .troubles import Troubles

SCAN = 10.0
SCAN_DORMANT = 60.0
SCAN_AT_LEAST = 600.0
# With many runs or folders, scans are further apart, so that their cost stays the same.
SECONDS_A_DORMANT_RUN = 0.3
SECONDS_A_FOLDER = 0.1

Place = tuple[str, str | None]  # A PATH, and a folder in it, or None for all of it.

TICK = 1.0
IDLE_TICK = 3.0  # While no run can stall or die.
SOON = 0.1
PRUNE = 3600.0
RETRY_STORE = 2.0
FORGET_RUNS_AFTER = 30 * DAY
RUNS_A_PORTION = 50


class Monitor:
    """Finds the runs, looks at those that are due, and journals their events, one step at a time."""

    def __init__(
        self,
        settings: Settings,
        destinations: list[Destination],
        database: Database,
        keeper: Keeper,
        listener: Listener,
        warn: Warn,
        after: int | None = None,
    ) -> None:
        """`after` is as for a Publisher."""
        self._settings, self._database, self._keeper, self._listener = settings, database, keeper, listener
        self._is_resident = settings.rank == RESIDENT
        self._runs, self._journal = Runs(database), Journal(database)
        self._known_runs = known_runs = KnownRuns(self._runs, warn, settings.excludes)
        self._resolved = [locate(path).path for path in settings.paths]
        self.publisher = Publisher(database, destinations, self._concerns, listener.committed, after)
        self.troubles = Troubles(self._journal, self.tell)
        self._followers = Followers(
            settings, database, known_runs, keeper, self.troubles, self.publisher, listener, warn
        )
        self._failed_restarts = FailedRestarts(database, lambda path: stored_run(self._runs, path), self.tell)
        self._timetable = Timetable()
        self._scans = Scans(known_runs, self._timetable, list(settings.paths), settings.poll)
        self._due: set[str] = set()  # To be looked at in the next step.
        self._unseen: Iterator[tuple[str, Location, Listing]] | None = None  # What the first look has yet to reach.
        self._new_roots: set[str] = set()  # The PATHs that were never watched before.
        self._found: list[Event] = []
        self._notes = Notes(database, "")  # Under the name that no destination has.
        self._excluded_before: tuple[str, ...] = ()  # The `exclude` that was in force until the first look.
        self._store_failed_at: float | None = None
        self.last_look = 0.0  # When a step last went through. Any thread may read it.

    @property
    def healthy(self) -> bool:
        return self._store_failed_at is None

    @property
    def settled(self) -> bool:
        """Whether the first look has reached every run."""
        return self._unseen is None

    @property
    def known(self) -> list[Known]:
        """The runs in sight. Any thread may ask."""
        return list(self._known_runs.known.copy().values())

    def first_look(self, now: float, in_portions: bool = False) -> None:
        """Show what is there, and tell what happened while the monitor was down.

        `in_portions` leaves all but the first runs to the next steps. That loses nothing, since news goes by the
        times inside the files, and a run that changes meanwhile is looked at at once.
        """
        if self._is_resident:
            self._excluded_before = self._notes.load("exclude", tuple[str, ...]) or ()
        with self._database.transaction():
            self._followers.let_go_of_all()
            for root, key in self._followers.roots.items():
                if self._runs.since(key) is None:
                    self._new_roots.add(root)
                    self._runs.add_root(key, now - FILE_TIME_LAG)
        self._unseen = ((root, *run) for root in self._followers.roots for run in self._known_runs.unknown(root))
        self._timetable.last = dict.fromkeys(Scans.TASKS, now)
        self.step(now)
        while not (in_portions or self.settled) and self.healthy:
            self.step(now)

    def step(self, now: float, hints: Iterable[Place] = ()) -> float:
        """Do what is due. Gives the seconds until more is, unless a hint comes first."""
        active = self._followers.active
        if self._store_failed_at is not None:
            if abs(now - self._store_failed_at) < RETRY_STORE:
                return TICK
            self._timetable.last.clear()
        try:
            self._step(now, hints)
        except StoreError as error:
            # What is in memory is ahead of what is stored. Going back to the stored cursors finds it all again.
            self._due.update(active)
            active.clear()
            if self._store_failed_at is None:
                self._listener.store_failed(error)
            self._store_failed_at = now
            return TICK
        self._store_failed_at, self.last_look = None, now
        if not self.settled or any(active[path].reader.behind for path in self._due if path in active):
            return 0
        if self._due or self._known_runs.arriving:
            return SOON
        tick = TICK if active or not self._known_runs.known or self._followers.outages.pending else IDLE_TICK
        return max(0.001, min(tick, self._settings.poll or tick) - max(0, now - self._timetable.last["tick"]))

    def tell(self, event: Event) -> None:
        """Journal and send an event that comes from no run's files. Any thread may call this. Raises StoreError."""
        with self.publisher.transaction(event.time) as post:
            post(event, Pacing(), event.time)

    def watches(self, path: str) -> bool:
        """Whether the run in this folder is one of its own, also if it is not there now. Any thread may ask."""
        if path in self._known_runs.known:
            return True
        name = name_in(path, self._resolved)
        return name is not None and not self._settings.excludes(name)

    def time_jumped(self, now: float) -> None:
        """Give trainers their full time again before a stall, since the machine slept or its clock was set."""
        self._timetable.bring_forward("scan", "seek")
        for follower in self._followers.active.values():
            follower.tracker.forgive(now)

    def _concerns(self, event: Event) -> bool:
        """The resident also passes on the troubles of a guest that are about no one run."""
        return self.watches(event.path) or (self._is_resident and not event.run)

    def _step(self, now: float, hints: Iterable[Place]) -> None:
        known_runs, followers, due, poll = self._known_runs, self._followers, self._due, self._settings.poll
        is_time, models = self._timetable.is_time, str(self._settings.best_folder)
        places = self._take(hints)
        self.publisher.catch_up(now)
        if self._unseen:
            self._see_portion(self._unseen, now)
        if is_time("tick", min(TICK, poll or TICK), now):
            due.update(followers.due(now))
        if self.settled and is_time("scan", poll or SCAN, now):
            # A look moves a run to the end of `active`, so those whose files have not changed take turns.
            due.update(self._scans.changed(now, places), islice(followers.active, RUNS_A_PORTION))
            if not self._keeper.retry():
                self.troubles.all_over("model_not_kept")
        self._seek(places, now)
        for path in sorted(due):
            if path in known_runs.known:
                followers.look(path, now)
            else:
                followers.let_go(path)  # It was renamed.
            if not (path in followers.active and followers.active[path].busy):
                due.discard(path)
            self._listener.beat()
        followers.outages.check(now)
        if self.settled and self._is_resident and is_time("restarts", TICK, now):
            self._failed_restarts.check(known_runs.known, due, now)
        while self._keeper.problems:
            model, problem = self._keeper.problems.popleft()
            self.troubles.tell("model_not_kept", model.path, f"{models}: {problem}", now, run=model.run)
        if self.settled and is_time("prune", PRUNE, now):
            self._journal.prune(now - self._settings.written.keep_journal)
            if is_time("forget", DAY, now):
                if self._is_resident:  # A guest sees only its own run, and the others may well be there.
                    self._runs.prune(list(known_runs.known), now, now - FORGET_RUNS_AFTER)
                known_runs.forget_files_of_the_gone()
                Claims(self._database).prune(FOLLOW, now - DAY)

    def _take(self, hints: Iterable[Place]) -> list[Place]:
        """Known runs that the hints point to become due. Gives the places in which there may be new ones."""
        known = self._known_runs.known
        places: list[Place] = [(arrival.root, path) for path, arrival in self._known_runs.arriving.items()]
        for root, folder in hints:
            if folder is None:  # Events were lost.
                self._timetable.bring_forward(*Scans.TASKS)
                continue
            owner = next((path for path in (folder, os.path.dirname(folder)) if path in known), None)
            self._due.update(filter(None, [owner]))
            places += [] if owner == folder else [(root, folder)]
        return places

    def _see_portion(self, unseen: Iterator[tuple[str, Location, Listing]], now: float) -> None:
        known_runs, runs = self._known_runs, list(islice(unseen, RUNS_A_PORTION))
        runs_in_all = len(known_runs.known) + len(runs)
        for root, location, listing in runs:
            known_runs.add(root, location, listing)
            was_excluded = is_excluded(location.name, self._excluded_before)
            if was_excluded:
                self._runs.forget(location.path)
            record = None if was_excluded else known_runs.stored(location, listing)
            since, in_new_path = self._followers.since(root), root in self._new_roots
            signs = (
                None if record else signs_on_arrival(listing, since, now, at_first_look=True, in_new_path=in_new_path)
            )
            if signs is None or _is_history(location, signs._replace(was_excluded=was_excluded)):
                self._found += self._followers.find(location, listing, record, now, few=runs_in_all <= FEW_RUNS)
            if (
                known_runs.known[location.path].signature != listing.signature
                or location.path in self._followers.active
            ):
                self._due.add(location.path)
            self._listener.beat()
        self._followers.save_found(now)
        if len(runs) < RUNS_A_PORTION:
            if self._is_resident:
                self._notes.save("exclude", self._settings.written.exclude)
            self._listener.found(self._found)
            self._unseen, self._found = None, []

    def _seek(self, places: list[Place], now: float) -> None:
        known_runs = self._known_runs
        waiting = set(known_runs.arriving)
        for root, place in dict.fromkeys(places):
            for location, listing in known_runs.unknown(root, place):
                waiting.discard(location.path)
                if self._admit(root, location, listing, now):
                    self._due.add(location.path)
        for vanished in waiting:
            del known_runs.arriving[vanished]

    def _admit(self, root: str, location: Location, listing: Listing, now: float) -> bool:
        """Take in a run that has turned up. Says whether it needs a look."""
        known_runs, followers = self._known_runs, self._followers
        record = known_runs.stored(location, listing)
        if not record and not known_runs.has_arrived(root, location, listing, now):
            return False
        arrival = known_runs.arriving.pop(location.path, None)
        known_runs.add(root, location, listing)
        followers.active.pop(location.path, None)  # Of a run that had this name before.
        if record:
            followers.welcome_back(location, record, now)
            return True
        signs = signs_on_arrival(listing, followers.since(root), now, at_first_look=False, in_new_path=False)
        if arrival and arrival.advances:
            signs = Signs(signs.since, now, advances=True)
            followers.trust(location, max(0.0, now - arrival.moment.written))
        if not _is_history(location, signs):
            return True
        found = followers.find(location, listing, None, now, few=False)
        followers.save_found(now)
        self._listener.committed(found)
        return False


class Timetable:
    """Remembers when each periodic task was last done, and says when it is due again."""

    def __init__(self) -> None:
        self.last: dict[str, float] = {}  # When each periodic task was last done.

    def is_time(self, task: str, every: float, now: float) -> bool:
        if task in self.last and 0 <= now - self.last[task] < every - 0.002:
            return False
        self.last[task] = now
        return True

    def bring_forward(self, *tasks: str) -> None:
        for task in tasks:
            self.last.pop(task, None)


class Scans:
    """The periodic look at all files, which finds the changes that no file event has told of."""

    TASKS = ("scan", "scan dormant", "seek")

    def __init__(self, known_runs: KnownRuns, timetable: Timetable, roots: list[str], poll: float | None) -> None:
        self._known_runs, self._timetable, self._roots, self._poll = known_runs, timetable, roots, poll

    def changed(self, now: float, places: list[Place]) -> Iterator[str]:
        """The known runs that need a look. Folders that may hold new runs are added to `places`."""
        known_runs = self._known_runs
        everything = self._is_time("scan dormant", SCAN_DORMANT, SECONDS_A_DORMANT_RUN * len(known_runs.known), now)
        if self._is_time("seek", SCAN, SECONDS_A_FOLDER * sum(known_runs.searched.values()), now):
            places += [(root, None) for root in self._roots]
        for path, known in known_runs.known.items():
            if everything or not known.dormant:
                try:
                    listing = list_run(known.location)
                except Exception:  # Its look will say what is wrong.
                    yield path
                    continue
                places += [(known.root, folder) for folder in listing.folders if not known.location.status]
                if listing.signature != known.signature:
                    yield path

    def _is_time(self, task: str, usual: float, by_size: float, now: float) -> bool:
        return self._timetable.is_time(task, self._poll or min(max(usual, by_size), SCAN_AT_LEAST), now)


def _is_history(location: Location, signs: Signs) -> bool:
    phase, reason = decide(signs)
    if phase == "history" and structlog.is_configured():
        structlog.get_logger().debug("taken_as_history", run=location.name, why=reason)
    return phase == "history"
