"""Lists the running monitors and the state folders in use, so that a command finds them without being told where."""

import os
import socket
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct

from ..config import Settings
from ..config.settings import is_excluded
from ..config.state_dirs import state_root
from ..errors import MonitorError
from ..results.discovery import is_out_of_bounds, locate
from ..store import Claims, Database, StoreError, has_database
from ..store.presence import host_id
from ..store.shared import shared_claims, shared_starting_with

MONITOR = "monitor "
MOST_FOLDERS = 50
KEEP_FOLDERS_FOR = 365 * 86400.0


class RunningMonitor(Struct, frozen=True):
    """A `watch` or a `run`. These fields are stored."""

    pid: int
    host: str
    since: float
    state_dir: str
    paths: tuple[str, ...]  # Resolved.
    exclude: tuple[str, ...]
    under_run: bool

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
    paths, folder = tuple(locate(path).path for path in settings.paths), str(settings.state_dir)
    monitor = RunningMonitor(
        os.getpid(), socket.gethostname(), now, folder, paths, settings.written.exclude, settings.under_run
    )

    def enter(claims: Claims) -> None:
        with claims.database.transaction():
            claims.prune(MONITOR, now + 1)
            claims.take(MONITOR + database.presence.name, now, note=monitor)

    with suppress(StoreError):
        enter(Claims(database))
    with suppress(StoreError), shared_claims().database.transaction():
        enter(shared_claims())
        shared_claims().prune("folder ", now - KEEP_FOLDERS_FOR)
        shared_claims().finish(f"folder {host_id()} {folder!a}", now, folder)
        if (kept := settings.best_folder) and kept != settings.state_dir / "best":
            shared_claims().finish(f"folder of models {host_id()} {str(kept)!a}", now, str(kept))


def unregister(database: Database) -> None:
    with suppress(MonitorError):
        shared_claims().release(MONITOR + database.presence.name)


def running_monitors(state_dir: Path | None = None) -> list[RunningMonitor]:
    """This user's, and any other that has this state folder. A `watch` comes before a `run`."""
    claims = shared_starting_with(MONITOR)
    with suppress(MonitorError, OSError):
        if state_dir and has_database(state_dir):
            with closing(Database(state_dir)) as database:
                claims += Claims(database).starting_with(MONITOR)
    found = {claim.read(RunningMonitor) for claim in claims if claim.state in ("mine", "held")}
    return sorted(found, key=lambda monitor: (monitor.under_run, monitor.since))


def watches_of(run: str) -> list[RunningMonitor]:
    """The `watch` commands on this machine that watch a run."""
    here = (monitor for monitor in running_monitors() if monitor.host == socket.gethostname())
    return [monitor for monitor in here if not monitor.under_run and monitor.name_of(run) is not None]


def state_folders(state_dir: Path) -> list[Path]:
    """Where a command looks for what monitors know. A folder that its owner chose stands alone."""
    if state_dir.parent != state_root():
        return [state_dir]
    return list(dict.fromkeys([state_dir, *sorted(state_root().glob("*")), *_newest(f"folder {host_id()} ")]))


def chosen_model_folders(state_dir: Path) -> list[Path]:
    """Where the monitors of those state folders keep models, if their configs chose a place for that."""
    return _newest(f"folder of models {host_id()} ") if state_dir.parent == state_root() else []


def _newest(kind: str) -> list[Path]:
    claims = sorted(shared_starting_with(kind), key=lambda claim: -claim.time)[:MOST_FOLDERS]
    return [Path(claim.read(str)) for claim in claims]
