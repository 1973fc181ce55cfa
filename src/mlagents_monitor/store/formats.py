"""The formats of the database, as the statements that lead from each to the next."""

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
_TABLES_OF_2 = """
CREATE TABLE mutes (path BLOB NOT NULL, since REAL NOT NULL, until REAL NOT NULL);
CREATE TABLE notes (
    destination TEXT NOT NULL, topic TEXT NOT NULL, note TEXT NOT NULL, PRIMARY KEY (destination, topic)
);
CREATE TABLE actions (
    event_id TEXT NOT NULL, action TEXT NOT NULL, claimed REAL NOT NULL, PRIMARY KEY (event_id, action)
);
"""
TO_2 = f"""
ALTER TABLE outbox ADD COLUMN held TEXT;
ALTER TABLE outbox ADD COLUMN held_until REAL;
{_TABLES_OF_2}
"""
_CLAIMS = "TABLE claims (work TEXT PRIMARY KEY, holder TEXT, rank INTEGER NOT NULL, time REAL NOT NULL, note TEXT)"
TO_3 = f"""
ALTER TABLE journal ADD COLUMN id TEXT;
UPDATE journal SET id = id_of_event(event);
CREATE INDEX journal_by_id ON journal (id);
CREATE {_CLAIMS};
INSERT INTO claims SELECT 'action ' || event_id || ' ' || action, NULL, 0, claimed, NULL FROM actions;
DROP TABLE actions;
"""
# The script at position N leads from format N to the next. A new file goes through all of them.
MIGRATIONS = [TO_1, TO_2, TO_3]
FORMAT_VERSION = len(MIGRATIONS)
# Only a monitor migrates, since an older one may still be running on the file. Other commands see an older format
# through these stand-ins, which are in memory and leave the file as it is.
STAND_INS = {
    1: f"""
CREATE TEMP VIEW outbox AS SELECT *, NULL AS held, NULL AS held_until FROM main.outbox;
{_TABLES_OF_2.replace("CREATE TABLE", "CREATE TEMP TABLE")}
CREATE TEMP {_CLAIMS};
""",
    2: f"CREATE TEMP {_CLAIMS};",
}
