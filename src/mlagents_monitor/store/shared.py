"""Opens the claims that all of one user's processes share, whatever state folder each of them has.

They say which monitors run, how a launch under `run` ended, and which signals, actions and alerts have been seen to.
"""

import os
import threading
from contextlib import suppress
from pathlib import Path

from ..config.state_dirs import shared_folder
from ..errors import MonitorError
from .claims import Claim, Claims
from .database import FILE_NAME, Database, StoreError, set_aside

# By pid, since a connection must not be used after a fork. By inode, since another process may replace a damaged file.
_opened: dict[tuple[int, Path, int | None], Claims] = {}
_lock = threading.Lock()


def shared_claims() -> Claims:
    """Raises StoreError if the user's state area is full or cannot be written."""
    folder = shared_folder()
    with _lock:
        if not (claims := _opened.get(_key(folder))):
            try:
                folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                claims = Claims(Database(folder, set_aside, between_hosts=True))
            except (OSError, MonitorError) as error:
                raise StoreError(f"cannot write to {folder}: {getattr(error, 'strerror', error)}") from error
            _opened[_key(folder)] = claims
        return claims


def _key(folder: Path) -> tuple[int, Path, int | None]:
    with suppress(OSError):
        return os.getpid(), folder, os.stat(folder / FILE_NAME).st_ino
    return os.getpid(), folder, None


def shared_starting_with(prefix: str) -> list[Claim]:
    """For a reader, which makes no file, and only knows less if they cannot be read."""
    if os.path.exists(shared_folder() / FILE_NAME):
        with suppress(MonitorError):
            return shared_claims().starting_with(prefix)
    return []
