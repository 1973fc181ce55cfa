"""A destination's courier, joined to the store, to the monitor's troubles, and to its digest and reminders."""

import hashlib
from collections.abc import Callable
from typing import Any

from ..config import Destination
from ..console.fields import event_fields
from ..delivery.courier import Courier, Periodical
from ..delivery.transport import Transport
from ..store import Database, Mutes, Notes, Outbox
from ..tracking.events import Event
from ..watching.roster import Known
from ..watching.troubles import Troubles
from .tasks import Context

FAILING_FOR = 3600.0


def courier_for(
    destination: Destination,
    context: Context,
    confirm: Callable[[list[Event]], None],
    transport: Transport | None = None,
    known: Callable[[], list[Known]] | None = None,
    earlier: Outbox | None = None,
) -> Courier:
    """`known` gives the watched runs, for a courier that may outlast the context's monitor."""
    database, fields = context.database, fields_for(destination)
    periodicals: list[Periodical] = []
    if destination.remind:
        from .reminders import Reminders

        periodicals.append(Reminders(destination, context, fields, known or (lambda: context.monitor.known)))
    if destination.digest is not None:
        from .digests import Digests

        periodicals.append(Digests(destination, context, fields))
    witness = _Witness(destination.name, database, context.monitor.troubles)
    transport, outbox = transport or Transport(), Outbox(database)
    mutes, respite = Mutes(database), _Respite(destination, database)
    return Courier(destination, outbox, transport, confirm, mutes, witness, periodicals, fields, earlier, respite)


def fields_for(destination: Destination) -> Callable[[Event], dict[str, Any]] | None:
    """A webhook gets each event as `--json` prints it."""
    takes_data = destination.url.lower().startswith(("json://", "jsons://"))
    return (lambda event: {"event": event.event, **event_fields(event)}) if takes_data else None


class _Respite:
    """It is stored with a mark of the URL, since another service under the same name has asked for nothing."""

    def __init__(self, destination: Destination, database: Database) -> None:
        self._notes = Notes(database, destination.name)
        self._mark = hashlib.sha256(ascii(destination.url).encode()).hexdigest()[:6]

    def load(self) -> tuple[float, float]:
        note = self._notes.load("retry_after", tuple[str, float, float])
        return note[1:] if note and note[0] == self._mark else (0.0, 0.0)

    def save(self, since: float, until: float) -> None:
        self._notes.save("retry_after", (self._mark, since, until))


class _Witness:
    """Since when a destination has been failing is stored, or each restart would give it another hour."""

    def __init__(self, name: str, database: Database, troubles: Troubles) -> None:
        self._name, self._notes, self._troubles = name, Notes(database, name), troubles
        self._since = self._notes.load("failing_since", float)

    def failing(self, reason: str, now: float) -> None:
        if not self._since or self._since > now:
            self._notes.save("failing_since", now)
            self._since = now
        if now - self._since >= FAILING_FOR:
            self._troubles.tell("destination_failing", self._name, reason, now)

    def working(self) -> None:
        if self._since:
            self._notes.save("failing_since", 0.0)
            self._since = None
            self._troubles.over("destination_failing", self._name)

    def set_aside(self, reason: str, now: float) -> None:
        self._troubles.tell("alert_refused", self._name, reason, now)
        self._troubles.over("alert_refused", self._name)
