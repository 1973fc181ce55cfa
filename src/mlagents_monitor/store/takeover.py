"""Moves into the one state what releases up to 0.3.0 stored in a folder for each config.

Every step can be repeated, and a folder's database is deleted last. So after a kill, the next command finishes the job.
"""

import json
import os
import shutil
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from pathlib import Path

import filelock

from ..config.settings import host_id, models_in
from ..errors import MonitorError
from .claims import EVERY_CONFIG, Claims
from .database import FILE_NAME, Database, Presence, set_aside
from .records import fits
from .trainer_notes import trainer_notes

LONGEST_WAIT = 120.0  # For another process that is doing the same.
DELIVERY = "destination, path, due, sent, attempts, error, held, held_until"
BOUND = "config-"  # An empty file in a folder that a config had taken over. Its name ends in that config's id.


def take_over(state: Path, released: list[Path]) -> None:
    """Move the folders of earlier releases into the one state.

    A folder that cannot be taken over now, as on a full disk, stays as it is for the next try.
    """
    with suppress(MonitorError, OSError, NotImplementedError):
        state.mkdir(parents=True, exist_ok=True, mode=0o700)
        with filelock.FileLock(released[0].parent / "taking-over", timeout=LONGEST_WAIT), closing(_open(state)) as new:
            for folder in sorted(released, key=lambda folder: folder.name == "shared"):  # It refers to the others.
                with suppress(MonitorError, OSError):
                    if folder.name == "notes":
                        _take_notes(folder, new)
                    elif _is_free(folder):
                        marks = (mark.name.removeprefix(BOUND) for mark in folder.glob(BOUND + "[0-9a-f]" * 8))
                        _take_folder(folder, new, next(marks, folder.name))


def take_spare(folder: Path, new: Database, watches: Callable[[str], bool], destinations: Collection[str]) -> None:
    """Take over a spare folder if it fits this monitor.

    Its rows then have the folder's name for a config, until they are adopted.
    """
    with suppress(MonitorError, OSError), filelock.FileLock(folder.parent / "taking-over", timeout=LONGEST_WAIT):
        if _is_free(folder):
            with closing(_open(folder)) as spare:
                is_ours = fits(spare, "", watches, destinations)
            if is_ours:
                _take_folder(folder, new, folder.name)


def _is_free(folder: Path) -> bool:
    return (folder / FILE_NAME).exists() and not Presence(folder).is_used_from_another_host()


def _open(folder: Path) -> Database:
    aside: list[str] = []
    database = Database(folder, lambda file: aside.append(set_aside(file)))
    for name in aside:
        database.salvage(folder / name)
    return database


def _take_folder(folder: Path, new: Database, config: str) -> None:
    models = models_in(new.path.parent)
    _move_models(folder / "best", models)
    with closing(_open(folder)) as old, new.transaction():
        if folder.name == "shared":
            _copy_shared(old, new)
        else:
            _copy_rest(old, new, config, _copy_journal(old, new, config, folder / "best", models))
    new.query("PRAGMA wal_checkpoint(FULL)")  # Or a power cut could undo the copy, and not the deletion.
    for pattern in (FILE_NAME, f"{FILE_NAME}-*", f"{BOUND}*", "lock", "opening", "owner", "watched.json"):
        for file in folder.glob(pattern):
            file.unlink()
    shutil.rmtree(folder / "running", ignore_errors=True)
    _remove_empty(folder)


def _move_models(source: Path, models: Path) -> None:
    """Two configs may have kept one model. A file that differs from its namesake stays where it is."""
    for file in [file for file in source.rglob("*") if file.is_file()]:
        target = models / file.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        if not target.exists():
            try:
                os.replace(file, target)
                continue
            except OSError:  # It is on another disk.
                os.replace(shutil.copy2(file, target.with_name(f"{target.name}.part")), target)
        if file.suffix == ".json" or file.read_bytes() == target.read_bytes():
            file.unlink()


def _copy_journal(old: Database, new: Database, config: str, were: Path, models: Path) -> dict[int, int]:
    """Gives each event's new number by its old one. Its models, which `were` in one folder, are now in the other."""
    before, after = (json.dumps(str(folder))[:-1] for folder in (were, models))
    numbers = {}
    with new.transaction() as connection:
        for (seq,) in old.query("SELECT seq FROM journal ORDER BY seq"):
            [(noted, event, key)] = old.query("SELECT noted, event, id FROM journal WHERE seq = ?", seq)
            row = noted, str(event).replace(before, after), key, config
            known = new.query("SELECT seq FROM journal WHERE noted = ? AND event = ? AND id IS ? AND +config = ?", *row)
            add = "INSERT INTO journal (noted, event, id, config) VALUES (?, ?, ?, ?)"
            numbers[seq] = known[0][0] if known else connection.execute(add, row).lastrowid or 0
            owed = old.query(f"SELECT ?, ?, {DELIVERY} FROM outbox WHERE seq = ?", numbers[seq], config, seq)
            connection.executemany(
                f"INSERT OR IGNORE INTO outbox (seq, config, {DELIVERY}) VALUES ({'?, ' * 9}?)", owed
            )
    return numbers


def _copy_rest(old: Database, new: Database, config: str, numbers: dict[int, int]) -> None:
    # An action is done for every config. Since when it is configured, and what it waits for, are the config's own.
    whose = "CASE WHEN work LIKE 'action configured %' OR work LIKE '% waits %' THEN ? ELSE '' END"
    selections = {
        "roots": "path, since, ? FROM roots",
        "runs": "path, mark, seen, record, ? FROM runs",
        "notes": "destination, topic, note, ? FROM notes WHERE topic != 'published'",
        "claims": f"work, holder, rank, time, note, {whose} FROM claims WHERE holder IS NULL",
    }
    for table, selection in selections.items():
        for row in old.query(f"SELECT {selection}", config):
            new.change(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)
    for mute in old.query("SELECT path, since, until, ? FROM mutes", config):
        new.change("INSERT INTO mutes SELECT ?, ?, ?, ? EXCEPT SELECT * FROM mutes", *mute)
    for (published,) in old.query("SELECT CAST(note AS INTEGER) FROM notes WHERE topic = 'published'"):
        last = max((number for seq, number in numbers.items() if seq <= published), default=0)
        new.change("INSERT OR IGNORE INTO notes VALUES ('', 'published', ?, ?)", str(last), config)


def _copy_shared(old: Database, new: Database) -> None:
    for work, done, note in old.query("SELECT work, time, note FROM claims WHERE holder IS NULL"):
        with suppress(ValueError):
            kind, value = work.split()[0], json.loads(note or "null")
            if kind in ("launch", "signal"):
                trainer_notes().finish(work, done, value)
            elif kind == "action" or work.startswith(f"folder of models {host_id()} "):
                Claims(new, EVERY_CONFIG).finish(work, done, value)
            elif kind == "send":  # The note is the name under which the URL has had the alert.
                _, key, url_digest = work.split()
                sent = "sent IS NOT NULL AND destination = ? AND seq IN (SELECT seq FROM journal WHERE id = ?)"
                free = f"SELECT min(rowid) FROM outbox WHERE url_digest IS NULL AND {sent}"
                new.change(f"UPDATE outbox SET url_digest = ? WHERE rowid = ({free})", url_digest, value, key)


def _take_notes(folder: Path, new: Database) -> None:
    """Release 0.2.0 had files for what 0.3.0 had in its shared database."""
    from .migrations import scrubbed

    for file in sorted(folder.glob("run-*/*.json")):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            note = json.loads(file.read_text("ascii"))
            if file.stem.startswith("asked"):
                trainer_notes().finish(f"signal {note['host']!a} {note['pid']}.", note["time"], note)
            elif file.stem.startswith("attended") and note.get("ended"):
                work = f"launch {file.parent.name} {file.stem.removeprefix('attended-')}"
                trainer_notes().finish(work, note["ended"], scrubbed(note))
            elif file.stem == "done":  # Each key is an event's id, and the key of an action.
                for key in note:
                    Claims(new, EVERY_CONFIG).finish(f"action {key}", time.time())
    shutil.rmtree(folder)


def _remove_empty(folder: Path) -> None:
    for parent, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            os.rmdir(parent)
