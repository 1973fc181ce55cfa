"""Gives every logged point of some runs as CSV, a row at a time, so that no number of points fills the memory."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from ctypes import c_float
from datetime import datetime, timezone
from functools import lru_cache

from ..config import Settings
from ..config.values import matches
from ..monitor.follower import Follower
from ..results.discovery import Listing, Location
from ..results.event_file import EVERY_TAG, LATEST_TIME, Tail, read_facts
from ..results.files import Warn, cause
from ..tracking.events import Event
from ..tracking.facts import Fact, Listed, Scalar
from ..tracking.rules import VERDICT_RULES
from .comparison import unique_names
from .curves import IS_TRAINING
from .fields import CSV_ENCODING, cell

COLUMNS = ("run", "behavior", "stat", "step", "time", "value", "abandoned")
PIECE = 64 << 10

Row = tuple[str, str, str, int, str, str, bool]


class Course:
    """Which of a run's points are no part of its training as it stands, by what the tracker makes of its files.

    A launch leaves behind what earlier ones logged from its own first step on. A later launch that trains nothing, as
    with --inference, is itself left out.
    """

    def __init__(self, location: Location, listing: Listing, settings: Settings, warn: Warn, now: float) -> None:
        self.listed: list[Listed] = []  # The checkpoints of behaviors that have no event file.
        self._ends: dict[str, dict[str, float]] = {}  # By behavior and file, the step from which it is abandoned.
        self._training: set[tuple[str, str]] = set()  # The behaviors and files that are known to train, or not to.
        self._logged = {behavior for behavior, _ in listing.event_files}
        if 0 < len(self._logged) == len(listing.event_files):
            return  # It has had one launch, so its files need be read only once.
        follower = Follower(location, settings, warn, patient=False, rules=VERDICT_RULES)
        follower.reader.tags = lambda behavior: follower.tracker.tags(behavior) | {IS_TRAINING}
        self._run, follower.witness = follower.run, self._witness
        self._lineage = self._run.lineage
        self._taken: set[tuple[str, str]] = set()  # Those of which the tracker has taken a summary.
        follower.take_as_history(listing, now)
        follower.read_history(listing, now)

    def end_of(self, behavior: str, file: str) -> float:
        """Give the step from which this event file's points are abandoned."""
        return self._ends.get(behavior, {}).get(file, math.inf)

    def _witness(self, fact: Fact, _events: list[Event]) -> None:
        is_afresh, self._lineage = self._lineage != self._run.lineage, self._run.lineage
        if isinstance(fact, Listed) and fact.behavior not in self._logged:
            self.listed.append(fact)
        elif isinstance(fact, Scalar):
            self._note(fact, is_afresh=is_afresh)
        else:  # A launch can go back to a model and exit before its first summary.
            for name, behavior in self._run.behaviors.items():
                parts = behavior.past.abandoned
                if parts and parts[-1].time == self._run.launch.began and behavior.summary_step is None:
                    self._cut(name, parts[-1].step)

    def _note(self, fact: Scalar, *, is_afresh: bool) -> None:
        key, behavior = (fact.behavior, fact.file), self._run.behaviors.get(fact.behavior)
        ends = self._ends.setdefault(fact.behavior, {})
        if key not in self._taken:
            if behavior and (behavior.file, behavior.summary_step) == (fact.file, fact.step):
                self._taken.add(key)
                self._cut(fact.behavior, 0 if is_afresh else fact.step)
                ends[fact.file] = math.inf
            else:
                ends[fact.file] = 0
        if fact.tag == IS_TRAINING and key not in self._training:
            self._training.add(key)
            if not fact.value and len(ends) > 1:
                ends[fact.file] = 0

    def _cut(self, behavior: str, step: int) -> None:
        ends = self._ends.get(behavior, {})
        ends.update({file: min(end, step) for file, end in ends.items()})


class Export:
    """The rows of the stats that fit the patterns. With no pattern, every stat fits."""

    def __init__(self, patterns: tuple[str, ...], settings: Settings, warn: Warn, now: float) -> None:
        self.stats: dict[str, str | None] = {}  # Each that was met so far, with its cell if it is wanted.
        self._patterns, self._settings, self._warn, self._now = patterns or ("*",), settings, warn, now

    def rows(self, runs: list[tuple[Location, Listing]]) -> Iterator[Row]:
        """Give each run's rows: behavior by behavior, in the order in which they were logged."""
        names = unique_names({location.path: location.name for location, _ in runs})
        for location, listing in {run[0].path: run for run in runs}.values():
            run, course = cell(names[location.path]), Course(location, listing, self._settings, self._warn, self._now)
            for (name, file), (path, size, modified) in listing.event_files.items():
                behavior, end = cell(name), course.end_of(name, file)
                for point in self._points(path, Tail(name, file, first=False, size=size, modified=modified)):
                    if (stat := self._stat(point.tag)) is not None:
                        step = point.step
                        yield run, behavior, stat, step, _time(point.time), _single(point.value), step >= end
            for saved in course.listed:
                if saved.value is not None and (stat := self._stat(f"Checkpoint/{saved.metric}")):
                    yield run, cell(saved.behavior), stat, saved.step, _time(saved.time), _number(saved.value), False

    def _points(self, path: str, tail: Tail) -> Iterator[Scalar]:
        try:
            for fact in read_facts(path, tail, self._warn, tags=EVERY_TAG):
                if isinstance(fact, Scalar) and fact.measure != "lesson":  # That also comes under its whole tag.
                    yield fact
        except OSError as error:
            self._warn(path, cause(error))

    def _stat(self, tag: str) -> str | None:
        if tag not in self.stats:
            self.stats[tag] = cell(tag) if matches(tag, self._patterns) else None
        return self.stats[tag]


def as_csv(rows: Iterable[Row]) -> Iterator[bytes]:
    """Give the header and the rows in pieces."""
    text, encoding = io.StringIO(), CSV_ENCODING
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    for row in rows:
        writer.writerow(row)
        if text.tell() > PIECE:
            yield text.getvalue().encode(encoding)
            text.seek(0)
            text.truncate()
            encoding = "utf-8"  # Only the first piece has the byte order mark.
    yield text.getvalue().encode(encoding)


def _single(value: float) -> str:
    """Write a 32-bit number with the fewest digits that give it back: 0.1, and not 0.10000000149."""
    for form in ("%.6g", "%.7g", "%.8g", "%.9g"):
        if c_float(short := float(form % value)).value == value:
            break
    return _number(short)


def _number(value: float) -> str:
    """NaN and infinity are spelled as Python, pandas and R all read them."""
    return repr(value) if math.isfinite(value) else repr(value).replace("nan", "NaN").replace("inf", "Inf")


def _time(time: float) -> str:
    """Write a time in UTC. In local time, a run that passes the start of summer time would have two zones."""
    second, millisecond = divmod(int(time * 1000), 1000) if 0 < time < LATEST_TIME else (0, 0)
    return f"{_second(second)}.{millisecond:03}Z" if second else ""


@lru_cache(maxsize=1)
def _second(second: int) -> str:
    return f"{datetime.fromtimestamp(second, timezone.utc):%Y-%m-%dT%H:%M:%S}"
