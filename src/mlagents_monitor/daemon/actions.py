"""The task of one [[action]]: follow the journal, and claim, do and tell what is due. At most once an event."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import structlog
from msgspec import structs

from ..config import Settings
from ..config.actions import Action
from ..console.fields import event_fields
from ..control.commands import run_command
from ..control.decisions import FRESH, Decision, action_event, decide
from ..control.identity import NotStopped, trainer_of
from ..control.interrupt import ask_to_stop
from ..results.discovery import Location, list_run
from ..results.files import cause
from ..results.process import Trainer
from ..store import Database, Journal, Runs, StoreError, decode
from ..store.actions import Claims
from ..tracking.events import Event
from ..tracking.kinds import KINDS
from ..watching.follower import Record
from ..watching.sharing import Sharing

IDLE = 60.0
LOOK_AGAIN = 3.0
SAVES_WITHIN = 300.0
LEFT_RUNNING = "it was still running when the monitor exited, and goes on with no time limit"


@dataclass
class Backlog:
    """How far an action has come in the journal, and what it has still to do."""

    seq: int
    read_at: float  # When it last read the journal, or when it began to follow it.
    pending: dict[int, Event] = field(default_factory=dict)  # Fresh news, by its numbers in the journal.
    put_off: list[tuple[Trainer, Event]] = field(default_factory=list)  # They seemed to be exiting, and got no signal.


def actors(
    settings: Settings, database: Database, tell: Callable[[Event], None], now: float, before: Iterable[object] = ()
) -> Iterator["Actor"]:
    """Each has a thread, so that a slow command holds up no stop. They go on from the tasks `before` a reload."""
    claims, distinct = Claims(database), {action.key: action for action in settings.actions}
    since = dict.fromkeys(distinct, now)
    with suppress(StoreError):  # With a full disk, each begins with what comes next.
        since = claims.enrol(distinct, now)
        claims.prune(now - max(settings.keep_journal, 2 * FRESH))
    kept = {task.action.key: task.backlog for task in before if isinstance(task, Actor)}
    # What was told before an action came into the config is not its business.
    backlogs = {key: kept.get(key) or Backlog(claims.last_seq_before(since[key]), now) for key in distinct}
    for key, action in distinct.items():
        yield Actor(action, settings, database, tell, backlogs[key])


class Actor:
    def __init__(
        self, action: Action, settings: Settings, database: Database, tell: Callable[[Event], None], backlog: Backlog
    ) -> None:
        self.action, self._tell, self._sharing = action, tell, Sharing(settings)
        self._journal, self._runs, self._claims = Journal(database), Runs(database), Claims(database)
        self.backlog = backlog
        self._waits = f"waits {action.key}"  # The claim on an event that waits for a run's other behaviors.
        self._untold: list[Event] = []
        self._running: list[Event] = []  # The event whose command is under way. The thread that takes it tells of it.
        self._stopping: list[tuple[Trainer, Event]] = []  # Asked to stop, and not yet gone.
        self.done = backlog.seq  # The journal's number up to which nothing is under way.
        self.wake = threading.Event()

    def step(self, now: float) -> float:
        backlog = self.backlog
        try:
            self._tell_all()
            self._read_on(now)
            self._follow_up(now)
            for seq, event in list(backlog.pending.items()):
                if self._settle(seq, event, now):
                    del backlog.pending[seq]
                if self._untold:
                    self._tell_all()
                    return 0  # A command takes time, so the next event needs a new `now`.
            self._tell_all()
        except StoreError:  # The disk is full, of which the watching loop tells. With no claim, nothing is done.
            return LOOK_AGAIN
        self.done = backlog.seq
        return LOOK_AGAIN if backlog.pending or backlog.put_off or self._stopping else IDLE

    def leave(self, now: float) -> None:
        """The monitor is about to exit, and will not see how a command ends. Any thread may call this."""
        with suppress(IndexError, StoreError):
            self._tell(structs.replace(action_event(self.action, self._running.pop(), now, None), error=LEFT_RUNNING))

    def _read_on(self, now: float) -> None:
        backlog, last = self.backlog, self._journal.last_seq()
        for seq, event in self._events_after(backlog.seq, self.action.on).items():
            if seq <= last and self.action.applies_to(event):
                if self._is_fresh(seq, event):
                    backlog.pending[seq] = event
                else:
                    self._pass_over(event, "too_old")
        backlog.seq, backlog.read_at = last, now

    def _is_fresh(self, seq: int, event: Event) -> bool:
        """By when it could first have been seen here. The time that earlier commands took does not count."""
        in_sight = max(self._claims.noted(seq), self.backlog.read_at)
        # One that waits was fresh when it began to wait, before a restart.
        return in_sight - event.time <= FRESH or self._claims.has(event.id, self._waits)

    def _events_after(self, seq: int, kinds: Iterable[str]) -> dict[int, Event]:
        return dict(sorted(entry for kind in set(kinds) for entry in self._journal.of_kind_after(kind, seq)))

    def _settle(self, seq: int, event: Event, now: float) -> bool:
        """Says whether the event needs no further look."""
        stored = self._runs.load(event.path)
        record = decode(stored, Record) if stored else None
        if record and not all(tail.caught_up for tail in record.cursor.tails.values()):
            return False  # What is still to be read may take the event back.
        opposites = (kind for kind, row in KINDS.items() if row.takes_back == event.event)
        later = self._events_after(seq, opposites).values()
        decision = decide(self.action, event, record.run if record else None, later)
        if decision == "others_still_learn":
            self._claims.claim(event.id, self._waits, now)
            return False
        if decision != "act":
            return self._pass_over(event, decision)
        if self._sharing.take(event, [self.action.key]):
            if self.action.command:
                self._command(event, now)
            else:
                self._stop(event, now)
        return True

    def _pass_over(self, event: Event, decision: Decision) -> bool:
        structlog.get_logger().debug("action_not_taken", run=event.run, kind=event.event, why=decision)
        return True

    def _command(self, event: Event, now: float) -> None:
        if self._claims.claim(event.id, self.action.key, now):
            fields = {"event": event.event, **event_fields(event)}
            self._running.append(event)
            problem = run_command(self.action, json.dumps(fields, allow_nan=False))
            with suppress(IndexError):  # `leave` has told of it already.
                self._untold.append(action_event(self.action, self._running.pop(), now, problem))

    def _stop(self, event: Event, now: float) -> None:
        # A launch is stopped once, however many events and tables call for it.
        if self._claims.claim(ascii((event.path, event.launch)), "stop", now):
            self._ask(event, now)

    def _ask(self, event: Event, now: float) -> None:
        try:
            listing = list_run(Location(event.path, event.run))
            trainer = trainer_of(event.path, listing, launch=event.launch)
            answer = ask_to_stop(event.path, listing, trainer, now, "action", event.event)
            if answer == "exiting":
                self.backlog.put_off.append((trainer, event))
            elif answer == "asked":
                self._untold.append(told := action_event(self.action, event, now, None))
                self._stopping.append((trainer, told))
        except (NotStopped, OSError) as error:
            self._untold.append(action_event(self.action, event, now, cause(error)))

    def _follow_up(self, now: float) -> None:
        put_off, self.backlog.put_off = self.backlog.put_off, []
        for trainer, event in put_off:
            if not trainer.is_gone():
                self._ask(event, now)
        self._stopping = [(trainer, told) for trainer, told in self._stopping if not trainer.is_gone()]
        for entry in [entry for entry in self._stopping if now - entry[1].time > SAVES_WITHIN]:
            error = f"pid {entry[0].pid} was asked {SAVES_WITHIN / 60:g} min ago, and has not exited. It is not killed"
            self._untold.append(structs.replace(entry[1], time=now, ok=False, error=error, source="no exit"))
            self._stopping.remove(entry)

    def _tell_all(self) -> None:
        while self._untold:
            self._tell(self._untold[0])
            del self._untold[0]
