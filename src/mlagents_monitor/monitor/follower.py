"""Joins one run's reader to its tracker, and defines the record that is stored of it. Every command reads runs here."""

import logging
import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from msgspec import Struct, field, structs

from ..alerts.routing import Pacing
from ..config import Settings
from ..results.discovery import Listing, Location, list_run
from ..results.event_file import tags_in
from ..results.files import Warn
from ..results.process import is_local
from ..results.reader import Cursor, Reader
from ..store import Runs, decode
from ..tracking import progress
from ..tracking.events import Event
from ..tracking.facts import Fact, Opened, Saved
from ..tracking.kinds import traits
from ..tracking.measure.checkpoints import note_which_exist
from ..tracking.rules import RULES
from ..tracking.rules.rule import Rule
from ..tracking.state import ENDED, Behavior, Run
from ..tracking.tracker import Tracker, still_holds
from .causes import Causes
from .news import Decision, LastWrite, Phase, Signs, advances, decide

NEAREST_TAGS = 3
FACTS_A_LOOK = 10_000  # So that one long file holds up no other run.


class Record(Struct, omit_defaults=True):
    """All that is stored of a run."""

    run: Run
    cursor: Cursor = field(default_factory=Cursor)
    pacing: Pacing = field(default_factory=Pacing)
    signature: int | None = None  # Of the listing that has been read in full.
    unread: float | None = None  # Its history up to this time is surveyed, and is read only if the run changes.
    lag: float = 0.0  # How many seconds its trainer's clock is behind, where that was seen.
    alone_since: float | None = None  # When its status file turned up with no other file, while that is undecided.
    phase: Phase = "history"


class Follower:
    """Reads what is new in one run's files, and turns it into events through the run's tracker."""

    def __init__(
        self,
        location: Location,
        settings: Settings,
        warn: Warn,
        record: Record | None = None,
        patient: bool = True,
        rules: tuple[Rule, ...] = RULES,
    ) -> None:
        self.location, self._settings, self._rules = location, settings, rules
        self.record = record or Record(Run(location.name, location.path))
        self.run = self.record.run
        self.run.name, self.run.path = settings.names.get(location.path, location.name), location.path
        self.reader = Reader(location, self.record.cursor, warn, patient)
        self.tracker = self._tracker(self.run)
        self._causes = Causes(location.path)
        self.reader.tags = self.tracker.tags
        self.is_copy: Callable[[Listing], bool] = lambda _: False  # Only the monitor knows the other runs.
        self.is_kept: Callable[[Run, Behavior, str], bool] = lambda *_: True  # Likewise for the kept models.
        self.adopt_kept: Callable[[Run], None] = lambda _: None
        self.witness: Callable[[Fact, list[Event]], None] | None = None  # Is shown each fact of history.

    @cached_property
    def log(self) -> Any:
        import structlog  # The commands that look once log nothing, and start sooner without it.

        # structlog prints every level until it is set up, which a program that imports this may never do.
        quiet = None if structlog.is_configured() else structlog.make_filtering_bound_logger(logging.INFO)
        return structlog.wrap_logger(None, wrapper_class=quiet, run=self.location.name)

    @property
    def busy(self) -> bool:
        return self.reader.unsettled or self.reader.behind or self.record.phase == "undecided"

    @property
    def active(self) -> bool:
        """Whether something can happen to it with no change to its files."""
        return self.busy or self.record.cursor.trainer is not None or self.tracker.deadline is not None

    def is_due(self, now: float) -> bool:
        trainer, deadline = self.record.cursor.trainer, self.tracker.deadline
        return (deadline is not None and now >= deadline) or (trainer is not None and trainer.is_gone())

    def mark(self, listing: Listing) -> str:
        """Give the mark by which the run is known if it is renamed.

        A listing made during the rename may lack the event files.
        """
        newest = max(self.record.cursor.tails.values(), key=lambda tail: tail.file, default=None)
        return os.path.join(newest.behavior, newest.file) if newest else listing.marks[-1]

    def take_as_history(self, listing: Listing, now: float) -> None:
        self.reader.survey(listing, now, history=True)
        self.record.unread = max(now, listing.modified)
        self._sign(listing)

    def read_history(self, listing: Listing, now: float, beat: Callable[[], None] = lambda: None) -> None:
        while self.record.unread:
            self._read_history(listing, now)
            beat()

    def found(self, listing: Listing, now: float, in_full: bool = True) -> Event:
        tracker = self.tracker
        if self.record.unread:
            tracker = self._tracker(Run(self.run.name, self.run.path))
            for fact in self.reader.outline(checkpoints=in_full):
                tracker.feed(fact, now)
        absent = not self.record.cursor.trainer and any(map(is_local, tracker.run.launch.files.values()))
        last = 0.0 if tracker.run.ended else max(listing.written, tracker.run.updated) + self.record.lag
        return tracker.found(now, min(last, max(listing.modified, tracker.run.updated)), absent)

    def look(self, now: float, since: float) -> tuple[Listing, list[Event]]:
        """Read the run, and give what is new.

        What happened before `since` is history. Raises OSError if it is out of sight.
        """
        record, trainer = self.record, self.record.cursor.trainer
        gone = trainer is not None and trainer.is_gone()
        listing = list_run(self.location)
        if not listing.is_run:
            raise FileNotFoundError(self.location.path)
        if record.unread and (listing.signature == record.signature or not self._read_history(listing, now)):
            return listing, []
        self.note_which_models_exist(listing)
        has_exit_files = bool(listing.status and not record.cursor.status.is_current(listing, listing.status))
        self.reader.holds_ending = self._causes.should_wait(listing, now, ending=gone or has_exit_files)
        if record.phase == "news":
            self.reader.survey(listing, now, gone)
            events = self._drain(listing, now)
        else:
            events = self._first_news(listing, now, since, gone=gone)
        if not (self.run.ended or self.busy or record.cursor.trainer) and (
            death := self._causes.unseen_death(self.run)
        ):
            events += self.tracker.feed(death, now) if record.phase == "news" else []
        in_sight = all(key in listing.event_files for key in self.run.launch.files.items())
        if self.reader.blind or not in_sight:
            self.log.debug("stall_clock_restarted", why="an event file is missing or unreadable")
            self.tracker.forgive(now)
        elif not (self.reader.behind or self.reader.holds_ending):
            events += self.tracker.tick(now)
        if events and record.phase != "news":  # Such as a stall of a trainer that was there before the watch.
            events = self._if_news(events, Signs(since, now, is_copy=self.is_copy(listing)), now)
        if events and self.run.state == "running":
            with suppress(OSError):
                disk = shutil.disk_usage(self.location.path)
                # Some mounted drives report no size at all.
                events += self.tracker.free_space(disk.free, now) if disk.total else []
        events = [self._with_command(_with_nearest_tags(event, listing)) for event in events]
        self._sign(listing)
        return listing, events

    def replay(self, listing: Listing, now: float) -> Iterator[Event]:
        """Give every event of the run, with the files' own times as the clock."""
        self.reader.survey(listing, now, history=True)
        self.reader.survey_old_models(listing, math.inf)
        for fact in self.reader.drain():
            # A launch overwrites the exit files of the one before, so the silence between them proves no stall.
            if not isinstance(fact, Opened):
                yield from self.tracker.tick(fact.time)
            yield from (
                _with_nearest_tags(event, listing)
                for event in self.tracker.feed(self._causes.explained(fact, listing), fact.time)
            )
        yield from self.tracker.tick(now)

    def _with_command(self, event: Event) -> Event:
        trainer = self.record.cursor.trainer
        if self.run.launch.before and event.event in ("resumed", "regression", *ENDED):
            event = self._causes.with_unloaded(event)
        if trainer and event.event in ("regression", "non_finite"):
            return self._causes.with_way_back(event, trainer)
        return self._causes.with_dead_thread(event) if event.event == "stalled" else event

    def _drain(self, listing: Listing, now: float) -> list[Event]:
        facts = (self._causes.explained(fact, listing) for fact in self.reader.drain(FACTS_A_LOOK))
        return [event for fact in facts for event in self.tracker.feed(fact, now)]

    def _first_news(self, listing: Listing, now: float, since: float, *, gone: bool) -> list[Event]:
        """The look at a run that has had no news so far, and whose files may be old ones that are only now arriving."""
        record, cursor = self.record, self.record.cursor
        before = LastWrite(self.run.updated, max((tail.modified for tail in cursor.tails.values()), default=0.0))
        status = cursor.status.content if cursor.status.stamp else None
        sizes = [(tail, tail.size) for tail in cursor.tails.values() if tail.offset]
        self.reader.survey(listing, now, gone)
        signs = Signs(since, max((fact.time for fact in cursor.queue), default=0.0))
        if listing.status_alone and not cursor.tails:
            record.alone_since = record.alone_since or (now if status is None else None)
            is_edited = status is not None and status is not cursor.status.content
            signs = signs._replace(alone_for=math.inf if is_edited else abs(now - (record.alone_since or -math.inf)))
        elif listing.status and self.reader.model_grows and not self.run.launch.id:
            signs = signs._replace(is_arriving=True)
        if (decision := decide(signs)).phase == "undecided":
            self._enter(decision)
            return []
        record.phase, record.alone_since = "history", None
        late = self._late_models(listing)
        events = self._drain(listing, now)
        if signs.alone_for is None:
            # Only a model that is past the summaries can be from a run whose event file is held back.
            copied = {model.file for model in late if not self.tracker.is_past_summaries(model.behavior, model.step)}
            grew = any(tail.size > size for tail, size in sizes)
            if grew and advances(before, LastWrite(self.run.updated, listing.modified)):
                record.lag = max(0.0, now - self.run.updated)
            news = [event for event in events if event.time + record.lag >= since and event.model not in copied]
            events, signs = news or events, Signs(since, max((event.time + record.lag for event in news), default=0.0))
        if not events:
            return []
        return self._if_news(events, signs._replace(is_copy=signs.newest >= since and self.is_copy(listing)), now)

    def _if_news(self, events: list[Event], signs: Signs, now: float) -> list[Event]:
        self._enter(decide(signs))
        if self.record.phase == "news":
            return events
        if signs.is_copy:
            self.record.cursor.trainer = None
        self.tracker.close_history(now, alive=self.record.cursor.trainer is not None)
        return []

    def _enter(self, decision: Decision) -> None:
        if decision.phase != "undecided":
            self.log.debug(f"taken_as_{decision.phase}", why=decision.reason)
        self.record.phase = decision.phase

    def _late_models(self, listing: Listing) -> list[Saved]:
        """Those that came after a long silence. A model's only time is the file system's, so they may be copies."""
        models = [fact for fact in self.record.cursor.queue if isinstance(fact, Saved)]
        if self.record.cursor.trainer or not models:
            return []
        silent_from = listing.written + progress.stall_limit(self.run, self.tracker.stall_after)
        return [model for model in models if model.time > silent_from]

    def _read_history(self, listing: Listing, now: float) -> bool:
        """One portion of it. Says whether that was the last."""
        self.reader.survey_old_models(listing, self.record.unread or now)
        for fact in self.reader.drain(FACTS_A_LOOK, skim=True):
            events = self.tracker.feed(self._causes.explained(fact, listing), now, progress=False)
            if self.witness:
                self.witness(fact, events)
        self.tracker.close_history(now, self.record.cursor.trainer is not None)
        self.record.unread = self.record.unread if self.reader.behind else None
        return not self.reader.behind

    def note_which_models_exist(self, listing: Listing) -> None:
        """Note which of the run's models are still on disk.

        Of a behavior with no model at all, only its other files were copied here. That says nothing of a loss.
        """
        present = set(listing.models)

        def exists(behavior: Behavior, model: str) -> bool:
            is_spoilt = model.rpartition("-")[2].partition(".")[0] in map(str, behavior.saves.saved_over)
            return ((behavior.name, model) in present and not is_spoilt) or self.is_kept(self.run, behavior, model)

        self.adopt_kept(self.run)
        for name in self.run.behaviors.keys() & {name for name, _ in present}:
            note_which_exist(self.run.behaviors[name], partial(exists, self.run.behaviors[name]))

    def _sign(self, listing: Listing) -> None:
        self.record.signature = None if self.busy or self.reader.blind else listing.signature

    def _tracker(self, run: Run) -> Tracker:
        return Tracker(
            run, partial(self._settings.criteria, run.name), self._settings.stall_limit(run.name), self._rules
        )


def _with_nearest_tags(event: Event, listing: Listing) -> Event:
    """The tracker knows that a stat is missing, but only the event file knows which stats there are."""
    if event.event != "trouble" or not (event.tag and event.behavior):
        return event
    from difflib import get_close_matches

    files = [file for (behavior, _), file in listing.event_files.items() if behavior == event.behavior.name]
    tags: dict[str, str] = {}
    with suppress(OSError):
        tags = {tag.casefold(): tag for file in files[-1:] for tag in tags_in(file.path, file.size)}
    nearest = get_close_matches(event.tag.casefold(), tags, NEAREST_TAGS, cutoff=0)
    return structs.replace(event, error=", ".join(tags[tag] for tag in nearest))


def stored_run(runs: Runs, path: str) -> Run | None:
    """Load the run that is stored for this path, if there is one."""
    text = runs.load(path)
    return decode(text, Record).run if text else None


def is_open(runs: Runs, alarm: Event) -> bool:
    """Say whether an alarm still holds.

    No record says when a trouble of the monitor is over, so that counts as open.
    """
    if traits(alarm.event).subject == "monitor":
        return True
    if run := stored_run(runs, alarm.path):
        return os.path.exists(alarm.path) and still_holds(run, alarm)
    return not alarm.launch  # A start that failed may have left no run.
