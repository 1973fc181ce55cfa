"""Puts an event in the journal, with a row in the outbox for each destination that wants it."""

from msgspec import structs

from ..config import Destination
from ..store import Database, Journal
from ..tracking.events import Event
from ..tracking.kinds import traits
from .schedule import Pacing, schedule


def post(database: Database, event: Event, destinations: list[Destination], pacing: Pacing, now: float) -> Event:
    """Gives the event as it is to be shown. It is called in the transaction that stores the run's record."""
    event, names = schedule(event, destinations, pacing, now)
    if traits(event.event).sent:
        Journal(database).append(event, names, now)
    return event if names or not event.held_until else structs.replace(event, held_until=None)


def address(database: Database, seq: int, event: Event, destinations: list[Destination], now: float) -> None:
    """Add this process's destinations to an event that another process has put in the journal."""
    Journal(database).owe(seq, event, [d.name for d in destinations if d.wants(event.event, event.run)])
