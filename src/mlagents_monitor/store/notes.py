"""What is remembered of a destination through a restart, such as when it had its last digest."""

from contextlib import suppress
from typing import TypeVar

from .database import Database, decode, encode

T = TypeVar("T")


class Notes:
    def __init__(self, database: Database, destination: str) -> None:
        self._database, self._destination = database, destination

    def load(self, topic: str, kind: type[T]) -> T | None:
        rows = self._database.query(
            "SELECT note FROM notes WHERE destination = ? AND topic = ? AND config = ?",
            self._destination,
            topic,
            self._database.config,
        )
        with suppress(ValueError):  # The monitor can do without a note that is damaged.
            return decode(rows[0][0], kind) if rows else None
        return None

    def save(self, topic: str, note: object) -> None:
        row = self._destination, topic, encode(note), self._database.config
        self._database.query("REPLACE INTO notes VALUES (?, ?, ?, ?)", *row)
