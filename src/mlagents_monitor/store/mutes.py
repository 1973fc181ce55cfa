"""The times for which runs are muted. `mute` writes them from its own process, and the monitor reads them."""

from os import fsdecode, fsencode

from .database import Database

EVERYTHING = ""  # In place of a run's path.
KEPT_AFTER_END = 86400.0  # An alert that came during a mute may not have been looked at when the mute ends.


class Mutes:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._in_force = f"(config = '' OR {database.in_sight})"  # A mute that names no config holds for all.

    def add(self, path: str, now: float, until: float) -> None:
        """It takes the place of an earlier mute of the same path. `until` may be infinite."""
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
