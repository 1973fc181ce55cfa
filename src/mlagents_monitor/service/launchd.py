"""macOS: an agent of the user's own, as `man launchd.plist` and `man launchctl` describe it."""

import os
import plistlib
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from xml.parsers.expat import ExpatError

from ..errors import MonitorError
from . import NAME
from .diagnostics import default_file
from .supervisor import call

TITLE = "launchd"
PROGRAM = "launchctl"
ENCODING = "utf-8"
LONGEST_BOOTOUT = 15.0


def file() -> Path:
    return Path.home() / "Library/LaunchAgents" / f"{NAME}.plist"


def definition(arguments: Sequence[str], search_path: str) -> str:
    agent = {
        "Label": NAME,
        # launchd's own StandardErrorPath would grow for ever.
        "ProgramArguments": [sys.executable, *arguments, "--log-file", str(default_file())],
        "EnvironmentVariables": {"PATH": search_path},
        # With any other type, launchd throttles the monitor and a training that an action starts.
        "ProcessType": "Interactive",
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ThrottleInterval": 30,
        "ExitTimeOut": 10,
        # Otherwise a training that an action has started is killed along with the monitor.
        "AbandonProcessGroup": True,
        "Umask": 0o077,
    }
    return plistlib.dumps(agent).decode()


def arguments_in(definition: str) -> list[str]:
    with suppress(ValueError, ExpatError, KeyError, TypeError):
        return list(plistlib.loads(definition.encode())["ProgramArguments"][1:])
    return []


def search_path_in(definition: str) -> str | None:
    with suppress(ValueError, ExpatError, KeyError, TypeError):
        return str(plistlib.loads(definition.encode())["EnvironmentVariables"]["PATH"])
    return None


def install() -> None:
    """Load the agent anew.

    launchd reads the file only at a bootstrap, which fails until the agent before it is wholly gone.
    """
    with suppress(MonitorError):
        call(PROGRAM, "bootout", _agent())
    deadline = time.monotonic() + LONGEST_BOOTOUT
    while _printed() is not None and time.monotonic() < deadline:
        time.sleep(0.2)
    call(PROGRAM, "enable", _agent())
    call(PROGRAM, "bootstrap", _domain(), str(file()))


def restart() -> None:
    install()


def remove() -> None:
    if _printed() is not None:
        call(PROGRAM, "bootout", _agent())


def state() -> str:
    if (printed := _printed()) is None:
        return "not loaded"
    found = re.search(r"^\s*state = (.+)", printed, re.MULTILINE)  # Apple does not promise this format.
    return found[1] if found else "loaded"


def diagnostics() -> str:
    return str(default_file())


def advice(variables: Sequence[str]) -> list[str]:
    unseen = f"The service does not see {', '.join(variables)} from your shell. Use url_file, and whole paths."
    return [unseen] if variables else []


def _printed() -> str | None:
    with suppress(MonitorError):
        return call(PROGRAM, "print", _agent())
    return None


def _domain() -> str:
    return f"gui/{os.getuid()}"  # type: ignore[attr-defined, unused-ignore]


def _agent() -> str:
    return f"{_domain()}/{NAME}"
