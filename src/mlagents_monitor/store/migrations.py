"""Leads a database from each format to the next: its tables, its JSON, and the secrets that it must no longer hold.

It works on plain dicts, and imports none of today's structs, which may change. There is a function for each kind of
object. It changes that object in place, and calls the functions of those inside it.
"""

import hashlib
import json
import re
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


Json = dict[str, Any]
DAMAGED = (ValueError, TypeError, KeyError, AttributeError, RecursionError)
# Each part of a behavior, with the old and the new names of its fields.
PARTS_OF_BEHAVIOR = {
    "saves": {
        "told": "steps",
        "checkpoints": "recent",
        "settled": "settled",
        "spare": "spare",
        "before_fall": "before_fall",
        "shelf": "shelf",
        "told_value": "last_value",
        "highest_told": "highest_value",
        "model_bytes": "size",
        "saved_over": "saved_over",
    },
    "speed": {
        "paced_at": "counted_at",
        "pace_steps": "steps",
        "pace_seconds": "seconds",
        "trained": "trained",
        "stride": "stride",
    },
    "curriculum": {"lessons": "lessons", "lesson_steps": "changes", "any_lesson_step": "last_change"},
    "nan": {"non_finite": "seen", "non_finite_step": "last_step", "sound_until": "sound_until"},
    "dry_spell": {"dry": "summaries", "longest_dry": "longest", "dry_told": "told"},
    "target": {"target_told": "reached", "target_step": "step"},
    "past": {
        "resumes": "resumes",
        "abandoned": "abandoned",
        "unloaded": "unloaded",
        "head_start": "head_start",
        "fell_at": "fell_at",
    },
}
DETAILS_OF_EVENT = (
    *("change", "best_so_far", "edited", "lesson", "summaries", "level", "at_resume", "learned", "share"),
    *("target", "stat", "limit", "pace", "usual_pace", "free_bytes", "checkpoint_bytes", "since_step"),
)
SETBACK = re.compile(r"The (ELO|lesson) of (.*) went back from (\S+) to (\S+)", re.DOTALL)


def upgraded_record(text: str) -> str:
    """Rewrite a run's stored JSON in today's format."""
    return _rewritten(text, _record)


def upgraded_event(text: str) -> str:
    """Rewrite an event's stored JSON in today's format."""
    return _rewritten(text, _event)


def id_of_event(text: str) -> str | None:
    """The id that an event of format 1 or 2 was printed with."""
    with suppress(*DAMAGED):
        event = json.loads(text)
        name = event["behavior"]["name"] if event.get("behavior") else None
        step = max((standing["step"] for standing in _standings(event)), default=0)
        source = ascii((event["path"], event["launch"], name, event["event"], step, event.get("tag")))
        return hashlib.sha256((source + event.get("source", "")).encode()).hexdigest()[:16]
    return None


def _rewritten(text: str, change: Callable[[Json], None]) -> str:
    """Damaged text stays as it is, for its reader to tell of."""
    with suppress(*DAMAGED):
        change(value := json.loads(text))
        return json.dumps(value, separators=(",", ":"))
    return text


def _record(record: Json) -> None:
    if record.pop("live", False):
        record["phase"] = "news"
    _launch(record["run"].get("launch", {}))
    for behavior in record["run"].get("behaviors", {}).values():
        _behavior(behavior)


def _launch(launch: Json) -> None:
    _setbacks(launch)
    for field, rule in (("pace", "Pace"), ("disk", "Disk")):
        if state := launch.pop(field, None):
            launch.setdefault("rule_states", {})[rule] = state
    if launch.get("displaced"):
        _launch(launch["displaced"])


def _behavior(behavior: Json) -> None:
    if excursions := behavior.pop("excursions", None):
        behavior.setdefault("rule_states", {})["Excursions"] = {"by_bound": excursions}
    if missing := behavior.get("missing"):
        behavior.setdefault("rule_states", {}).setdefault("Waits", {"alerted": missing})
    if lesson_steps := behavior.get("lesson_steps"):
        curve = behavior.setdefault("curve", {})
        curve["start"] = max(curve.get("start", 0), lesson_steps[-1])
    for part, fields in PARTS_OF_BEHAVIOR.items():
        if moved := {new: behavior.pop(old) for old, new in fields.items() if old in behavior}:
            behavior[part] = moved


def _event(event: Json) -> None:
    _setbacks(event)
    if figures := {name: event.pop(name) for name in DETAILS_OF_EVENT if name in event}:
        event["details"] = event.get("details", {}) | figures
    for standing in _standings(event):
        _standing(standing)


def _standings(event: Json) -> list[Json]:
    return [event["behavior"]] if event.get("behavior") else event.get("behaviors", [])


def _standing(standing: Json) -> None:
    if standing.get("level") is None and standing["value"] is not None:
        standing["level"] = standing["value"]


def _setbacks(holder: Json) -> None:
    """Format 1 had them as sentences."""
    for found in filter(None, map(SETBACK.fullmatch, holder.pop("went_back", []))):
        before, after = (float(number.replace(",", "")) for number in (found[3], found[4]))
        setback = {"what": found[1].lower(), "name": found[2], "before": before, "after": after}
        holder.setdefault("setbacks", []).append(setback)


# Paths are blobs, since a file's name need not be valid text.
TO_1 = """
CREATE TABLE roots (path BLOB PRIMARY KEY, since REAL NOT NULL);
CREATE TABLE runs (path BLOB NOT NULL UNIQUE, mark BLOB NOT NULL, seen REAL NOT NULL, record TEXT NOT NULL);
CREATE INDEX runs_by_mark ON runs (mark);
CREATE TABLE journal (seq INTEGER PRIMARY KEY AUTOINCREMENT, noted REAL NOT NULL, event TEXT NOT NULL);
CREATE TABLE outbox (
    seq INTEGER NOT NULL REFERENCES journal ON DELETE CASCADE,
    destination TEXT NOT NULL,
    path BLOB NOT NULL,
    due REAL NOT NULL,
    sent REAL,
    attempts INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    PRIMARY KEY (seq, destination)
);
CREATE INDEX unsent ON outbox (destination, seq) WHERE sent IS NULL;
"""
TO_2 = """
ALTER TABLE outbox ADD COLUMN held TEXT;
ALTER TABLE outbox ADD COLUMN held_until REAL;
CREATE TABLE mutes (path BLOB NOT NULL, since REAL NOT NULL, until REAL NOT NULL);
CREATE TABLE notes (
    destination TEXT NOT NULL, topic TEXT NOT NULL, note TEXT NOT NULL, PRIMARY KEY (destination, topic)
);
CREATE TABLE actions (
    event_id TEXT NOT NULL, action TEXT NOT NULL, claimed REAL NOT NULL, PRIMARY KEY (event_id, action)
);
"""
TO_3 = """
ALTER TABLE journal ADD COLUMN id TEXT;
UPDATE journal SET id = id_of_event(event);
CREATE INDEX journal_by_id ON journal (id);
CREATE TABLE claims (work TEXT PRIMARY KEY, holder TEXT, rank INTEGER NOT NULL, time REAL NOT NULL, note TEXT);
INSERT INTO claims SELECT 'action ' || event_id || ' ' || action, NULL, 0, claimed, NULL FROM actions;
DROP TABLE actions;
"""
# A row's `config` says which config's monitors it belongs to: see `Database.config`.
_CONFIG = "config TEXT NOT NULL DEFAULT ''"
_KEYED_BY_CONFIG = {
    "roots": ("path BLOB NOT NULL, since REAL NOT NULL", "path"),
    "runs": ("path BLOB NOT NULL, mark BLOB NOT NULL, seen REAL NOT NULL, record TEXT NOT NULL", "path"),
    "notes": ("destination TEXT NOT NULL, topic TEXT NOT NULL, note TEXT NOT NULL", "destination, topic"),
    "claims": ("work TEXT NOT NULL, holder TEXT, rank INTEGER NOT NULL, time REAL NOT NULL, note TEXT", "work"),
}
_REBUILT = "".join(
    f"CREATE TABLE new ({columns}, {_CONFIG}, PRIMARY KEY ({key}, config));"
    f"INSERT INTO new SELECT *, '' FROM {table}; DROP TABLE {table}; ALTER TABLE new RENAME TO {table};"
    for table, (columns, key) in _KEYED_BY_CONFIG.items()
)
TO_4 = f"""{_REBUILT}
CREATE INDEX runs_by_mark ON runs (mark);
ALTER TABLE journal ADD COLUMN {_CONFIG};
CREATE INDEX journal_by_config ON journal (config);
ALTER TABLE outbox ADD COLUMN {_CONFIG};
ALTER TABLE outbox ADD COLUMN url_digest TEXT;
ALTER TABLE mutes ADD COLUMN {_CONFIG};
CREATE TABLE scores (
    mark BLOB NOT NULL, model TEXT NOT NULL, path BLOB NOT NULL, score TEXT NOT NULL, PRIMARY KEY (mark, model)
);
UPDATE runs SET record = upgraded_record(record);
UPDATE journal SET event = upgraded_event(event);
"""
# The script at position N leads from format N to the next. A new file goes through all of them.
MIGRATIONS = [TO_1, TO_2, TO_3, TO_4]
FORMAT_VERSION = len(MIGRATIONS)


def migrate(connection: sqlite3.Connection) -> None:
    """Bring a file to today's format, in one transaction. Call it outside of any."""

    for function in (id_of_event, upgraded_record, upgraded_event):
        connection.create_function(function.__name__, 1, function)
    if 0 < version_of(connection) < 4:  # First, so that a kill cannot leave a file of format 4 that has secrets.
        scrub(connection)
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for statement in "".join(MIGRATIONS[version_of(connection) :]).split(";"):  # Another may have been first.
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def version_of(connection: sqlite3.Connection) -> int:
    """Read the format version of a database."""
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    return version
