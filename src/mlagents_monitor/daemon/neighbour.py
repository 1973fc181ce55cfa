"""A background monitor's task toward `run`: to be known to it, and to tell the failures that only `run` can see."""

import threading
from collections.abc import Callable
from contextlib import suppress

from msgspec import structs

from ..config import Destination, Settings
from ..results import notes
from ..store import Journal, StoreError
from ..tracking.events import Event
from ..watching.sharing import Presence, Sharing, name_in

FAILURES = "failures"
LOOK_EVERY = 3.0


def report_failure(event: Event) -> None:
    notes.write(FAILURES, event.id, event)
    notes.prune(FAILURES)


def with_digest(destination: Destination) -> Destination:
    """Monitors share out their work by kinds of event, so among them a digest counts as one."""
    kinds = (*destination.events, *["digest"] * (destination.digest is not None))
    return structs.replace(destination, events=kinds)


class Neighbour:
    def __init__(
        self, settings: Settings, destinations: list[Destination], journal: Journal, tell: Callable[[Event], None]
    ) -> None:
        self._settings, self._destinations, self._journal, self._tell = settings, destinations, journal, tell
        self._presence: Presence | None = None
        self._seen: set[str] = set()
        self.wake = threading.Event()

    def step(self, now: float) -> float:
        self._presence = self._presence or Sharing(self._settings).announce(
            [*map(with_digest, self._destinations)], now
        )
        with suppress(StoreError):  # The disk is full, of which the watching loop tells.
            if (names := notes.names(FAILURES)) != self._seen:
                for name, event in notes.read(FAILURES, "", Event).items():
                    if name not in self._seen and self._is_mine(event, self._presence):
                        self._tell(event)
                self._seen = names
        return LOOK_EVERY

    def _is_mine(self, event: Event, presence: Presence) -> bool:
        name = name_in(event.path, presence.paths)
        if name is None or self._settings.excludes(name) or event.time < presence.since:
            return False
        return all(told.id != event.id for told in self._journal.of_kind(event.event, presence.since))
