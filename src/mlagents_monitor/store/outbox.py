"""The alerts that each destination is still owed."""

from collections.abc import Iterable
from os import fsencode
from typing import NamedTuple

from msgspec import structs

from ..tracking.events import Event, with_standings
from .database import Database, decode_event

MOST_AT_ONCE = 10_000
MOST_HISTORY = 2000
LONGEST_HOLD = 2 * 86400.0

OPEN = "sent IS NULL AND held IS NOT 'muted'"
OWED = f"{OPEN} AND held IS NOT 'muted_alarm'"
# A hold longer than any that is made comes from a clock that was set back, and counts as over.
HOLD_IS_OVER = f"held_until NOT BETWEEN ?2 + 0.0001 AND ?2 + {LONGEST_HOLD}"


class Row(NamedTuple):
    """One alert for one destination."""

    seq: int  # Its number in the journal.
    event: Event  # With no pictures, since rows are kept in memory. `Outbox.events` gives it whole.
    noted: float  # When it came into the journal.
    due: float  # When its batch goes, or 0.
    sent: float | None
    attempts: int
    held: str | None  # The last reason that held it back: see delivery/stages.py.
    held_until: float | None

    def is_held(self, now: float) -> bool:
        return self.held_until is not None and now < self.held_until <= now + LONGEST_HOLD


class Outbox:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._own = f"outbox.{database.in_sight}" if database.config else database.in_sight
        self._decoded: dict[str, dict[int, Event]] = {}  # By query, the events that it last gave.

    def ripe(self, destination: str, now: float, longest_batch: float = 0.0) -> list[Row]:
        """The rows that are new or whose hold is over, and all others that wait about the same runs.

        A new row whose batch goes within `longest_batch` seconds counts as held.
        """
        is_ripe = f"coalesce({HOLD_IS_OVER}, due <= ?2 OR due > ?2 + ?3)"
        paths = f"SELECT path FROM outbox WHERE destination = ?1 AND {self._own} AND {OPEN} AND {is_ripe}"
        where = f"{OPEN} AND path IN ({paths}) ORDER BY {is_ripe} DESC, seq LIMIT {MOST_AT_ONCE}"
        return self._rows(where, destination, now, longest_batch)

    def due(self, destination: str, now: float, longest_hold: float) -> list[tuple[int, Event]]:
        """The alerts that can go now, as far as is stored, in order. `longest_hold` is that of a batch."""
        rows = self.ripe(destination, now, longest_hold)
        return [*self.events(row.seq for row in rows if row.held != "set_aside" and not row.is_held(now)).items()]

    def owed(self, destination: str) -> list[Row]:
        return self._rows(OWED, destination)

    def recent(self, destination: str, since: float, until: float) -> list[Row]:
        """The newest rows, sent or not, but for those that were muted or put in a batch."""
        where = "noted BETWEEN ?2 AND ?3 AND due = 0 AND (sent IS NOT NULL OR coalesce(held, '') NOT LIKE 'muted%')"
        return self._rows(f"{where} ORDER BY seq DESC LIMIT {MOST_HISTORY}", destination, since, until)

    def repeating(self, destination: str, now: float) -> list[Row]:
        """Those that are held as repeats now."""
        return self._rows(f"sent IS NULL AND held = 'repeating' AND NOT {HOLD_IS_OVER}", destination, now)

    def overtakers(self, destination: str, path: str, seq: int) -> list[Row]:
        """The alerts about a run that came after the number `seq` and have been sent."""
        return self._rows("seq > ?2 AND path = ?3 AND sent IS NOT NULL", destination, seq, fsencode(path))

    def events(self, seqs: Iterable[int]) -> dict[int, Event]:
        sql = f"SELECT seq, event FROM journal WHERE seq IN ({','.join(map(str, seqs))}) ORDER BY seq"
        return {seq: decode_event(event) for seq, event in self.database.query(sql)}

    def hold(self, destination: str, holds: Iterable[tuple[int, str, float]]) -> None:
        """Each is an alert's number, the reason, and until when."""
        with self.database.transaction() as connection:
            connection.executemany(
                "UPDATE outbox SET held = ?, held_until = ? WHERE seq = ? AND destination = ?",
                [(reason, until, seq, destination) for seq, reason, until in holds],
            )

    def rename(self, destination: str, name: str) -> None:
        """Its alerts and its notes go to the new name."""
        for table in ("outbox", "notes"):
            self.database.query(
                f"UPDATE OR IGNORE {table} SET destination = ? WHERE destination = ? AND {self.database.in_sight}",
                name,
                destination,
            )
            self.database.query(f"DELETE FROM {table} WHERE destination = ? AND {self.database.in_sight}", destination)

    def end_holds(self, destination: str, now: float) -> None:
        sql = f"UPDATE outbox SET held_until = ?1 WHERE destination = ?2 AND {self._own} AND {OPEN} AND held_until > ?1"
        self.database.query(sql, now, destination)

    def address(self, destination: str, seqs: list[int], url_digest: str) -> list[int]:
        """Note the URL that these alerts go to. Gives those that it has had already, by another name or config."""
        chosen = f"seq IN ({','.join(map(str, seqs))})"
        self.database.change(
            f"UPDATE outbox SET url_digest = ? WHERE destination = ? AND {chosen}", url_digest, destination
        )
        had = "SELECT 1 FROM journal twin CROSS JOIN outbox USING (seq) WHERE twin.id = journal.id AND url_digest = ?"
        sql = f"SELECT seq FROM journal WHERE {chosen} AND EXISTS ({had} AND sent IS NOT NULL)"
        return [seq for (seq,) in self.database.query(sql, url_digest)]

    def record(self, destination: str, seqs: list[int], now: float, error: str | None) -> None:
        with self.database.transaction() as connection:
            connection.executemany(
                "UPDATE outbox SET sent = ?, error = ?, attempts = attempts + 1 WHERE seq = ? AND destination = ?",
                [(None if error else now, error, seq, destination) for seq in seqs],
            )

    def unsent(self) -> dict[str, int]:
        """By destination. What was muted is not owed, and does not count."""
        sql = f"SELECT destination, count(*) FROM outbox WHERE {OWED} AND {self._own} GROUP BY 1"
        return dict(self.database.query(sql))

    def _rows(self, where: str, *parameters: object) -> list[Row]:
        """In order. The first parameter is the destination."""
        sql = "SELECT seq, noted, due, sent, attempts, held, held_until FROM outbox JOIN journal USING (seq)"
        found = sorted(self.database.query(f"{sql} WHERE destination = ?1 AND {self._own} AND {where}", *parameters))
        known = self._decoded.get(where, {})
        if new := [seq for seq, *_ in found if seq not in known]:
            known = known | {seq: _without_pictures(event) for seq, event in self.events(new).items()}
        rows = [Row(seq, known[seq], *columns) for seq, *columns in found if seq in known]
        self._decoded[where] = {row.seq: row.event for row in rows}
        return rows


def _without_pictures(event: Event) -> Event:
    return with_standings(event, lambda standing: structs.replace(standing, picture=None))
