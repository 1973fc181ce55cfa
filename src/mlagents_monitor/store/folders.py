"""Says whether a state folder has a database, after the default one has taken over those of earlier releases."""

import os
import re
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from pathlib import Path

from ..config.settings import default_state, state_root, user_area
from .database import FILE_NAME, Database
from .records import adopt_strays

RELEASED = re.compile("[0-9a-f]{8}|shared|notes")
SPARE = re.compile("(host|run)-[0-9a-f]{8,16}")  # Of a `run` that could not use its own.


def bring_in_released_folders() -> None:
    """Let the default state take over the folders of earlier releases. To find none costs one listing."""
    if found := _folders(RELEASED):
        from .takeover import take_over

        take_over(default_state(), found)


def bring_in_spare_folders(database: Database, watches: Callable[[str], bool], destinations: Collection[str]) -> None:
    """Take over the spare state folders of earlier releases.

    Each goes to the first monitor that watches its run, and knows every destination that it still owes.
    """
    for folder in _folders(SPARE):
        from .takeover import take_spare

        take_spare(folder, database, watches, destinations)
    adopt_strays(database, watches, destinations)


def _folders(names: re.Pattern[str]) -> list[Path]:
    found = []
    for area in dict.fromkeys((state_root(), user_area())):
        with suppress(OSError):
            found += [area / name for name in sorted(os.listdir(area)) if names.fullmatch(name)]
    return [folder for folder in found if folder.name == "notes" or os.path.isfile(folder / FILE_NAME)]


def has_database(folder: Path) -> bool:
    """Say whether a state folder has a database. One that a monitor is only now making does not count."""
    if folder == default_state():
        bring_in_released_folders()
    if not (folder / FILE_NAME).is_file():
        return False
    with closing(Database(folder)) as database:
        return database.version > 0
