"""Takes out of a database the secrets that releases up to 0.3.0 stored in offered commands and in quoted errors."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..command_words import blanked_line, without_secrets

SCRUBBED = 0x4D4C4D31  # The file's `application_id` once it is done.
JSON_COLUMNS = {"journal": "event", "runs": "record", "claims": "note", "notes": "note"}
COMMANDS, ERRORS = ("resume", "last_resume", "command"), ("error", "gave_up")
LONGEST_WAIT = 1.0


def scrub(connection: sqlite3.Connection) -> None:
    """Blank the secrets in a state file of any format, or empty a cache, and leave none of the old bytes in the file.

    It does so once for a file, and must be called outside a transaction. If the file is busy or its disk is full,
    the next call tries again.
    """
    with suppress(sqlite3.OperationalError):
        if connection.execute("PRAGMA application_id").fetchone() == (SCRUBBED,):
            return
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            if "entries" in tables:  # No other build reads what an earlier one has cached.
                connection.execute("DELETE FROM entries")
            secrets: set[str] = set()

            def command(line: str) -> str:
                line, found = blanked_line(line)
                secrets.update(found)
                return line

            for table in tables & JSON_COLUMNS.keys():
                _rewrite(connection, table, COMMANDS, command)
            for table in tables & JSON_COLUMNS.keys():  # An error can quote a secret of any command.
                _rewrite(connection, table, ERRORS, lambda error: without_secrets(error, secrets))
        connection.execute("VACUUM")  # Free pages hold the rows that were changed or deleted, and so does the log.
        is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if not is_busy:
            connection.execute(f"PRAGMA application_id = {SCRUBBED}")


def scrub_file(file: Path) -> None:
    """For a database that this process has no other use for. One that cannot be opened is left as it is."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(file, LONGEST_WAIT, isolation_level=None)) as connection:
        scrub(connection)


def _rewrite(connection: sqlite3.Connection, table: str, keys: tuple[str, ...], change: Callable[[str], str]) -> None:
    changed = False

    def visit(fields: dict[str, Any]) -> dict[str, Any]:
        nonlocal changed
        new = {key: change(fields[key]) for key in keys if isinstance(fields.get(key), str)}
        changed |= not new.items() <= fields.items()
        return fields | new

    column = JSON_COLUMNS[table]
    has_a_key = " OR ".join(f"""instr({column}, '"{key}":"')""" for key in keys)
    for (row,) in connection.execute(f"SELECT rowid FROM {table} WHERE {has_a_key}").fetchall():
        (text,), changed = connection.execute(f"SELECT {column} FROM {table} WHERE rowid = ?", (row,)).fetchone(), False
        with suppress(ValueError):
            text = json.dumps(json.loads(text, object_hook=visit), separators=(",", ":"))
        if changed:
            connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (text, row))
