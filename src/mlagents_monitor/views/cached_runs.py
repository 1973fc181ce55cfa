"""Decides what of an earlier command's reading still holds for a run, so that the answer is that of a fresh reading.

A run that is over, and whose files and records are unchanged, has its summary ready. If only its event files have
grown, or what monitors know of it has changed, its follower goes on from where it was. After any other change the run
is read from its start, since a deleted model or an overwritten status file must be forgotten.
"""

import hashlib
import os
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import platformdirs
from msgspec import MsgspecError, Struct, msgpack, structs

from ..config import Settings
from ..config.state_dirs import APP
from ..results.discovery import LOGS, Listing, Location
from ..results.event_file import origin, read_facts
from ..store import Claim
from ..store.cache import Cache
from ..store.presence import host_id
from ..store.shared import shared_starting_with
from ..watching.launch_claims import run_key, signal_work
from .stored_runs import Stored
from .summary import Depth, Progress, RunSummary

T = TypeVar("T")
Stat = tuple[int, int, int, int]  # A file's inode, size, and the times at which its content and its entry changed.


class Stamps(NamedTuple):
    """What a run's reading depends on, taken before it is read."""

    key: str
    of_summary: bytes
    of_progress: bytes  # It leaves out the event files, which may grow.
    event_files: list[Stat]


class _Resumable(Struct):
    event_files: list[Stat]
    # It has not ended, and is no copy, whose models are dated by where its event file ends.
    may_grow: bool
    progress: Progress


class CachedRuns:
    def __init__(self, settings: Settings, depth: Depth, now: float) -> None:
        self._depth, self._now, self._best_folder = depth, now, settings.best_folder
        # By host, since SQLite's locks cannot be trusted in a home folder that several machines share.
        file = platformdirs.user_cache_path(APP, appauthor=False) / f"runs-{host_id()}.sqlite3"
        self._is_watched = any(file.resolve().is_relative_to(os.path.realpath(path)) for path in settings.paths)
        self._cache = Cache(file)
        self._kept = cache(lambda folder: _digest(folder and _tree(str(folder))))
        rules = settings.overrides, settings.choices, settings.stall_after
        code = _tree(str(Path(__file__).parents[1]), ".py")  # Any other build may judge differently.
        self._common = _digest((rules, code))
        self._causes: dict[str, list[Claim]] = defaultdict(list)
        for claim in shared_starting_with("launch "):
            self._causes[claim.work.split()[1]].append(claim)
        self._signals = {claim.work: claim for claim in shared_starting_with("signal ")}
        self._new: dict[str, tuple[bytes, bytes]] = {}

    def stamps(self, location: Location, listing: Listing, records: list[Stored]) -> Stamps | None:
        """None for a run that is not to be cached."""
        if self._is_watched:  # Nothing is written under a PATH.
            return None
        behaviors = {behavior for behavior, _ in (*listing.event_files, *listing.models)}
        folders = [] if location.path == location.status else sorted({"", LOGS, *behaviors})
        try:
            files = {path: stat for name in folders for path, stat in _files(os.path.join(location.path, name))}
            files |= {location.status: _stat(location.status)} if location.status else {}
            growing = [files.pop(file.path) for file in listing.event_files.values()]
        except (OSError, KeyError):
            return None
        if any(stat[2] / 1e9 > self._now for stat in files.values()):
            return None  # A model that is dated in the future counts only once that time has come.
        causes = self._causes.get(run_key(location.path)) if self._causes else None
        trainers = filter(None, (origin(name) for _, name in listing.event_files))
        signals = [self._signals.get(signal_work(trainer.host, trainer.pid)) for trainer in trainers]
        seen = [file and file[1:] for file in (listing.status, listing.timers)], listing.models, [*listing.event_files]
        of_progress = _digest((self._common, tuple(location), causes, signals, seen, files))
        known = [(record, self._kept(folder)) for record, folder in (*records, ("", self._best_folder))]
        of_summary = _digest((of_progress, listing.signature, growing, known))
        return Stamps(f"{self._depth} {location.path!a} {location.name!a}", of_summary, of_progress, growing)

    def summary(self, stamps: Stamps) -> RunSummary | None:
        if found := _decoded(self._cache.get(f"summary {stamps.key}", stamps.of_summary), RunSummary):
            found.found = structs.replace(found.found, time=self._now)
        return found

    def progress(self, stamps: Stamps) -> bytes | None:
        """Still encoded, since another process may read on from it."""
        return self._cache.get(f"progress {stamps.key}", stamps.of_progress)

    def add(self, stamps: Stamps, summary: bytes | None, progress: bytes | None) -> None:
        self._new |= {f"summary {stamps.key}": (stamps.of_summary, summary)} if summary else {}
        self._new |= {f"progress {stamps.key}": (stamps.of_progress, progress)} if progress else {}

    def close(self) -> None:
        if self._new:
            self._cache.put(self._new, self._now)
        self._cache.close()


def resumed(encoded: bytes | None, stamps: Stamps, listing: Listing) -> Progress | None:
    """The progress to read on from, if a fresh reading would have come the same way."""
    if not (before := _decoded(encoded, _Resumable)):
        return None
    record, files = before.progress.record, listing.event_files.items()
    for ((behavior, name), file), old, new in zip(files, before.event_files, stamps.event_files, strict=True):
        if old == new:
            continue
        # A file that a sync tool is filling gains old records, which belong before the models and the exit.
        tail = structs.replace(record.cursor.tails[f"{behavior}/{name}"], size=file.size)
        if not (old[0] == new[0] and old[1] < new[1] and before.may_grow and not listing.clock_offset()):
            return None
        if (added := next(read_facts(file.path, tail, lambda *_: None), None)) and added.time < record.run.updated:
            return None
    return None if record.cursor.trainer and record.cursor.trainer.is_gone() else before.progress


def encoded(
    summary: RunSummary, progress: Progress, stamps: Stamps, listing: Listing
) -> tuple[bytes | None, bytes | None]:
    """The summary and the progress, to be cached. Time alone changes the summary of a run that trains."""
    is_over = summary.state != "running" and not progress.record.cursor.trainer
    resumable = _Resumable(stamps.event_files, not (progress.record.run.ended or listing.clock_offset()), progress)
    with suppress(ValueError, OverflowError):  # Such as a name that is no Unicode.
        return msgpack.encode(summary) if is_over else None, msgpack.encode(resumable)
    return None, None


def _decoded(value: bytes | None, kind: type[T]) -> T | None:
    with suppress(MsgspecError):
        return msgpack.decode(value, type=kind) if value else None
    return None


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
