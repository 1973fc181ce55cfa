"""Which folders are runs, and which of the trainer's files each holds."""

import os
import re
import zlib
from collections.abc import Container, Iterator
from operator import attrgetter
from typing import NamedTuple

from .event_file import SAME_CLOCK, clock_offset, is_foreign, last_written, origin
from .files import Warn, cause
from .status_file import last_saved

STATUS = "training_status.json"
TIMERS = "timers.json"
LOGS = "run_logs"
# People give their whole Unity project as PATH. These can hold tens of thousands of folders, and never a run.
TOOLS_FOLDERS = {"Library", "Temp", "obj", "node_modules"}
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
MODEL = re.compile(r"(.*)-(\d{1,18})\.(onnx|nn|pt)")


class Location(NamedTuple):
    path: str  # Resolved: the run's key.
    name: str
    status: str | None = None  # A file given as PATH. If it is `path` too, there is no folder.


class File(NamedTuple):
    path: str
    size: int
    modified: float


class Listing(NamedTuple):
    """The trainer's files in one run's folder, at one moment."""

    status: File | None
    timers: File | None
    event_files: dict[tuple[str, str], File]  # By behavior and name.
    models: list[tuple[str, str]]
    folders: list[str]  # Subfolders that may be runs, or lead to some.
    others: bool = False  # It has a configuration.yaml or a final model.

    @property
    def is_run(self) -> bool:
        return bool(self.status or self.event_files)

    @property
    def modified(self) -> float:
        return max((file.modified for file in (self.status, *self.event_files.values()) if file), default=0.0)

    @property
    def written(self) -> float:
        """When it last wrote, by the times inside its files. A copy or a checkout changes only `modified`."""
        newest = {behavior: file for (behavior, _), file in self.event_files.items()}.values()
        times = [last_written(*file) for file in newest]
        if self.status and all(self.status.modified > file.modified + SAME_CLOCK for file in newest):
            times.append(last_saved(self.status.path) or (0.0 if times else self.status.modified))
        return max(times, default=0.0)

    @property
    def status_alone(self) -> bool:
        return not (self.timers or self.event_files or self.models or self.others)

    @property
    def signature(self) -> int:
        files = [file and file[1:] for file in (self.status, self.timers)]
        files += [file[1:] for file in self.event_files.values()]
        return zlib.crc32(ascii((files, list(self.event_files), self.models)).encode())

    @property
    def marks(self) -> list[str]:
        """What a renamed run may be known by."""
        names = [os.path.join(*key) for key in self.event_files]
        return names or ([f"{self.status.size} bytes at {self.status.modified}"] if self.status else [])

    def clock_offset(self) -> float:
        newest = max(self.event_files.items(), key=lambda item: item[0][1], default=None)
        return clock_offset(*newest[1]) if newest else 0.0


def list_run(location: Location, known: Container[str] = ()) -> Listing:
    """List the trainer's files in a run's folder.

    Raises OSError rather than take an unreadable folder for an empty one. `known` runs in it are passed over.
    """
    status = _file(location.status) if location.status else None
    if location.status == location.path:
        return Listing(status, None, {}, [], [])
    timers, others, behaviors, entries = None, False, [], _entries(location.path)
    # The exit files come first: if they are there, so is all that the trainer wrote before them.
    for entry in entries:
        if entry.name.lower() == STATUS:
            status = status or _file(entry.path)
        elif entry.name == LOGS and entry.is_dir():
            logs = {log.name.lower(): log.path for log in _entries(entry.path)}
            status = status or (_file(logs[STATUS]) if STATUS in logs else None)
            timers = _file(logs[TIMERS]) if TIMERS in logs else None
        elif entry.path in known or (entry.name in TOOLS_FOLDERS and is_tools_folder(entry.path)):
            continue
        elif _leads_elsewhere(entry, location.path) if entry.is_symlink() else entry.is_dir():
            behaviors.append(entry)
        elif entry.name == "configuration.yaml" or entry.name.endswith((".onnx", ".nn")):
            others = True
    listing = Listing(status, timers, {}, [], [], others)
    if _has_logs(entries):  # A behavior whose name was left empty writes into the run's own folder.
        _add_files(listing, "", entries)
    for behavior in behaviors:
        try:
            _list_subfolder(listing, behavior)
        except FileNotFoundError:
            continue
        except OSError:
            listing.folders.append(behavior.path)  # The scan will say what is wrong with it.
    # A behavior's name may begin with a dot, but no runs are looked for in such a folder.
    listing.folders[:] = [folder for folder in listing.folders if not os.path.basename(folder).startswith(".")]
    return listing


def locate(path: str) -> Location:
    """The run, or the folder of runs, that a PATH stands for."""
    path = os.path.realpath(path)
    if not os.path.isfile(path):
        folder = _above_logs(path)
        return Location(folder, os.path.basename(folder) or folder)
    folder = _above_logs(os.path.dirname(path))
    in_run = os.path.basename(path).lower() == STATUS or folder != os.path.dirname(path)
    return Location(folder if in_run else path, os.path.basename(folder if in_run else path), path)


def scan(
    root: Location, folder: str, known: Container[str], warn: Warn, visited: set[str] | None = None
) -> Iterator[tuple[Location, Listing]]:
    """The runs in and below `folder` that are not `known`. A known run's subfolders are its own look's job."""
    visited = set() if visited is None else visited
    stack = [] if is_out_of_bounds(root.path, folder) else [(folder, os.path.realpath(folder))]
    while stack:
        shown, path = stack.pop()
        if path in known or path in visited:
            continue
        visited.add(path)
        # A link such as `latest` does not rename a run that has a name of its own below the root.
        below = _below(root.path, path) or shown[len(root.path) :].strip(os.sep).replace(os.sep, "/")
        location = Location(path, below or root.name, root.status)
        try:
            listing = list_run(location, known)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except Exception as error:  # One bad folder never stops the others.
            warn(path, cause(error))
            continue
        if listing.is_run:
            yield location, listing
        for child in [] if root.status else reversed(listing.folders):
            resolved = os.path.realpath(child) if os.path.islink(child) else child
            if not (root.path + os.sep).startswith(resolved.rstrip(os.sep) + os.sep):  # A link back up.
                stack.append((os.path.join(shown, os.path.basename(child)), resolved))


def is_tools_folder(path: str) -> bool:
    """Whether it is Unity's own, or a Python environment. A run or a behavior may have the same name."""
    parent, name = os.path.split(path)
    if name not in TOOLS_FOLDERS:
        return any(os.path.exists(os.path.join(path, mark)) for mark in ENVIRONMENT_MARKS)
    marks = ((parent, "Assets"), (parent, "ProjectSettings"), (parent, "package.json"), (path, "PackageCache"))
    return any(os.path.exists(os.path.join(*mark)) for mark in marks)


def has_left(folder: str, mark: str) -> bool:
    """Whether the run that had this mark is no longer there. A new run may have taken its folder's name."""
    return not os.path.exists(os.path.join(folder, mark) if origin(os.path.basename(mark)) else folder)


def run_folder(path: str, is_folder: bool) -> str | None:
    """The folder to look at after a change to `path`, unless the change is of no interest."""
    parent, name = os.path.split(path)
    if is_folder:
        return _above_logs(path)
    if name.lower() in (STATUS, TIMERS):
        return _above_logs(parent)
    model = MODEL.fullmatch(name.removesuffix(".data"))
    if not (origin(name) or (model and model[3] != "pt")):
        return None
    return parent if os.path.isdir(os.path.join(parent, LOGS)) else os.path.dirname(parent)


def is_out_of_bounds(root: str, folder: str) -> bool:
    """Whether a scan from the root would never enter this folder below it."""
    while len(folder) > len(root):
        if os.path.basename(folder).startswith(".") or is_tools_folder(folder):
            return True
        folder = os.path.dirname(folder)
    return False


def _below(root: str, path: str) -> str | None:
    """The name by which a scan of `root` comes to `path` without a link, if it does."""
    inside = path.startswith(root.rstrip(os.sep) + os.sep) and f"{os.sep}." not in path[len(root) :]
    return path[len(root) :].strip(os.sep).replace(os.sep, "/") if inside else None


def _leads_elsewhere(link: os.DirEntry[str], folder: str) -> bool:
    """A link to a folder beside it would show that folder twice."""
    target = os.path.realpath(link)
    return os.path.isdir(target) and (os.path.dirname(target) != folder or os.path.basename(target).startswith("."))


def _list_subfolder(listing: Listing, folder: os.DirEntry[str]) -> None:
    entries = _entries(folder.path)
    if any(entry.name in ENVIRONMENT_MARKS for entry in entries):
        return
    if not _has_logs(entries):
        _add_files(listing, folder.name, entries)
    if any(entry.name.lower() == STATUS or entry.is_symlink() or entry.is_dir() for entry in entries):
        listing.folders.append(folder.path)


def _add_files(listing: Listing, behavior: str, entries: list[os.DirEntry[str]]) -> None:
    for entry in entries:
        name = entry.name
        if name.startswith("events.") and origin(name):
            if (file := _file(entry.path)) and not is_foreign(file.path, file.size):
                listing.event_files[behavior, name] = file
        elif name.startswith(f"{behavior}-") and name.endswith((".onnx", ".nn", ".pt", ".onnx.data")):
            listing.models.append((behavior, name))


def _has_logs(entries: list[os.DirEntry[str]]) -> bool:
    """The trainer makes this folder before all else, so it tells a run's folder from a behavior's."""
    return any(entry.name == LOGS for entry in entries)


def _above_logs(folder: str) -> str:
    return os.path.dirname(folder) if os.path.basename(folder) == LOGS else folder


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted(entries, key=attrgetter("name"))


def _file(path: str) -> File | None:
    try:
        found = os.stat(path)  # Not the directory entry's, which on Windows lags while the file is open.
    except FileNotFoundError:
        return None
    return File(path, found.st_size, max(0.0, found.st_mtime))
