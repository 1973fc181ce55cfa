"""A file that takes the place of standard error, for a monitor that has no console."""

import io
import logging
import os
import sys
import time
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

import platformdirs

from .. import __version__
from ..config import values
from ..config.values import for_other_programs
from ..errors import MonitorError
from . import NAME

LARGEST = 1_000_000
OLD_FILES = 2


def default_file() -> Path:
    return for_other_programs(platformdirs.user_log_path(NAME, appauthor=False) / "monitor.log")


class RotatingStream(io.TextIOBase):
    """A text stream that writes to a file of limited size, and keeps a few older ones."""

    encoding = "utf-8"

    def __init__(self, file: Path) -> None:
        self._handler = RotatingFileHandler(file, "a", LARGEST, OLD_FILES, "utf-8", delay=True, errors="replace")
        # The handler would report a full disk on standard error, which is this stream.
        self._handler.handleError = lambda record: None  # type: ignore[method-assign]

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError("this is a text stream")  # That is how click finds out.
        for line in filter(None, text.splitlines()):
            dated = line if line[:4].isdigit() else f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {line}"
            self._handler.handle(logging.makeLogRecord({"msg": dated}))
        # Windows cannot rotate a file that another monitor holds open.
        with suppress(OSError):
            self._handler.close()
        return len(text)


def replace_stderr(given: str | None) -> None:
    file = values.path(given, "--log-file", Path.cwd()) if given else default_file()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.open("a").close()
    except OSError as error:
        raise MonitorError(f"cannot write to {file}: {error.strerror}. Give another --log-file") from error
    sys.stderr = RotatingStream(file)
    sys.stderr.write(f"{NAME} {__version__} starts, as pid {os.getpid()}")
