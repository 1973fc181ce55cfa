"""The one place that opens the trainer's files."""

import os
import stat
import sys
from collections.abc import Callable
from typing import BinaryIO

BUFFER = 512
Warn = Callable[[str, str], None]  # A path, and what is wrong with it.


class Unreadable(ValueError):
    """A file's content makes no sense, or is past a limit."""


if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    # Not _winapi.CreateFile, which in Python 3.10 cannot open a path with a letter outside ASCII.
    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.argtypes = [
        wintypes.LPCWSTR,
        *[wintypes.DWORD] * 2,
        wintypes.LPVOID,
        *[wintypes.DWORD] * 2,
        wintypes.HANDLE,
    ]
    _create_file.restype = ctypes.c_ssize_t
    _READ, _SHARE_READ_WRITE_DELETE, _OPEN_EXISTING = 0x80000000, 0x7, 3

    def _open(path: str) -> int:
        handle = _create_file(path, _READ, _SHARE_READ_WRITE_DELETE, None, _OPEN_EXISTING, 0, None)
        if handle == -1:
            raise ctypes.WinError(ctypes.get_last_error())
        return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)

else:

    def _open(path: str) -> int:
        return os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # Or a named pipe would block for ever.


def open_shared(path: str) -> BinaryIO:
    """Open for reading so that the trainer can still delete the file: a failed delete ends its training."""
    return open(_open_regular(path)[0], "rb", buffering=BUFFER)  # A given size spares a question to the system.


def _open_regular(path: str) -> tuple[int, int]:
    """A file's descriptor and its size."""
    descriptor = _open(path)
    if not stat.S_ISREG((found := os.fstat(descriptor)).st_mode):
        os.close(descriptor)
        raise OSError(0, "not a regular file", path)
    return descriptor, found.st_size


def read_at(path: str, offset: int, most: int) -> bytes:
    """Read a part of a file. There are many small reads, which a file object would make slower."""
    descriptor, size = _open_regular(path)
    try:
        if offset:
            os.lseek(descriptor, offset, os.SEEK_SET)
        data, wanted = b"", min(most, size - offset)
        while len(data) < wanted and (piece := os.read(descriptor, wanted - len(data))):
            data += piece
        return data
    finally:
        os.close(descriptor)


def cause(error: Exception) -> str:
    """Give the reason of an error in a few words."""
    return getattr(error, "strerror", None) or str(error)
