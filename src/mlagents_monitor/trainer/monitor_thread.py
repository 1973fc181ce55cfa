"""Watches the launches of this process from a thread, and sees that their endings are told before it exits."""

import math
import os
import socket
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from msgspec import structs

from ..command_words import quoted
from ..config import Destination, Settings
from ..config.settings import GUEST
from ..errors import ConfigError, MonitorError, without_urls
from ..monitor.actions import Actor
from ..monitor.daemon import Daemon, StateFolderError
from ..monitor.follower import Follower, Record
from ..monitor.launch_claims import Cause, launches_of
from ..monitor.reload import Reloader
from ..monitor.running import name_in, ranked_above
from ..results.command_line import Plan
from ..results.discovery import list_run, locate
from ..results.process import find_trainer, is_local
from ..store import Database, Journal, Outbox, Runs, decode
from ..text.console import Console
from ..text.numbers import counted
from ..tracking.events import Event
from ..tracking.progress import SHORTEST_STALL
from ..tracking.state import ENDED, Run
from . import last_alerts
from .launch import Launch, TrainerRecord

FIRST_LOOK = 5.0  # The longest that the trainer's start waits for the monitor's.
LAST_LOOK = 10.0  # The longest wait for the ending to be read.
LAST_ALERTS = 20.0  # Slurm kills a job 30 s after its SIGTERM.
LAST_TRIES = 5.0  # For a destination that fails, if a process can be left behind to go on trying.
LAST_ALERTS_OF_A_JOB = 600.0  # If none can.
QUIET_WAIT = 2.5  # Most endings have gone by then, and the wait needs no word.
RESTART_AFTER = 10.0
MOST_RESTARTS = 5


def for_run(settings: Settings, plan: Plan, configured: Sequence[str]) -> Settings:
    """Narrow the settings to the command's own run. The files that speak for all runs are left to `watch`."""
    name = name_in(plan.folder, (locate(path).path for path in configured)) or plan.run_id
    names = {plan.folder: name.replace("\\", "/").strip("/")} if plan.run_id and name else {}
    own = structs.replace(settings, paths=(plan.folder,), given=(), report_file=None, prometheus_file=None)
    return structs.replace(own, rank=GUEST, names=names)


class MonitorThread:
    """A monitor on a thread of this process. Whatever goes wrong in it, training goes on."""

    def __init__(
        self,
        load: Callable[..., Settings],
        notify: Sequence[str],
        console: Callable[[], Console],
        say: Callable[[str], None],
    ) -> None:
        """`load` is as for a Reloader. Raises ConfigError."""
        self._load, self._notify, self._console, self._say = load, notify, console, say
        self._reloader = Reloader(load(), load, notify)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._daemon: Daemon | None = None
        self._database: Database | None = None
        self._ended: Launch | None = None
        self._over = threading.Event()
        self._deadline = self._read_by = self._tries_until = math.inf
        self._left: list[Destination] = []  # Those that are still owed an alert.
        self._unsent = self._repeats = 0  # The second counts those of the first that only repeat what was sent.

    @property
    def settings(self) -> Settings:
        return self._reloader.setup.settings

    def start(self, requests: deque[str]) -> None:
        """Start the monitor, and wait for its first look. What the trainer wrote before that would be history."""
        self._thread.start()
        self._wait(FIRST_LOOK, lambda: bool(requests or (self._daemon and self._daemon.watching.is_set())))

    def watch_too(self, folder: str) -> None:
        """Follow a further run in its folder, under settings that have `only_named`."""
        names = self.settings.names
        names[folder] = f"{names[self.settings.paths[0]]}/{os.path.basename(folder)}"
        if self._daemon:
            self._daemon.look_at(None)

    def tell(self, event: Event) -> None:
        """Journal and send an event that comes from no run's files. Raises MonitorError."""
        if not (self._daemon and self._thread.is_alive()):
            raise MonitorError("the monitor has stopped")
        self._daemon.monitor.tell(event)
        tell_other_watches(event, self.settings)

    def stored_run(self, folder: str) -> Run | None:
        """The run as the monitor that follows it last stored it."""
        with suppress(MonitorError):
            if self._database and (text := Runs(self._database).load(folder)):
                record = decode(text, Record)
                return record.run if all(tail.caught_up for tail in record.cursor.tails.values()) else None
        return None

    def tell_trouble(self, folder: str, cause: str, error: str) -> None:
        if self._daemon and (run := self.stored_run(folder)):
            self._daemon.monitor.troubles.tell(cause, run.path, error, time.time(), run=run.name)

    def wait_until_read(self, launch: Launch) -> None:
        """Wait until the launch's ending is read, since the files of a restart would hide it."""
        self._look_at(launch)
        with suppress(MonitorError):
            if database := self._database:
                self._wait(LAST_LOOK, lambda: all(_is_read(each, database) for each in launch.trainers))

    def finish(self, launch: Launch | None, requests: deque[str], stopped_by: str | None = None) -> None:
        """Wait for the last alerts, but not for long. What is then left goes to a process that stays behind."""
        stays, now = last_alerts.would_be_killed(), time.monotonic()
        is_killed_soon = (launch.cause.stopped_by if launch else stopped_by) == "SIGTERM"
        longest = LAST_ALERTS_OF_A_JOB if stays and not is_killed_soon else LAST_ALERTS
        self._read_by, self._deadline = now + LAST_LOOK, now + longest
        self._tries_until = math.inf if stays else now + LAST_TRIES
        self._ended = launch
        self._over.set()
        if launch:
            self._look_at(launch)
        if not self._wait(QUIET_WAIT, lambda: False):
            requests.clear()  # A Ctrl+C that was meant for the trainer must not cost the ending its alert.
            self._say(f"Waiting up to {longest:g} s for the last alerts. Ctrl+C ends the wait.")
            self._wait(LAST_ALERTS - QUIET_WAIT, lambda: not {"ctrl_c", "force"}.isdisjoint(requests.copy()))
            self._wait(longest - LAST_ALERTS, lambda: bool(requests))
        self._deadline = 0.0
        self._wait(4.0, lambda: False)
        if self._repeats:
            self._say(
                f"{counted(self._repeats, 'alert')} held back: the cause keeps repeating, and you have been told of it "
                "already. A later `run` or `watch` sums up what waits, and `mlagents-monitor log` shows it now."
            )
        unsent = self._unsent - self._repeats
        if self._left and (pid := last_alerts.leave_behind(self.settings, self._left)):
            self._say(
                f"{counted(unsent, 'alert')} not sent yet. A process in the background (pid {pid}) sends what is left "
                f"and then exits, or gives up after {last_alerts.HOURS} h. A later `run` or `watch` also sends it."
            )
        elif unsent:
            self._say(
                f"{counted(unsent, 'alert')} not sent yet, and kept in the outbox. Any `run` or `watch` "
                f"with the same config and --state-dir {quoted(str(self.settings.state_dir))} sends what is left."
            )

    def _look_at(self, launch: Launch) -> None:
        if self._daemon:
            self._daemon.look_at(None, *(each.run for each in launch.trainers))

    def _wait(self, seconds: float, until: Callable[[], bool]) -> bool:
        """Says whether the monitor's thread has ended."""
        deadline = time.monotonic() + seconds
        while self._thread.is_alive() and time.monotonic() < deadline and not until():
            self._thread.join(0.02)
        return not self._thread.is_alive()

    def _serve(self) -> None:
        """Training must not go unwatched for want of a state folder, as on a full disk."""
        others = [Path(tempfile.gettempdir(), f"monitor-{os.urandom(8).hex()}")]
        restarts = 0
        while True:
            try:
                self._daemon = Daemon(*self._reloader.take(), self._console(), self._reloader)
                return self._daemon.serve(self._is_done)
            except Exception as error:
                problem = without_urls(str(error) if isinstance(error, MonitorError) else repr(error))
                if isinstance(error, StateFolderError) and others:
                    self._say(f"The monitor keeps its state in {others[0]}, since {without_urls(error.reason)}.")
                    self._reloader = Reloader(self._load(state_dir=str(others.pop(0))), self._load, self._notify)
                    continue
                gives_up = isinstance(error, ConfigError) or restarts == MOST_RESTARTS or self._over.is_set()
            self._say(f"The monitor has stopped: {problem}. Training goes on{', unwatched' if gives_up else ''}.")
            if gives_up:
                return None
            restarts += 1
            self._over.wait(RESTART_AFTER)

    def _is_done(self, database: Database) -> bool:
        daemon, now, self._database = self._daemon, time.time(), database
        if not (daemon and daemon.watching.is_set() and self._over.is_set()):
            return time.monotonic() > self._deadline
        if launch := self._ended:
            in_time = time.monotonic() < min(self._read_by, self._deadline)
            if in_time and not all(_is_read(each, database) for each in launch.trainers):
                return False
            self._ended = None
            if _left_no_trace(launch, Journal(database)):
                self.tell(failed_start(launch.cause, self.settings, launch.began, now))
        daemon.monitor.publisher.catch_up(now)
        outbox, last, destinations = Outbox(database), Journal(database).last_seq(), self._reloader.setup.destinations
        acting = any(isinstance(task, Actor) and task.done < last for task in daemon.tasks)
        with database.transaction():  # Or a courier could hold an alert back between these looks.
            self._repeats = daemon.before_exit(now)
            self._left = [destination for destination in destinations if last_alerts.is_left(outbox, destination)]
            sending = any(self._is_sending(outbox, destination, now) for destination in destinations)
            self._unsent = sum(outbox.unsent().get(destination.name, 0) for destination in destinations)
        return time.monotonic() > self._deadline or not (acting or sending or daemon.is_busy)

    def _is_sending(self, outbox: Outbox, destination: Destination, now: float) -> bool:
        """Whether an alert is due there, and is still worth waiting for."""
        due = dict(outbox.due(destination.name, now, math.inf))
        fails = any(row.attempts for row in outbox.owed(destination.name) if row.seq in due)
        return bool(due) and not (fails and time.monotonic() > self._tries_until)


def _left_no_trace(launch: Launch, journal: Journal) -> bool:
    """Whether the command failed, and no ending has told of that."""
    cause, last = launch.cause, launch.trainers[-1] if launch.trainers else None
    if cause.recovery and cause.recovery.restarts and not (last and last.file):
        return True  # The last word so far is that it trains on.
    if cause.cause == "stopped" or not cause.error:
        return False
    if last and last.record.outcome != cause:  # A script failed after its last trainer had ended.
        return not launch.gave_no_reason
    endings = (event for kind in ENDED for event in journal.of_kind(kind, launch.began))
    return not (
        last and any(e.path == last.run and (e.event == "completed" or e.error == cause.error) for e in endings)
    )


def _is_read(each: TrainerRecord, database: Database) -> bool:
    try:
        listing = list_run(locate(each.run))
    except OSError:
        return True
    if not listing.is_run:
        return True
    if not (text := Runs(database).load(each.run)) or (record := decode(text, Record)).signature != listing.signature:
        return False
    outcome = each.record.outcome
    if (outcome.error or outcome.recovery) and each.file in record.run.launch.files.values() and not record.run.ended:
        return False
    return not (record.cursor.trainer and record.cursor.trainer.is_gone())


def failed_start(cause: Cause, settings: Settings, began: float, now: float) -> Event:
    """The event for a command that failed and left no trace in any run's files: an ending.

    It is only a trouble if an earlier start of the same run goes on.
    """
    path = settings.paths[0]
    name, source = settings.names.get(path, os.path.basename(path)), f"failed start {began} {os.getpid()}"
    event = Event("ended_early", now, name, path, "", host=socket.gethostname(), source=source, **structs.asdict(cause))
    if launch := earlier_launch(path, settings, now):
        return structs.replace(event, event="trouble", launch=launch, cause="second_start_failed")
    return event


def tell_other_watches(event: Event, settings: Settings) -> None:
    """Journal the event for each `watch` with another config, which could not learn of it in any other way."""
    for watch in ranked_above(settings, event.path):
        if watch.config != settings.config_id:
            with (
                suppress(MonitorError),
                closing(Database(settings.state_dir, lambda _: None, watch.config)) as database,
            ):
                Journal(database).append(structs.replace(event, run=watch.name_of(event.path)), [], event.time)


def earlier_launch(path: str, settings: Settings, now: float) -> str | None:
    """What tells the launch that is under way in this folder from others, if one is."""
    with suppress(OSError):
        listing = list_run(location := locate(path))
        files = [file for _, file in listing.event_files]
        if trainer := next(filter(None, (find_trainer(file, path) for file in files)), None):
            return trainer.file
        if not all(map(is_local, files)):
            # A process on another host is out of sight, so its files decide, as they do for `status`.
            follower = Follower(location, settings, lambda *_: None)
            follower.take_as_history(listing, now)
            if now - listing.written > SHORTEST_STALL:  # Only its rhythm can tell whether that is a stall.
                follower.read_history(listing, now)
            found = follower.found(listing, now)
            if found.state == "running" and found.host != socket.gethostname():
                return found.launch
    # Another `run`, whose trainer has written nothing yet. Scripts with no run id share a folder, and not a run.
    starting = [launch for launch in launches_of(path) if launch.ended is None and path in settings.names]
    return f"started at {starting[0].began}" if starting else None
