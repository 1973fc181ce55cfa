"""Reads many runs into summaries, in parallel, and reuses the summary of a run that has not changed.

A summary is stamped with all that it was made from: the run's files, what monitors know of it, its own kept models,
the config's rules and the program's build. After a change to any of them, the run is read from its start.
"""

import hashlib
import os
import signal
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import platformdirs
from msgspec import MsgspecError, Struct, msgpack, structs

from ..config import Settings
from ..config.settings import APP
from ..monitor.kept_models import Keeper, KeptModels
from ..monitor.launch_claims import run_key, signal_work
from ..results.discovery import LOGS, Listing, Location
from ..results.event_file import origin
from ..store import Claim
from ..store.cache import Cache
from ..store.database import host_id
from ..store.trainer_notes import trainer_notes
from ..tracking.events import Event
from .best_model import Stored, stored_records
from .summary import Depth, RunSummary, Summarizer

Stat = tuple[int, int, int, int]  # A file's inode, size, and the times at which its content and its entry changed.
Held = dict[str, tuple[Summarizer, dict[tuple[str, str], None]]]  # By path, with the warnings that each has given.

RUNS_A_PROCESS = 100  # Fewer are read sooner than a process starts.
MOST_PROCESSES = 4


class RunsRead(NamedTuple):
    found: Event | None
    modified: float
    warnings: list[tuple[str, str]]
    summary: RunSummary | None = None
    may_be_cached: bool = False


def read_runs(
    runs: list[tuple[Location, Listing]],
    settings: Settings,
    now: float,
    depth: Depth = "standing",
    held: Held | None = None,
) -> Iterator[RunsRead]:
    """Summarize the listed runs, from the cache where it still holds.

    A caller that will ask again gives `held`. A run that had to be read is noted there, and is read on the next time.
    """
    records = stored_records({location.path: listing.marks for location, listing in runs}, settings)
    with closing(CachedRuns(settings, depth, now)) as cached:
        ready: dict[str, RunsRead] = {}
        jobs: list[_Job] = []
        unheld = (run for run in runs if run[0].path not in (held or ()))
        stamps = {run[0].path: cached.stamp(*run, records[run[0].path]) for run in unheld}
        for location, listing in runs:
            if (stamp := stamps.get(location.path)) and (summary := cached.summary(stamp)):
                ready[location.path] = RunsRead(summary.found, listing.modified, [], summary)
            else:
                jobs.append(_Job(location, listing, records[location.path]))
        read = partial(_read, settings, now, depth, held)
        with closing(_in_parallel(read, jobs, MOST_PROCESSES if held is None else 1)) as results:
            for location, _ in runs:
                reading = ready.get(location.path) or next(results)
                if reading.may_be_cached and reading.summary and (stamp := stamps.get(location.path)):
                    cached.add(stamp, reading.summary)
                yield reading


class _Shelf:
    """A folder of kept models, as it was before any run was read."""

    def __init__(self, folder: Path) -> None:
        self._by_run: dict[Path, list[tuple[str, Stat]]] = defaultdict(list)
        for path, stat in _tree(str(folder)):
            self._by_run[Path(path).parents[1]].append((path, stat))
        self._keeper, self._described = Keeper(folder, 0, lambda *_: None), KeptModels(folder)

    def files_of(self, run: RunSummary) -> list[list[tuple[str, Stat]] | None]:
        """List the files in the folders that a run's records name, and in those with a model that may be its own."""
        places = [self._keeper.place(lineage, "") for lineage in run.lineages]
        places += [kept.folder for b in run.behaviors for kept in self._described.begun_at(run.began, b.standing.name)]
        return [self._by_run.get(folder) for folder in sorted({place.parent for place in places if place})]


class Stamp(NamedTuple):
    """What a run's reading depends on, taken before it is read."""

    key: str
    of_run: bytes
    shelves: list[_Shelf]  # Which of their models are the run's is known only from its summary.

    def of_kept_models(self, summary: RunSummary) -> bytes:
        return _digest([shelf.files_of(summary) for shelf in self.shelves])


class _Entry(Struct):
    summary: RunSummary
    of_kept_models: bytes


class CachedRuns:
    """The summaries of runs that were read before."""

    def __init__(self, settings: Settings, depth: Depth, now: float) -> None:
        self._depth, self._now, self._best_folder = depth, now, settings.best_folder
        # By host, since SQLite's locks cannot be trusted in a home folder that several machines share.
        file = platformdirs.user_cache_path(APP, appauthor=False) / f"runs-{host_id()}.sqlite3"
        self._is_watched = any(file.resolve().is_relative_to(os.path.realpath(path)) for path in settings.paths)
        self._cache = Cache(file)
        self._shelf = cache(_Shelf)
        rules = settings.written, settings.stall_after
        code = _tree(str(Path(__file__).parents[1]), ".py")  # Any other build may judge differently.
        self._common = _digest((rules, code))
        self._causes: dict[str, list[Claim]] = defaultdict(list)
        for claim in trainer_notes().starting_with("launch "):
            self._causes[claim.work.split()[1]].append(claim)
        self._signals = {claim.work: claim for claim in trainer_notes().starting_with("signal ")}
        self._new: dict[str, tuple[bytes, bytes]] = {}

    def stamp(self, location: Location, listing: Listing, records: list[Stored]) -> Stamp | None:
        """Note how a run's sources are now. Gives None for a run that is not to be cached."""
        if self._is_watched:  # Nothing is written under a PATH.
            return None
        behaviors = {behavior for behavior, _ in (*listing.event_files, *listing.models)}
        folders = [] if location.path == location.status else sorted({"", LOGS, *behaviors})
        try:
            files = {path: stat for name in folders for path, stat in _files(os.path.join(location.path, name))}
            files |= {location.status: _stat(location.status)} if location.status else {}
            event_files = [files.pop(file.path) for file in listing.event_files.values()]
        except (OSError, KeyError):
            return None
        if any(stat[2] / 1e9 > self._now for stat in files.values()):
            return None  # A model that is dated in the future counts only once that time has come.
        causes = self._causes.get(run_key(location.path)) if self._causes else None
        trainers = filter(None, (origin(name) for _, name in listing.event_files))
        signals = [self._signals.get(signal_work(trainer.host, trainer.pid)) for trainer in trainers]
        seen = [file and file[1:] for file in (listing.status, listing.timers)], listing.models, [*listing.event_files]
        of_run = self._common, tuple(location), causes, signals, seen, files, listing.signature, event_files, records
        shelves = [self._shelf(folder) for folder in (*(r.best_folder for r in records), self._best_folder) if folder]
        return Stamp(
            f"{self._depth} {location.path!a} {location.name!a}", _digest((of_run, self._best_folder)), shelves
        )

    def summary(self, stamp: Stamp) -> RunSummary | None:
        """Give the cached summary, if it still holds."""
        with suppress(MsgspecError):
            entry = msgpack.decode(self._cache.get(stamp.key, stamp.of_run) or b"", type=_Entry)
            if entry.of_kept_models == stamp.of_kept_models(entry.summary):
                return structs.replace(entry.summary, found=structs.replace(entry.summary.found, time=self._now))
        return None

    def add(self, stamp: Stamp, summary: RunSummary) -> None:
        with suppress(ValueError, OverflowError):  # Such as a name that is no Unicode.
            self._new[stamp.key] = stamp.of_run, msgpack.encode(_Entry(summary, stamp.of_kept_models(summary)))

    def close(self) -> None:
        if self._new:
            self._cache.put(self._new, self._now)
        self._cache.close()


def _stat(path: str) -> Stat:
    stat = os.stat(path)  # On Windows, a folder's own listing lags behind a file that is open.
    return stat.st_ino % 2**63, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _files(folder: str) -> list[tuple[str, Stat]]:
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        return [(entry.path, _stat(entry.path)) for entry in entries if entry.is_file()]
    return []


def _tree(top: str, suffix: str = "") -> list[tuple[str, Stat]]:
    found = []
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        for path in (os.path.join(folder, name) for name in names if name.endswith(suffix)):
            with suppress(OSError):
                found.append((path, _stat(path)))
    return found


def _digest(value: object) -> bytes:
    return hashlib.blake2b(ascii(value).encode(), digest_size=16).digest()


class _Job(NamedTuple):
    location: Location
    listing: Listing
    records: list[Stored]


def _in_parallel(read: Callable[[_Job], RunsRead], jobs: list[_Job], most: int) -> Generator[RunsRead, None, None]:
    processes = min(most, os.cpu_count() or 1, len(jobs) // RUNS_A_PROCESS)
    if processes < 2:
        yield from map(read, jobs)
        return
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(processes, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    try:
        yield from pool.map(read, jobs, chunksize=16)
    finally:
        pool.shutdown(cancel_futures=True)


def _read(settings: Settings, now: float, depth: Depth, held: Held | None, job: _Job) -> RunsRead:
    location, listing, records = job
    summarizer, warnings = (held or {}).pop(location.path, (None, {}))
    try:
        trainer = summarizer.record.cursor.trainer if summarizer else None
        if not summarizer or (trainer and trainer.is_gone()):  # It looks for a process only at a new event file.
            summarizer = Summarizer(
                location, settings, lambda path, problem: warnings.setdefault((path, problem)), depth
            )
        summary = summarizer.summary(listing, records, now)
    except Exception as error:  # One bad run never stops the others.
        return RunsRead(None, listing.modified, [*warnings, (location.path, f"this run cannot be read: {error!r}")])
    if held is not None:
        held[location.path] = summarizer, warnings
    # Time alone changes the summary of a run that trains. What is wrong with a run's files is said each time.
    is_over = summary.state != "running" and not summarizer.record.cursor.trainer
    return RunsRead(summary.found, listing.modified, [*warnings], summary, is_over and not warnings)
