"""Stores the journal of events, and the outbox that says which destination is still owed which of them."""

from collections.abc import Iterable, Iterator
from os import fsencode
from typing import Literal, NamedTuple

from msgspec import structs

from ..tracking.events import Event, with_standings
from .database import Database, decode_event, encode

MOST_EVENTS = 20_000
PAGE = 200
TWIN = "twin.id = journal.id AND twin.config != journal.config"  # The same event, as another config has found it.

MOST_AT_ONCE = 10_000
MOST_HISTORY = 2000
LONGEST_HOLD = 2 * 86400.0

OPEN = "sent IS NULL AND held IS NOT 'muted'"
OWED = f"{OPEN} AND held IS NOT 'muted_alarm'"
# A hold longer than any that is made comes from a clock that was set back, and counts as over.
HOLD_IS_OVER = f"held_until NOT BETWEEN ?2 + 0.0001 AND ?2 + {LONGEST_HOLD}"


class Delivery(NamedTuple):
    """How one event stands with one destination."""

    destination: str
    due: float
    sent: float | None
    attempts: int
    error: str | None
    held: str | None = None  # The last reason that held it back.
    held_until: float | None = None

    @property
    def state(self) -> Literal["waiting", "failed", "set_aside", "muted", "sent"]:
        """
        waiting    It has not been tried yet.
        failed     The last try failed, and there will be another.
        set_aside  The service refuses it while it takes others. It is tried again now and then.
        muted      It came during a mute, and is not sent. This is final, but for an alarm while the mute lasts.
        sent       The service took it. This is final.
        """
        if self.sent:
            return "sent"
        if self.held in ("muted", "muted_alarm"):
            return "muted"
        return "set_aside" if self.held == "set_aside" else "failed" if self.error else "waiting"

    @property
    def is_final(self) -> bool:
        return bool(self.sent) or self.held == "muted"


class Entry(NamedTuple):
    """An event in the journal, with its number and its deliveries."""

    seq: int
    event: Event
    deliveries: list[Delivery]


class Journal:
    """The stored events, numbered in the order in which they came."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, event: Event, destinations: list[str], now: float) -> int:
        """Store an event, and give its number.

        An event that is there already, by its id, only gains the destinations.
        """
        with self._database.transaction() as connection:
            key = (event.id, self._database.config)
            known = connection.execute("SELECT seq FROM journal WHERE id = ? AND +config = ?", key).fetchone()
            sql, row = "INSERT INTO journal (noted, event, id, config) VALUES (?, ?, ?, ?)", (now, encode(event), *key)
            seq: int = known[0] if known else connection.execute(sql, row).lastrowid or 0
            self.owe(seq, event, destinations)
        return seq

    def owe(self, seq: int, event: Event, destinations: list[str]) -> None:
        with self._database.transaction() as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO outbox (seq, destination, path, due, config) VALUES (?, ?, ?, ?, ?)",
                [
                    (seq, name, fsencode(event.path), event.held_until or 0, self._database.config)
                    for name in destinations
                ],
            )

    def last_seq_before(self, time: float) -> int:
        sql = f"SELECT coalesce(max(seq), 0) FROM journal WHERE noted < ? AND {self._database.in_sight}"
        seq: int = self._database.query(sql, time)[0][0]
        return seq

    def noted(self, seq: int) -> float:
        """When an event came into the journal."""
        time: float = self._database.query("SELECT coalesce(max(noted), 0) FROM journal WHERE seq = ?", seq)[0][0]
        return time

    def last_seq(self) -> int:
        seq: int = self._database.query(f"SELECT coalesce(max(seq), 0) FROM journal WHERE {self._database.in_sight}")[
            0
        ][0]
        return seq

    def backwards(self, last: int) -> Iterator[Entry]:
        while rows := self._database.query(
            f"SELECT seq, event FROM journal WHERE seq <= ? AND {self._shown} ORDER BY seq DESC LIMIT ?", last, PAGE
        ):
            yield from self._entries(rows)
            last = rows[-1][0] - 1

    def after(self, seq: int) -> list[Entry]:
        sql = f"SELECT seq, event FROM journal WHERE seq > ? AND {self._shown} ORDER BY seq"
        return self._entries(self._database.query(sql, seq))

    def of_kind(self, kind: str, since: float) -> list[Event]:
        sql = f"SELECT event FROM journal WHERE noted >= ? AND instr(event, ?) = 2 AND {self._shown} ORDER BY seq"
        return [decode_event(event) for (event,) in self._database.query(sql, since, f'"event":"{kind}"')]

    def of_kind_after(self, kind: str, seq: int) -> list[tuple[int, Event]]:
        sql = f"SELECT seq, event FROM journal WHERE seq > ? AND instr(event, ?) = 2 AND {self._shown} ORDER BY seq"
        return [(at, decode_event(event)) for at, event in self._database.query(sql, seq, f'"event":"{kind}"')]

    def deliveries(self, seq: int) -> list[Delivery]:
        twins = f"SELECT ?1 UNION SELECT twin.seq FROM journal, journal twin WHERE journal.seq = ?1 AND {TWIN}"
        sql = f"SELECT {', '.join(Delivery._fields)} FROM outbox WHERE seq IN ({twins})"
        sql += f" AND {self._database.in_sight} ORDER BY destination"
        return [Delivery(*row) for row in self._database.query(sql, seq)]

    def prune(self, before: float) -> None:
        self._database.query(
            f"DELETE FROM journal WHERE ((noted < ? AND {self._database.in_sight})"
            " OR seq <= (SELECT max(seq) FROM journal) - ?)"
            f" AND seq NOT IN (SELECT seq FROM outbox WHERE {OWED})",
            before,
            MOST_EVENTS,
        )

    @property
    def _shown(self) -> str:
        """The SQL condition for the events in sight. One that several configs have found is shown once."""
        is_first = f"NOT EXISTS (SELECT 1 FROM journal twin WHERE {TWIN} AND twin.seq < journal.seq)"
        return self._database.in_sight if self._database.config else is_first

    def _entries(self, rows: list[tuple[int, str]]) -> list[Entry]:
        return [Entry(seq, decode_event(event), self.deliveries(seq)) for seq, event in rows]


class OutboxRow(NamedTuple):
    """One alert for one destination."""

    seq: int  # Its number in the journal.
    event: Event  # With no pictures, since rows are kept in memory. `Outbox.events` gives it whole.
    noted: float  # When it came into the journal.
    due: float  # When its batch goes, or 0.
    sent: float | None
    attempts: int
    held: str | None  # The last reason that held it back: see alerts/stages.py.
    held_until: float | None

    def is_held(self, now: float) -> bool:
        return self.held_until is not None and now < self.held_until <= now + LONGEST_HOLD


class Outbox:
    """The alerts that each destination is owed or was sent, with their holds and tries."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._own = f"outbox.{database.in_sight}" if database.config else database.in_sight
        self._decoded: dict[str, dict[int, Event]] = {}  # By query, the events that it last gave.

    def ripe(self, destination: str, now: float, longest_batch: float = 0.0) -> list[OutboxRow]:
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

    def owed(self, destination: str) -> list[OutboxRow]:
        return self._rows(OWED, destination)

    def recent(self, destination: str, since: float, until: float) -> list[OutboxRow]:
        """The newest rows, sent or not, but for those that were muted or put in a batch."""
        where = "noted BETWEEN ?2 AND ?3 AND due = 0 AND (sent IS NOT NULL OR coalesce(held, '') NOT LIKE 'muted%')"
        return self._rows(f"{where} ORDER BY seq DESC LIMIT {MOST_HISTORY}", destination, since, until)

    def repeating(self, destination: str, now: float) -> list[OutboxRow]:
        """List the alerts that are held as repeats now."""
        return self._rows(f"sent IS NULL AND held = 'repeating' AND NOT {HOLD_IS_OVER}", destination, now)

    def overtakers(self, destination: str, path: str, seq: int) -> list[OutboxRow]:
        """The alerts about a run that came after the number `seq` and have been sent."""
        return self._rows("seq > ?2 AND path = ?3 AND sent IS NOT NULL", destination, seq, fsencode(path))

    def events(self, seqs: Iterable[int]) -> dict[int, Event]:
        sql = f"SELECT seq, event FROM journal WHERE seq IN ({','.join(map(str, seqs))}) ORDER BY seq"
        return {seq: decode_event(event) for seq, event in self.database.query(sql)}

    def hold(self, destination: str, holds: Iterable[tuple[int, str, float]]) -> None:
        """Store holds. Each is an alert's number, the reason, and until when."""
        with self.database.transaction() as connection:
            connection.executemany(
                "UPDATE outbox SET held = ?, held_until = ? WHERE seq = ? AND destination = ?",
                [(reason, until, seq, destination) for seq, reason, until in holds],
            )

    def rename(self, destination: str, name: str) -> None:
        """Move a destination's alerts and notes to its new name."""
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
        """Count the unsent alerts by destination. What was muted is not owed, and does not count."""
        sql = f"SELECT destination, count(*) FROM outbox WHERE {OWED} AND {self._own} GROUP BY 1"
        return dict(self.database.query(sql))

    def _rows(self, where: str, *parameters: object) -> list[OutboxRow]:
        """In order. The first parameter is the destination."""
        sql = "SELECT seq, noted, due, sent, attempts, held, held_until FROM outbox JOIN journal USING (seq)"
        found = sorted(self.database.query(f"{sql} WHERE destination = ?1 AND {self._own} AND {where}", *parameters))
        known = self._decoded.get(where, {})
        if new := [seq for seq, *_ in found if seq not in known]:
            known = known | {seq: _without_pictures(event) for seq, event in self.events(new).items()}
        rows = [OutboxRow(seq, known[seq], *columns) for seq, *columns in found if seq in known]
        self._decoded[where] = {row.seq: row.event for row in rows}
        return rows


def _without_pictures(event: Event) -> Event:
    return with_standings(event, lambda standing: structs.replace(standing, picture=None))
