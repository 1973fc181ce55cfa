"""The formats of the database, as the statements that lead from each to the next."""

import sqlite3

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
UPDATE runs SET record = upgraded_record(record);
UPDATE journal SET event = upgraded_event(event);
"""
# The script at position N leads from format N to the next. A new file goes through all of them.
MIGRATIONS = [TO_1, TO_2, TO_3, TO_4]
FORMAT_VERSION = len(MIGRATIONS)


def migrate(connection: sqlite3.Connection) -> None:
    """Bring a file to today's format, in one transaction. Call it outside of any."""
    from . import old_json, scrub

    for function in (old_json.id_of_event, old_json.upgraded_record, old_json.upgraded_event):
        connection.create_function(function.__name__, 1, function)
    if 0 < version_of(connection) < 4:  # First, so that a kill cannot leave a file of format 4 that has secrets.
        scrub.scrub(connection)
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for statement in "".join(MIGRATIONS[version_of(connection) :]).split(";"):  # Another may have been first.
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def version_of(connection: sqlite3.Connection) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    return version
