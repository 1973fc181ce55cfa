"""Opens a monitor's state folder. One `watch` for each config and any number of `run`s share it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock
import structlog

from ..config.settings import RESIDENT
from ..errors import MonitorError
from ..store import Database
from ..store.database import FILE_NAME, LONGEST_WAIT, inode_of, set_aside
from ..store.folders import bring_in_released_folders
from ..store.presence import Presence
from ..watching.registry import running_monitors


class StateFolderError(MonitorError):
    """This process cannot use the folder, though another one may do."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(f"{reason}. {advice}" if advice else reason)
        self.reason = reason


@contextmanager
def opened_state(
    folder: Path,
    config: str = "",
    *,
    as_watch: bool,
    damaged: int | None = None,
    on_damage: Callable[[], None] = lambda: None,
) -> Iterator[Database]:
    """The caller closes the database, unless a thread still uses it.

    A file that fails its check is set aside, and so is one whose inode is `damaged`. `on_damage` is then called.
    """
    aside: list[Path] = []
    watch_lock = filelock.FileLock(folder / f"lock{config}", thread_local=False)
    with ExitStack() as held:
        try:
            bring_in_released_folders()
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with filelock.FileLock(folder / "opening", timeout=LONGEST_WAIT):
                if Presence(folder).is_used_from_another_host():  # SQLite cannot share a file between machines.
                    raise StateFolderError(
                        f"a monitor on another machine is using {folder}", "Give another --state-dir"
                    )
                if as_watch:
                    held.enter_context(watch_lock.acquire(timeout=0.5))
                if damaged is not None and inode_of(folder / FILE_NAME) == damaged:
                    aside.append(_set_aside(folder / FILE_NAME))
                database = Database(folder, lambda path: aside.append(_set_aside(path)), config)
                for file in aside:
                    database.salvage(file)
                    on_damage()
                database.enter()
        except filelock.Timeout:
            others = [m for m in running_monitors(folder) if m.rank == RESIDENT and m.config == config]
            who = f" (pid {others[0].pid} on {others[0].host})" if others else ""
            raise StateFolderError(
                f"another monitor{who} is using {folder}{' with the same config or PATHs' * bool(config)}",
                "Follow it with `mlagents-monitor log -f`, or give another --state-dir",
            ) from None
        except (OSError, NotImplementedError) as error:
            reason = getattr(error, "strerror", None) or "its file system has no locks"
            raise StateFolderError(f"cannot write to {folder}: {reason}", "Give another --state-dir") from error
        except MonitorError as error:
            raise StateFolderError(str(error)) from error
        yield database


def _set_aside(path: Path) -> Path:
    name = set_aside(path)
    structlog.get_logger().error(
        "database_corrupt",
        problem=f"the state database is corrupt, and was set aside as {name}. Watching goes on with a new one",
        path=str(path),
    )
    return path.with_name(name)
