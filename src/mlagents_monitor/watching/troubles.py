"""What the monitor itself cannot do, told once for each cause."""

import threading
from collections.abc import Callable
from contextlib import suppress

from ..errors import without_urls
from ..store import Journal, StoreError
from ..tracking.events import Event

# A cause that comes and goes, or that outlasts a restart, is told again only after this long.
REPEAT_AFTER = 86400.0


class Troubles:
    """Any thread may call it. A trouble is known by its cause, and by the folder, file or destination that it is in."""

    def __init__(self, journal: Journal, tell: Callable[[Event], None]) -> None:
        self._journal, self._tell = journal, tell
        self._open: set[tuple[str, str]] = set()
        self._lock = threading.Lock()

    def tell(self, cause: str, place: str, error: str, now: float, *, run: str = "") -> None:
        # With a full disk the trouble stays untold, and the caller's next try tells it.
        with self._lock, suppress(StoreError):
            if (cause, place) in self._open:
                return
            earlier = self._journal.of_kind("trouble", since=now - REPEAT_AFTER)
            if not any((event.cause, event.path) == (cause, place) for event in earlier):
                details = without_urls(error)
                self._tell(Event("trouble", now, run, place, "", source=f"{cause} {now}", cause=cause, error=details))
            self._open.add((cause, place))

    def over(self, cause: str, place: str) -> None:
        self._open.discard((cause, place))

    def all_over(self, cause: str) -> None:
        with self._lock:
            self._open = {trouble for trouble in self._open if trouble[0] != cause}
