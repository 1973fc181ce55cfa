"""Which runs there are: those in sight, those still arriving, and those that were renamed."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..results.discovery import Listing, Location, has_left, locate, scan
from ..results.event_file import origin
from ..results.files import Warn
from ..store import Runs
from .news import LastWrite, advances

SETTLES = 0.3
SETTLES_AT_MOST = 5.0
JUST_LAUNCHED = 60.0


class Known(NamedTuple):
    """A run in sight, with the signature of its files at the last look."""

    location: Location
    root: str
    signature: int | None = None
    finished: bool = False
    dormant: bool = False  # It has finished, or has long been silent, so it is scanned less often.


class Arrival(NamedTuple):
    """A new run whose files may still be being copied in."""

    root: str
    signature: int
    first_seen: float
    changed: float
    moment: LastWrite = LastWrite(0.0, 0.0)  # When its event files were last written.
    marks: Sequence[str] = ()
    advances: bool = False


class KnownRuns:
    """Finds the runs under the PATHs, and holds those that are known or arriving."""

    def __init__(self, runs: Runs, warn: Warn, excludes: Callable[[str], bool] = lambda _: False) -> None:
        self._runs, self._warn, self._excludes = runs, warn, excludes
        self.known: dict[str, Known] = {}
        self.arriving: dict[str, Arrival] = {}
        self.searched: dict[str, int] = {}  # How many folders the last search of each PATH went into.
        self._by_event_file: dict[int, tuple[str, ...]] = {}

    def add(self, root: str, location: Location, listing: Listing) -> None:
        self.known[location.path] = Known(location, root)
        self.note_files(location.path, listing)

    def note_files(self, path: str, listing: Listing) -> None:
        for key in map(hash, listing.event_files):
            if path not in (holders := self._by_event_file.get(key, ())):
                self._by_event_file[key] = (*holders, path)

    def with_same_files(self, listing: Listing) -> set[str]:
        """The known runs that have had an event file of the same name as one of these."""
        return {
            path for key in listing.event_files for path in self._by_event_file.get(hash(key), ()) if path in self.known
        }

    def forget_files_of_the_gone(self) -> None:
        self._by_event_file = {
            key: paths for key, paths in self._by_event_file.items() if any(p in self.known for p in paths)
        }

    def unknown(self, root: str, folder: str | None = None) -> Iterator[tuple[Location, Listing]]:
        """The runs in `folder`, by default all of the PATH `root`, that are not yet known."""
        top = locate(root)
        inside = folder and Path(folder).is_relative_to(top.path)
        visited: set[str] = set()
        found = scan(top, folder if folder and inside else top.path, self.known, self._warn, visited)
        yield from (run for run in found if not self._excludes(run[0].name))
        if folder is None:
            self.searched[root] = sum(path not in self.known for path in visited)

    def stored(self, location: Location, listing: Listing) -> str | None:
        """Load the run's record, which it takes along if it was renamed."""
        if record := self._runs.load(location.path):
            return record
        for mark in listing.marks:
            for old in self._runs.marked(mark):
                if has_left(old, mark):
                    self._runs.move(old, location.path)
                    self.known.pop(old, None)
                    return self._runs.load(location.path)
        return None

    def has_arrived(self, root: str, location: Location, listing: Listing, now: float) -> bool:
        """Say whether a new run is ready to be read.

        A run that is being copied in is left until it is all there, or its exit could be read without max_steps.
        """
        arrival = self.arriving.get(location.path)
        if arrival is None:
            arrival = Arrival(root, listing.signature, now, now, LastWrite.of(listing), listing.marks)
        elif arrival.signature != listing.signature:
            moment = LastWrite.of(listing)
            # Only files that grow can show training. A further file can be the next one of a copy.
            trains = bool(listing.event_files) and arrival.marks == listing.marks and advances(arrival.moment, moment)
            arrival = Arrival(root, listing.signature, arrival.first_seen, now, moment, listing.marks, trains)
        self.arriving[location.path] = arrival
        sources = [origin(name) for _, name in listing.event_files]
        launched = not listing.status and any(s and abs(now - s.time) < JUST_LAUNCHED for s in sources)
        more_to_come = not sources and bool(listing.timers or listing.models)
        settled = not more_to_come and abs(now - arrival.changed) >= SETTLES
        return launched or settled or arrival.advances or abs(now - arrival.first_seen) >= SETTLES_AT_MOST
