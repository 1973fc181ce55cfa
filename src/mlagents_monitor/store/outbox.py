"""The alerts that each destination is still owed."""

from ..tracking.events import Event
from .database import Database, decode

MOST_AT_ONCE = 2000


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def due(self, destination: str, now: float, longest_hold: float) -> list[tuple[int, Event]]:
        """In order, all that waits about each run of which something is due.

        A hold longer than any that is made comes from a clock that was set back, and counts as over.
        """
        rows = self._database.query(
            "SELECT seq, event FROM outbox JOIN journal USING (seq) WHERE destination = ? AND sent IS NULL AND path IN"
            " (SELECT path FROM outbox WHERE destination = ? AND sent IS NULL AND (due <= ? OR due > ?))"
            " ORDER BY seq LIMIT ?",
            *(destination, destination, now, now + longest_hold, MOST_AT_ONCE),
        )
        return [(seq, decode(event, Event)) for seq, event in rows]

    def record(self, destination: str, seqs: list[int], now: float, error: str | None) -> None:
        with self._database.transaction() as connection:
            connection.executemany(
                "UPDATE outbox SET sent = ?, error = ?, attempts = attempts + 1 WHERE seq = ? AND destination = ?",
                [(None if error else now, error, seq, destination) for seq in seqs],
            )

    def unsent(self) -> dict[str, int]:
        return dict(self._database.query("SELECT destination, count(*) FROM outbox WHERE sent IS NULL GROUP BY 1"))
