"""Stores what monitors must remember between two starts: each run's record, the mutes, small notes and the configs."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from os import fsdecode, fsencode
from typing import TypeVar

from .database import Database, decode, encode
from .journal import OWED

EVERYTHING = ""  # In place of a run's path.
KEPT_AFTER_END = 86400.0  # An alert that came during a mute may not have been looked at when the mute ends.

T = TypeVar("T")

ID_LENGTH = 8


class Runs:
    """The stored record of each run, and since when each PATH has been watched."""

    def __init__(self, database: Database) -> None:
        self._database, self._config, self._own = database, database.config, database.in_sight

    def since(self, root: str) -> float | None:
        rows = self._database.query(f"SELECT since FROM roots WHERE path = ? AND {self._own}", fsencode(root))
        return rows[0][0] if rows else None

    def add_root(self, root: str, now: float) -> None:
        self._database.query("INSERT OR IGNORE INTO roots VALUES (?, ?, ?)", fsencode(root), now, self._config)

    def load(self, path: str) -> str | None:
        return next(iter(self.records(path)), None)

    def records(self, path: str) -> list[str]:
        """List a run's records, one for each config in sight that has watched it."""
        sql = f"SELECT record FROM runs WHERE path = ? AND {self._own}"
        return [record for (record,) in self._database.query(sql, fsencode(path))]

    def save(self, path: str, mark: str, record: str, now: float) -> None:
        row = fsencode(path), fsencode(mark), now, record, self._config
        self._database.query("REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", *row)

    def add(self, path: str, mark: str, record: str, now: float) -> None:
        """Store a run's record as `save` does, unless another process has been first."""
        row = fsencode(path), fsencode(mark), now, record, self._config
        self._database.query("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?)", *row)

    def forget(self, path: str) -> None:
        self._database.query(f"DELETE FROM runs WHERE path = ? AND {self._own}", fsencode(path))

    def paths(self, saved_since: float = 0.0) -> list[str]:
        return self._paths("seen >= ?", saved_since)

    def marked(self, mark: str) -> list[str]:
        return self._paths("mark = ?", fsencode(mark))

    def move(self, old: str, new: str) -> None:
        self._database.query(f"UPDATE runs SET path = ? WHERE path = ? AND {self._own}", fsencode(new), fsencode(old))

    def prune(self, present: list[str], now: float, before: float) -> None:
        """Forget the runs last seen `before`. Should one come back, it is history."""
        with self._database.transaction() as connection:
            seen = f"UPDATE runs SET seen = ? WHERE path = ? AND {self._own}"
            connection.executemany(seen, ((now, fsencode(path)) for path in present))
            if connection.execute(f"DELETE FROM runs WHERE seen < ? AND {self._own}", (before,)).rowcount:
                connection.execute(f"UPDATE roots SET since = max(since, ?) WHERE {self._own}", (before,))

    def _paths(self, where: str, value: object) -> list[str]:
        rows = self._database.query(f"SELECT path FROM runs WHERE {where} AND {self._own}", value)
        return list(dict.fromkeys(fsdecode(path) for (path,) in rows))


class Mutes:
    """The stored mutes, each of a path and until a time."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._in_force = f"(config = '' OR {database.in_sight})"  # A mute that names no config holds for all.

    def add(self, path: str, now: float, until: float) -> None:
        """Mute a path. It takes the place of an earlier mute of the same path. `until` may be infinite."""
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM mutes WHERE until < ?", (now - KEPT_AFTER_END,))
            self.lift(path, now)
            connection.execute(
                "INSERT INTO mutes VALUES (?, ?, ?, ?)", (fsencode(path), now, until, self._database.config)
            )

    def lift(self, path: str, now: float) -> None:
        with self._database.transaction() as connection:
            sql = f"UPDATE mutes SET until = ?1 WHERE path = ?2 AND until > ?1 AND {self._in_force}"
            connection.execute(sql, (now, fsencode(path)))
            held = "sent IS NULL AND held IN ('mute_lasts', 'muted_alarm')"
            connection.execute(f"UPDATE outbox SET held_until = ? WHERE {held}", (now,))

    def at(self, time: float) -> dict[str, float]:
        """The paths that are muted at that time, each with the end of its mute."""
        sql = f"SELECT path, until FROM mutes WHERE since <= ?1 AND until > ?1 AND {self._in_force} ORDER BY until"
        rows = self._database.query(sql, time)
        return {fsdecode(path): until for path, until in rows}

    def until(self, path: str, time: float) -> float | None:
        """When the mute ends that covers this path at that time, if one does."""
        return max((until for muted, until in self.at(time).items() if muted in (path, EVERYTHING)), default=None)


class Notes:
    """The small values that are stored for one destination, by topic."""

    def __init__(self, database: Database, destination: str) -> None:
        self._database, self._destination = database, destination

    def load(self, topic: str, kind: type[T]) -> T | None:
        rows = self._database.query(
            "SELECT note FROM notes WHERE destination = ? AND topic = ? AND config = ?",
            self._destination,
            topic,
            self._database.config,
        )
        with suppress(ValueError):  # The monitor can do without a note that is damaged.
            return decode(rows[0][0], kind) if rows else None
        return None

    def save(self, topic: str, note: object) -> None:
        row = self._destination, topic, encode(note), self._database.config
        self._database.query("REPLACE INTO notes VALUES (?, ?, ?, ?)", *row)


def configs(database: Database) -> set[str]:
    """The ids of the configs that have stored something."""
    return {config for (config,) in database.query("SELECT DISTINCT config FROM roots")}


def carry_on(database: Database, earlier: Iterable[str]) -> None:
    """If the database's config has stored nothing yet, give it the rows of the first of these that has."""
    with database.transaction():
        known = configs(database)
        if database.config not in known and (found := next((c for c in earlier if c in known), None)):
            _adopt(database, found)


def adopt_strays(database: Database, watches: Callable[[str], bool], destinations: Collection[str]) -> None:
    """Take the rows that have no config's id, if they fit. They are from a spare folder, or from the system's unit."""
    with database.transaction():
        for stray in configs(database):
            if len(stray) != ID_LENGTH and stray != database.config and fits(database, stray, watches, destinations):
                _adopt(database, stray)


def fits(database: Database, config: str, watches: Callable[[str], bool], destinations: Collection[str]) -> bool:
    """Whether a monitor watches one of the runs of this config, and knows every destination that it still owes."""
    paths = "SELECT path FROM roots WHERE config = ?1 UNION SELECT path FROM runs WHERE config = ?1"
    owed = database.query(f"SELECT DISTINCT destination FROM outbox WHERE {OWED} AND config = ?", config)
    is_watched = any(watches(fsdecode(path)) for (path,) in database.query(paths, config))
    return is_watched and all(name in destinations for (name,) in owed)


def _adopt(database: Database, other: str) -> None:
    both = database.config, other
    twins = "SELECT own.seq, other.seq FROM journal own JOIN journal other USING (id)"
    for own, twin in database.query(f"{twins} WHERE own.config = ? AND other.config = ?", *both):
        database.change("UPDATE OR IGNORE outbox SET seq = ? WHERE seq = ?", own, twin)
        database.change("DELETE FROM journal WHERE seq = ?", twin)
    # Claims and mutes that name no config hold for all, and stay so.
    for table in ("roots", "runs", "journal", "outbox", "notes", *(("claims", "mutes") if other else ())):
        database.change(f"UPDATE OR IGNORE {table} SET config = ? WHERE config = ?", *both)
        database.change(f"DELETE FROM {table} WHERE config = ?", other)
