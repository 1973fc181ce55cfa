"""Journals this process's events, and passes on those that other processes have journaled about its runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..config import Destination
from ..delivery.routing import address, post
from ..delivery.schedule import Pacing
from ..store import Database, Journal, Notes
from ..tracking.events import Event

Post = Callable[[Event, Pacing], None]


class Publisher:
    """Any thread may use it. Its methods raise StoreError."""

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
        self._is_stored = after is not None
        self.seq = self._journal.last_seq() if after is None else after  # The last entry that it has seen to.

    def catch_up(self, now: float) -> None:
        if self._journal.last_seq() > self.seq or not self._is_stored:
            with self.transaction(now):
                pass

    @contextmanager
    def transaction(self, now: float) -> Iterator[Post]:
        """Gives a function that journals an event. The events are shown once all is stored."""
        events: list[Event] = []
        before = None
        try:
            with self._database.transaction():
                before = self.seq
                for seq, event, _ in self._journal.after(before):
                    if self._concerns(event):
                        address(self._database, seq, event, self._audience(event), now)
                        events.append(event)
                yield lambda new, pacing: events.append(post(self._database, new, self._audience(new), pacing, now))
                self.seq = max(before, self._journal.last_seq())
                if self._notes and (self.seq > before or not self._is_stored):
                    self._notes.save("published", self.seq)
        except BaseException:
            self.seq = self.seq if before is None else before
            raise
        self._is_stored = True
        self._show(events)

    def _audience(self, event: Event) -> list[Destination]:
        """A destination that is failing is not told so."""
        return [d for d in self.destinations if (event.cause, event.path) != ("destination_failing", d.name)]
