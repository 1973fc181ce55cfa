"""Where a user's state lies when no folder is named, and how a config is known in it."""

import getpass
import hashlib
import os
import re
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

APP = "mlagents-monitor"
# The folders that a service's definition may name: this release's, and those that earlier ones had for each config.
DEFAULT_NAME = re.compile(r"(machine-)?[0-9a-f]{8}")


def host_id() -> str:
    return hashlib.sha256(ascii(socket.gethostname()).encode()).hexdigest()[:8]


def state_root() -> Path:
    return platformdirs.user_state_path(APP, appauthor=False)


def user_area() -> Path:
    """The folder of a user's kept models and notes on trainers. Several machines may share it."""
    return _user_area(os.environ.get("XDG_STATE_HOME"), os.environ.get("WIN_PD_OVERRIDE_LOCAL_APPDATA"))


@cache  # Each ending of each run asks for it.
def _user_area(*_depends_on: str | None) -> Path:
    if sys.platform == "linux":  # The system's systemd unit can write only to its own folder.
        with suppress(KeyError, OSError):  # A container's user may have no name.
            if os.access(of_unit := Path("/var/lib", APP, getpass.getuser()), os.W_OK):
                return of_unit
    return state_root()


def default_state() -> Path:
    """The state folder of this user on this machine.

    A cluster's machines share a home folder, where SQLite's locks are not safe, so on Linux each has its own.
    A Mac's name changes with its network, and Windows keeps this area on the local disk.
    """
    if (area := user_area()) != state_root():
        return area
    return area / (f"machine-{host_id()}" if sys.platform == "linux" else "machine")


def is_default(folder: Path) -> bool:
    return folder == default_state() or (folder.parent == state_root() and bool(DEFAULT_NAME.fullmatch(folder.name)))


def models_in(state_dir: Path) -> Path:
    """Where the monitors of a state folder keep models, unless their config says otherwise."""
    return (user_area() if state_dir == default_state() else state_dir) / "best"


def config_id(owners: Sequence[Path]) -> str:
    """Name a config by its file, or by its PATHs if it has none. A wildcard counts as it is written."""
    resolved = sorted({os.path.normcase(os.path.realpath(owner)) for owner in owners})
    return hashlib.sha256(ascii(resolved).encode()).hexdigest()[:8]
