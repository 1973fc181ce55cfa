"""Reads runs for a command that looks once, from the cache where it can, and needs no running monitor."""

import os
import signal
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from msgspec import structs

from ..config import Settings
from ..results.discovery import Listing, Location
from ..tracking.events import Event
from .cached_runs import CachedRuns
from .stored_runs import Stored, seen_state, sightings, stored_records
from .summary import Depth, RunSummary, Summarizer

RUNS_A_PROCESS = 100  # Fewer are read sooner than a process starts.
MOST_PROCESSES = 4


class Reading(NamedTuple):
    found: Event | None
    modified: float
    warnings: list[tuple[str, str]]
    summary: RunSummary | None = None
    may_be_cached: bool = False


class _Job(NamedTuple):
    location: Location
    listing: Listing
    records: list[Stored]


def read_runs(
    runs: list[tuple[Location, Listing]], settings: Settings, now: float, depth: Depth = "standing"
) -> Iterator[Reading]:
    records = stored_records({location.path: listing.marks for location, listing in runs}, settings)
    with closing(CachedRuns(settings, depth, now)) as cached:
        ready: dict[str, Reading] = {}
        jobs: list[_Job] = []
        stamps = {location.path: cached.stamp(location, listing, records[location.path]) for location, listing in runs}
        for location, listing in runs:
            if (stamp := stamps[location.path]) and (summary := cached.summary(stamp)):
                ready[location.path] = Reading(summary.found, listing.modified, [], summary)
            else:
                jobs.append(_Job(location, listing, records[location.path]))
        with closing(_in_parallel(partial(_read, settings, now, depth), jobs)) as results:
            for location, _ in runs:
                reading = ready.get(location.path) or next(results)
                if reading.may_be_cached and reading.summary and (stamp := stamps[location.path]):
                    cached.add(stamp, reading.summary)
                yield reading


def with_deaths(found: list[Event], settings: Settings) -> list[Event]:
    """No file tells of a death, but a monitor may have seen it. What `read_runs` gives knows of it already."""
    records = stored_records({event.path: () for event in found}, settings)
    states = (seen_state(e.state, e.launch, 0, sightings(records[e.path])) if e.state else None for e in found)
    return [structs.replace(e, state="died") if s == "died" else e for e, s in zip(found, states, strict=True)]


def _in_parallel(read: Callable[[_Job], Reading], jobs: list[_Job]) -> Generator[Reading, None, None]:
    processes = min(MOST_PROCESSES, os.cpu_count() or 1, len(jobs) // RUNS_A_PROCESS)
    if processes < 2:
        yield from map(read, jobs)
        return
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(processes, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    try:
        yield from pool.map(read, jobs, chunksize=16)
    finally:
        pool.shutdown(cancel_futures=True)


def _read(settings: Settings, now: float, depth: Depth, job: _Job) -> Reading:
    location, listing, records = job
    warnings: list[tuple[str, str]] = []
    try:
        summarizer = Summarizer(location, settings, lambda *warning: warnings.append(warning), depth)
        summary = summarizer.summary(listing, records, now)
    except Exception as error:  # One bad run never stops the others.
        warnings.append((location.path, f"this run cannot be read: {error!r}"))
        return Reading(None, listing.modified, warnings)
    # Time alone changes the summary of a run that trains. What is wrong with a run's files is said each time.
    is_over = summary.state != "running" and not summarizer.progress.record.cursor.trainer
    return Reading(summary.found, listing.modified, warnings, summary, is_over and not warnings)
