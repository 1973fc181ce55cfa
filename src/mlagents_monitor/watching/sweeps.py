"""When to list folders that no file event has pointed to. Network drives give no such events."""

from collections.abc import Iterator

from ..results.discovery import list_run
from .roster import Roster

SWEEP = 10.0
SWEEP_DORMANT = 60.0
SWEEP_AT_LEAST = 600.0
# With many runs or folders, sweeps are further apart, so that their cost stays the same.
SECONDS_A_DORMANT_RUN = 0.3
SECONDS_A_FOLDER = 0.1

Place = tuple[str, str | None]  # A PATH, and a folder in it, or None for all of it.


class Timetable:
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


class Sweeps:
    TASKS = ("sweep", "sweep dormant", "seek")

    def __init__(self, roster: Roster, timetable: Timetable, roots: list[str], poll: float | None) -> None:
        self._roster, self._timetable, self._roots, self._poll = roster, timetable, roots, poll

    def changed(self, now: float, places: list[Place]) -> Iterator[str]:
        """The known runs that need a look. Folders that may hold new runs are added to `places`."""
        roster = self._roster
        everything = self._is_time("sweep dormant", SWEEP_DORMANT, SECONDS_A_DORMANT_RUN * len(roster.known), now)
        if self._is_time("seek", SWEEP, SECONDS_A_FOLDER * sum(roster.searched.values()), now):
            places += [(root, None) for root in self._roots]
        for path, known in roster.known.items():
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
        return self._timetable.is_time(task, self._poll or min(max(usual, by_size), SWEEP_AT_LEAST), now)
