"""What several alerts about one run add up to."""

from ..tracking.events import Event, severity
from ..tracking.kinds import SEVERITIES, traits
from ..tracking.state import ENDED

LAUNCHES = ("started", "resumed", "restarted")
RESTATED = ("plateau", "low_disk")  # Told again, these give newer figures of the same thing, and no count is of use.


def behavior_name(event: Event) -> str | None:
    return event.behavior.name if event.behavior else None


def cause_of(event: Event) -> tuple[str | None, ...]:
    """Alerts of one cause can be told as one, with a count. Each restart has its own settings to tell."""
    own = event.id if event.event == "restarted" else None
    return event.path, event.event, behavior_name(event), event.cause, event.tag, own


def rank(event: Event) -> int:
    """How much it matters. Even the mildest ending is more than routine."""
    return max(SEVERITIES.index(severity(event)), event.event in ENDED)


def is_routine(event: Event) -> bool:
    return rank(event) == 0


def is_alarm(event: Event) -> bool:
    """Whether it is sent during quiet hours."""
    mild_ending = event.event in ENDED and severity(event) not in ("warning", "failure")
    gave_up = bool(event.recovery and event.recovery.gave_up)
    return gave_up or (traits(event.event).breaks_quiet and not mild_ending)


def still_true(events: list[Event]) -> list[Event]:
    """Of one run's events that are more than routine, those that no later one has taken back."""
    standing: dict[tuple[str, str | None], Event] = {}
    for event in events:
        kind, behavior = event.event, behavior_name(event)
        if kind == "started":
            standing.clear()
        elif kind in (*LAUNCHES, *ENDED):
            mended = ("regression", "non_finite") if kind == "restarted" else ()
            over = ("stalled", "restarted", *ENDED, *mended)
            standing = {key: earlier for key, earlier in standing.items() if key[0] not in over}
        standing.pop((traits(kind).takes_back or kind, behavior), None)
        if not (is_routine(event) or traits(kind).takes_back):
            standing[kind, behavior] = event
    return [*standing.values()]


def comeback(events: list[Event]) -> int:
    """The position of the last launch, if more than routine came before it. Otherwise 0."""
    last = max((at for at, event in enumerate(events) if event.event in LAUNCHES), default=0)
    return 0 if all(map(is_routine, events[:last])) else last


def lead(events: list[Event]) -> Event:
    """The one of a run's events to open a message with: what holds now, and not what is over."""
    recent = events[comeback(events) :]
    news = [event for event in recent if not is_routine(event)]
    return (still_true(events) or news or [event for event in recent if event.event != "checkpoint"] or recent)[-1]
