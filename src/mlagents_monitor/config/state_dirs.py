"""Which state folder is used when none is named: each config file has one, and with no config each set of PATHs."""

import getpass
import hashlib
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

APP = "mlagents-monitor"
DATABASE = "state.sqlite3"
# An empty file in a state folder that a config has taken over. Its name ends in that config's own id.
BOUND = "config-"


def state_root() -> Path:
    return platformdirs.user_state_path(APP, appauthor=False)


def shared_folder() -> Path:
    """Where all of this user's processes meet. The system's systemd unit can write only to its own state folder."""
    return _shared_folder(os.environ.get("XDG_STATE_HOME"), os.environ.get("WIN_PD_OVERRIDE_LOCAL_APPDATA"))


@cache  # Each ending of each run asks for it.
def _shared_folder(*_depends_on: str | None) -> Path:
    if sys.platform == "linux":
        with suppress(KeyError, OSError):  # A container's user may have no name.
            if os.access(of_unit := Path("/var/lib", APP, getpass.getuser()), os.W_OK):
                return of_unit / "shared"
    return state_root() / "shared"


def has_files_of_0_2() -> bool:
    """Whether release 0.2.0 has left notes or spare state folders."""
    notes = (state_root() / "notes", shared_folder().with_name("notes"))
    return any(map(os.path.isdir, notes)) or any(state_root().glob("run-*"))


def state_of(owners: Sequence[Path]) -> Path:
    """A wildcard counts as it is written, so the folder stays the same when more comes to match it."""
    resolved = sorted({os.path.normcase(os.path.realpath(owner)) for owner in owners})
    return state_root() / hashlib.sha256(ascii(resolved).encode()).hexdigest()[:8]


def state_of_config(file: Path, paths: Sequence[Path]) -> Path:
    """A config that has no state yet carries on with that of a watch of the same PATHs, which had no config."""
    own = state_of([file])
    if os.path.exists(own / DATABASE):
        return own
    for mark in state_root().glob(f"*/{BOUND}{own.name}"):
        return mark.parent
    for earlier in (state_of(paths), *(state_of([path]) for path in paths)):
        if os.path.exists(earlier / DATABASE) and not any(earlier.glob(f"{BOUND}*")):
            return earlier
    return own


def bind(folder: Path, file: Path) -> None:
    """A config with no state of its own keeps `folder`, whatever its paths are changed to. Raises OSError."""
    own = state_of([file])
    is_free = folder.parent == own.parent and folder != own and not any(folder.glob(f"{BOUND}*"))
    if is_free and state_of_config(file, ()) == own and not os.path.exists(own / DATABASE):
        (folder / f"{BOUND}{own.name}").touch()
