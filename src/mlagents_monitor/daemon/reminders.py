"""Repeating a stall or a regression that is still open, since the one alert may have been missed."""

import os
from collections.abc import Callable
from functools import cached_property

from msgspec import structs

from ..config import Destination
from ..messages.compose import Message, Writer
from ..messages.importance import behavior_name
from ..messages.overviews import reminder
from ..store import Journal, Mutes, Notes, Runs
from ..tracking.events import Event
from ..watching.roster import Known
from .digests import Fields, as_it_stands, stored_record
from .tasks import Context

KINDS = ("stalled", "regression")
DAY = 86400.0


class Reminders:
    """One message covers all that is open. A reminder is not journaled: it is no new event."""

    def __init__(
        self, destination: Destination, context: Context, fields: Fields | None, known: Callable[[], list[Known]]
    ) -> None:
        """`known` gives the runs that are watched now."""
        assert destination.remind
        self._known = known
        self._name, self._every, self._fields = destination.name, destination.remind, fields
        database = context.database
        self._journal, self._runs, self._mutes = Journal(database), Runs(database), Mutes(database)
        self._notes = Notes(database, destination.name)
        self._read = 0  # The number of the last entry that has been looked at.
        self._alarms: dict[tuple[str, str | None], tuple[int, Event]] = {}  # The newest of each run and behavior.

    @cached_property
    def _reminded(self) -> float:
        """Loaded at first use: after a reload, the courier before this one may still be sending a reminder."""
        return self._notes.load("reminded", float) or 0.0

    def keep_up(self, now: float) -> None:
        """The journal has all that a reminder needs."""

    def due(self, now: float) -> Writer | None:
        since_last = abs(now - self._reminded)
        if since_last < self._every:
            return None
        self._read_journal()
        ripe = {}
        for key, (seq, alarm) in list(self._alarms.items()):
            if (told := self._told_at(seq, alarm)) and now - told >= self._every:
                # An owner who has let it be for a day knows of it, and a run that was killed elsewhere stalls for ever.
                ripe[key] = now - told < DAY or since_last >= DAY
        if not any(ripe.values()):
            return None
        # The record of a run that is not watched stands still, and proves nothing. Its alarm is kept, since the
        # first look may not have reached the run yet.
        watched = {known.location.path for known in self._known()}
        incidents, pressing = [], False
        for key in (key for key in ripe if key[0] in watched):
            alarm = self._alarms[key][1]
            if not (present := self._if_open(alarm, now)):
                del self._alarms[key]
            # A stall says more than the regression before it.
            elif not self._mutes.until(alarm.path, now) and not (alarm.behavior and present.state == "stalled"):
                incidents.append((alarm, present))
                pressing = pressing or ripe[key]
        return (lambda room: self._message(incidents, now, room)) if pressing else None

    def sent(self, now: float) -> None:
        self._notes.save("reminded", now)
        self._reminded = now

    def _read_journal(self) -> None:
        last = self._journal.last_seq()
        for kind in KINDS if last > self._read else ():
            for seq, event in self._journal.of_kind_after(kind, self._read):
                self._alarms[event.path, behavior_name(event)] = (seq, event)
        self._read = last

    def _told_at(self, seq: int, alarm: Event) -> float | None:
        """One that was muted is reminded of once the mute is over."""
        for delivery in self._journal.deliveries(seq):
            if delivery.destination == self._name:
                return delivery.held_until if delivery.state == "muted" else delivery.sent
        del self._alarms[alarm.path, behavior_name(alarm)]  # This destination did not want it.
        return None

    def _if_open(self, alarm: Event, now: float) -> Event | None:
        """Where the run stands, if the alarm still holds."""
        record = stored_record(self._runs, alarm.path)
        if not record or not os.path.exists(alarm.path):
            return None
        run, present = record.run, as_it_stands(record.run, now)
        if not alarm.behavior:
            return present if (run.state, run.launch.id) == ("stalled", alarm.launch) else None
        behavior = run.behaviors.get(alarm.behavior.name)
        return present if not run.ended and behavior and behavior.trend.incident is not None else None

    def _message(self, incidents: list[tuple[Event, Event]], now: float, room: int) -> Message:
        data = [self._fields(alarm) | {"reminder": True} for alarm, _ in incidents] if self._fields else []
        return structs.replace(reminder(incidents, now, room), data=data)
