"""All SQL: cursors, run state, the journal and the outbox."""

from .claims import Claim, Claims
from .database import DamageError, Database, StoreError, decode, encode
from .folders import has_database
from .journal import Delivery, Entry, Journal, Outbox
from .records import Mutes, Notes, Runs

__all__ = [
    "Claim",
    "Claims",
    "DamageError",
    "Database",
    "Delivery",
    "Entry",
    "Journal",
    "Mutes",
    "Notes",
    "Outbox",
    "Runs",
    "StoreError",
    "decode",
    "encode",
    "has_database",
]
