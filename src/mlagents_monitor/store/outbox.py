"""The alerts that each destination is still owed."""

from collections.abc import Iterable, Iterator
from os import fsencode
from typing import Any

from ..tracking.events import Event
from .database import Database, decode

MOST_AT_ONCE = 10_000
MOST_HISTORY = 2000
LONGEST_HOLD = 2 * 86400.0

# A row's `held` is the name of the last reason that held it back (see delivery/holds.py), until `held_until`.
OWED = "sent IS NULL AND held IS NOT 'muted'"
IN_LINE = f"{OWED} AND held IS NOT 'set_aside'"
# A hold longer than any that is made comes from a clock that was set back, and counts as over.
HOLD_IS_OVER = f"held_until NOT BETWEEN :now + 0.0001 AND :now + {LONGEST_HOLD}"


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def due(self, destination: str, now: float, longest_hold: float) -> list[tuple[int, Event]]:
        """In order, all that waits about each run of which something is due. `longest_hold` is that of a batch.

        Batches and repeats are only put off, so they go along with an alert that is due. Other holds stay.
        """
        return self._events(
            f"{IN_LINE} AND (held IS NULL OR held = 'repeating' OR {HOLD_IS_OVER}) AND path IN"
            f" (SELECT path FROM outbox WHERE destination = :destination AND {IN_LINE}"
            f" AND coalesce({HOLD_IS_OVER}, due <= :now OR due > :now + :longest))",
            destination=destination,
            now=now,
            longest=longest_hold,
        )

    def fresh(self, destination: str, after: int) -> list[tuple[int, Event, float]]:
        """The alerts past the number `after` that nothing holds yet, each with the time at which it was noted."""
        rows = self._database.query(
            "SELECT seq, event, noted FROM outbox JOIN journal USING (seq)"
            " WHERE destination = ? AND sent IS NULL AND seq > ? AND held IS NULL ORDER BY seq LIMIT ?",
            *(destination, after, MOST_AT_ONCE),
        )
        return [(seq, decode(event, Event), noted) for seq, event, noted in rows]

    def aside(self, destination: str, now: float) -> list[tuple[int, Event]]:
        """Those that were set aside, and whose turn has come again."""
        return self._events(f"sent IS NULL AND held = 'set_aside' AND {HOLD_IS_OVER}", destination=destination, now=now)

    def overtakers(self, destination: str, path: str, seq: int) -> list[tuple[int, Event]]:
        """The alerts about a run that came after the number `seq` and have been sent."""
        where = "seq > :seq AND path = :path AND sent IS NOT NULL"
        return self._events(where, destination=destination, seq=seq, path=fsencode(path))

    def repeating(self, destination: str, now: float) -> list[tuple[int, Event]]:
        """Those that are held as repeats now."""
        where = f"sent IS NULL AND held = 'repeating' AND NOT {HOLD_IS_OVER}"
        return self._events(where, destination=destination, now=now)

    def history(self, destination: str, since: float, now: float) -> Iterator[tuple[Event, float, float | None]]:
        """The newest alerts that have been sent or held, oldest first, each with when it was noted and when sent."""
        rows = self._database.query(
            "SELECT event, noted, sent FROM outbox JOIN journal USING (seq) WHERE destination = ? AND noted BETWEEN ?"
            " AND ? AND (sent IS NOT NULL OR held != 'muted') ORDER BY noted DESC, seq DESC LIMIT ?",
            *(destination, since, now, MOST_HISTORY),
        )
        return ((decode(event, Event), noted, sent) for event, noted, sent in reversed(rows))

    def held_for(self, destination: str, reason: str) -> set[int]:
        sql = "SELECT seq FROM outbox WHERE destination = ? AND sent IS NULL AND held = ?"
        return {seq for (seq,) in self._database.query(sql, destination, reason)}

    def hold(self, destination: str, holds: Iterable[tuple[int, str, float]]) -> None:
        """Each is an alert's number, the reason, and until when."""
        with self._database.transaction() as connection:
            connection.executemany(
                "UPDATE outbox SET held = ?, held_until = ? WHERE seq = ? AND destination = ?",
                [(reason, until, seq, destination) for seq, reason, until in holds],
            )

    def release(self, destination: str, now: float) -> None:
        """End every hold that the config may have a part in. What was muted stays so, and so do repeats."""
        sql = "UPDATE outbox SET held_until = ? WHERE destination = ? AND sent IS NULL AND held NOT IN (?, ?)"
        self._database.query(sql, now, destination, "muted", "repeating")

    def release_repeats(self, destination: str, now: float, path: str) -> None:
        self._database.query(
            "UPDATE outbox SET held_until = ?"
            " WHERE destination = ? AND sent IS NULL AND held = 'repeating' AND path = ?",
            *(now, destination, fsencode(path)),
        )

    def record(self, destination: str, seqs: list[int], now: float, error: str | None) -> None:
        with self._database.transaction() as connection:
            connection.executemany(
                "UPDATE outbox SET sent = ?, error = ?, attempts = attempts + 1 WHERE seq = ? AND destination = ?",
                [(None if error else now, error, seq, destination) for seq in seqs],
            )

    def unsent(self) -> dict[str, int]:
        """By destination. What was muted is not owed, and does not count."""
        return dict(self._database.query(f"SELECT destination, count(*) FROM outbox WHERE {OWED} GROUP BY 1"))

    def _events(self, where: str, **parameters: Any) -> list[tuple[int, Event]]:
        sql = f"SELECT seq, event FROM outbox JOIN journal USING (seq) WHERE destination = :destination AND {where}"
        with self._database.transaction() as connection:
            rows = connection.execute(f"{sql} ORDER BY seq LIMIT {MOST_AT_ONCE}", parameters).fetchall()
        return [(seq, decode(event, Event)) for seq, event in rows]
