"""Changes events in place, as the functions of release 0.1.0 did."""

from ..tracking.events import Event


def overwrite(events: list[Event], changed: list[Event]) -> None:
    for event, new in zip(events, changed, strict=True):
        for name in Event.__struct_fields__:
            setattr(event, name, getattr(new, name))
