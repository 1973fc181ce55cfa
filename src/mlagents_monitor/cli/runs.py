"""The runs under the PATHs, for the commands that look once."""

import os

from ..config import Settings
from ..errors import ConfigError
from ..results.discovery import Listing, Location, locate, scan
from ..results.files import Warn


def runs_under(settings: Settings, warn: Warn) -> list[tuple[Location, Listing]]:
    missing = [path for path in settings.paths if not os.path.exists(path)]
    if len(missing) == len(settings.paths):
        raise ConfigError(f"{missing[0]} does not exist. Give the trainer's results folder as PATH")
    runs: dict[str, tuple[Location, Listing]] = {}
    for path in settings.paths:
        if path in missing:
            warn(path, "it does not exist")
        root = locate(path)
        runs |= {location.path: (location, listing) for location, listing in scan(root, root.path, runs, warn)}
    return list(runs.values())
