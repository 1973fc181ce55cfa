"""Journals an event, and gives it a row in the outbox for each destination that wants it, with its batch's time."""

from msgspec import Struct, structs

from ..config import Destination
from ..store import Database, Journal
from ..tracking.events import Event
from ..tracking.kinds import traits

AT_ONCE = 5
# Between two batches. Each divides the next, so runs of any age fall due at the same moments, and share a message.
PAUSES = (600.0, 1800.0, 3600.0, 3 * 3600.0, 6 * 3600.0)


class Pacing(Struct, omit_defaults=True):
    """A run's batched alerts so far. These fields are stored."""

    launch: str = ""
    counts: dict[str, int] = {}
    due: float = 0.0  # When the last of them is, or was, to be sent.
    since: float = 0.0  # When the launch had the first of them.


def recipients(event: Event, destinations: list[Destination]) -> list[str]:
    """Name the destinations that want an event."""
    return [] if event.left_to_sweep else [d.name for d in destinations if d.wants(event.event, event.run)]


def schedule(event: Event, destinations: list[Destination], pacing: Pacing, now: float) -> tuple[Event, list[str]]:
    """Give the event, with `held_until` if it waits for its batch, and the names of the destinations that want it."""
    names = recipients(event, destinations)
    # With no names it is still paced: another process may have a destination, where this one has none.
    if event.left_to_sweep or not traits(event.event).batched:
        return event, names
    if pacing.launch != event.launch:
        pacing.launch, pacing.counts, pacing.since = event.launch, {}, now
    pacing.since = min(pacing.since or now, now)
    pacing.counts[event.event] = pacing.counts.get(event.event, 0) + 1
    # Checkpoints wait for up to as long as the launch has been saving them. A lesson is rarer, and more of a change.
    age = now - pacing.since if event.event == "checkpoint" else 0
    pause = max(pause for pause in PAUSES if pause <= max(age, PAUSES[0]))
    if pacing.counts[event.event] <= AT_ONCE:
        pacing.due = now
    elif not now < pacing.due <= now + pause:
        due = min(now, pacing.due) + pause
        pacing.due = max(now, due if pause == PAUSES[0] else due // pause * pause)
    return structs.replace(event, held_until=pacing.due if pacing.due > now else None), names


def post(database: Database, event: Event, destinations: list[Destination], pacing: Pacing, now: float) -> Event:
    """Journal an event for the destinations that want it.

    Gives the event as it is to be shown. It is called in the transaction that stores the run's record.
    """
    event, names = schedule(event, destinations, pacing, now)
    if traits(event.event).sent:
        Journal(database).append(event, names, now)
    return event if names or not event.held_until else structs.replace(event, held_until=None)


def address(database: Database, seq: int, event: Event, destinations: list[Destination], now: float) -> None:
    """Add this process's destinations to an event that another process has put in the journal."""
    Journal(database).owe(seq, event, recipients(event, destinations))
