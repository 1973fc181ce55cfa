"""One message, at a time of day or an interval, on every run that has trained since the last."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import time
from functools import cached_property
from typing import Any

import structlog
from msgspec import Struct, structs

from ..config import Destination
from ..config.times import next_time
from ..messages.compose import Message, Writer
from ..messages.overviews import Progress, digest
from ..store import Mutes, Notes, Runs, StoreError, decode
from ..tracking.events import Event, about_run
from ..tracking.state import Run
from ..watching.follower import Record
from .tasks import Context

Fields = Callable[[Event], dict[str, Any]]
SAVE_LAG = 600.0  # A record is dated by the start of the monitor's step, and may be stored some time later.


class Mark(Struct):
    """Where a run stood. These fields are stored."""

    lineage: str
    behaviors: dict[str, tuple[int, float | None]]  # The step and the value of each.


class Last(Struct):
    """The last digest, or the last time at which there was nothing to put in one. These fields are stored."""

    time: float
    marks: dict[str, Mark]  # By the run's path.


class Digests:
    """Steps tell what has trained, since a trainer's clock may differ from this machine's."""

    def __init__(self, destination: Destination, context: Context, fields: Fields | None) -> None:
        assert destination.digest is not None
        self._destination, self._rhythm, self._fields = destination, destination.digest, fields
        self._settings, self._runs, self._mutes = context.settings, Runs(context.database), Mutes(context.database)
        self._notes = Notes(context.database, destination.name)
        self._marks: dict[str, Mark] = {}  # Those of the digest that is being sent.

    @cached_property
    def _last(self) -> Last | None:
        """Loaded at first use: after a reload, the courier before this one may still be sending a digest."""
        return self._notes.load("digest", Last)

    def keep_up(self, now: float) -> None:
        """The first digest counts from the start, though that may be in quiet hours, a mute or an outage."""
        if self._last is None:
            self._marks = {run.path: _mark(run) for run in self._saved_since(0)}
            with suppress(StoreError):  # A full disk must not hold up the alerts that are stored already.
                self.sent(now)

    def due(self, now: float) -> Writer | None:
        last = self._last
        if last is None or now < last.time:  # The second means that the clock was set back.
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
        ]
        if not runs:
            structlog.get_logger().debug("digest_skipped", destination=self._destination.name, reason="nothing_trained")
            self.sent(now)
            return None
        return lambda room: digest_message(runs, last.time, now, room, self._fields)

    def sent(self, now: float) -> None:
        known = set(self._runs.paths())
        marks = (self._last.marks if self._last else {}) | self._marks
        last = Last(self._on_the_beat(now), {path: mark for path, mark in marks.items() if path in known})
        self._notes.save("digest", last)
        self._last, self._marks = last, {}

    def _on_the_beat(self, now: float) -> float:
        """An interval keeps its beat, though each digest goes a few seconds late."""
        if self._last is None or isinstance(self._rhythm, time):
            return now
        planned = next_time(self._rhythm, self._last.time)
        return planned if 0 <= now - planned < min(60, self._rhythm / 4) else now

    def _saved_since(self, since: float) -> Iterator[Run]:
        for path in self._runs.paths(saved_since=since):
            record = stored_record(self._runs, path)
            if record and record.live and not self._settings.excludes(record.run.name):
                yield record.run


def stored_record(runs: Runs, path: str) -> Record | None:
    text = runs.load(path)
    return decode(text, Record) if text else None


def as_it_stands(run: Run, now: float) -> Event:
    # A regression's standings are those that come with their curves.
    return structs.replace(about_run(run, "regression", now, state=run.state), event="digest", source=f" {now}")


def digest_message(runs: list[Progress], since: float | None, now: float, room: int, fields: Fields | None) -> Message:
    message = digest(runs, since, now, room)
    return structs.replace(message, data=[fields(run.event) for run in runs]) if fields else message


def _mark(run: Run) -> Mark:
    return Mark(run.lineage, {name: (b.step, b.signed(b.value)) for name, b in run.behaviors.items()})


def _before(run: Run, mark: Mark | None) -> dict[str, tuple[int, float | None]]:
    return mark.behaviors if mark and mark.lineage == run.lineage else {}


def _trained(run: Run, mark: Mark | None) -> bool:
    before = _before(run, mark)
    return any(behavior.step != before.get(name, (0, None))[0] for name, behavior in run.behaviors.items())
