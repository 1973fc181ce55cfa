"""The names of release 0.1.0 for sending alerts, in terms of today's code."""

from typing import Protocol

from ..config import Destination
from ..delivery.schedule import Pacing, schedule
from ..tracking.events import Event
from .in_place import overwrite

MOVED = {
    "alerts.chart": ["messages.chart"],
    "alerts.courier": ["delivery.retries", "delivery.courier", "released.alerts"],
    "alerts.figures": ["messages.figures"],
    "alerts.heartbeat": ["delivery.heartbeat"],
    "alerts.messages": ["messages.compose"],
    "alerts.routing": ["delivery.schedule", "released.alerts"],
    "alerts.sender": ["delivery.sender"],
    "alerts.transport": ["delivery.transport"],
    "alerts.wording": ["messages.wording"],
}


class Outbox(Protocol):
    def due(self, destination: str, now: float, longest_hold: float) -> list[tuple[int, Event]]: ...
    def record(self, destination: str, seqs: list[int], now: float, error: str | None) -> None: ...


def route(event: Event, destinations: list[Destination], pacing: Pacing, now: float) -> list[str]:
    if not any(destination.wants(event.event, event.run) for destination in destinations):
        return []
    scheduled, names = schedule(event, destinations, pacing, now)
    overwrite([event], [scheduled])
    return names
