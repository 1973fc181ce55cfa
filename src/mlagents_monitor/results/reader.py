"""One run's files as one stream of facts, in the order of their times."""

import heapq
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from operator import attrgetter

from msgspec import Struct, field, structs

from ..tracking.facts import Exited, Fact, Final, Gone, Listed, Saved
from .discovery import MODEL, File, Listing, Location
from .event_file import Tail, clock_offset, origin, read_facts
from .exit_files import Configuration, Timers, read_configuration, read_timers, resume_command
from .files import Unreadable, Warn, cause, read_at
from .process import Trainer, find_trainer
from .records import CHUNK
from .status_file import LARGEST_FILE, Status, newly_listed, parse_status

MODEL_SETTLES = 0.2
STATUS_SETTLES = 2.0
SAME_EXIT = 60.0
LAST = 2.0**40
BY_TIME = attrgetter("time")


class Cursor(Struct, omit_defaults=True):
    """What has been seen of a run's files. These fields are stored."""

    tails: dict[str, Tail] = {}
    models: dict[str, float] = {}  # When each whole one was modified.
    status: Status = field(default_factory=Status)
    status_stamp: tuple[int, float] | None = None
    timers_modified: float | None = None
    timers: int | None = None
    trainer: Trainer | None = None
    queue: list[Saved | Listed | Exited | Gone] = []  # Seen, and not yet given out.


class Reader:
    """`survey` notes what has changed; `drain` gives it out, in as many portions as wanted."""

    def __init__(self, location: Location, cursor: Cursor, warn: Warn, patient: bool = True) -> None:
        self.location, self.cursor, self._warn = location, cursor, warn
        self._patient = patient  # There will be another look.
        self._growing: dict[str, tuple[int, float]] = {}  # A model's size, and since when.
        self._unparsed_since: float | None = None
        self.unsettled = False  # Something is being written: look again soon.
        self.blind = False  # Something could not be read, so silence proves nothing.
        self.behind = False  # The last drain stopped short.

    def survey(self, listing: Listing, now: float, trainer_gone: bool = False, models: bool = True) -> bool:
        """Says whether a known file changed, as opposed to files turning up.

        `trainer_gone` must be from before the listing, or its last files could be missed.
        """
        cursor = self.cursor
        self.unsettled = self.blind = False
        stamp = cursor.status_stamp
        changed, fresh = self._survey_event_files(listing)
        if models:
            self._survey_models(listing, now)
        exits = listing.status is not None and self._survey_status(listing, listing.status, now)
        earlier = cursor.trainer
        launch = max(fresh, key=lambda name: origin(name) or (), default=None)
        successor = launch and origin(launch)
        if earlier and successor and (successor.host, successor.pid) == (earlier.host, earlier.pid):
            successor = None if not trainer_gone else successor
        if earlier and trainer_gone and (successor or not (self.unsettled or self.blind)):
            # An exit after a later launch has overwritten any of its own, so then there is no telling.
            before_next = successor and not exits and successor.pid != earlier.pid
            cursor.queue.append(Gone(successor.time if successor and before_next else LAST, earlier.file))
            cursor.trainer = None
        if launch and successor:
            cursor.trainer = find_trainer(launch)
        cursor.queue.sort(key=BY_TIME)
        return changed or stamp not in (None, cursor.status_stamp)

    def survey_old_models(self, listing: Listing, until: float) -> None:
        """For a survey that left them out: the models that were there at the time."""
        old = [model for model, size in self._models(listing) if size and model.time <= until]
        self._queue_models(listing, old)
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

    def _dequeue(self) -> Iterator[Fact]:
        queue = self.cursor.queue
        while queue:
            yield queue[0]
            del queue[0]

    def _read(self, tail: Tail, skim: bool = False, chunk: int = CHUNK) -> Iterator[Fact]:
        path = os.path.join(self.location.path, tail.behavior, tail.file)
        try:
            yield from read_facts(path, tail, self._warn, skim, chunk)
        except OSError as error:
            self._failed(path, error)

    def _failed(self, path: str, error: OSError) -> None:
        self.blind = True
        if not isinstance(error, FileNotFoundError):
            self._warn(path, cause(error))

    def _survey_event_files(self, listing: Listing) -> tuple[bool, list[str]]:
        """Whether a known one changed, and the names of the new ones."""
        tails, changed, fresh, seen = self.cursor.tails, False, [], set()
        for (behavior, name), file in listing.event_files.items():
            key = f"{behavior}/{name}"
            if key not in tails:
                tails[key] = Tail(behavior, name, first=behavior not in seen)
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

    def _models(self, listing: Listing) -> list[tuple[Saved, int]]:
        models = []
        for behavior, name in listing.models:
            found = MODEL.fullmatch(name)
            if found and found[1] == behavior and found[3] != "pt":
                with suppress(OSError):
                    stat = os.stat(os.path.join(self.location.path, behavior, name))
                    models.append((Saved(max(0.0, stat.st_mtime), behavior, int(found[2]), name), stat.st_size))
        return models

    def _survey_models(self, listing: Listing, now: float) -> None:
        """A model is whole once its size stands still, or something later has been written."""
        models, whole, growing = self._models(listing), [], {}
        newest = max([listing.modified, *(model.time for model, _ in models)])
        for model, size in models:
            last_size, since = self._growing.get(model.file, (None, now))
            since = since if size == last_size else now
            is_known = self.cursor.models.get(model.file) == model.time
            if size and (is_known or model.time < newest or abs(now - since) >= MODEL_SETTLES or not self._patient):
                whole.append(model)
            elif size:
                growing[model.file] = size, since
        self._queue_models(listing, whole)
        self._growing = growing
        self.unsettled |= bool(growing)

    def _queue_models(self, listing: Listing, whole: list[Saved]) -> None:
        new = [model for model in whole if self.cursor.models.get(model.file) != model.time]
        offset = _clock_offset(listing) if new else 0.0
        self.cursor.queue += [structs.replace(model, time=max(0.0, model.time + offset)) for model in new]
        self.cursor.models = {model.file: model.time for model in whole}

    def _survey_status(self, listing: Listing, file: File, now: float) -> bool:
        """Says whether it marks an exit."""
        cursor, stamp = self.cursor, (file.size, file.modified)
        timers_modified = listing.timers and listing.timers.modified
        if (stamp, timers_modified) == (cursor.status_stamp, cursor.timers_modified):
            return False
        try:
            status = parse_status(read_at(file.path, 0, LARGEST_FILE + 1))
            timers = listing.timers and read_timers(listing.timers.path)
        except OSError as error:
            self._failed(error.filename or file.path, error)
            return False
        except Unreadable as error:
            self._unparsed_since = self._unparsed_since or now
            if self._patient and abs(now - self._unparsed_since) < STATUS_SETTLES:
                self.unsettled = True
            else:
                self._warn(file.path, str(error))
                cursor.status_stamp, cursor.timers_modified, self._unparsed_since = stamp, timers_modified, None
            return False
        self._unparsed_since = None
        # The trainer writes timers.json first, so a newer one belongs to a status file yet to come.
        # A run that was copied has them in either order.
        lead = file.modified - (timers_modified or 0)
        paired = timers if (lead >= 0 if cursor.status_stamp else abs(lead) < SAME_EXIT) else None
        listed = newly_listed(cursor.status, status, file.modified)
        cursor.queue += listed
        old_finals = cursor.status.finals
        new_final = any(final and final != old_finals.get(name) for name, final in status.finals.items())
        exits = new_final or bool(paired and paired.digest != cursor.timers)
        if exits:
            after = max((fact.time for fact in listed), default=0.0)
            cursor.queue += self._exits(listing, status, paired, file.modified, after, new_final)
        if timers and (paired or lead >= 0):
            cursor.timers = timers.digest
        cursor.status, cursor.status_stamp, cursor.timers_modified = status, stamp, timers_modified
        return exits

    def _exits(
        self, listing: Listing, status: Status, timers: Timers | None, modified: float, after: float, new_final: bool
    ) -> list[Exited]:
        lacking = status.behaviors.keys() - {behavior for behavior, _ in listing.event_files}
        lone = self.location.status == self.location.path
        configuration = Configuration() if lone else read_configuration(self.location.path, bool(lacking))
        ended = timers.ended if timers else 0.0
        finals = {name: f and Final(f.time or modified, f.step, f.file) for name, f in status.finals.items()}
        saved = max((final.time for final in finals.values() if final), default=0.0)
        # Copying a run changes when its files were modified, so the times inside them count first.
        last = max(saved, after)
        time = max(last, min(ended + 1, modified)) if last else max(modified + _clock_offset(listing), ended)
        resume = resume_command(timers.command) if timers else None
        exit = Exited(time, finals, configuration.max_steps, configuration.inference, resume, _unexported(listing))
        if configuration.inference and new_final:  # Inference saves no final model: that is an earlier exit's.
            return [Exited(saved, finals, configuration.max_steps), exit]
        return [exit]


def _clock_offset(listing: Listing) -> float:
    newest = max(listing.event_files.items(), key=lambda item: item[0][1], default=None)
    return clock_offset(*newest[1]) if newest else 0.0


def _unexported(listing: Listing) -> dict[str, str]:
    exported = {(behavior, name.rpartition(".")[0]) for behavior, name in listing.models if not name.endswith(".pt")}
    orphans = [
        (int(found[2]), behavior, name)
        for behavior, name in listing.models
        if (behavior, name[:-3]) not in exported and name.endswith(".pt") and (found := MODEL.fullmatch(name))
    ]
    return {behavior: name for _, behavior, name in sorted(orphans)}
