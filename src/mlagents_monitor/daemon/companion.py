"""The monitor that `run` keeps beside its trainer, on a thread. Whatever goes wrong here, training goes on."""

import math
import os
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from msgspec import structs

from ..config import Destination, Settings, heartbeat_url
from ..config.file import HeartbeatTable
from ..config.state_dirs import state_root
from ..console import Console
from ..control.launches import Launch
from ..control.signals import Signals
from ..control.training import Training
from ..errors import ConfigError, MonitorError, without_urls
from ..messages.figures import counted
from ..results.command_line import Plan
from ..results.discovery import list_run, locate
from ..results.notes import shelf_of
from ..store import Database, Journal, Outbox, Runs, decode
from ..tracking.events import Event
from ..tracking.facts import Gone
from ..tracking.state import ENDED
from ..watching.follower import Follower, Record
from ..watching.sharing import Sharing, name_in
from .actions import Actor
from .neighbour import report_failure
from .second_start import earlier_launch
from .spare_state import SpareState, remove_old
from .wiring import Daemon

FIRST_LOOK = 5.0  # The longest that the trainer's start waits for the monitor's.
LAST_LOOK = 10.0  # The longest wait for the ending to be read.
LAST_ALERTS = 20.0  # Slurm kills a job 30 s after its SIGTERM.
QUIET_WAIT = 2.5  # Most endings have gone by then, and the wait needs no word.
RESTART_AFTER = 10.0
MOST_RESTARTS = 5


def for_run(settings: Settings, plan: Plan, configured: tuple[str, ...]) -> Settings:
    """Only the command's own run is watched. The files that speak for all runs are left to `watch`."""
    name = name_in(plan.folder, (locate(path).path for path in configured)) or plan.run_id
    if plan.run_id and name and settings.excludes(name):
        raise ConfigError("the config's `exclude` says to leave this run alone")
    own = structs.replace(settings, paths=(plan.folder,), given=(), report_file=None, prometheus_file=None)
    names = {plan.folder: name.replace("\\", "/").strip("/")} if plan.run_id and name else {}
    own = structs.replace(own, under_run=True, names=names, exclude=() if plan.run_id else own.exclude)
    if not any(Sharing(own).monitors_of(plan.folder)):
        return own
    # The other monitor keeps the models. Its heartbeat must stop if it dies, so there is none from here.
    return structs.replace(own, best_folder=None, written=structs.replace(own.written, heartbeat=HeartbeatTable()))


class Companion:
    def __init__(
        self,
        settings: Settings,
        destinations: list[Destination],
        console: Callable[[], Console],
        say: Callable[[str], None],
    ) -> None:
        self._settings, self._destinations, self._console, self._say = settings, destinations, console, say
        self._usual_state, self._heartbeat = settings.state_dir, heartbeat_url(settings)
        self._spare = SpareState(settings.state_dir)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._daemon: Daemon | None = None
        self._announced: Daemon | None = None
        self._ended: Training | None = None
        self._over = threading.Event()
        self._deadline = self._read_by = math.inf
        self._unsent = self._repeats = 0  # The second counts those of the first that only repeat what was sent.

    def start(self, signals: Signals) -> None:
        """What the trainer writes before the first look would be history."""
        self._thread.start()
        self._wait(FIRST_LOOK, lambda: bool(signals.received or (self._daemon and self._daemon.watching.is_set())))

    def finish(self, training: Training, signals: Signals) -> None:
        """Wait for the last alert, but not for long."""
        self._read_by, self._deadline = (time.monotonic() + seconds for seconds in (LAST_LOOK, LAST_ALERTS))
        self._ended = training
        self._over.set()
        if self._daemon:
            self._daemon.sweep()
        if not self._wait(QUIET_WAIT, lambda: False):
            signals.received.clear()  # A Ctrl+C that was meant for the trainer must not cost the ending its alert.
            self._say(f"Waiting up to {LAST_ALERTS:g} s for the last alerts. Ctrl+C ends the wait.")
            self._wait(LAST_ALERTS - QUIET_WAIT, lambda: not {"ctrl_c", "force"}.isdisjoint(signals.received.copy()))
        self._deadline = 0.0
        self._wait(4.0, lambda: False)
        self._leave()

    def _wait(self, seconds: float, until: Callable[[], bool]) -> bool:
        """Says whether the monitor's thread has ended."""
        deadline = time.monotonic() + seconds
        while self._thread.is_alive() and time.monotonic() < deadline and not until():
            self._thread.join(0.02)
        return not self._thread.is_alive()

    def _serve(self) -> None:
        """In the usual state folder, where `log` and `best` look. If a monitor has that, in one for this run alone."""
        spare = state_root() / shelf_of(self._settings.paths[0])
        folders = [self._usual_state, spare, Path(tempfile.gettempdir(), f"{spare.name}-{os.urandom(8).hex()}")]
        restarts = 0
        while True:
            self._settings = structs.replace(self._settings, state_dir=folders[0])
            earlier = None if folders[0] == self._usual_state else self._spare.earlier_alerts()
            daemon = Daemon(self._settings, self._destinations, self._heartbeat, self._console(), earlier=earlier)
            self._daemon = daemon
            try:
                return daemon.serve(self._is_done)
            except Exception as error:
                problem = without_urls(str(error) if isinstance(error, MonitorError) else repr(error))
                if not (hasattr(daemon, "monitor") or isinstance(error, ConfigError)) and folders[1:]:
                    del folders[0]
                    continue
                gives_up = isinstance(error, ConfigError) or restarts == MOST_RESTARTS or self._over.is_set()
            self._say(f"The monitor has stopped: {problem}. Training goes on{', unwatched' * gives_up}.")
            if gives_up:
                return None
            restarts += 1
            self._over.wait(RESTART_AFTER)

    def _is_done(self, database: Database) -> bool:
        if self._settings.state_dir != self._usual_state:
            self._spare.follow_mutes(database)
        if self._announced is not self._daemon:  # Only now is it sure which state folder it has.
            self._announced = self._daemon
            Sharing(self._settings).announce([], time.time())
        if not (self._daemon and self._daemon.watching.is_set() and self._over.is_set()):
            return time.monotonic() > self._deadline
        if training := self._ended:
            runs = {launch.run for launch in training.launches}
            if time.monotonic() < min(self._read_by, self._deadline) and not all(_is_read(r, database) for r in runs):
                return False
            self._ended = None
            for event in self._untold(training, database):
                self._daemon.monitor.tell(event)
                report_failure(event)
        outbox, last, now = Outbox(database), Journal(database).last_seq(), time.time()
        acting = any(isinstance(task, Actor) and task.done < last for task in self._daemon.tasks)
        with database.transaction():  # Or a courier could hold an alert back between these looks.
            self._repeats = self._daemon.before_exit(now)
            sending = any(outbox.due(destination.name, now, math.inf) for destination in self._destinations)
            self._unsent = sum(outbox.unsent().get(destination.name, 0) for destination in self._destinations)
        return time.monotonic() > self._deadline or not (acting or sending)

    def _untold(self, training: Training, database: Database) -> list[Event]:
        """The failure of a command, if no file has shown it."""
        cause, journal, now = training.cause, Journal(database), time.time()
        if cause.cause == "stopped" or not cause.error:
            return []
        last = training.launches[-1] if training.launches else None
        if last and last.note.outcome != cause:  # A script failed after its last trainer had ended.
            if cause.error.startswith("exit code"):
                return []
        elif last:
            endings = (event for kind in ENDED for event in journal.of_kind(kind, training.began))
            if any(e.path == last.run and (e.event == "completed" or e.error == cause.error) for e in endings):
                return []
            if died := self._died(last, database, now):
                return died
        path = self._settings.paths[0]
        name, details = self._settings.names.get(path, os.path.basename(path)), structs.asdict(cause)
        source = f"failed start {training.began} {os.getpid()}"
        event = Event("ended_early", now, name, path, "", host=socket.gethostname(), source=source, **details)
        if launch := earlier_launch(path, self._settings, now):
            event = structs.replace(event, event="trouble", launch=launch, cause="second_start_failed")
        return [event]

    def _died(self, launch: Launch, database: Database, now: float) -> list[Event]:
        """Its process was never in the monitor's sight, but `run` has seen it end."""
        if not (launch.file and (record := Runs(database).load(launch.run))):
            return []
        stored = decode(record, Record)
        follower = Follower(locate(launch.run)._replace(name=stored.run.name), self._settings, lambda *_: None, stored)
        gone = Gone(now, launch.file, **structs.asdict(launch.note.outcome))
        return [event for event in follower.tracker.feed(gone, now) if event.event in ENDED]

    def _leave(self) -> None:
        state, path, sharing = self._settings.state_dir, self._settings.paths[0], Sharing(self._settings)
        if state != self._usual_state and not self._thread.is_alive():
            if self._spare.dissolve(state, watched=any(sharing.monitors_of(path))):
                state = self._usual_state
            elif self._unsent:
                sharing.give_up(path)
            else:
                shutil.rmtree(state, ignore_errors=True)
            remove_old()
        if self._repeats:
            self._say(
                f"{counted(self._repeats, 'alert')} held back: the cause keeps repeating, and you have been told of it "
                "already. A later `run` or `watch` sums up what waits, and `mlagents-monitor log` shows it now."
            )
        if unsent := self._unsent - self._repeats:
            self._say(
                f"{counted(unsent, 'alert')} not sent yet, and kept in the outbox. The next `run` or `watch` "
                f'with the same destinations and --state-dir "{state}" sends what is left.'
            )


def _is_read(run: str, database: Database) -> bool:
    try:
        listing = list_run(locate(run))
    except OSError:
        return True
    if not listing.is_run:
        return True
    record = decode(text, Record) if (text := Runs(database).load(run)) else None
    trainer = record and record.cursor.trainer
    return record is not None and record.signature == listing.signature and not (trainer and trainer.is_gone())
