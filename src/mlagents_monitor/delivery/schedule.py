"""Who is told of an event, and when."""

from msgspec import Struct, structs

from ..config import Destination
from ..tracking.events import Event
from ..tracking.kinds import traits

AT_ONCE = 5
BATCH_EVERY = 600.0


class Pacing(Struct, omit_defaults=True):
    """A run's batched alerts so far. These fields are stored."""

    launch: str = ""
    counts: dict[str, int] = {}
    due: float = 0.0  # When the last of them is, or was, to be sent.


def schedule(event: Event, destinations: list[Destination], pacing: Pacing, now: float) -> tuple[Event, list[str]]:
    """The event, with `held_until` if it is to wait for its batch, and the names of the destinations that want it."""
    names = [destination.name for destination in destinations if destination.wants(event.event, event.run)]
    if not (names and traits(event.event).batched):
        return event, names
    if pacing.launch != event.launch:
        pacing.launch, pacing.counts = event.launch, {}
    pacing.counts[event.event] = pacing.counts.get(event.event, 0) + 1
    if pacing.counts[event.event] <= AT_ONCE:
        pacing.due = now
    elif not now < pacing.due <= now + BATCH_EVERY:
        pacing.due = max(now, min(now, pacing.due) + BATCH_EVERY)
    return structs.replace(event, held_until=pacing.due if pacing.due > now else None), names
