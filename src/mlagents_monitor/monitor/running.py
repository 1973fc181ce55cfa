"""Says which monitors are running, and where they keep models, so that a command finds them without being told."""

import os
import socket
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct

from ..config import Settings
from ..config.settings import config_id, default_state, host_id, is_excluded
from ..errors import MonitorError
from ..results.discovery import is_out_of_bounds, locate
from ..store import Claims, Database, StoreError, has_database
from ..store.claims import EVERY_CONFIG
from ..store.records import carry_on

MONITOR = "monitor "
MODELS = "folder of models "
MOST_FOLDERS = 50
KEEP_FOLDERS_FOR = 365 * 86400.0


class RunningMonitor(Struct, frozen=True):
    """A `watch` or a `run`. These fields are stored."""

    pid: int
    host: str
    since: float
    config: str  # The id of its config.
    paths: tuple[str, ...]  # Resolved.
    exclude: tuple[str, ...]
    rank: int

    def name_of(self, run: str) -> str | None:
        """Its name for the run in this folder, or None if it does not watch that."""
        name = name_in(run, self.paths)
        return None if name is None or is_excluded(name, self.exclude) else name

    def watches_part_of(self, path: str) -> bool:
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(own) or Path(own).is_relative_to(real) for own in self.paths)


def name_in(run: str, paths: Iterable[str]) -> str | None:
    """The name that a monitor of these resolved paths gives a run. None if it would never find the run."""
    folder = Path(run)
    for path in map(Path, paths):
        if folder.is_relative_to(path) and not is_out_of_bounds(str(path), str(folder)):
            return folder.name if folder == path else folder.relative_to(path).as_posix()
    return None


def register(settings: Settings, database: Database, now: float) -> None:
    """Say that this monitor runs, until its process ends. One that cannot say so works all the same."""
    paths = tuple(locate(path).path for path in settings.paths)
    monitor = RunningMonitor(
        os.getpid(), socket.gethostname(), now, settings.config_id, paths, settings.written.exclude, settings.rank
    )

    claims = Claims(database, EVERY_CONFIG)
    with suppress(StoreError), database.transaction():
        claims.prune(MONITOR, now + 1)
        claims.take(MONITOR + database.presence.name, now, note=monitor)
        claims.prune(MODELS, now - KEEP_FOLDERS_FOR)
        if kept := settings.best_folder:
            claims.finish(f"{MODELS}{host_id()} {str(kept)!a}", now, str(kept))


def take_up_config(settings: Settings, database: Database) -> None:
    """Turn the database to this config. A new one carries on from a watch of the same PATHs that had no config."""
    earlier, database.config = [database.config], settings.config_id
    if settings.file and settings.config_id:
        given = [Path(path) for path in settings.given]
        earlier += [config_id(given), *(config_id([path]) for path in given)]
        in_use = {monitor.config for monitor in _monitors(database) if monitor.pid != os.getpid()}
        carry_on(database, [config for config in earlier if config not in in_use])


def running_monitors(state_dir: Path | None = None) -> list[RunningMonitor]:
    """Those that use this state folder, or the default one. The highest rank comes first."""
    state_dir = state_dir or default_state()
    with suppress(MonitorError, OSError):
        if has_database(state_dir):
            with closing(Database(state_dir)) as database:
                return _monitors(database)
    return []


def _monitors(database: Database) -> list[RunningMonitor]:
    claims = Claims(database, EVERY_CONFIG).starting_with(MONITOR)
    found = {claim.read(RunningMonitor) for claim in claims if claim.state in ("mine", "held")}
    return sorted(found, key=lambda monitor: (-monitor.rank, monitor.since))


def ranked_above(settings: Settings, run: str) -> list[RunningMonitor]:
    """The monitors on this machine that watch a run, and go before one with these settings."""
    here = (monitor for monitor in running_monitors(settings.state_dir) if monitor.host == socket.gethostname())
    return [monitor for monitor in here if monitor.rank > settings.rank and monitor.name_of(run) is not None]


def model_folders(database: Database) -> list[Path]:
    """Where monitors have kept models, the newest first."""
    claims = sorted(Claims(database, EVERY_CONFIG).starting_with(MODELS), key=lambda claim: -claim.time)
    return [Path(claim.read(str)) for claim in claims[:MOST_FOLDERS]]
