"""Carries out each [[action]] of the config: decides whether it is due, and stops the trainer or runs the command."""

from __future__ import annotations

import hashlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO, Literal

import psutil
import structlog
from msgspec import structs

from ..command_words import secrets_in
from ..config import Settings
from ..config.actions import Action
from ..results.command_line import error_line
from ..results.discovery import Location, list_run
from ..results.files import cause
from ..results.process import Trainer
from ..store import Claims, Journal, Runs, StoreError, decode
from ..store.claims import EVERY_CONFIG
from ..text.event_json import event_fields
from ..tracking.events import Event
from ..tracking.kinds import KINDS, traits
from ..tracking.rules.target import is_reached_for_good
from ..tracking.state import ENDED, Behavior, Run
from .follower import Record
from .running import ranked_above
from .safe_stop import APART, NotStopped, PutOff, ask_to_stop, descends_from, press_ctrl_c, trainer_of
from .tasks import CONFIGURED, Context

LAST_WORDS = 4096
LARGEST_OUTPUT = 1 << 20
GRACE = 10.0  # The command may have started a trainer, which saves if it is interrupted and not killed.

FRESH = 15 * 60.0
# One behavior that has these is no reason to stop another that is still learning.
NEED_ALL = ("plateau", "target")

ActionDecision = Literal[
    "act",
    "too_old",
    "second_start",
    "later_launch",
    "taken_back",
    "ended",
    "finishing",
    "others_still_learn",
    "no_longer_configured",
]

IDLE = 60.0
LOOK_AGAIN = 3.0
SOON = 0.5
SAVES_WITHIN = 300.0
WATCH_GOES_FIRST = (
    5.0  # A `run` exits soon after its trainer, so a `watch` beside it is the better one to run a command.
)
KEEP_DONE_FOR = 30 * 86400.0
LEFT_RUNNING = "it was still running when the monitor exited, and goes on with no time limit"


class Actor:
    """Carries out one action for the events that come `after` a number in the journal."""

    def __init__(self, action: Action, context: Context, after: int, now: float) -> None:
        self.action, self._context, self._tell = action, context, context.monitor.tell
        self._seq, self._read_at = after, now  # How far it has read the journal, and when.
        self._pending: dict[int, Event] = {}  # Fresh news, by its numbers in the journal.
        self._put_off = PutOff()
        database = context.database
        self._journal, self._runs, self._claims = Journal(database), Runs(database), Claims(database)
        self._done = Claims(database, EVERY_CONFIG)  # Two configs that call for one thing get it once.
        # A command is known by its words, so that it does not run again when the rest of its table is edited.
        self._command_id = hashlib.sha256(ascii(action.command).encode()).hexdigest()[:12]
        self._untold: list[Event] = []
        self._running: list[Event] = []  # The event whose command is under way. The thread that takes it tells of it.
        self._stopping: list[tuple[Trainer, Event]] = []  # Asked to stop, and not yet gone.
        self.done = after  # The journal's number up to which nothing is under way.
        self._waits_for_config_or_watch = False
        self.wake = threading.Event()

    def step(self, now: float) -> float:
        self._waits_for_config_or_watch = False
        try:
            self._tell_all()
            self._read_on(now)
            self._follow_up(now)
            for seq, event in list(self._pending.items()):
                if self._settle(seq, event, now):
                    del self._pending[seq]
                if self._untold:
                    self._tell_all()
                    return 0  # A command takes time, so the next event needs a new `now`.
            self._tell_all()
        except StoreError:  # The disk is full, of which the watching loop tells. With no claim, nothing is done.
            return LOOK_AGAIN
        if not self._waits_for_config_or_watch:
            self.done = self._seq
            return LOOK_AGAIN if self._pending or self._put_off.waiting or self._stopping else IDLE
        return SOON

    def finish(self, clock: Callable[[], float], is_exiting: Callable[[], bool]) -> None:
        """Do what has queued behind a slow command. It would be too old for the next config's actor."""
        while not is_exiting() and self.step(clock()) == 0:
            pass

    def leave(self, now: float) -> None:
        """Tell of a command that still runs as the monitor exits. Any thread may call this."""
        with suppress(IndexError, StoreError):
            self._tell(structs.replace(action_event(self.action, self._running.pop(), now, None), error=LEFT_RUNNING))

    def _read_on(self, now: float) -> None:
        last = self._journal.last_seq()
        for seq, event in self._events_after(self._seq, self.action.on).items():
            if (
                seq <= last
                and self.action.applies_to(event)
                and (not event.run or self._context.monitor.watches(event.path))
            ):
                if self._is_fresh(seq, event):
                    self._pending[seq] = event
                else:
                    self._pass_over(event, "too_old")
        self._seq, self._read_at = last, now

    def _is_fresh(self, seq: int, event: Event) -> bool:
        """By when it could first have been seen here. The time that earlier commands took does not count."""
        in_sight = max(self._journal.noted(seq), self._read_at)
        # One that waits was fresh when it began to wait, before a restart.
        return in_sight - event.time <= FRESH or bool(self._claims.get(self._waits(event)))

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
            self._claims.once(self._waits(event), now)
            return False
        if decision != "act":
            return self._pass_over(event, decision)
        is_configured = self._context.is_configured(self.action)
        if is_configured is False:
            return self._pass_over(event, "no_longer_configured")
        if self.action.command and self._has_run(event):
            return True
        if is_configured is None or self._is_left_to_a_watch(seq, event, now):
            self._waits_for_config_or_watch = True
            return False
        (self._command if self.action.command else self._stop)(event, now)
        return True

    def _is_left_to_a_watch(self, seq: int, event: Event, now: float) -> bool:
        is_recent = 0 <= now - self._journal.noted(seq) < WATCH_GOES_FIRST
        return bool(self.action.command and is_recent and ranked_above(self._context.settings, event.path))

    def _waits(self, event: Event) -> str:
        """The claim on an event that waits for a run's other behaviors."""
        return f"action {event.id} waits {self.action.key}"

    def _has_run(self, event: Event) -> bool:
        """Release 0.2.0 knew a command by its whole table."""
        claims = self._done.starting_with(prefix := f"action {event.id} ")
        return any(claim.work.removeprefix(prefix) in (self._command_id, self.action.key) for claim in claims)

    def _pass_over(self, event: Event, decision: ActionDecision) -> bool:
        structlog.get_logger().debug("action_not_taken", run=event.run, kind=event.event, why=decision)
        return True

    def _command(self, event: Event, now: float) -> None:
        if self._done.once(f"action {event.id} {self._command_id}", now):
            fields = {"event": event.event, **event_fields(event)}
            self._running.append(event)
            problem = run_command(self.action, json.dumps(fields, allow_nan=False))
            with suppress(IndexError):  # `leave` has told of it already.
                self._untold.append(action_event(self.action, self._running.pop(), now, problem))

    def _stop(self, event: Event, now: float) -> None:
        # A launch is stopped once, however many events and tables call for it.
        if self._done.once(_stop_of(event), now):
            self._ask(event, now)

    def _ask(self, event: Event, now: float) -> None:
        try:
            listing = list_run(Location(event.path, event.run))
            trainer = trainer_of(event.path, listing, launch=event.launch)
            answer = ask_to_stop(
                event.path, listing, trainer, now, "action", event.event, own_child=descends_from(os.getpid(), trainer)
            )
            self._put_off.note(trainer, answer, lambda later: self._stop(event, later))
            if answer == "exiting":
                self._done.forget(_stop_of(event))  # So that it is asked again after a reload or a restart too.
            elif answer == "asked":
                self._untold.append(told := action_event(self.action, event, now, None))
                self._stopping.append((trainer, told))
        except (NotStopped, OSError) as error:
            self._untold.append(action_event(self.action, event, now, cause(error)))

    def _follow_up(self, now: float) -> None:
        self._put_off.follow_up(now)
        self._stopping = [(trainer, told) for trainer, told in self._stopping if not trainer.is_gone()]
        for entry in [entry for entry in self._stopping if now - entry[1].time > SAVES_WITHIN]:
            error = f"pid {entry[0].pid} was asked {SAVES_WITHIN / 60:g} min ago, and has not exited. It is not killed"
            self._untold.append(structs.replace(entry[1], time=now, ok=False, error=error, source="no exit"))
            self._stopping.remove(entry)

    def _tell_all(self) -> None:
        while self._untold:
            self._tell(self._untold[0])
            del self._untold[0]


def run_command(action: Action, event_json: str) -> str | None:
    """Run an action's command.

    Gives why it failed, or None.

    Its streams are files and not pipes, so that a trainer which it leaves running is never blocked or cut off.
    """
    try:
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile("a+b", buffering=0) as errors:
            given.write(f"{event_json}\n".encode())
            given.seek(0)
            command = [action.program, *action.command[1:]]
            child = subprocess.Popen(
                command, cwd=action.folder, stdin=given, stdout=subprocess.DEVNULL, stderr=errors, **APART
            )
            if not _ends_within(child, action.timeout, errors):
                _end(child, errors)
                return f"it did not end within its time limit of {action.timeout:g} s, and was stopped"
            return f"exit code {child.returncode}{_last_line(errors, action)}" if child.returncode else None
    except OSError as error:
        return f"it could not be started: {error.strerror}"


def _ends_within(child: subprocess.Popen[bytes], seconds: float, errors: IO[bytes]) -> bool:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            child.wait(min(left, 0.2))
            return True
        if os.fstat(errors.fileno()).st_size > LARGEST_OUTPUT:
            errors.seek(0)
            errors.truncate()
    return False


def _end(child: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
    family: list[psutil.Process] = []
    with suppress(psutil.Error, OSError, NotStopped):
        family = psutil.Process(child.pid).children(recursive=True)
        if sys.platform == "win32":
            press_ctrl_c(child.pid, "everyone")
        else:
            os.killpg(child.pid, signal.SIGINT)
    deadline = time.monotonic() + GRACE
    if not _ends_within(child, GRACE, errors):
        child.kill()
        child.wait()
    for process in psutil.wait_procs(family, max(0.0, deadline - time.monotonic()))[1]:
        with suppress(psutil.Error):
            process.kill()


def _last_line(errors: IO[bytes], action: Action) -> str:
    errors.seek(max(0, os.fstat(errors.fileno()).st_size - LAST_WORDS))
    lines = errors.read(LAST_WORDS).decode("utf-8", "replace").strip().splitlines()
    return f": {error_line(lines[-1], secrets_in(action.command))}" if lines else ""


def decide(action: Action, event: Event, run: Run | None, later: Iterable[Event] = ()) -> ActionDecision:
    """Decide whether an action is carried out for a fresh event.

    For fresh news. `run` is as it stands now, and `later` are the events since.
    """
    if event.cause == "second_start_failed":
        return "second_start"
    if run and _is_later(run, event):
        return "later_launch"
    if any(_takes_back(other, event) for other in later):
        return "taken_back"
    if action.command:
        return "act"
    if not run or run.ended:
        return "ended"
    training = [b for b in run.behaviors.values() if b.name in run.launch.files and (b.short or not b.max_steps)]
    if run.launch.files and not training and event.event != "stalled":
        return "finishing"  # It is saving its final model, which a signal would spoil.
    if event.event in NEED_ALL and not all(_has_one(behavior, action.on) for behavior in training):
        return "others_still_learn"
    return "act"


def _is_later(run: Run, event: Event) -> bool:
    if event.launch:
        return run.launch.id != event.launch
    # A start that failed has no launch, so the times decide. That of a launch is in whole seconds.
    return event.event in ENDED and not run.ended and run.launch.began >= int(event.time)


def _takes_back(other: Event, event: Event) -> bool:
    same = (other.path, other.behavior and other.behavior.name) == (event.path, event.behavior and event.behavior.name)
    return same and traits(other.event).takes_back == event.event


def _has_one(behavior: Behavior, kinds: tuple[str, ...]) -> bool:
    return ("plateau" in kinds and behavior.plateau.open) or ("target" in kinds and is_reached_for_good(behavior))


def action_event(action: Action, event: Event, now: float, problem: str | None) -> Event:
    """Make the event that tells of an action. Of a command it names only the program: an argument may be a secret."""
    return Event(
        "action",
        now,
        event.run,
        event.path,
        event.launch,
        event.lineage,
        event.host,
        behaviors=[structs.replace(standing, picture=None) for standing in event.standings],
        tag=os.path.basename(action.command[0]) if action.command else None,
        source=f"{event.id} {action.key}",
        error=problem,
        trigger=event.event,
        action="command" if action.command else "stop",
        ok=problem is None,
    )


class Rehearsal:
    """Works out for `replay` what the actions would have done to one run, had it been watched."""

    def __init__(self, actions: Iterable[Action], run: Run) -> None:
        self._actions, self._run = {action.key: action for action in actions}.values(), run
        self._waiting: list[tuple[Action, Event]] = []
        self._stopped: set[str] = set()

    def after(self, event: Event) -> Iterator[Event]:
        due = [*self._waiting, *((action, event) for action in self._actions if action.applies_to(event))]
        self._waiting = []
        for action, trigger in due:
            decision = decide(action, trigger, self._run, [event])
            if decision == "others_still_learn":
                self._waiting.append((action, trigger))
            elif decision == "act" and (action.command or trigger.launch not in self._stopped):
                self._stopped.update([] if action.command else [trigger.launch])
                yield structs.replace(action_event(action, trigger, event.time, None), ok=None)


def actors(context: Context, now: float, is_reloaded: bool = False) -> Iterator[Actor]:
    """Make an actor for each action. Each gets a thread, so that a slow command holds up no stop."""
    settings, distinct = context.settings, {action.key: action for action in context.settings.actions}
    written = now
    with suppress(OSError):  # What came between an edit and this reload was left for the new action.
        written = min(now, os.path.getmtime(settings.file)) if is_reloaded and settings.file else now
    since = dict.fromkeys(distinct, now)
    with suppress(StoreError):  # With a full disk, each begins with what comes next.
        since = _configured_since(Claims(context.database), settings, written, now)
        Claims(context.database, EVERY_CONFIG).prune("action ", now - KEEP_DONE_FOR)
    for key, action in distinct.items():
        # What was told before an action came into the config is not its business.
        yield Actor(action, context, Journal(context.database).last_seq_before(since[key]), now)


def _configured_since(claims: Claims, settings: Settings, written: float, now: float) -> dict[str, float]:
    """Since when each action has been in the config. Those that have left it, and old claims, are forgotten."""
    with claims.database.transaction():
        rows = claims.starting_with(CONFIGURED)
        known = {row.work.removeprefix(CONFIGURED): row.time for row in rows}
        since = {action.key: min(now, known.get(action.key, written)) for action in settings.actions}
        claims.prune("action ", now - max(settings.written.keep_journal, 2 * FRESH))
        for row in rows:
            if row.note and row.read(str) != str(settings.file):  # It is another config's.
                claims.finish(row.work, row.time, row.read(str))
            else:
                claims.forget(row.work)
        for key, began in since.items():
            claims.finish(CONFIGURED + key, began, str(settings.file))
    return since


def _stop_of(event: Event) -> str:
    """Name the claim on stopping the launch of an event."""
    return f"action {(event.path, event.launch)!a} stop"
