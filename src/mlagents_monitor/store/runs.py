"""Each run's record, and since when each PATH has been watched."""

from os import fsdecode, fsencode

from .database import Database


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def since(self, root: str) -> float | None:
        rows = self._database.query("SELECT since FROM roots WHERE path = ?", fsencode(root))
        return rows[0][0] if rows else None

    def add_root(self, root: str, now: float) -> None:
        self._database.query("INSERT OR IGNORE INTO roots VALUES (?, ?)", fsencode(root), now)

    def load(self, path: str) -> str | None:
        rows = self._database.query("SELECT record FROM runs WHERE path = ?", fsencode(path))
        return rows[0][0] if rows else None

    def save(self, path: str, mark: str, record: str, now: float) -> None:
        self._database.query("REPLACE INTO runs VALUES (?, ?, ?, ?)", fsencode(path), fsencode(mark), now, record)

    def add(self, path: str, mark: str, record: str, now: float) -> None:
        """As `save`, unless another process has been first."""
        self._database.query(
            "INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?)", fsencode(path), fsencode(mark), now, record
        )

    def forget(self, path: str) -> None:
        self._database.query("DELETE FROM runs WHERE path = ?", fsencode(path))

    def paths(self, saved_since: float = 0.0) -> list[str]:
        return [
            fsdecode(path) for (path,) in self._database.query("SELECT path FROM runs WHERE seen >= ?", saved_since)
        ]

    def marked(self, mark: str) -> list[str]:
        return [
            fsdecode(path) for (path,) in self._database.query("SELECT path FROM runs WHERE mark = ?", fsencode(mark))
        ]

    def move(self, old: str, new: str) -> None:
        self._database.query("UPDATE runs SET path = ? WHERE path = ?", fsencode(new), fsencode(old))

    def prune(self, present: list[str], now: float, before: float) -> None:
        """Forget the runs last seen `before`. Should one come back, it is history."""
        with self._database.transaction() as connection:
            connection.executemany("UPDATE runs SET seen = ? WHERE path = ?", ((now, fsencode(p)) for p in present))
            if connection.execute("DELETE FROM runs WHERE seen < ?", (before,)).rowcount:
                connection.execute("UPDATE roots SET since = max(since, ?)", (before,))
