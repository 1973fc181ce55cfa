"""Takes out of a database the secrets that releases up to 0.3.0 stored in offered commands and in quoted errors."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..command_words import blanked_line, without_secrets

JSON_COLUMNS = {"journal": "event", "runs": "record", "claims": "note", "notes": "note"}
COMMANDS, ERRORS = ("resume", "last_resume", "command"), ("error", "gave_up")


def scrub(connection: sqlite3.Connection) -> None:
    """Blank the secrets in a state file of any format, and leave no old bytes. Call it outside a transaction."""
    secrets: set[str] = set()

    def command(line: str) -> str:
        line, found = blanked_line(line)
        secrets.update(found)
        return line

    with connection:
        connection.execute("BEGIN IMMEDIATE")
        tables = JSON_COLUMNS.keys() & {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        for table in tables:
            _rewrite(connection, table, COMMANDS, command)
        for table in tables:  # An error can quote a secret of any command.
            _rewrite(connection, table, ERRORS, lambda error: without_secrets(error, secrets))
    connection.execute("VACUUM")  # Free pages hold the rows that were changed or deleted, and so does the log.
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def scrubbed(launch: dict[str, Any]) -> dict[str, Any]:
    """The note of a launch, with its secrets blanked."""
    resume, secrets = blanked_line(launch.get("resume") or "")
    outcome = dict(launch.get("outcome", {}))
    if outcome.get("error"):
        outcome["error"] = without_secrets(outcome["error"], secrets)
    return launch | {"resume": resume or None, "outcome": outcome}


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
