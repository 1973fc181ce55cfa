"""Takes over what release 0.2.0 stored outside its state folders: the spare folders of `run`, and its notes."""

import shutil
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import filelock

from ..config.state_dirs import shared_folder, state_root
from ..errors import MonitorError
from ..store import Database, Journal, Outbox, Runs, decode, has_database
from ..store.shared import shared_claims
from ..watching.launch_claims import Asked, Attended, signal_work
from ..watching.monitor import Monitor

DELIVERY = "destination, path, due, sent, attempts, error, held, held_until"


def take_over(database: Database, monitor: Monitor, now: float) -> None:
    _take_over_spare_folders(database, monitor.watches, [d.name for d in monitor.publisher.destinations])
    unsent = cache(
        lambda: {id for folder in {database.path.parent, *state_root().glob("*")} for id in _unsent_ids(folder)}
    )
    for notes in {state_root() / "notes", shared_folder().with_name("notes")}:
        for file in notes.glob("run-*/*.json"):
            with suppress(MonitorError, OSError, ValueError):
                _take_over_note(file, unsent, now)
        if not any(notes.glob("run-*/*.json")):
            shutil.rmtree(notes, ignore_errors=True)


def _take_over_spare_folders(database: Database, watches: Callable[[str], bool], destinations: Collection[str]) -> None:
    """Each goes to the first monitor that watches its run, and knows every destination that it still owes."""
    for folder in state_root().glob("run-*"):
        with suppress(MonitorError, OSError):
            if folder == database.path.parent or not has_database(folder):
                continue
            with filelock.FileLock(folder / "lock", timeout=0), closing(Database(folder)) as spare:
                paths = {*Runs(spare).paths(), *(entry.event.path for entry in Journal(spare).after(0))}
                if not (any(map(watches, paths)) and Outbox(spare).unsent().keys() <= set(destinations)):
                    continue
                _copy(spare, database)
            shutil.rmtree(folder)


def _copy(spare: Database, database: Database) -> None:
    with database.transaction() as connection:
        for seq, event, _ in Journal(spare).after(0):
            new = Journal(database).append(event, [], Journal(spare).noted(seq))
            rows = spare.query(f"SELECT ?, {DELIVERY} FROM outbox WHERE seq = ?", new, seq)
            connection.executemany(f"INSERT OR IGNORE INTO outbox (seq, {DELIVERY}) VALUES ({'?, ' * 8}?)", rows)
        done = spare.query("SELECT 'action ' || event_id || ' ' || action, claimed FROM actions")
        connection.executemany("INSERT OR IGNORE INTO claims VALUES (?, NULL, 0, ?, NULL)", done)
        connection.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?)", spare.query("SELECT * FROM runs"))


def _unsent_ids(folder: Path) -> set[str]:
    with suppress(MonitorError, OSError):
        if has_database(folder):
            with closing(Database(folder)) as database:
                entries = Journal(database).after(0) if Outbox(database).unsent() else []
                return {entry.event.id for entry in entries if not all(d.is_final for d in entry.deliveries)}
    return set()


def _take_over_note(file: Path, unsent: Callable[[], set[str]], now: float) -> None:
    claims, run, text = shared_claims(), file.parent.name, file.read_text("ascii")
    with claims.database.transaction():
        if file.stem.startswith("asked"):
            asked = decode(text, Asked)
            claims.finish(signal_work(asked.host, asked.pid), asked.time, asked)
        elif file.stem.startswith("attended") and (launch := decode(text, Attended)).ended:
            claims.finish(f"launch {run} {file.stem.removeprefix('attended-')}", launch.ended, launch)
        elif file.stem == "done":  # Each key is an event's id, and the key of an action or the digest of a URL.
            for key in decode(text, dict[str, str]):
                claims.finish(f"action {key}", now)
                if key.partition(" ")[0] not in unsent():
                    claims.finish(f"send {key}", now)
    file.unlink()
