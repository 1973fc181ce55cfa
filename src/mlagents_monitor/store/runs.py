"""Each run's record, and since when each PATH has been watched."""

from os import fsdecode, fsencode

from .database import Database


class Runs:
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
        """One for each config in sight that has watched the run."""
        sql = f"SELECT record FROM runs WHERE path = ? AND {self._own}"
        return [record for (record,) in self._database.query(sql, fsencode(path))]

    def save(self, path: str, mark: str, record: str, now: float) -> None:
        row = fsencode(path), fsencode(mark), now, record, self._config
        self._database.query("REPLACE INTO runs VALUES (?, ?, ?, ?, ?)", *row)

    def add(self, path: str, mark: str, record: str, now: float) -> None:
        """As `save`, unless another process has been first."""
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
