"""Where runs stand now, with no monitor running."""

import os
import signal
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from msgspec import structs

from ..config import Settings
from ..results.discovery import Listing, Location
from ..tracking.events import Event
from .stored_runs import Stored, seen_state, sightings, stored_records
from .summary import Depth, RunSummary, Summarizer

RUNS_A_PROCESS = 100  # Fewer are read sooner than a process starts.
MOST_PROCESSES = 4


class Reading(NamedTuple):
    found: Event | None
    modified: float
    warnings: list[tuple[str, str]]
    summary: RunSummary | None = None


def read_runs(
    runs: list[tuple[Location, Listing]], settings: Settings, now: float, depth: Depth = "standing"
) -> Iterator[Reading]:
    read = partial(_read, settings, now, depth)
    records = stored_records({location.path: listing.marks for location, listing in runs}, settings)
    jobs = [(location, listing, records[location.path]) for location, listing in runs]
    processes = min(MOST_PROCESSES, os.cpu_count() or 1, len(runs) // RUNS_A_PROCESS)
    if processes < 2:
        yield from map(read, jobs)
        return
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(processes, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    try:
        yield from pool.map(read, jobs, chunksize=16)
    finally:
        pool.shutdown(cancel_futures=True)


def with_deaths(found: list[Event], settings: Settings) -> list[Event]:
    """No file tells of a death, but a monitor may have seen it. What `read_runs` gives knows of it already."""
    records = stored_records({event.path: () for event in found}, settings)
    states = (seen_state(e.state, e.launch, 0, sightings(records[e.path])) if e.state else None for e in found)
    return [structs.replace(e, state="died") if s == "died" else e for e, s in zip(found, states, strict=True)]


def _read(settings: Settings, now: float, depth: Depth, job: tuple[Location, Listing, list[Stored]]) -> Reading:
    location, listing, records = job
    warnings: list[tuple[str, str]] = []
    try:
        summarizer = Summarizer(location, settings, lambda path, problem: warnings.append((path, problem)), depth)
        summary = summarizer.summary(listing, records, now)
        return Reading(summary.found, listing.modified, warnings, summary)
    except Exception as error:  # One bad run never stops the others.
        return Reading(None, listing.modified, [*warnings, (location.path, f"this run cannot be read: {error!r}")])
