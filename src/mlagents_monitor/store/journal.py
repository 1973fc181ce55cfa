"""The events that were told, with how each delivery went."""

from collections.abc import Iterator
from os import fsencode
from typing import Literal, NamedTuple

from ..tracking.events import Event
from .database import Database, decode_event, encode
from .outbox import OWED

MOST_EVENTS = 20_000
PAGE = 200
TWIN = "twin.id = journal.id AND twin.config != journal.config"  # The same event, as another config has found it.


class Delivery(NamedTuple):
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
    seq: int
    event: Event
    deliveries: list[Delivery]


class Journal:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, event: Event, destinations: list[str], now: float) -> int:
        """Gives the event's number. An event that is there already, by its id, only gains the destinations."""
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
