"""Runs a monitor: opens its state, starts its threads, wakes each of them, and ends if one fails."""

from __future__ import annotations

import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import filelock
import structlog

from ..alerts.courier import Courier, Fields, Periodical
from ..alerts.transport import SEND_TIMEOUT, Transport
from ..config import Destination, Settings
from ..config.settings import RESIDENT
from ..errors import MonitorError
from ..results.wakeups import Hints, Wakeup
from ..store import Claims, DamageError, Database, Journal, Outbox, Runs, StoreError
from ..store.database import FILE_NAME, LONGEST_WAIT, Presence, inode_of, set_aside
from ..store.folders import bring_in_released_folders, bring_in_spare_folders
from ..text.console import Console, warn_once
from ..text.event_json import event_fields
from ..text.messages import Message
from ..text.numbers import clipped, counted
from ..tracking.events import Event
from ..tracking.kinds import traits
from .follower import is_open
from .kept_models import Keeper
from .loop import Monitor
from .news import FILE_TIME_LAG
from .reload import Reloader, date_matches
from .running import ranked_above, register, running_monitors, take_up_config
from .stops import stop_of
from .tasks import CONFIGURED, Context, Leaving, MoreTasks, Task

CHECK_EVERY = 0.5

JUMP_IN_A_WAIT = 2.0
JUMP_IN_A_STEP = 30.0
MEND_EVERY = 1.0
GATHER = 0.2  # Events that come together, such as a last checkpoint and the ending, go in one message.
LONGEST_REST = 60.0  # A thread that rests much longer would count as stuck.
MOST_OBSERVERS = 32  # Linux gives a user 128 for all programs. A scan finds what the other PATHs hold.
DAMAGED_AGAIN = 3.0  # Damage this soon after the last is not the file's, and a new file would not help.
LAST_SEND = 2.0  # How long a stop waits for a send that is under way.

log = structlog.get_logger()


class Daemon:
    """Watches and alerts until it is told to stop.

    For a new config, it stops its threads and builds everything anew from the database, as a restart would. Only the
    console and the state folder stay open.
    """

    def __init__(
        self,
        settings: Settings,
        destinations: list[Destination],
        heartbeat: str | None,
        console: Console,
        reloader: Reloader | None = None,
        more_tasks: MoreTasks = lambda _: (),
    ) -> None:
        self._more_tasks = more_tasks
        self._reloader = reloader
        self._settings, self._destinations, self._heartbeat, self._console = settings, destinations, heartbeat, console
        self._warn = warn_once()
        self._turns: dict[str, threading.Lock] = {}
        self._is_reloaded = self._is_exiting = False
        self._clear()
        self._hints = Hints()
        self._signalled = False
        self._damaged: Database | None = None  # The last database that was found damaged while in use.
        self._damage: str | None = None  # What its owner has yet to be told.
        self._seen_until = 0.0  # When the last step began that was stored in that database.
        self.watching = threading.Event()

    def run(self, until: Callable[[Database], bool] = lambda _: False) -> None:
        """Watch until a signal comes, `until` holds, or a thread fails."""
        for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._on_signal)
        self.serve(until)

    def serve(self, until: Callable[[Database], bool]) -> None:
        """Watch as `run` does, but leave signals to the caller. So it works on any thread."""
        self._settings.refuse_writing_under_runs()
        damaged_at = -DAMAGED_AGAIN
        while True:
            try:
                return self._serve(until)
            except DamageError:
                if time.monotonic() - damaged_at < DAMAGED_AGAIN:
                    raise
            damaged_at = time.monotonic()
            self._seen_until = self.monitor.last_look if self.watching.is_set() else 0.0
            self.watching.clear()
            self._is_exiting = False
            self._clear()

    def _clear(self) -> None:
        """Forget all that was built for a config."""
        self._workers = Workers(self._settings.written.stuck_after, self._turns)
        self._keeper = Keeper(self._settings.best_folder, self._settings.written.best_model.max_size, self._warn)
        self._couriers: list[Courier] = []
        self.tasks: list[Task] = []
        self._has_tasks = False

    def _serve(self, until: Callable[[Database], bool]) -> None:
        """Serve with one database. Raises DamageError."""
        (console := Worker("the console", self._console.drain)).start()
        database = None
        with ExitStack() as state:
            try:
                folder, as_watch = self._settings.state_dir, self._settings.rank == RESIDENT
                damaged = self._damaged.inode if self._damaged else None
                database = state.enter_context(
                    opened_state(
                        folder, self._settings.config_id, as_watch=as_watch, damaged=damaged, on_damage=self._on_damage
                    )
                )
                for path in self._settings.paths if self._seen_until else ():  # What came since then is still news.
                    Runs(database).add_root(os.path.realpath(path), self._seen_until - FILE_TIME_LAG)
                self._set_up(database, after=Journal(database).last_seq())
                if damage := self._damage:
                    self._damage = None
                    self.monitor.troubles.tell("state_damaged", str(folder), damage, time.time())
                self._workers.start("the watching loop", partial(self._watch, self.monitor, database))
                # With nobody to read and nobody to tell, there is nothing left to do.
                while not (self._signalled or until(database) or (self._console.closed and not self._destinations)):
                    self._workers.supervise()
                    console.check()
                    database.check()
                    if self._reloader and self._workers.stopping.is_set():
                        self._restart(self._reloader, database)
            finally:
                self._damaged = database if database and database.damage else None
                has_stopped = self._stop(console)
                if database and has_stopped:
                    database.close()

    @property
    def is_busy(self) -> bool:
        """Whether a model is being copied, or the tasks have yet to start, as after a reload."""
        return self._keeper.is_busy or not self._has_tasks

    def found(self, events: list[Event]) -> None:
        self._console.found(events)

    def committed(self, events: list[Event]) -> None:
        for event in events:
            self._console.event(event)
        if any(traits(event.event).sent for event in events):
            for task in self.tasks:
                task.wake.set()

    def store_failed(self, error: StoreError) -> None:
        if isinstance(error, DamageError):  # `serve` starts again with a new database.
            return
        text = f"{error}. Is the disk full? Alerts are put off until there is room, and will then catch up"
        log.error("state_not_saved", problem=text)
        for courier in self._couriers:
            title = f"mlagents-monitor on {clipped(socket.gethostname())}: cannot save its state"
            courier.direct = Message(title, f"It {clipped(text, 1000)}.", "failure")
            courier.wake.set()

    def beat(self) -> None:
        self._workers.beat()

    def before_exit(self, now: float) -> int:
        """Let the couriers send the held alerts that say something new.

        Gives how many alerts are left waiting because they only repeat what was sent.
        """
        return sum(courier.before_exit(now) for courier in self._couriers)

    def look_at(self, *folders: str | None) -> None:
        """Ask for a look at these folders. None stands for a scan of all."""
        for folder in folders:
            self._hints.add(self._settings.paths[0], folder)

    def _on_damage(self) -> None:
        self._damage = (self._damaged and self._damaged.damage) or "it fails its check"

    def _on_signal(self, *_: object) -> None:
        self._signalled = True  # A handler must take no lock: it may have interrupted the holder.

    def _set_up(self, database: Database, after: int) -> None:
        """A guest passes on the events that come `after` this number in the journal. The resident has a place there."""
        settings, now = self._settings, time.time()
        take_up_config(settings, database)
        register(settings, database, now)
        date_matches(settings, Runs(database), now)
        place = None if settings.rank == RESIDENT else after
        self.monitor = Monitor(settings, self._destinations, database, self._keeper, self, self._warn, place)
        bring_in_spare_folders(database, self.monitor.watches, [d.name for d in self._destinations])
        for destination in self._destinations:
            if destination.former_name and destination.former_name not in (d.name for d in self._destinations):
                Outbox(database).rename(destination.former_name, destination.name)
        if settings.rank == RESIDENT:
            self._warn_of_orphans(Outbox(database))
        context = Context(self._settings, self._destinations, database, self.monitor)
        self._couriers = [courier_for(d, context, self._keeper.confirm) for d in self._destinations]

    def _restart(self, reloader: Reloader, database: Database) -> None:
        """Start again with the new config, once the watching loop has ended."""
        self._stop_threads()
        self._settings, self._destinations, self._heartbeat = reloader.take()
        self._is_reloaded = True
        self._clear()
        self._set_up(database, after=self.monitor.publisher.seq)
        self._workers.start("the watching loop", partial(self._watch, self.monitor, database))

    def _watch(self, monitor: Monitor, database: Database) -> None:
        """Start the other threads, and look at the runs until a stop or a new config."""
        settings, workers = self._settings, self._workers
        workers.start("the keeper of models", partial(self._keep, workers, self._keeper))
        observed = () if settings.poll else settings.paths[-MOST_OBSERVERS:]
        wakeups = [Wakeup(path, self._hints, self._warn) for path in observed]
        now, mended = time.time(), 0.0
        monitor.first_look(now, in_portions=True)
        self._console.watching(settings, self._destinations, time.time())
        self.watching.set()
        for courier in self._couriers:
            self._start(f"delivery to {courier.destination.name}", courier, 2 * SEND_TIMEOUT)
        # These wait for the first look's last portion, since some need to know every run.
        context = Context(settings, self._destinations, database, monitor)
        optional = optional_tasks(
            context._replace(is_configured=self._reloader.has) if self._reloader else context,
            self._more_tasks,
            self._is_reloaded,
        )
        if self._heartbeat:
            workers.start("the heartbeat", partial(self._ping, workers, self._heartbeat, monitor), patience=None)
        if reloader := self._reloader:
            reloader.tell = monitor.tell
            self._start("the reader of the config", reloader, SEND_TIMEOUT)
        wait = 0.0
        while workers.beat() and not (reloader and reloader.ready and monitor.healthy):
            for name, task, patience in optional if monitor.settled else ():
                self._start(name, task, patience)
            self._has_tasks = monitor.settled
            stepped, waited_from = now, time.time()
            hints = self._hints.take(wait)
            now = time.time()
            if not (-0.1 < now - waited_from < wait + JUMP_IN_A_WAIT and -0.1 < waited_from - stepped < JUMP_IN_A_STEP):
                monitor.time_jumped(now)
            if abs(now - mended) >= MEND_EVERY - 0.01:
                mended = now
                for wakeup in wakeups:
                    wakeup.mend(now)
            wait = monitor.step(now, hints)
        for wakeup in wakeups:
            wakeup.stop()
        workers.stopping.set()

    def _start(self, name: str, task: Task, patience: float | None) -> None:
        self.tasks.append(task)
        self._workers.start(name, partial(self._do, self._workers, task), patience)

    def _do(self, workers: Workers, task: Task) -> None:
        while workers.beat():
            if task.wake.wait(min(LONGEST_REST, task.step(time.time()))):
                workers.stopping.wait(GATHER)
                task.wake.clear()
        if isinstance(task, Courier):  # The next config may not have its destination.
            task.release()
        if isinstance(task, Leaving):
            task.finish(time.time, lambda: self._is_exiting)

    def _keep(self, workers: Workers, keeper: Keeper) -> None:
        """Copy models. Those that were asked for before a new config are still copied."""
        while workers.beat() or (keeper.is_busy and not self._is_exiting):
            if (
                not keeper.step()
                and workers.beat()
                and keeper.wake.wait(min(30, self._settings.written.stuck_after / 2))
            ):
                keeper.wake.clear()

    def _ping(self, workers: Workers, url: str, monitor: Monitor) -> None:
        from ..alerts.heartbeat import ping

        every, reason = self._settings.written.heartbeat.every, None
        while workers.beat():
            # A monitor's heartbeat must stop if it dies, so one of lower rank beside it has none.
            is_needed = not ranked_above(self._settings, self._settings.paths[0])
            if is_needed and monitor.healthy and workers.silence("the watching loop") < max(every, 2):
                before, reason = reason, ping(url)
                if reason and reason != before:
                    log.warning("heartbeat_failed", problem=reason)
            workers.stopping.wait(every)

    def _warn_of_orphans(self, outbox: Outbox) -> None:
        for name, count in outbox.unsent().items():
            if name not in {destination.name for destination in self._destinations}:
                problem = f"{counted(count, 'alert')} wait for it, and go out once a destination has this name again"
                log.warning("destination_gone", problem=problem, destination=name)

    def _stop_threads(self) -> None:
        """Ask each thread to end after the step that it is in."""
        self._workers.stopping.set()
        for wake in (self._keeper.wake, *(task.wake for task in self.tasks)):
            wake.set()

    def _stop(self, console: Worker) -> bool:
        """Stop for good. Says whether every thread ended. One that hangs is left behind."""
        self._is_exiting = True
        self._stop_threads()
        self._hints.add("", None)
        self._workers.join(LAST_SEND)
        for task in self.tasks:
            if isinstance(task, Leaving):
                task.leave(time.time())
        for courier in self._couriers:
            courier.transport.abort()
        self._console.close()
        console.join(1.0)
        return self._workers.join(1.0)


class Worker(threading.Thread):
    """A thread that keeps its error, and counts as stuck when it has been silent for `limit` seconds."""

    def __init__(self, name: str, work: Callable[[], None], limit: float | None = None) -> None:
        super().__init__(name=name, daemon=True)
        self._work, self.limit = work, limit
        self.error: BaseException | None = None
        self.silence = 0.0

    def run(self) -> None:
        try:
            self._work()
        except BaseException as error:  # A SystemExit would end only this thread, unseen.
            self.error = error

    def check(self) -> None:
        """Raise MonitorError if it has crashed or is stuck."""
        if isinstance(self.error, MonitorError):
            raise self.error
        if self.error:
            raise MonitorError(f"{self.name} crashed: {self.error!r}. Start the monitor again") from self.error
        if self.limit is not None and self.silence > self.limit + 1:
            raise MonitorError(f"{self.name} is stuck, perhaps on a network drive. Start the monitor again")


class Workers:
    """The threads of one config, which are stopped together.

    A send or a command can outlast the stop. So each thread holds the lock of its name in `turns`, and with the same
    `turns` the next config's thread waits for it.
    """

    def __init__(self, stuck_after: float, turns: dict[str, threading.Lock]) -> None:
        self._stuck_after, self._turns = stuck_after, turns
        self._workers: list[Worker] = []
        self.stopping = threading.Event()

    def start(self, name: str, work: Callable[[], None], patience: float | None = 0) -> None:
        """Start a thread. `patience` is added to the time after which it counts as stuck. None sets no limit."""

        def in_turn() -> None:
            with self._turns.setdefault(name, threading.Lock()):
                work()

        worker = Worker(name, in_turn, None if patience is None else self._stuck_after + patience)
        worker.start()
        self._workers.append(worker)

    def beat(self) -> bool:
        """Note that the calling thread is getting on. Says whether it should go on."""
        if isinstance(worker := threading.current_thread(), Worker):
            worker.silence = 0.0
        return not self.stopping.is_set()

    def silence(self, name: str) -> float:
        return max((worker.silence for worker in self._workers if worker.name == name), default=0.0)

    def supervise(self) -> None:
        """Wait a moment, then check each thread. Silence is counted in rounds, so that a machine's sleep adds none."""
        self.stopping.wait(CHECK_EVERY)
        for worker in self._workers:
            worker.silence += CHECK_EVERY
            worker.check()

    def join(self, seconds: float) -> bool:
        """Wait for the threads to end. Says whether they have, and those of earlier configs too."""
        deadline = time.monotonic() + seconds
        for worker in self._workers:
            worker.join(max(0, deadline - time.monotonic()))
        is_alive = any(worker.is_alive() for worker in self._workers)
        return not (is_alive or any(turn.locked() for turn in self._turns.copy().values()))


class StateFolderError(MonitorError):
    """This process cannot use the state folder, though another one may do."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(f"{reason}. {advice}" if advice else reason)
        self.reason = reason


@contextmanager
def opened_state(
    folder: Path,
    config: str = "",
    *,
    as_watch: bool,
    damaged: int | None = None,
    on_damage: Callable[[], None] = lambda: None,
) -> Iterator[Database]:
    """Open the state's database for a monitor.

    The caller closes the database, unless a thread still uses it.

    A file that fails its check is set aside, and so is one whose inode is `damaged`. `on_damage` is then called.
    """
    aside: list[Path] = []
    watch_lock = filelock.FileLock(folder / f"lock{config}", thread_local=False)
    with ExitStack() as held:
        try:
            bring_in_released_folders()
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with filelock.FileLock(folder / "opening", timeout=LONGEST_WAIT):
                if Presence(folder).is_used_from_another_host():  # SQLite cannot share a file between machines.
                    raise StateFolderError(
                        f"a monitor on another machine is using {folder}", "Give another --state-dir"
                    )
                if as_watch:
                    held.enter_context(watch_lock.acquire(timeout=0.5))
                if damaged is not None and inode_of(folder / FILE_NAME) == damaged:
                    aside.append(_set_aside(folder / FILE_NAME))
                database = Database(folder, lambda path: aside.append(_set_aside(path)), config)
                for file in aside:
                    database.salvage(file)
                    on_damage()
                database.enter()
        except filelock.Timeout:
            others = [m for m in running_monitors(folder) if m.rank == RESIDENT and m.config == config]
            who = f" (pid {others[0].pid} on {others[0].host})" if others else ""
            raise StateFolderError(
                f"another monitor{who} is using {folder}{' with the same config or PATHs' * bool(config)}",
                "Follow it with `mlagents-monitor log -f`, or give another --state-dir",
            ) from None
        except (OSError, NotImplementedError) as error:
            reason = getattr(error, "strerror", None) or "its file system has no locks"
            raise StateFolderError(f"cannot write to {folder}: {reason}", "Give another --state-dir") from error
        except MonitorError as error:
            raise StateFolderError(str(error)) from error
        yield database


def _set_aside(path: Path) -> Path:
    name = set_aside(path)
    structlog.get_logger().error(
        "database_corrupt",
        problem=f"the state database is corrupt, and was set aside as {name}. Watching goes on with a new one",
        path=str(path),
    )
    return path.with_name(name)


def courier_for(
    destination: Destination,
    context: Context,
    confirm: Callable[[list[Event]], None],
    transport: Transport | None = None,
) -> Courier:
    """Make a destination's courier, with the digests and reminders that it asks for."""
    fields = fields_for(destination)

    def periodicals(now: float) -> dict[str, Periodical]:
        found: dict[str, Periodical] = {}
        if destination.remind:
            from .digests import Reminders

            found["reminder"] = Reminders(destination, context, fields)
        if destination.digest is not None:
            from .digests import Digests

            found["digest"] = Digests(destination, context, fields, now)
        return found

    return Courier(
        destination,
        Outbox(context.database),
        transport or Transport(),
        confirm,
        rank=context.settings.rank,
        fields=fields,
        still_holds=partial(is_open, Runs(context.database)),
        stop_of=partial(stop_of, context.settings, Runs(context.database)),
        periodicals=periodicals,
        troubles=context.monitor.troubles,
    )


def fields_for(destination: Destination) -> Fields | None:
    """Choose what data goes with a destination's messages. A webhook gets each event as `--json` prints it."""
    takes_data = destination.url.lower().startswith(("json://", "jsons://"))
    return (lambda event: {"event": event.event, **event_fields(event)}) if takes_data else None


def optional_tasks(
    context: Context, more: MoreTasks, is_reloaded: bool = False
) -> Iterator[tuple[str, Task, float | None]]:
    """Give each task with its name, and the seconds that one step may take. None stands for no limit."""
    # That the last action has left the config must be noted too, in case it comes back.
    if context.settings.actions or Claims(context.database).starting_with(CONFIGURED):
        from .actions import actors

        for actor in actors(context, time.time(), is_reloaded):
            yield f"the action {actor.action.key}", actor, None
    yield from ((name, task, None) for name, task in more(context))
