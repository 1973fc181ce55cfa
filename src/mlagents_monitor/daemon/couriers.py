"""Makes a destination's courier, and joins it to the monitor's runs and troubles, and to its digest and reminders."""

from collections.abc import Callable
from functools import partial

from ..config import Destination
from ..console.fields import event_fields
from ..delivery.courier import Courier, Periodical
from ..delivery.drafts import Fields
from ..delivery.transport import Transport
from ..store import Outbox, Runs
from ..tracking.events import Event
from .open_alarms import is_open
from .tasks import Context


def courier_for(
    destination: Destination,
    context: Context,
    confirm: Callable[[list[Event]], None],
    transport: Transport | None = None,
) -> Courier:
    fields = fields_for(destination)

    def periodicals(now: float) -> dict[str, Periodical]:
        found: dict[str, Periodical] = {}
        if destination.remind:
            from .reminders import Reminders

            found["reminder"] = Reminders(destination, context, fields)
        if destination.digest is not None:
            from .digests import Digests

            found["digest"] = Digests(destination, context, fields, now)
        return found

    return Courier(
        destination,
        Outbox(context.database),
        transport or Transport(),
        confirm,
        rank=context.settings.rank,
        fields=fields,
        still_holds=partial(is_open, Runs(context.database)),
        periodicals=periodicals,
        troubles=context.monitor.troubles,
    )


def fields_for(destination: Destination) -> Fields | None:
    """A webhook gets each event as `--json` prints it."""
    takes_data = destination.url.lower().startswith(("json://", "jsons://"))
    return (lambda event: {"event": event.event, **event_fields(event)}) if takes_data else None
