"""Journals this process's events, and passes on those that other processes have journaled about its runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..alerts.routing import Pacing, address, post
from ..config import Destination
from ..store import Database, Journal, Notes
from ..tracking.events import Event
from .news import FILE_TIME_LAG
from .sweep_quiet import SweepQuiet

# The third is the latest time at which the event can have happened, by this machine's clock.
Post = Callable[[Event, Pacing, float], Event]


class Publisher:
    """Journals events, and shows them once they are stored. Any thread may use it. Its methods raise StoreError."""

    def __init__(
        self,
        database: Database,
        destinations: list[Destination],
        concerns: Callable[[Event], bool],
        show: Callable[[list[Event]], None],
        after: int | None,
    ) -> None:
        """It begins `after` this number in the journal. With None it goes on from where the last `watch` stopped."""
        self._database, self.destinations, self._concerns, self._show = database, destinations, concerns, show
        self._journal, self._notes = Journal(database), Notes(database, "") if after is None else None
        after = self._notes.load("published", int) if self._notes else after
        self._is_stored = False
        self._added: dict[str, float] = {}  # By name, when a `watch` first had each destination.
        self.seq = self._journal.last_seq() if after is None else after  # The last entry that it has seen to.

    def catch_up(self, now: float) -> None:
        if self._journal.last_seq() > self.seq or not self._is_stored:
            with self.transaction(now):
                pass

    @contextmanager
    def transaction(self, now: float) -> Iterator[Post]:
        """Gives a function that journals an event and returns it as it is shown, which is done once all is stored."""
        events: list[Event] = []
        before, quiet = None, SweepQuiet(self._journal)

        def post_new(new: Event, pacing: Pacing, time: float) -> Event:
            events.append(post(self._database, quiet.marked(new), self._audience(new, time, now), pacing, now))
            return events[-1]

        try:
            with self._database.transaction():
                before = self.seq
                if self._notes and not self._is_stored:
                    self._note_new_destinations(self._notes, now)
                for seq, event, _ in self._journal.after(before):
                    if self._concerns(event):
                        address(self._database, seq, event, self._audience(event, self._journal.noted(seq), now), now)
                        events.append(event)
                yield post_new
                self.seq = max(before, self._journal.last_seq())
                if self._notes and (self.seq > before or not self._is_stored):
                    self._notes.save("published", self.seq)
        except BaseException:
            self.seq = self.seq if before is None else before
            raise
        self._is_stored = True
        self._show(events)

    def _note_new_destinations(self, notes: Notes, now: float) -> None:
        """A destination is new if the `watch` before this one did not have it."""
        known = notes.load("destinations", dict[str, float])
        self._added = {
            d.name: 0.0 if known is None else known.get(d.name, known.get(d.former_name or "", now - FILE_TIME_LAG))
            for d in self.destinations
        }
        notes.save("destinations", self._added)

    def _audience(self, event: Event, time: float, now: float) -> list[Destination]:
        """A destination hears neither that it is failing, nor of what happened before it was added."""
        in_time = (d for d in self.destinations if not time < self._added.get(d.name, 0.0) <= now)
        return [d for d in in_time if (event.cause, event.path) != ("destination_failing", d.name)]
