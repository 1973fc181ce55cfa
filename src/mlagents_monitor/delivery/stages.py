"""The stages that an alert passes before it is sent to a destination: muting, repeats and quiet hours."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Protocol

import structlog

from ..config import Destination
from ..errors import MonitorError
from ..messages.importance import is_alarm
from ..tracking.events import Event
from .holds import Hold
from .repeats import LONGEST_PAUSE, Repeats, with_more_to_say
from .schedule import BATCH_EVERY

Waiting = list[tuple[int, Event]]  # Alerts with their numbers in the journal, in order.
LOOK_AGAIN = 86400.0  # A mute may have no end, and a hold must have one.
LOOP_HISTORY = 86400.0  # Enough for a loop's pause to have grown to its longest.


class Outbox(Protocol):
    def due(self, destination: str, now: float, longest_hold: float) -> Waiting: ...
    def fresh(self, destination: str, after: int) -> list[tuple[int, Event, float]]: ...
    def aside(self, destination: str, now: float) -> Waiting: ...
    def overtakers(self, destination: str, path: str, seq: int) -> Waiting: ...
    def repeating(self, destination: str, now: float) -> Waiting: ...
    def history(self, destination: str, since: float, now: float) -> Iterator[tuple[Event, float, float | None]]: ...
    def held_for(self, destination: str, reason: str) -> set[int]: ...
    def hold(self, destination: str, holds: Iterable[tuple[int, str, float]]) -> None: ...
    def release(self, destination: str, now: float) -> None: ...
    def release_repeats(self, destination: str, now: float, path: str) -> None: ...
    def record(self, destination: str, seqs: list[int], now: float, error: str | None) -> None: ...


class Mutes(Protocol):
    def until(self, path: str, time: float) -> float | None: ...


class Stages:
    def __init__(
        self, destination: Destination, outbox: Outbox, mutes: Mutes | None, earlier: Outbox | None = None
    ) -> None:
        """`earlier` has the alerts of earlier starts, if they are not in `outbox`."""
        self._earlier = earlier
        self._name, self._quiet, self._outbox, self._mutes = destination.name, destination.quiet, outbox, mutes
        self._log = structlog.get_logger(destination=destination.name)
        self._repeats = Repeats()
        self._admitted: int | None = None  # The number of the last alert that has been through `admit`.

    def admit(self, now: float) -> bool:
        """Put each new alert through the stages. Says whether one got through."""
        if self._admitted is None:
            # The config may have changed since the holds were made. One that still applies is made again by `due`.
            self._outbox.release(self._name, now)
            self._take_up_loops(now)
            self._admitted = 0
        for path in self._repeats.calmed(now):
            self._outbox.release_repeats(self._name, now, path)
        passed = False
        while fresh := self._outbox.fresh(self._name, self._admitted):
            decided = [(seq, event, self._muted(event, noted)) for seq, event, noted in fresh]
            for event in (event for _, event, muted in decided if not muted):
                self._repeats.count(event, now)
            decided = [
                (seq, event, muted or self._repeats.hold(event, now) or self._for_now(event, now))
                for seq, event, muted in decided
            ]
            passed = bool(self._passing(decided)) or passed
            self._admitted = fresh[-1][0]
        return passed

    def due(self, now: float) -> Waiting:
        """What may be sent now. Quiet hours or a mute may have begun while it waited."""
        waiting = self._outbox.due(self._name, now, BATCH_EVERY + 1)
        # An alert that was noted since `admit` has not been through all the stages, and is left for the next step.
        late = {seq for seq, _, _ in self._outbox.fresh(self._name, self._admitted or 0)} if waiting else set()
        return self._passing([(seq, event, self._for_now(event, now)) for seq, event in waiting if seq not in late])

    def before_exit(self, now: float) -> int:
        """Let go the repeats that say something new, since no monitor may come. Gives how many stay held.

        Any thread may call this.
        """
        if not (held := [event for _, event in self._outbox.repeating(self._name, now)]):
            return 0
        sent = (event for event, _, sent in self._history(now - LONGEST_PAUSE, now) if sent)
        for path in (paths := with_more_to_say(held, sent)):
            self._outbox.release_repeats(self._name, now, path)
        return sum(event.path not in paths for event in held)

    def hushed(self, now: float, path: str = "") -> Hold | None:
        """What holds back a message that is no alarm."""
        return self.mute_lasts(now, path) or self._quiet_hours(now)

    def mute_lasts(self, now: float, path: str = "") -> Hold | None:
        until = self._mutes.until(path, now) if self._mutes else None
        return Hold("mute_lasts", min(until, now + LOOK_AGAIN)) if until else None

    def _take_up_loops(self, now: float) -> None:
        """Under `run`, each round of a restart loop has a monitor of its own."""
        self._repeats = Repeats()
        for event, noted, _ in self._history(now - LOOP_HISTORY, now):
            self._repeats.count(event, noted)
        held = [event for _, event in self._outbox.repeating(self._name, now)]
        for path in {event.path for event in held} - {event.path for event in held if self._repeats.hold(event, now)}:
            self._outbox.release_repeats(self._name, now, path)

    def _history(self, since: float, now: float) -> Iterator[tuple[Event, float, float | None]]:
        with suppress(MonitorError):  # Another monitor's store must not hold up this one's alerts.
            yield from self._earlier.history(self._name, since, now) if self._earlier else ()
        yield from self._outbox.history(self._name, since, now)

    def _muted(self, event: Event, noted: float) -> Hold | None:
        return Hold("muted", noted) if self.mute_lasts(noted, event.path) else None

    def _for_now(self, event: Event, now: float) -> Hold | None:
        return self.mute_lasts(now, event.path) if is_alarm(event) else self.hushed(now, event.path)

    def _quiet_hours(self, now: float) -> Hold | None:
        until = self._quiet.until(now) if self._quiet else None
        return Hold("quiet", until) if until else None

    def _passing(self, decided: list[tuple[int, Event, Hold | None]]) -> Waiting:
        if held := [(seq, event, hold) for seq, event, hold in decided if hold]:
            self._outbox.hold(self._name, [(seq, *hold) for seq, _, hold in held])
        for _, event, hold in held:
            self._log.debug("alert_held", kind=event.event, run=event.run, reason=hold.reason)
        return [(seq, event) for seq, event, hold in decided if not hold]
