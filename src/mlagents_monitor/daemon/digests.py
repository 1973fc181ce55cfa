"""One message, at a time of day or an interval, on every run that has trained since the last."""

from collections.abc import Iterator
from datetime import time

import structlog
from msgspec import Struct, structs

from ..config import Destination, Settings, values
from ..config.times import next_time
from ..delivery.courier import DELIVER, Duty
from ..delivery.drafts import Fields
from ..messages.compose import Message, Writer
from ..messages.overviews import Progress, digest
from ..store import Claims, Database, Mutes, Notes, Runs, decode
from ..tracking.events import Event, about_run
from ..tracking.state import Run
from ..watching.follower import Record
from ..watching.registry import ranked_above
from .tasks import Context

SAVE_LAG = 600.0  # A record is dated by the start of the monitor's step, and may be stored some time later.


class Mark(Struct):
    """Where a run stood. These fields are stored."""

    lineage: str
    behaviors: dict[str, tuple[int, float | None]]  # The step and the level of each.


class Last(Struct):
    """The last digest, or the last time at which there was nothing to put in one. These fields are stored."""

    time: float
    marks: dict[str, Mark]  # By the run's path.


class Digests:
    """Steps tell what has trained, since a trainer's clock may differ from this machine's."""

    def __init__(self, destination: Destination, context: Context, fields: Fields | None, now: float) -> None:
        assert destination.digest is not None
        self._destination, self._rhythm, self._fields = destination, destination.digest, fields
        self._settings, self._runs, self._mutes = context.settings, Runs(context.database), Mutes(context.database)
        self._database = context.database
        self._notes = Notes(context.database, destination.name)
        self._marks: dict[str, Mark] = {}  # Those of the digest that is being sent.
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
            Progress(as_it_stands(run, now), _before(run, last.marks.get(run.path)))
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
    # A regression's standings are those that come with their curves.
    return structs.replace(about_run(run, "regression", now, state=run.state), event="digest", source=f" {now}")


def digest_message(runs: list[Progress], since: float | None, now: float, room: int, fields: Fields | None) -> Message:
    message = digest(runs, since, now, room)
    return structs.replace(message, data=[fields(run.event) for run in runs]) if fields else message


def _is_in_anothers_digest(run: Run, destination: Destination, settings: Settings, database: Database) -> bool:
    """Whether a monitor of higher rank, with another config, sends digests of this run to the same URL."""
    for watch in ranked_above(settings, run.path):
        for claim in Claims(database, watch.config).starting_with(DELIVER):
            duty = claim.read(Duty)
            is_a_watchs = (
                claim.state == "held" and duty.rank == watch.rank and duty.url_digest == destination.url_digest
            )
            if is_a_watchs and values.matches(watch.name_of(run.path) or "", duty.digest_of):
                return True
    return False


def _mark(run: Run) -> Mark:
    return Mark(run.lineage, {name: (b.step, b.signed(b.level)) for name, b in run.behaviors.items()})


def _before(run: Run, mark: Mark | None) -> dict[str, tuple[int, float | None]]:
    return mark.behaviors if mark and mark.lineage == run.lineage else {}


def _trained(run: Run, mark: Mark | None) -> bool:
    before = _before(run, mark)
    return any(behavior.step != before.get(name, (0, None))[0] for name, behavior in run.behaviors.items())
