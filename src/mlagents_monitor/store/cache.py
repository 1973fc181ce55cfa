"""Stores what commands have read of runs, in a file of its own that may be deleted, damaged or unwritable."""

import sqlite3
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

KEEP_FOR = 30 * 86400.0
LONGEST_WAIT = 0.5  # For another command that writes. To read a run again is quicker than to wait long.


class Cache:
    """Values by key. Each has a stamp of what it was made from, and is given out only for that stamp."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._connection: sqlite3.Connection | None = None

    def get(self, key: str, stamp: bytes) -> bytes | None:
        with suppress(sqlite3.Error, OSError, TypeError):
            found = self._open().execute("SELECT crc, value FROM entries WHERE key = ? AND stamp = ?", (key, stamp))
            for crc, value in found.fetchall():
                if crc == zlib.crc32(value):  # SQLite does not notice a changed byte inside a value.
                    return bytes(value)
        return None

    def put(self, entries: Mapping[str, tuple[bytes, bytes]], now: float) -> None:
        """Store entries by key. Each entry is a stamp and a value. Those that nobody has written for a month go."""
        rows = [(key, stamp, now, zlib.crc32(value), value) for key, (stamp, value) in entries.items()]
        try:
            with self._open() as connection:
                connection.execute("DELETE FROM entries WHERE time < ?", (now - KEEP_FOR,))
                connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", rows)
        except (sqlite3.OperationalError, OSError):
            pass  # It is full, busy or not ours to write.
        except sqlite3.Error:
            self.close()
            with suppress(OSError):
                self._file.unlink()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _open(self) -> sqlite3.Connection:
        if not self._connection:
            self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._connection = sqlite3.connect(self._file, timeout=LONGEST_WAIT)
            self._connection.executescript(
                "PRAGMA auto_vacuum = FULL; PRAGMA synchronous = OFF;"
                "CREATE TABLE IF NOT EXISTS entries (key PRIMARY KEY, stamp, time, crc, value)"
            )
            if self._connection.execute("PRAGMA user_version").fetchone() == (0,):  # It may hold a command's secrets.
                self._connection.executescript("DELETE FROM entries; VACUUM; PRAGMA user_version = 1")
        return self._connection
