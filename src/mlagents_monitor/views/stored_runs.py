"""What monitors on this machine saw of a run, and its files no longer tell: a death, and models since deleted."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..config import Settings
from ..config.state_dirs import models_in
from ..errors import MonitorError
from ..results.discovery import has_left
from ..store import Database, Runs, decode, has_database
from ..tracking.state import Run, State
from ..watching.registry import model_folders


class Stored(NamedTuple):
    record: str  # Empty if there is only a folder in which its models may be kept.
    best_folder: Path | None  # Where the monitor that stored it keeps models.


class Sighting(NamedTuple):
    run: Run
    best_folder: Path | None
    lag: float = 0.0  # How many seconds the trainer's clock is behind.


class _PartOfRecord(msgspec.Struct):
    run: Run
    lag: float = 0.0


def stored_records(marks: Mapping[str, Sequence[str]], settings: Settings) -> dict[str, list[Stored]]:
    """By each run's path. A run that was renamed is known by its `marks`. An unreadable state folder adds nothing."""
    records: dict[str, list[Stored]] = {path: [] for path in marks}
    with suppress(MonitorError, OSError):
        if has_database(settings.state_dir):
            with closing(Database(settings.state_dir)) as database, database.transaction():
                usual = dict.fromkeys([settings.best_folder, models_in(settings.state_dir)])
                elsewhere = [Stored("", kept) for kept in model_folders(database) if kept not in usual]
                for path, found in records.items():
                    own = _records(Runs(database), path, marks[path])
                    found += [*elsewhere, *(Stored(record, kept) for record in own for kept in usual)]
    return records


def _records(runs: Runs, path: str, marks: Sequence[str]) -> list[str]:
    former = (old for mark in marks for old in runs.marked(mark) if has_left(old, mark))
    return runs.records(path) or next(map(runs.records, former), [])


def sightings(records: list[Stored]) -> list[Sighting]:
    found = []
    for record, best_folder in records:
        with suppress(ValueError, msgspec.ValidationError):
            part = decode(record, _PartOfRecord)
            found.append(Sighting(part.run, best_folder, part.lag))
    return found


def seen_state(state: State, launch: str, updated: float, seen: list[Sighting]) -> State:
    """A monitor's word counts if the run has written nothing since. `updated` is the time of its newest fact."""
    told = {run.state for run, *_ in seen if run.launch.id == launch and run.updated >= updated}
    if state in ("running", "stalled"):
        return "died" if "died" in told else "stalled" if "stalled" in told else state
    return state
