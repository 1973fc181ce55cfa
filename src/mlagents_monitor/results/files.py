"""The one place that opens the trainer's files."""

import os
import stat
import sys
from collections.abc import Callable
from typing import BinaryIO

Warn = Callable[[str, str], None]  # A path, and what is wrong with it.


class Unreadable(ValueError):
    """A file's content makes no sense, or is past a limit."""


def open_shared(path: str) -> BinaryIO:
    """Open for reading so that the trainer can still delete the file: a failed delete ends its training."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        share_read_write_delete = 0x7
        handle = _winapi.CreateFile(
            path, _winapi.GENERIC_READ, share_read_write_delete, _winapi.NULL, _winapi.OPEN_EXISTING, 0, _winapi.NULL
        )
        descriptor = msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)
    else:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # Or a named pipe would block for ever.
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(0, "not a regular file", path)
    return open(descriptor, "rb")


def read_at(path: str, offset: int, most: int) -> bytes:
    with open_shared(path) as file:
        file.seek(offset)
        return file.read(max(0, min(most, os.fstat(file.fileno()).st_size - offset)))


def cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
