"""All SQL: cursors, run state, the journal and the outbox."""

from .database import Database, StoreError, decode, encode, has_database
from .journal import Delivery, Entry, Journal
from .outbox import Outbox
from .runs import Runs

__all__ = [
    "Database",
    "Delivery",
    "Entry",
    "Journal",
    "Outbox",
    "Runs",
    "StoreError",
    "decode",
    "encode",
    "has_database",
]
