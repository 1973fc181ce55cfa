"""The messages that time brings about: a digest of the runs, and a reminder of an alarm that is still open."""

from collections.abc import Iterator
from datetime import time

import structlog
from msgspec import Struct, structs

from ..alerts.courier import DELIVER, DeliveryClaim, Fields
from ..config import Destination, Settings, values
from ..config.values import next_time
from ..store import Claims, Database, Journal, Mutes, Notes, Runs, decode
from ..text.digests import RunInDigest, digest, reminder
from ..text.messages import Message, Writer, behavior_name
from ..tracking.events import Event, about_run
from ..tracking.state import Run
from .follower import Record, is_open, stored_run
from .news import DAY
from .running import ranked_above
from .tasks import Context

SAVE_LAG = 600.0  # A record is dated by the start of the monitor's step, and may be stored some time later.

KINDS = ("stalled", "regression")


class Position(Struct):
    """Where a run stood. These fields are stored."""

    lineage: str
    behaviors: dict[str, tuple[int, float | None]]  # The step and the level of each.


class Last(Struct):
    """The last digest, or the last time at which there was nothing to put in one. These fields are stored."""

    time: float
    marks: dict[str, Position]  # By the run's path.


class Digests:
    """Decides when a destination's digest is due, and which runs are in it.

    Steps tell what has trained, since a trainer's clock may differ from this machine's.
    """

    def __init__(self, destination: Destination, context: Context, fields: Fields | None, now: float) -> None:
        assert destination.digest is not None
        self._destination, self._rhythm, self._fields = destination, destination.digest, fields
        self._settings, self._runs, self._mutes = context.settings, Runs(context.database), Mutes(context.database)
        self._database = context.database
        self._notes = Notes(context.database, destination.name)
        self._marks: dict[str, Position] = {}  # Those of the digest that is being sent.
        last = self._notes.load("digest", Last)
        # The first digest counts from the start, though that may be in quiet hours, a mute or an outage.
        self._last = last or Last(now, {run.path: _mark(run) for run in self._saved_since(0)})
        if not last:
            self._notes.save("digest", self._last)

    def due(self, now: float) -> Writer | None:
        last = self._last
        if now < last.time:  # The clock was set back.
            self.sent(now)
            return None
        if now < next_time(self._rhythm, last.time):
            return None
        changed = [run for run in self._saved_since(last.time - SAVE_LAG) if _trained(run, last.marks.get(run.path))]
        self._marks = {run.path: _mark(run) for run in changed}
        runs = [
            RunInDigest(as_it_stands(run, now), _before(run, last.marks.get(run.path)))
            for run in changed
            if self._destination.hears_of(run.name) and not self._mutes.until(run.path, now)
            if not _is_in_anothers_digest(run, self._destination, self._settings, self._database)
        ]
        if not runs:
            structlog.get_logger().debug("digest_skipped", destination=self._destination.name, reason="nothing_trained")
            self.sent(now)
            return None
        return lambda room: digest_message(runs, last.time, now, room, self._fields)

    def sent(self, now: float) -> None:
        known = set(self._runs.paths())
        marks = self._last.marks | self._marks
        last = Last(self._on_the_beat(now), {path: mark for path, mark in marks.items() if path in known})
        self._notes.save("digest", last)
        self._last, self._marks = last, {}

    def _on_the_beat(self, now: float) -> float:
        """An interval keeps its beat, though each digest goes a few seconds late."""
        if isinstance(self._rhythm, time):
            return now
        planned = next_time(self._rhythm, self._last.time)
        return planned if 0 <= now - planned < min(60, self._rhythm / 4) else now

    def _saved_since(self, since: float) -> Iterator[Run]:
        for path in self._runs.paths(saved_since=since):
            record = decode(text, Record) if (text := self._runs.load(path)) else None
            if record and record.phase == "news" and not self._settings.excludes(record.run.name):
                yield record.run


def as_it_stands(run: Run, now: float) -> Event:
    """Describe a run's present state as a `digest` event."""
    # A regression's standings are those that come with their curves.
    return structs.replace(about_run(run, "regression", now, state=run.state), event="digest", source=f" {now}")


def digest_message(
    runs: list[RunInDigest], since: float | None, now: float, room: int, fields: Fields | None
) -> Message:
    """Write a digest, with each run's data if the destination takes `fields`."""
    message = digest(runs, since, now, room)
    return structs.replace(message, data=[fields(run.event) for run in runs]) if fields else message


def _is_in_anothers_digest(run: Run, destination: Destination, settings: Settings, database: Database) -> bool:
    """Whether a monitor of higher rank, with another config, sends digests of this run to the same URL."""
    for watch in ranked_above(settings, run.path):
        for claim in Claims(database, watch.config).starting_with(DELIVER):
            delivery = claim.read(DeliveryClaim)
            is_a_watchs = (
                claim.state == "held" and delivery.rank == watch.rank and delivery.url_digest == destination.url_digest
            )
            if is_a_watchs and values.matches(watch.name_of(run.path) or "", delivery.digest_of):
                return True
    return False


def _mark(run: Run) -> Position:
    return Position(run.lineage, {name: (b.step, b.signed(b.level)) for name, b in run.behaviors.items()})


def _before(run: Run, mark: Position | None) -> dict[str, tuple[int, float | None]]:
    return mark.behaviors if mark and mark.lineage == run.lineage else {}


def _trained(run: Run, mark: Position | None) -> bool:
    before = _before(run, mark)
    return any(behavior.step != before.get(name, (0, None))[0] for name, behavior in run.behaviors.items())


class Reminders:
    """Reminds a destination of the alarms that are still open.

    One message covers all that is open. A reminder is not journaled: it is no new event.
    """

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
