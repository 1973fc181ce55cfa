"""The times for which runs are muted. `mute` writes them from its own process, and the monitor reads them."""

from os import fsdecode, fsencode

from .database import Database

EVERYTHING = ""  # In place of a run's path.
KEPT_AFTER_END = 86400.0  # An alert that came during a mute may not have been looked at when the mute ends.


class Mutes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, path: str, now: float, until: float) -> None:
        """It takes the place of an earlier mute of the same path. `until` may be infinite."""
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM mutes WHERE until < ?", (now - KEPT_AFTER_END,))
            self.lift(path, now)
            connection.execute("INSERT INTO mutes VALUES (?, ?, ?)", (fsencode(path), now, until))

    def lift(self, path: str, now: float) -> None:
        with self._database.transaction() as connection:
            connection.execute("UPDATE mutes SET until = ?1 WHERE path = ?2 AND until > ?1", (now, fsencode(path)))
            held = "sent IS NULL AND held IN ('mute_lasts', 'muted_alarm')"
            connection.execute(f"UPDATE outbox SET held_until = ? WHERE {held}", (now,))

    def at(self, time: float) -> dict[str, float]:
        """The paths that are muted at that time, each with the end of its mute."""
        rows = self._database.query("SELECT path, until FROM mutes WHERE since <= ?1 AND until > ?1", time)
        return {fsdecode(path): until for path, until in rows}

    def until(self, path: str, time: float) -> float | None:
        """When the mute ends that covers this path at that time, if one does."""
        return max((until for muted, until in self.at(time).items() if muted in (path, EVERYTHING)), default=None)
