"""Opens the SQLite file that any number of processes use at once, and says which of them are still running.

A process holds a lock on a file of its own beside the database. The system lets go of it when the process ends,
however it ends, and that holds across containers and machines too.
"""

from __future__ import annotations

import json
import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from ..config.settings import host_id as host_id
from ..errors import MonitorError
from ..tracking.events import Event
from .migrations import FORMAT_VERSION, migrate, version_of

if TYPE_CHECKING:
    import filelock

FOLDER = "running"
LEFT_BEHIND_AFTER = 3600.0

T = TypeVar("T")
FILE_NAME = "state.sqlite3"
# SQLite reports most damage as a DatabaseError, but these as it does a full disk.
DAMAGE = re.compile("no such (table|column)|has no column|malformed|unsupported file format")
LAST_TIME = 1e10  # An event with a later time is damaged.
LONGEST_WAIT = 30.0  # For another process's transaction.


class Database:
    """One connection, which threads take in turn."""

    def __init__(self, folder: Path, set_aside: Callable[[Path], object] | None = None, config: str = "") -> None:
        """A monitor passes `set_aside`, which moves a corrupt file away. Without it, the file stays as it is.

        Each config has its own rows, since two may judge one run differently, or give one name to two URLs. Only
        those of `config` are in sight, and with none, all are.
        """
        self.path, self.presence, self.config = folder / FILE_NAME, Presence(folder), config
        self._lock = threading.RLock()
        self.damage: str | None = None  # What SQLite said, once any thread has met damage.
        # A transaction that has read cannot go on to write once another process has, so a monitor locks first.
        self._begin = "BEGIN IMMEDIATE" if set_aside else "BEGIN"
        try:
            try:
                self._open(write=set_aside is not None)
            except sqlite3.DatabaseError as error:
                if not _is_damage(error):
                    raise
                self._connection.close()
                if not set_aside:
                    raise DamageError(f"{self.path} is damaged ({error}). The next monitor sets it aside") from error
                set_aside(self.path)
                self._open(write=True)
        except sqlite3.Error as error:
            raise StoreError(f"cannot open {self.path}: {error}. Check the disk, or use another --state-dir") from error
        self.inode = inode_of(self.path)

    @property
    def in_sight(self) -> str:
        """The SQL condition for the rows that are in sight. A config's id is made of letters, digits and dashes."""
        return f"config = '{self.config}'" if self.config else "1"

    def check(self) -> None:
        """Raises DamageError if a thread has met damage, or another process has and has set the file aside."""
        if self.damage or inode_of(self.path) not in (self.inode, None):
            raise DamageError(self.damage or "it was replaced")

    def _open(self, write: bool) -> None:
        connection = sqlite3.connect(self.path, timeout=LONGEST_WAIT, isolation_level=None, check_same_thread=False)
        self._connection = connection
        connection.text_factory = lambda data: data.decode(errors="replace")  # A damaged row must spoil no other.
        self.version = version_of(connection)
        if self.version > FORMAT_VERSION:
            connection.close()
            raise MonitorError(
                f"{self.path} is from a newer release (format {self.version}; this one reads {FORMAT_VERSION}). "
                "Upgrade mlagents-monitor, or use another --state-dir"
            )
        if write:
            if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it fails its check")
            connection.execute("PRAGMA journal_mode = WAL")
        # A power cut can undo the last transactions, cursors and all, so their events are found again.
        connection.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
            "PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -256;"  # In KiB. The system caches it too.
        )
        if self.version < FORMAT_VERSION and (write or self.version):
            migrate(connection)
            self.version = FORMAT_VERSION

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Run the block as one transaction. One inside another is part of it."""
        with self._in_turn() as connection:
            if connection.in_transaction:
                yield connection
                return
            connection.execute(self._begin)
            with connection:
                yield connection

    def query(self, sql: str, *parameters: object) -> list[Any]:
        with self._in_turn() as connection:
            return connection.execute(sql, parameters).fetchall()

    def change(self, sql: str, *parameters: object) -> int:
        """Run a statement that writes. Gives the number of rows that were changed."""
        with self._in_turn() as connection:
            return connection.execute(sql, parameters).rowcount

    def enter(self) -> None:
        """Show other processes that this one is running, until it closes the database."""
        try:
            with self._lock:
                self.presence.enter()
        except OSError as error:
            raise StoreError(f"cannot write to {self.path.parent}: {error.strerror}") from error

    def close(self) -> None:
        with self._lock:
            self._connection.close()
            self.presence.leave()

    @contextmanager
    def _in_turn(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection
            except sqlite3.DatabaseError as error:
                if not _is_damage(error):
                    raise StoreError(f"cannot use {self.path}: {error}") from error
                self.damage = str(error)
                raise DamageError(f"{self.path} is damaged ({error}). The next monitor sets it aside") from error

    def salvage(self, damaged: Path) -> None:
        """Take over the mutes and the unsent alerts of a damaged file, as far as they can be read."""
        from .migrations import scrub

        unsent = "SELECT noted, event, id, destination, path, {} FROM outbox JOIN journal USING (seq)"
        unsent += " WHERE sent IS NULL AND coalesce(held, '') NOT LIKE 'muted%' ORDER BY seq"
        with suppress(sqlite3.Error), closing(sqlite3.connect(damaged)) as old:
            has_configs = version_of(old) >= 4
            with suppress(sqlite3.Error):
                for mute in old.execute("SELECT * FROM mutes" if has_configs else "SELECT *, '' FROM mutes"):
                    self.change("INSERT INTO mutes VALUES (?, ?, ?, ?)", *mute)
            rows = old.execute(unsent.format("outbox.config" if has_configs else "''"))
            for noted, event, key, name, path, config in rows:
                new = "INSERT INTO journal (noted, event, id, config) SELECT ?1, ?2, ?3, ?4"
                same = "FROM journal WHERE id = ?3 AND config = ?4"
                self.change(f"{new} WHERE NOT EXISTS (SELECT 1 {same})", noted, event, key, config)
                owed = "INSERT OR IGNORE INTO outbox (seq, destination, path, due, config)"
                self.change(f"{owed} SELECT seq, ?1, ?2, 0, config {same}", name, path, key, config)
        with self._in_turn() as connection:
            scrub(connection)  # The damaged file may be of an older format.


class Presence:
    """This process, as the others that use one folder see it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / FOLDER
        self.name = f"{host_id()}-{os.getpid()}-{os.urandom(4).hex()}"
        self._lock: filelock.BaseFileLock | None = None

    def enter(self) -> None:
        """Take the lock, before the first claim. Raises OSError."""
        if self._lock is None:
            self._folder.mkdir(exist_ok=True)
            self._lock = _locked(self._folder / self.name)
            for file in self._folder.iterdir():
                with suppress(OSError):
                    is_old = (self._folder / self.name).stat().st_mtime - file.stat().st_mtime > LEFT_BEHIND_AFTER
                    if is_old and not self._is_locked(file.name):
                        file.unlink()

    def leave(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None
            with suppress(OSError):
                (self._folder / self.name).unlink()

    def is_running(self, name: str) -> bool:
        """Say whether another process is running.

        A process that Ctrl+Z has suspended does no work, and so does not count.
        """
        return name == self.name or (self._is_locked(name) and not _is_suspended(name))

    def is_used_from_another_host(self) -> bool:
        names = os.listdir(self._folder) if self._folder.is_dir() else []
        return any(self._is_locked(name) for name in names if not name.startswith(host_id()))

    def _is_locked(self, name: str) -> bool:
        if not os.path.exists(file := self._folder / name):
            return False
        try:
            _locked(file).release()
        except OSError:  # It is held, or it is another user's and cannot be tried.
            return True
        return False


def _locked(file: Path) -> filelock.BaseFileLock:
    import filelock  # Most commands find nobody running, and are quicker without it.

    lock = filelock.FileLock(file, thread_local=False)
    try:
        lock.acquire(timeout=0)
    except NotImplementedError:
        raise OSError(0, "its file system has no locks", str(file)) from None
    return lock


def _is_suspended(name: str) -> bool:
    import psutil

    host, pid, _ = name.split("-")
    with suppress(psutil.Error):
        return host == host_id() and psutil.Process(int(pid)).status() == psutil.STATUS_STOPPED
    return False


class StoreError(MonitorError):
    """The state cannot be written or read for now, as on a full disk."""


class DamageError(StoreError):
    """The file is damaged, so trying again cannot help."""


def _is_damage(error: sqlite3.Error) -> bool:
    return type(error) is sqlite3.DatabaseError or bool(DAMAGE.search(str(error)))


def inode_of(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_ino
    return None


def set_aside(path: Path) -> str:
    """Rename a corrupt file, and give its new name."""
    aside = f"{path.name}.corrupt-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    for suffix in ("-wal", "-shm", "-journal", ""):
        with suppress(FileNotFoundError):
            path.with_name(path.name + suffix).rename(path.with_name(aside + suffix))
    return aside


def encode(value: object) -> str:
    """Write a value as JSON. The json module takes the lone surrogates and NaNs that msgspec's own encoder refuses."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))


def decode(text: str, kind: type[T]) -> T:
    """Read stored JSON as a value of this type. Raises ValueError."""
    try:
        return msgspec.convert(json.loads(text), kind)
    except msgspec.ValidationError as error:  # In msgspec 0.18 it is no ValueError.
        raise ValueError(str(error)) from error


def decode_event(text: str) -> Event:
    """An event from the journal. One that cannot be read becomes a `trouble` that says what is left of it."""
    with suppress(ValueError, RecursionError):
        event = decode(text, Event)
        if 0 <= event.time < LAST_TIME:
            return event
    left: dict[str, str] = dict(reversed(re.findall(r'"(event|run|path|cause|error)":"([^"\\]*)', str(text))))
    words = ", ".join(filter(None, map(left.get, ("event", "cause", "error")))) or "nothing"
    place, source = left.get("path", "a run"), ascii(text)
    return Event(
        "trouble", time.time(), left.get("run", ""), place, "", source=source, cause="alert_damaged", error=words
    )
