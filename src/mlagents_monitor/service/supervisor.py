"""What `service` needs of a supervisor, and how a supervisor's own program is called."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ..errors import MonitorError

LONGEST_CALL = 60.0


class Supervisor(Protocol):
    """What `service` asks of systemd, launchd or Task Scheduler. The module of each has this shape."""

    TITLE: str
    PROGRAM: str
    ENCODING: str  # Of its file.

    def file(self) -> Path:
        """Where the service's definition is, once it is installed."""

    def definition(self, arguments: Sequence[str], search_path: str) -> str:
        """The text that makes it run this Python with these arguments, and with `search_path` as $PATH."""

    def arguments_in(self, definition: str) -> list[str]: ...

    def search_path_in(self, definition: str) -> str | None:
        """Read the $PATH from a definition. None if it sets no $PATH, as the definitions of earlier releases do not."""

    def install(self) -> None:
        """Make it take up the file, and start the monitor anew."""

    def restart(self) -> None: ...

    def remove(self) -> None:
        """Stop the monitor and forget it. The caller deletes the file."""

    def state(self) -> str:
        """Give the service's state, in the supervisor's own words."""

    def diagnostics(self) -> str:
        """Where the monitor's warnings can be read."""

    def advice(self, variables: Sequence[str]) -> list[str]:
        """What is left for the user to do, given the environment variables that the config names."""


def own_search_path() -> str:
    """This process's $PATH, for a service. Its own has no virtual environment, and may have no `python`."""
    folders = (folder for folder in os.get_exec_path() if os.path.isabs(folder) and folder.isprintable())
    return os.pathsep.join(dict.fromkeys(folder for folder in folders if not re.search('"|%.+%', folder)))


def call(*command: str) -> str:
    """Run a supervisor's program.

    Gives what it printed. Raises MonitorError, with the program's own words, if it fails.
    """
    encoding = "oem" if os.name == "nt" else "utf-8"
    try:
        done = subprocess.run(
            command, input="", capture_output=True, encoding=encoding, errors="replace", timeout=LONGEST_CALL
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MonitorError(f"{command[0]} failed: {error}") from error
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split()).rstrip(".") or f"exit {done.returncode}"
        raise MonitorError(f"`{' '.join(command)}` failed: {said}")
    return done.stdout
