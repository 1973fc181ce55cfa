"""File events, as hints of where to look. Nothing depends on them: a scan finds the same."""

import logging
import os
import threading
from contextlib import suppress

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from .discovery import Location, is_tools_folder, locate, run_folder
from .files import Warn, cause

# Left alone, watchdog prints a line for each new folder that it cannot watch. The scan finds what is in those.
logging.getLogger("watchdog").addHandler(logging.NullHandler())

RETRY_AFTER = 60.0
MOST_PARTS = 24  # Each part that is observed by itself takes a thread.
# Our own reads raise the kinds that are left out.
WANTED: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    *filter(None, [getattr(events, "EventsLostEvent", None)]),
]

Part = tuple[str, bool]  # A folder, and whether all below it is observed too.


class Hints:
    """The folders to look at, by PATH, gathered from any thread. None stands for all of them."""

    def __init__(self) -> None:
        self._folders: set[tuple[str, str | None]] = set()
        self._changed = threading.Condition()

    def add(self, path: str, folder: str | None) -> None:
        with self._changed:
            self._folders.add((path, folder))
            self._changed.notify()

    def take(self, seconds: float) -> set[tuple[str, str | None]]:
        with self._changed:
            if not self._folders:
                self._changed.wait(seconds)
            folders, self._folders = self._folders, set()
        return folders


class Wakeup(events.FileSystemEventHandler):
    """The observer of one PATH."""

    def __init__(self, path: str, hints: Hints, warn: Warn) -> None:
        self._path, self._hints, self._warn = path, hints, warn
        self._observer: BaseObserver | None = None
        self._watched: tuple[Location, int, int, list[Part]] | None = None
        self._parts: tuple[float, list[Part]] = (-1, [])  # With the time of the folder's last change.
        self._failed_at: float | None = None
        self._warned = False

    def dispatch(self, event: events.FileSystemEvent) -> None:
        if not (watched := self._watched):
            return
        root, changed = watched[0], os.fsdecode(event.dest_path or event.src_path)
        if event.event_type not in ("created", "modified", "moved"):
            self._hints.add(self._path, None)
        elif changed == root.status:
            self._hints.add(self._path, root.path)
        elif root.status != root.path and (folder := run_folder(changed, event.is_directory)):
            self._hints.add(self._path, folder)

    def mend(self, now: float) -> None:
        """Start anew if the folder has appeared or been replaced, or a thread has died: watchdog tells of neither."""
        root = locate(self._path)
        folder = os.path.dirname(root.path) if root.status == root.path else root.path
        try:
            stat = os.stat(folder)
        except OSError:
            self.stop()
            return
        if stat.st_mtime != self._parts[0] or not self._watched or self._watched[0] != root:
            self._parts = stat.st_mtime, _parts(folder, depth=2) if folder == root.path else [(folder, False)]
        watched, observer = (root, stat.st_dev, stat.st_ino, self._parts[1]), self._observer
        if watched == self._watched:
            if observer and observer.is_alive() and all(emitter.is_alive() for emitter in observer.emitters):
                return
            if self._failed_at is not None and abs(now - self._failed_at) < RETRY_AFTER:
                return
        self.stop()
        self._watched, self._observer, self._failed_at = watched, Observer(), None
        try:
            for part, whole in self._parts[1]:
                self._observer.schedule(self, part, recursive=whole, event_filter=WANTED)
            self._observer.start()
        except OSError as error:
            if not self._warned:  # The error names another folder at each try.
                self._warn(folder, f"no file events ({cause(error)}); changes are found by scanning")
            self._failed_at, self._warned = now, True
        self._hints.add(self._path, None)  # For what changed while there was no observer.

    def stop(self) -> None:
        if self._observer:
            with suppress(OSError, RuntimeError):
                self._observer.stop()
        self._observer = self._watched = None


def _parts(folder: str, depth: int) -> list[Part]:
    """Linux needs a watch for each folder, and watchdog can leave none out. So a Unity project is observed in parts."""
    children: list[str] = []
    with suppress(OSError), os.scandir(folder) as entries:
        children = sorted(entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
    if not depth or len(children) > MOST_PARTS:
        return [(folder, True)]
    wanted = [child for child in children if not is_tools_folder(child)]
    parts = [
        part for child in wanted if not os.path.basename(child).startswith(".") for part in _parts(child, depth - 1)
    ]
    is_whole = wanted == children and all(whole for _, whole in parts)
    return [(folder, True)] if is_whole or len(parts) > MOST_PARTS else [(folder, False), *parts]
