"""Lets processes share out work through one table. A process claims a piece of work by a conditional update.

A claim is held, lapsed or done. It lapses when its holder has gone, and any process that can do the work may then
take it. A claim that is done is never taken again.
"""

import math
from functools import cache
from typing import Literal, NamedTuple, TypeVar

from .database import Database, decode, encode

T = TypeVar("T")
EVERY_CONFIG = ""  # For work that is done once, whichever config calls for it.
ClaimState = Literal["mine", "held", "lapsed", "done"]


class Claim(NamedTuple):
    """A piece of work as it stands in the table, with its holder's note."""

    work: str
    state: ClaimState
    time: float  # When it was taken, or done.
    note: str | None

    def read(self, kind: type[T]) -> T:
        return decode(self.note or "null", kind)


class Claims:
    """Takes, holds and finishes the pieces of work that processes share.

    The name of a piece of work is plain text: put a path in it with `ascii()`. Every method can raise StoreError.
    """

    def __init__(self, database: Database, config: str | None = None) -> None:
        """The work is that of the database's own config, or of `config`, which can be EVERY_CONFIG."""
        self._config = database.config if config is None else config
        self._own = f"config = '{self._config}'"
        self.database, self._presence = database, database.presence

    def take(self, work: str, now: float, rank: int = 0, note: object = None) -> bool:
        """Take it unless it is done, or held with at least this rank. Says whether it is this process's now."""
        rows = self.database.query(f"SELECT holder, rank FROM claims WHERE work = ? AND {self._own}", work)
        holder, held_with = rows[0] if rows else ("", 0)
        if holder == self._presence.name and note is None:
            return True
        if holder is None:
            return False
        if holder not in ("", self._presence.name) and held_with >= rank and self._presence.is_running(holder):
            return False
        self.database.enter()
        sql = "INSERT INTO claims VALUES (?1, ?2, ?3, ?4, ?5, ?7) ON CONFLICT (work, config) DO UPDATE"
        sql += " SET holder = ?2, rank = ?3, time = ?4, note = ?5 WHERE holder = ?6"
        return bool(
            self.database.change(sql, work, self._presence.name, rank, now, _encoded(note), holder, self._config)
        )

    def holds(self, work: str) -> bool:
        """Say whether this process still holds the work.

        Ask inside the transaction that stores the work's result, since another process may have taken over.
        """
        return bool(
            self.database.query(
                f"SELECT 1 FROM claims WHERE work = ? AND holder = ? AND {self._own}", work, self._presence.name
            )
        )

    def release(self, work: str) -> None:
        self.database.change(
            f"DELETE FROM claims WHERE work = ? AND holder = ? AND {self._own}", work, self._presence.name
        )

    def finish(self, work: str, now: float, note: object = None) -> None:
        self.database.change(
            "REPLACE INTO claims VALUES (?, NULL, 0, ?, ?, ?)", work, now, _encoded(note), self._config
        )

    def once(self, work: str, now: float, note: object = None, since: float = -math.inf) -> bool:
        """Mark work as done before doing it. Says whether that is the first time, counting from `since`."""
        sql = "INSERT INTO claims VALUES (?1, NULL, 0, ?2, ?3, ?5) ON CONFLICT (work, config) DO UPDATE"
        return bool(
            self.database.change(
                f"{sql} SET time = ?2, note = ?3 WHERE time < ?4", work, now, _encoded(note), since, self._config
            )
        )

    def forget(self, work: str) -> None:
        self.database.change(f"DELETE FROM claims WHERE work = ? AND {self._own}", work)

    def get(self, work: str) -> Claim | None:
        return next(iter(self._select("work = ?", work)), None)

    def starting_with(self, prefix: str) -> list[Claim]:
        return self._select("work >= ?1 AND work < ?1 || char(1114111)", prefix)

    def prune(self, prefix: str, before: float) -> None:
        """Forget the old claims of one kind that nobody holds."""
        with self.database.transaction():
            for claim in self._select("work >= ?1 AND work < ?1 || char(1114111) AND time < ?2", prefix, before):
                if claim.state in ("lapsed", "done"):
                    self.forget(claim.work)

    def _select(self, where: str, *parameters: object) -> list[Claim]:
        @cache
        def state(holder: str | None) -> ClaimState:
            if holder is None:
                return "done"
            return (
                "mine" if holder == self._presence.name else "held" if self._presence.is_running(holder) else "lapsed"
            )

        rows = self.database.query(
            f"SELECT work, holder, time, note FROM claims WHERE {where} AND {self._own} ORDER BY work", *parameters
        )
        return [Claim(work, state(holder), time, note) for work, holder, time, note in rows]


def _encoded(note: object) -> str | None:
    return None if note is None else encode(note)
