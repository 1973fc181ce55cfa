"""Says whether the process that holds a claim is still running. This is the only test of that.

A process holds a lock on a file of its own beside the database. The system lets go of it when the process ends,
however it ends, and that holds across containers and machines too.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..config.state_dirs import host_id as host_id

if TYPE_CHECKING:
    import filelock

FOLDER = "running"
LEFT_BEHIND_AFTER = 3600.0


class Presence:
    """This process, as the others that use one folder see it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / FOLDER
        self.name = f"{host_id()}-{os.getpid()}-{os.urandom(4).hex()}"
        self._lock: filelock.BaseFileLock | None = None

    def enter(self) -> None:
        """Take the lock, before the first claim. Raises OSError."""
        if self._lock is None:
            self._folder.mkdir(exist_ok=True)
            self._lock = _locked(self._folder / self.name)
            for file in self._folder.iterdir():
                with suppress(OSError):
                    is_old = (self._folder / self.name).stat().st_mtime - file.stat().st_mtime > LEFT_BEHIND_AFTER
                    if is_old and not self._is_locked(file.name):
                        file.unlink()

    def leave(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None
            with suppress(OSError):
                (self._folder / self.name).unlink()

    def is_running(self, name: str) -> bool:
        """A process that Ctrl+Z has suspended does no work, and so does not count."""
        return name == self.name or (self._is_locked(name) and not _is_suspended(name))

    def is_used_from_another_host(self) -> bool:
        names = os.listdir(self._folder) if self._folder.is_dir() else []
        return any(self._is_locked(name) for name in names if not name.startswith(host_id()))

    def _is_locked(self, name: str) -> bool:
        if not os.path.exists(file := self._folder / name):
            return False
        try:
            _locked(file).release()
        except OSError:  # It is held, or it is another user's and cannot be tried.
            return True
        return False


def _locked(file: Path) -> "filelock.BaseFileLock":
    import filelock  # Most commands find nobody running, and are quicker without it.

    lock = filelock.FileLock(file, thread_local=False)
    try:
        lock.acquire(timeout=0)
    except NotImplementedError:
        raise OSError(0, "its file system has no locks", str(file)) from None
    return lock


def _is_suspended(name: str) -> bool:
    import psutil

    host, pid, _ = name.split("-")
    with suppress(psutil.Error):
        return host == host_id() and psutil.Process(int(pid)).status() == psutil.STATUS_STOPPED
    return False
