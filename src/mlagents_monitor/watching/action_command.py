"""Runs the command of an action, with no shell, the event on its standard input, and a time limit."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import IO

import psutil

from ..command_words import secrets_in
from ..config.actions import Action
from ..results.command_line import error_line
from .safe_stop import APART, NotStopped, press_ctrl_c

LAST_WORDS = 4096
LARGEST_OUTPUT = 1 << 20
GRACE = 10.0  # The command may have started a trainer, which saves if it is interrupted and not killed.


def run_command(action: Action, event_json: str) -> str | None:
    """Why it failed, or None.

    Its streams are files and not pipes, so that a trainer which it leaves running is never blocked or cut off.
    """
    try:
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile("a+b", buffering=0) as errors:
            given.write(f"{event_json}\n".encode())
            given.seek(0)
            command = [action.program, *action.command[1:]]
            child = subprocess.Popen(
                command, cwd=action.folder, stdin=given, stdout=subprocess.DEVNULL, stderr=errors, **APART
            )
            if not _ends_within(child, action.timeout, errors):
                _end(child, errors)
                return f"it did not end within its time limit of {action.timeout:g} s, and was stopped"
            return f"exit code {child.returncode}{_last_line(errors, action)}" if child.returncode else None
    except OSError as error:
        return f"it could not be started: {error.strerror}"


def _ends_within(child: "subprocess.Popen[bytes]", seconds: float, errors: IO[bytes]) -> bool:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            child.wait(min(left, 0.2))
            return True
        if os.fstat(errors.fileno()).st_size > LARGEST_OUTPUT:
            errors.seek(0)
            errors.truncate()
    return False


def _end(child: "subprocess.Popen[bytes]", errors: IO[bytes]) -> None:
    family: list[psutil.Process] = []
    with suppress(psutil.Error, OSError, NotStopped):
        family = psutil.Process(child.pid).children(recursive=True)
        if sys.platform == "win32":
            press_ctrl_c(child.pid, "everyone")
        else:
            os.killpg(child.pid, signal.SIGINT)
    deadline = time.monotonic() + GRACE
    if not _ends_within(child, GRACE, errors):
        child.kill()
        child.wait()
    for process in psutil.wait_procs(family, max(0.0, deadline - time.monotonic()))[1]:
        with suppress(psutil.Error):
            process.kill()


def _last_line(errors: IO[bytes], action: Action) -> str:
    errors.seek(max(0, os.fstat(errors.fileno()).st_size - LAST_WORDS))
    lines = errors.read(LAST_WORDS).decode("utf-8", "replace").strip().splitlines()
    return f": {error_line(lines[-1], secrets_in(action.command))}" if lines else ""
