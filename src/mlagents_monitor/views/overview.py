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
from .cached_runs import CachedRuns, Stamps, encoded, resumed
from .stored_runs import Stored, seen_state, sightings, stored_records
from .summary import Depth, RunSummary, Summarizer

RUNS_A_PROCESS = 100  # Fewer are read sooner than a process starts.
MOST_PROCESSES = 4


class Reading(NamedTuple):
    found: Event | None
    modified: float
    warnings: list[tuple[str, str]]
    summary: RunSummary | None = None


class _Job(NamedTuple):
    location: Location
    listing: Listing
    records: list[Stored]
    stamps: Stamps | None
    progress: bytes | None


_Result = tuple[Reading, bytes | None, bytes | None]  # With the summary and the progress that are to be cached.


def read_runs(
    runs: list[tuple[Location, Listing]], settings: Settings, now: float, depth: Depth = "standing"
) -> Iterator[Reading]:
    records = stored_records({location.path: listing.marks for location, listing in runs}, settings)
    with closing(CachedRuns(settings, depth, now)) as cached:
        ready: dict[str, Reading] = {}
        jobs: dict[str, _Job] = {}
        for location, listing in runs:
            path = location.path
            stamps = cached.stamps(location, listing, records[path])
            if stamps and (summary := cached.summary(stamps)):
                ready[path] = Reading(summary.found, listing.modified, [], summary)
            else:
                jobs[path] = _Job(location, listing, records[path], stamps, stamps and cached.progress(stamps))
        with closing(_in_parallel(partial(_read, settings, now, depth), list(jobs.values()))) as results:
            for location, _ in runs:
                if job := jobs.get(location.path):
                    ready[location.path], *to_cache = next(results)
                    if job.stamps:
                        cached.add(job.stamps, *to_cache)
                yield ready[location.path]


def with_deaths(found: list[Event], settings: Settings) -> list[Event]:
    """No file tells of a death, but a monitor may have seen it. What `read_runs` gives knows of it already."""
    records = stored_records({event.path: () for event in found}, settings)
    states = (seen_state(e.state, e.launch, 0, sightings(records[e.path])) if e.state else None for e in found)
    return [structs.replace(e, state="died") if s == "died" else e for e, s in zip(found, states, strict=True)]


def _in_parallel(read: Callable[[_Job], _Result], jobs: list[_Job]) -> Generator[_Result, None, None]:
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


def _read(settings: Settings, now: float, depth: Depth, job: _Job) -> _Result:
    location, listing, records, stamps, before = job
    warnings: list[tuple[str, str]] = []
    try:
        progress = stamps and resumed(before, stamps, listing)
        summarizer = Summarizer(location, settings, lambda *warning: warnings.append(warning), depth, progress)
        summary = summarizer.summary(listing, records, now)
    except Exception as error:  # One bad run never stops the others.
        warnings.append((location.path, f"this run cannot be read: {error!r}"))
        return Reading(None, listing.modified, warnings), None, None
    reading = Reading(summary.found, listing.modified, warnings, summary)
    if warnings or not stamps:  # What is wrong with a run's files is said each time, and so it is read each time.
        return reading, None, None
    return reading, *encoded(summary, summarizer.progress, stamps, listing)
