"""Tells of what the monitor itself cannot do, such as reading a folder, once for each cause."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ..errors import without_urls
from ..results.files import cause
from ..store import Journal, StoreError
from ..tracking.events import Event

# A cause that comes and goes, or that outlasts a restart, is told again only after this long.
REPEAT_AFTER = 86400.0

LASTS = 2.0  # A folder that is being replaced is back sooner.
LOCKED_AT_MOST = 60.0  # A virus scanner or a sync tool can keep others from a file for a while.


class Troubles:
    """Tells of the monitor's own troubles, once for each.

    Any thread may call it. A trouble is known by its cause, and by the folder, file or destination that it is in.
    """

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


class Outage(NamedTuple):
    """The PATH under which a run went out of sight, and when."""

    root: str
    since: float


class Outages:
    """Tells of runs that stay unreadable or out of sight."""

    def __init__(self, troubles: Troubles) -> None:
        self._troubles = troubles
        self._devices: dict[str, int | None] = {}  # What each PATH was on when a run in it was last read.
        self._lost: dict[str, Outage] = {}  # By the run's folder.
        self._blind_since: dict[str, float] = {}

    @property
    def pending(self) -> bool:
        return bool(self._lost)

    def read(self, root: str, path: str, name: str, problem: str | None, now: float) -> None:
        """Note that a run was looked at. `problem` is why one of its files could not be read."""
        if self._lost.pop(path, None) or root not in self._devices:
            self._devices[root] = _device(root)
        self._troubles.over("folder_lost", root)
        if problem is None:
            self._blind_since.pop(path, None)
            self._troubles.over("run_unreadable", path)
        elif abs(now - self._blind_since.setdefault(path, now)) >= LOCKED_AT_MOST:
            self._troubles.tell("run_unreadable", path, problem, now, run=name)

    def lose(self, root: str, path: str, now: float) -> None:
        """Note that a run that was training is out of sight."""
        self._lost[path] = Outage(root, now)

    def check(self, now: float) -> None:
        for path, (root, since) in list(self._lost.items()):
            if abs(now - since) >= LASTS:
                del self._lost[path]
                if problem := self._problem(root, path):
                    self._troubles.tell("folder_lost", root, problem, now)

    def _problem(self, root: str, path: str) -> str | None:
        """None if the run was only deleted or renamed, which is its owner's own doing."""
        try:
            os.listdir(root)
            if os.path.lexists(path):
                os.listdir(path)
        except NotADirectoryError:  # The run is a status file.
            return None
        except OSError as error:
            return cause(error)
        moved = self._devices.get(root) not in (None, _device(root))
        return "its drive is no longer mounted" if moved else None


def _device(folder: str) -> int | None:
    try:
        return os.stat(folder).st_dev
    except OSError:
        return None
