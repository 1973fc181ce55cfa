"""Reading the config again: when it changes, on SIGHUP, and when more folders come to match a wildcard."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import structlog
from msgspec import structs

from ..alerts.transport import Transport
from ..config import Destination, Settings, default_config_file, destinations, heartbeat_url, values
from ..config.actions import Action
from ..config.schema import ConfigFile
from ..config.values import has_wildcard, matching
from ..errors import ConfigError, MonitorError, without_urls
from ..store import Runs, StoreError
from ..tracking.events import Event

LOOK_EVERY = 2.5
LOOK_AGAIN = 0.5  # At a file that has just changed.
RETRY_AFTER = 60.0
# Matching wildcards gets a thousandth of the time, but is done at least once a minute.
MATCH_SHARE = 0.001
MATCH_AT_LEAST_EVERY = 60.0

log = structlog.get_logger()


class Reloader:
    """A task that makes the next setup ready. The daemon then stops, and starts again with it."""

    def __init__(self, settings: Settings, load: Callable[..., Settings], notify: Sequence[str] = ()) -> None:
        """`load` reads the config with the command's flags over it, and takes a `state_dir` in place of theirs."""
        self._load, self._notify = load, notify
        self._matched: dict[str, dict[str, None]] = {}  # By wildcard, in the order in which they came.
        self._tried = settings  # The last settings that parsed. They say which files to look at.
        self.setup = self._taken = self._resolved(settings)
        self.wake = threading.Event()
        self.tell: Callable[[Event], None] = lambda _: None
        self._asked = False
        self._seen: object = None
        self._read: object = None  # So the first steps read it again, in case it changed during the start.
        self._problem: str | None = None
        self._told = False
        self._retry_at: float | None = None
        self._matched_at, self._match_every = 0.0, 0.0

    def ask(self, *_: object) -> None:
        """Ask for a reload, as SIGHUP does. A signal handler must take no lock."""
        self._asked = True

    @property
    def ready(self) -> bool:
        return self.setup is not self._taken

    def take(self) -> Configured:
        self._taken = self.setup
        return self._taken

    def has(self, action: Action) -> bool | None:
        """Whether the file still has this action. None while a change has yet to take effect. Any thread may ask."""
        if self._signature() != self._read or self.ready:
            return None
        return action in self._tried.actions

    def step(self, now: float) -> float:
        before, self._seen = self._seen, self._signature()
        # An editor empties the file, or takes it away, before it writes it. So it must look the same twice.
        settled = self._seen == before
        retry = self._retry_at is not None and not 0 < self._retry_at - now <= RETRY_AFTER
        if self._asked:
            log.info("config_read_again", problem="SIGHUP asked for it")
        if self._asked or (settled and (self._seen != self._read or retry)):
            self._asked, self._retry_at = False, None
            self._read_again(now)
            self._read = self._seen
        if self._matched and not 0 <= now - self._matched_at < self._match_every:
            self._match_again(now)
        if self._problem and not self._told:
            self._tell(self._problem, now)
        return LOOK_EVERY if settled else LOOK_AGAIN

    def _read_again(self, now: float) -> None:
        try:
            setup = self._checked(self._settings())
        except MonitorError as error:
            if str(error) != self._problem:
                log.warning("config_broken", problem=f"{str(error).rstrip('.')}. The config from before stays in force")
            # Only a ConfigError is the file's own fault.
            self._problem, self._retry_at = str(error), None if isinstance(error, ConfigError) else now + RETRY_AFTER
            return
        if setup != self.setup or self._problem:
            log.info("config_reloaded", path=setup.settings.file)
        self._problem, self._told = None, False
        self.setup = self.setup if setup == self.setup else setup

    def _settings(self) -> Settings:
        """The monitor keeps its state folder, and so never lets go of the lock."""
        old = self.setup.settings
        self._tried = new = self._load()
        if old.file and not new.file:
            raise ConfigError(f"{old.file} is gone")
        # A save that failed, as on a full disk, leaves a file with nothing in it, or with only its opening comment.
        if new.written == ConfigFile() != old.written:
            raise ConfigError(f"{new.file} is empty, or sets nothing. If you mean that, start the monitor again")
        if new.state_dir == old.state_dir:
            return new
        if new.written.state_dir != old.written.state_dir:
            raise ConfigError("state_dir: a running monitor cannot change its state folder. Start the monitor again")
        return self._load(state_dir=str(old.state_dir))

    def _checked(self, settings: Settings) -> Configured:
        setup = self._resolved(settings)
        setup.settings.refuse_writing_under_runs()
        known = {destination.url for destination in self.setup.destinations}
        Transport().validate([destination for destination in setup.destinations if destination.url not in known])
        return setup

    def _resolved(self, settings: Settings) -> Configured:
        return Configured(self._with_matches(settings), destinations(settings, self._notify), heartbeat_url(settings))

    def _match_again(self, now: float) -> None:
        began = time.perf_counter()
        settings = self._with_matches(self.setup.settings)
        self._matched_at = now
        self._match_every = min(MATCH_AT_LEAST_EVERY, (time.perf_counter() - began) / MATCH_SHARE)
        if settings != self.setup.settings:
            self.setup = self.setup._replace(settings=settings)

    def _with_matches(self, settings: Settings) -> Settings:
        """A folder that has matched stays watched, so that its loss is noticed like that of any other."""
        if not settings.given:
            return settings
        paths: list[str] = []
        for given in settings.given:
            if given in self._matched or has_wildcard(given):
                self._matched[given] = self._matched.get(given, {}) | dict.fromkeys(matching(given))
            paths += self._matched.get(given, [given])
        return structs.replace(settings, paths=tuple(dict.fromkeys(paths)))

    def _signature(self) -> object:
        """Of the config, which may be yet to be written, and of the files of URLs that it names."""
        file, written = self._tried.file or default_config_file(), self._tried.written
        found = [_stamp(file)]
        named = [name for table in written.destination for name in (table.url_file, table.apprise_config)]
        for name in filter(None, [*named, written.heartbeat.url_file]):
            with suppress(ConfigError):
                found.append(_stamp(values.path(name, "", file.parent)))
        return found

    def _tell(self, problem: str, now: float) -> None:
        """Once until it is mended: an editor that saves by itself may go through many broken versions."""
        file = str(self._tried.file or default_config_file())
        error, source = without_urls(problem), f"config {self._read}"  # All that read this file tell one event.
        with suppress(StoreError):  # With a full disk, the next step tries again.
            self.tell(Event("trouble", now, "", file, "", source=source, cause="config_broken", error=error))
            self._told = True


class Configured(NamedTuple):
    """All that the config decides."""

    settings: Settings
    destinations: list[Destination]
    heartbeat: str | None


def date_matches(settings: Settings, runs: Runs, now: float) -> None:
    """Store since when each match of a wildcard counts as watched.

    A folder that comes to match a wildcard has been watched as long as the wildcard, so what is in it is news.
    """
    for given in filter(has_wildcard, settings.given):
        if (since := runs.since(given)) is None:
            runs.add_root(given, now)
            continue
        for path in matching(given):
            runs.add_root(os.path.realpath(path), since)


def _stamp(file: Path) -> tuple[int, int, int, int] | None:
    with suppress(OSError):
        stat = file.stat()
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    return None
