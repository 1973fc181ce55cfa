"""What `status`, `compare` and `report` share: reading the runs under the PATHs, and writing a file."""

import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import click

from ..config import Settings, values
from ..errors import ConfigError, MonitorError
from ..reports.cache import RunsRead, read_runs
from ..reports.latest import Latest, Listed
from ..reports.output_file import replace_file
from ..reports.summary import Depth, RunSummary, active_first
from ..results.discovery import Listing, Location
from ..results.files import Warn, cause
from ..text.console import warn_once
from .runs import runs_under

MANY_RUNS = 50
OTHER_PROGRAMS = (".xlsx", ".xls", ".ods", ".pdf", ".png")  # These would not open.


def summaries(
    settings: Settings, now: float, depth: Depth, runs: list[tuple[Location, Listing]] | None = None
) -> list[RunSummary]:
    """Summarize the runs: active ones first, then the most recent. Warn of what cannot be read, or of finding none."""
    warn = warn_once()
    found = _read(runs_under(settings, warn) if runs is None else runs, settings, now, depth, warn)
    return _or_say_none(active_first(found, now), settings)


def latest_summaries(settings: Settings, now: float, count: int) -> tuple[list[RunSummary], int]:
    """Give the first of `summaries`, which are the active runs and `count` more, and the number of the others."""
    warn = warn_once()
    read = partial(_read, settings=settings, now=now, depth="standing", warn=warn)
    head, more = Latest(settings, count).of(runs_under(settings, warn), now, read)
    return _or_say_none(head, settings), more


def _read(runs: list[Listed], settings: Settings, now: float, depth: Depth, warn: Warn) -> list[RunSummary]:
    found = []
    for reading in _with_progress_bar(read_runs(runs, settings, now, depth), len(runs)):
        found += [reading.summary] if reading.summary else []
        for path, problem in reading.warnings:
            warn(path, problem)
    return found


def _or_say_none(found: list[RunSummary], settings: Settings) -> list[RunSummary]:
    if not found:
        click.echo(f"No runs in {', '.join(settings.paths)}. Is that where mlagents-learn writes?", err=True)
    return found


def summary_of(location: Location, listing: Listing, settings: Settings, now: float, depth: Depth) -> RunSummary:
    """Summarize one run, and fail if it cannot be read."""
    [reading], warn = read_runs([(location, listing)], settings, now, depth), warn_once()
    if not reading.summary:
        raise MonitorError(": ".join(reading.warnings[-1]))
    for path, problem in reading.warnings:
        warn(path, problem)
    return reading.summary


def _with_progress_bar(readings: Iterable[RunsRead], count: int) -> Iterable[RunsRead]:
    if count < MANY_RUNS or not sys.stderr.isatty():
        yield from readings
        return
    with click.progressbar(readings, count, "Reading runs", file=sys.stderr) as bar:
        yield from bar


def write(file: str, pieces: Iterable[bytes], suffixes: tuple[str, ...]) -> Path:
    """Write a command's output to a file.

    It replaces only a file of the same kind, so that a slip of the Tab key costs no trainer's YAML.
    """
    path = values.path(file, "FILE", Path.cwd())
    kind = path.suffix.lower()
    if kind in OTHER_PROGRAMS or (kind not in ("", *suffixes) and path.is_file() and path.stat().st_size):
        there = "is there already, and " if path.is_file() else ""
        raise ConfigError(f"{path} {there}is no {suffixes[0]} file, which is what this writes. Give -o another name")
    try:
        replace_file(path, pieces)
    except OSError as error:
        raise MonitorError(f"cannot write {path}: {cause(error)}. Give another file with -o") from error
    return path
