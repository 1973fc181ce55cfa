"""Repeating a stall or a regression that is still open, since the one alert may have been missed."""

from msgspec import structs

from ..config import Destination
from ..delivery.drafts import Fields
from ..messages.compose import Message, Writer
from ..messages.importance import behavior_name
from ..messages.overviews import reminder
from ..store import Journal, Mutes, Notes, Runs
from ..tracking.events import Event
from .digests import as_it_stands
from .open_alarms import is_open, stored_run
from .tasks import Context

KINDS = ("stalled", "regression")
DAY = 86400.0


class Reminders:
    """One message covers all that is open. A reminder is not journaled: it is no new event."""

    def __init__(self, destination: Destination, context: Context, fields: Fields | None) -> None:
        assert destination.remind
        self._monitor = context.monitor
        self._name, self._every, self._fields = destination.name, destination.remind, fields
        database = context.database
        self._journal, self._runs, self._mutes = Journal(database), Runs(database), Mutes(database)
        self._notes = Notes(database, destination.name)
        self._reminded = self._notes.load("reminded", float) or 0.0
        self._read = 0  # The number of the last entry that has been looked at.
        self._alarms: dict[tuple[str, str | None], tuple[int, Event]] = {}  # The newest of each run and behavior.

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
        watched = {known.location.path for known in self._monitor.known}
        incidents, pressing = [], False
        for key in (key for key in ripe if key[0] in watched):
            alarm = self._alarms[key][1]
            if not (is_open(self._runs, alarm) and (run := stored_run(self._runs, alarm.path))):
                del self._alarms[key]
            # A stall says more than the regression before it.
            elif not self._mutes.until(alarm.path, now) and not (alarm.behavior and run.state == "stalled"):
                incidents.append((alarm, as_it_stands(run, now)))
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
        """Release 0.2.0 never sent one that came in a mute, so that is counted from when it came."""
        for delivery in self._journal.deliveries(seq):
            if delivery.destination == self._name:
                return delivery.held_until if delivery.held == "muted" else delivery.sent
        del self._alarms[alarm.path, behavior_name(alarm)]  # This destination did not want it.
        return None

    def _message(self, incidents: list[tuple[Event, Event]], now: float, room: int) -> Message:
        data = [self._fields(alarm) | {"reminder": True} for alarm, _ in incidents] if self._fields else []
        return structs.replace(reminder(incidents, now, room), data=data)
