"""Reads one run's files as one stream of facts, in the order of their times.

By their own times they would pass for leftovers of an earlier training.
"""

import heapq
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import NamedTuple, TypeVar

from msgspec import Struct, field, structs

from ..tracking.facts import Exited, Fact, Final, Gone, Listed, Saved
from .discovery import File, Listing, Location
from .event_file import SAME_CLOCK, Tail, last_written, origin, read_facts
from .exits import SeenStatus
from .files import Unreadable, Warn, cause
from .models import ModelScanner, Usual
from .process import Trainer, find_trainer
from .records import CHUNK

AFTER_LAST_SUMMARY = 600.0  # How long after its last summary a launch may still save.
Dated = TypeVar("Dated", bound=Saved | Listed | Exited | Final)

STATUS_SETTLES = 2.0
AFTER_ALL_ELSE = 2.0**40
BY_TIME = attrgetter("time")


class Cursor(Struct, omit_defaults=True):
    """What has been seen of a run's files. These fields are stored."""

    tails: dict[str, Tail] = {}
    models: dict[str, float] = {}
    status: SeenStatus = field(default_factory=SeenStatus)
    trainer: Trainer | None = None
    queue: list[Saved | Listed | Exited | Gone] = []  # Seen, and not yet given out.
    usual: dict[str, Usual] = {}


class Reader:
    """Reads one run's files as facts.

    `survey` notes what has changed; `drain` gives it out, in as many portions as wanted.
    """

    def __init__(self, location: Location, cursor: Cursor, warn: Warn, patient: bool = True) -> None:
        self.location, self.cursor, self._warn = location, cursor, warn
        self._patient = patient  # There will be another look.
        self._models = ModelScanner(location.path, cursor.models, cursor.usual)
        self.holds_ending = False  # While set, neither new exit files nor a process that is gone are given out.
        self.tags: Callable[[str], frozenset[str]] = lambda _: frozenset()  # The further stats to read, by behavior.
        self._unparsed_since: float | None = None
        self.blind = False  # Something could not be read, so silence proves nothing.
        self.problem: str | None = None  # Why, unless a file was only missing.
        self.behind = False  # The last drain stopped short.

    @property
    def unsettled(self) -> bool:
        """Something is being written: look again soon."""
        return self.model_grows or self._unparsed_since is not None or self.holds_ending

    @property
    def model_grows(self) -> bool:
        return bool(self._models.growing)

    def survey(self, listing: Listing, now: float, trainer_gone: bool = False, history: bool = False) -> bool:
        """Note what has changed in the run's files.

        Says whether a known file changed, as opposed to files turning up.

        `trainer_gone` must be from before the listing, or its last files could be missed.
        For `history`, the models are left to `survey_old_models`.
        """
        cursor, stamp, self.blind, self.problem = self.cursor, self.cursor.status.stamp, False, None
        changed, fresh = self._survey_event_files(listing)
        self._enqueue([] if history else self._models.new(listing, now), listing, now)
        if not self.holds_ending:
            alive = cursor.trainer is not None and not trainer_gone and not fresh
            facts = self._survey_status(listing, now, history=history)
            facts = [structs.replace(f, trainer_alive=alive) if isinstance(f, Exited) else f for f in facts]
            self._enqueue(facts, listing, now)
            self._drop_cut_models()
        self._survey_process(max(fresh, default=None), trainer_gone)
        cursor.queue.sort(key=BY_TIME)
        return changed or stamp not in (None, cursor.status.stamp)

    def survey_old_models(self, listing: Listing, until: float) -> None:
        self._enqueue(self._models.up_to(listing, until), listing, until)
        self._drop_cut_models()
        self.cursor.queue.sort(key=BY_TIME)

    def drain(self, most: int | None = None, skim: bool = False) -> Iterator[Fact]:
        tails = [self._read(tail, skim) for tail in self.cursor.tails.values() if not tail.caught_up]
        self.behind = False
        for count, fact in enumerate(heapq.merge(*tails, self._dequeue(), key=BY_TIME)):
            if count == most:
                self.behind = True
                return
            yield fact

    def outline(self, checkpoints: bool) -> list[Fact]:
        """Enough to tell the run's state: its exits, and each event file's header. It moves no cursor."""
        facts: list[Fact] = [fact for fact in self.cursor.queue if checkpoints or isinstance(fact, Exited)]
        for tail in self.cursor.tails.values():
            unread = Tail(tail.behavior, tail.file, tail.first, tail.size, tail.modified)
            facts += islice(self._read(unread, chunk=4096), 1)
        return sorted(facts, key=BY_TIME)

    def _enqueue(self, facts: Sequence[Saved | Listed | Exited], listing: Listing, now: float) -> None:
        clock = set_back(listing, self.cursor.trainer, now) if facts else None
        self.cursor.queue += map(clock.dated, facts) if clock else facts

    def _drop_cut_models(self) -> None:
        """The status file lists a model that was cut short like any other, and the final model is a copy of it."""
        if not (cut := self._models.cut):
            return
        queue = self.cursor.queue
        queue[:] = [fact for fact in queue if not (isinstance(fact, Listed) and fact.file in cut)]
        for finals in (fact.finals for fact in queue if isinstance(fact, Exited)):
            for name, final in finals.items():
                if final and f"{name}-{final.step}.onnx" in cut:
                    finals[name] = structs.replace(final, file="", cut=True)

    def _dequeue(self) -> Iterator[Fact]:
        queue = self.cursor.queue
        while queue:
            yield queue[0]
            del queue[0]

    def _read(self, tail: Tail, skim: bool = False, chunk: int = CHUNK) -> Iterator[Fact]:
        path = os.path.join(self.location.path, tail.behavior, tail.file)
        try:
            yield from read_facts(path, tail, self._warn, skim, chunk, self.tags(tail.behavior))
        except OSError as error:
            self._failed(path, error)

    def _failed(self, path: str, error: OSError) -> None:
        self.blind = True
        if not isinstance(error, FileNotFoundError):
            self.problem = cause(error)
            self._warn(path, self.problem)

    def _survey_event_files(self, listing: Listing) -> tuple[bool, list[str]]:
        """Whether a known one changed, and the names of the new ones."""
        tails, changed, fresh, seen = self.cursor.tails, False, [], set()
        for (behavior, name), file in listing.event_files.items():
            key = f"{behavior}/{name}"
            if key not in tails:
                tails[key] = self._new_tail(listing, behavior, name, first=behavior not in seen)
                fresh.append(name)
            tail = tails[key]
            seen.add(behavior)
            if (tail.size, tail.modified) != (file.size, file.modified):
                changed = changed or name not in fresh
                tail.size, tail.modified, tail.caught_up = file.size, file.modified, False
        for key, tail in list(tails.items()):
            if (tail.behavior, tail.file) not in listing.event_files:
                tail.size, tail.caught_up = 0, True
                if fresh:  # Deleted by --force. Until a new one shows, a sync tool may yet put it back.
                    del tails[key]
        return changed, fresh

    def _new_tail(self, listing: Listing, behavior: str, name: str, *, first: bool) -> Tail:
        """A live trainer's file is the newest, even if a clock that was set back has given it an earlier name."""
        later = [tail for tail in self.cursor.tails.values() if tail.behavior == behavior and tail.file > name]
        if later and find_trainer(name, self.location.path):
            first = not any((behavior, tail.file) in listing.event_files for tail in later) and first
            return Tail(behavior, name, first, alive=True)
        return Tail(behavior, name, first)

    def _survey_status(self, listing: Listing, now: float, *, history: bool) -> Sequence[Listed | Exited]:
        seen, since, self._unparsed_since = self.cursor.status, self._unparsed_since or now, None
        # It lists models, and which of them are whole is not known while one is being written.
        if not listing.status or seen.is_current(listing, listing.status) or self._models.growing:
            return []
        try:
            return seen.read(self.location, listing, listing.status)
        except OSError as error:
            self._failed(error.filename or listing.status.path, error)
        except Unreadable as error:
            since = min(since, listing.status.modified) if history else since
            if self._patient and abs(now - since) < STATUS_SETTLES:
                self._unparsed_since = since
            else:
                self._warn(listing.status.path, str(error))
                return seen.give_up(self.location, listing, listing.status, str(error))
        return []

    def _survey_process(self, new_file: str | None, gone: bool) -> None:
        cursor, known = self.cursor, self.cursor.trainer
        source = origin(new_file) if new_file else None
        if new_file and source and not (known and (known.host, known.pid) == (source.host, source.pid)):
            # The next launch is here. Its exit files would have overwritten any of this one's, leaving no telling.
            if known and gone:
                exited = any(isinstance(fact, Exited) for fact in cursor.queue)
                cursor.queue.append(Gone(AFTER_ALL_ELSE if exited else source.time, known.file, resume=known.resume))
            cursor.trainer = find_trainer(new_file, self.location.path)
        elif known and gone and not (self.unsettled or self.blind):
            cursor.queue.append(Gone(AFTER_ALL_ELSE, known.file, resume=known.resume))
            cursor.trainer = None


class SetBack(NamedTuple):
    """The times that a launch has written since its clock was set back."""

    lowest: float
    highest: float
    latest_before: float  # The last time that it wrote by the old clock.

    def dated(self, fact: Dated) -> Dated:
        """The fact as the old clock would have dated it."""
        if isinstance(fact, Exited):
            fact = structs.replace(fact, finals={name: f and self.dated(f) for name, f in fact.finals.items()})
        if not self.lowest <= fact.time <= self.highest:
            return fact
        return structs.replace(fact, time=self.latest_before + fact.time - self.lowest)


def set_back(listing: Listing, trainer: Trainer | None, now: float) -> SetBack | None:
    """Find out whether the clock was set back.

    None unless the clock is now before the start of the present launch, whose live process is `trainer`.
    """
    files = [(name, file) for (_, name), file in listing.event_files.items() if not trainer or name == trainer.file]
    if not files or not (source := origin((newest := max(files))[0])):
        return None
    began, file = source.time - SAME_CLOCK, newest[1]
    # A trainer on this machine shares its clock, so the change shows even before its next summary.
    lowest, highest = (now - AFTER_LAST_SUMMARY, now) if trainer and now < began else (math.inf, 0.0)
    if not (highest or (file.modified < began and last_written(*file) < began)):
        return None
    times = _times_in(newest[0], file) or [source.time]
    since = [time for time in times if time < began]
    lowest, highest = min([lowest, *since]) - SAME_CLOCK, max([highest, *since]) + AFTER_LAST_SUMMARY
    return SetBack(lowest, min(highest, began), max(times))


def _times_in(name: str, file: File) -> list[float]:
    with suppress(OSError):
        tail = Tail("", name, first=True, size=file.size, modified=file.modified)
        return [fact.time for fact in read_facts(file.path, tail, lambda *_: None, skim=True)]
    return []
