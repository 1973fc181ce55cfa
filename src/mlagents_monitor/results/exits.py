"""Reads the files that the trainer writes as it exits, and says what is new in them and whether they mark an exit."""

import json
import os
import re
import zlib
from contextlib import suppress
from typing import Any

from msgspec import Struct, field, structs

from ..tracking.facts import Exited, Final, Listed
from .command_line import resume_command
from .discovery import File, Listing, Location
from .event_file import LATEST_TIME, origin, parse_max_steps
from .files import read_at
from .models import finals_on_disk, unexported, usable
from .status_file import LARGEST_FILE, Status, newly_listed, parse_status

__all__ = ["Configuration", "Timers", "read_configuration", "read_timers", "resume_command"]

SEARCHED = 1 << 20
# Each of these can open a further level, and a file that is nested deeply enough would crash the parser.
NESTS, MOST_NESTS = (b"[", b"{", b"- ", b"-\t", b"? ", b"?\t"), 2000
START_TIME = re.compile(rb'"start_time_seconds":\s*"?(\d{1,10})')
END_TIME = re.compile(rb'"end_time_seconds":\s*"?(\d{1,10})')
COMMAND = re.compile(rb'"command_line_arguments":\s*("(?:[^"\\]|\\.){0,2000}")')

SAME_EXIT = 60.0


class Timers(Struct):
    """What timers.json says of a launch."""

    digest: int
    ended: float  # 0 if the file does not say.
    command: str
    started: float = 0.0


class Configuration(Struct):
    """What configuration.yaml adds to the event files."""

    max_steps: dict[str, int] = {}
    inference: bool = False
    init_path: bool = False


def read_timers(path: str) -> Timers:
    data = read_at(path, 0, SEARCHED)
    started, ended, command = _time(START_TIME, data), _time(END_TIME, data), ""
    if found := COMMAND.search(data):
        with suppress(ValueError):
            command = json.loads(found[1])
    return Timers(zlib.crc32(data), ended, command, started)


def _time(pattern: re.Pattern[bytes], data: bytes) -> float:
    found = pattern.search(data)
    return min(float(found[1]), LATEST_TIME) if found else 0.0


def read_configuration(folder: str, max_steps_known: bool = False) -> Configuration:
    """Read a run's configuration.yaml.

    Parsing is slow, so it is left out where the file has nothing to add to the event files.
    """
    try:
        data = read_at(os.path.join(folder, "configuration.yaml"), 0, SEARCHED)
    except OSError:
        return Configuration()
    if max_steps_known and b"inference: true" not in data:
        return Configuration()
    if sum(map(data.count, NESTS)) > MOST_NESTS:
        return Configuration()
    import yaml

    try:
        # This loader builds only text, lists and maps. An alias is the same object again, never a copy.
        document = yaml.load(data.rpartition(b"\n")[0] if len(data) == SEARCHED else data, yaml.CBaseLoader)
    except (yaml.YAMLError, RecursionError, TypeError):
        return Configuration()
    configuration = Configuration(inference=_table(document, "checkpoint_settings").get("inference") == "true")
    for name, part in _table(document, "behaviors").items():
        text, configuration.init_path = _table(part).get("max_steps"), configuration.init_path or _has_init_path(part)
        # Only the start of a text is looked at, since aliases can repeat a long one any number of times.
        if isinstance(text, str) and (number := parse_max_steps(b"max_steps " + text[:40].encode("ascii", "replace"))):
            configuration.max_steps[name] = number
    return configuration


def _has_init_path(behavior: Any) -> bool:
    return _table(behavior).get("init_path", "") not in ("", "null", "~")


def _table(node: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        node = _table(node).get(key)
    return node if isinstance(node, dict) else {}


class SeenStatus(Struct, omit_defaults=True):
    """What has been seen of a run's status file and exit files. These fields are stored."""

    content: Status = field(default_factory=Status)
    stamp: tuple[int, float] | None = None
    timers_modified: float | None = None
    timers_digest: int | None = None

    def is_current(self, listing: Listing, file: File) -> bool:
        return (self.stamp, self.timers_modified) == _stamps(listing, file)

    def pass_over(self, listing: Listing, file: File) -> None:
        self.stamp, self.timers_modified = _stamps(listing, file)

    def read(self, location: Location, listing: Listing, file: File) -> list[Listed | Exited]:
        """What is new. Raises OSError or Unreadable, and then changes nothing."""
        old, new = self.content, parse_status(read_at(file.path, 0, LARGEST_FILE + 1))
        timers = self._new_timers(listing, file)
        listed = newly_listed(old, new, file.modified)
        self.content = new
        self.pass_over(listing, file)
        has_new_final = any(final and final != old.finals.get(name) for name, final in new.finals.items())
        if not (has_new_final or timers):
            return [*listed]

        finals = {name: f and Final(f.time or file.modified, f.step, f.file) for name, f in new.finals.items()}
        exit = _exit(location, listing, file, timers, finals, max((fact.time for fact in listed), default=0.0))
        if exit.inference and has_new_final:  # Inference saves no final model: that is an earlier exit's.
            saved = max(final.time for final in finals.values() if final)
            return [*listed, structs.replace(exit, time=saved, inference=False, resume=None, started=None), exit]
        return [*listed, exit]

    def give_up(self, location: Location, listing: Listing, file: File, problem: str) -> list[Exited]:
        """Go on without the status file.

        The status file cannot be read, but the files that are written before it may still show an exit.
        """
        timers = finals = None
        with suppress(OSError):
            timers, finals = self._new_timers(listing, file), finals_on_disk(location.path, listing)
        self.pass_over(listing, file)
        if not (listing.event_files and finals is not None and (timers or any(finals.values()))):
            return []
        return [structs.replace(_exit(location, listing, file, timers, finals, 0.0), unreadable=problem)]

    def _new_timers(self, listing: Listing, file: File) -> Timers | None:
        """timers.json, if it is new and of the same exit as the status file."""
        if not listing.timers:
            return None
        lead = file.modified - listing.timers.modified
        # The trainer writes it first, so a later one belongs to a status file yet to come.
        # A run that was copied before it was first seen has them in either order.
        if lead < (0 if self.stamp else -SAME_EXIT):
            return None
        timers, known = read_timers(listing.timers.path), self.timers_digest
        self.timers_digest = timers.digest
        return timers if timers.digest != known and (self.stamp or lead < SAME_EXIT) else None


def _exit(
    location: Location,
    listing: Listing,
    file: File,
    timers: Timers | None,
    finals: dict[str, Final | None],
    saved: float,
) -> Exited:
    """`saved` is the time of the newest checkpoint that the status file has gained, or 0."""
    launched = _behaviors_launched(listing, timers) if timers else set()
    configuration = Configuration()
    if location.status != location.path:
        configuration = read_configuration(location.path, max_steps_known=bool(launched) and finals.keys() <= launched)
    saved = max([saved, *(final.time for final in finals.values() if final)])
    return Exited(
        _exit_time(listing, file, timers, saved),
        {name: final and usable(location.path, listing, name, final) for name, final in finals.items()},
        configuration.max_steps,
        configuration.inference,
        resume_command(timers.command, location.path) if timers else None,
        unexported(listing),
        started=timers.started or None if timers else None,
        init_path=configuration.init_path,
    )


def _behaviors_launched(listing: Listing, timers: Timers) -> set[str]:
    """Those that have an event file of the launch that wrote `timers`."""
    began = ((behavior, origin(name)) for behavior, name in listing.event_files)
    return {behavior for behavior, source in began if source and 0 < timers.started <= source.time <= timers.ended}


def _stamps(listing: Listing, file: File) -> tuple[tuple[int, float], float | None]:
    return (file.size, file.modified), listing.timers.modified if listing.timers else None


def _exit_time(listing: Listing, file: File, timers: Timers | None, saved: float) -> float:
    """Copying a run changes when its files were modified, so the times inside them count first."""
    ended = timers.ended if timers else 0.0
    # Times from before every launch cannot date its exit: a clock was set, or a recording is being played.
    before_every_launch = all(s and s.time > ended for s in (origin(name) for _, name in listing.event_files))
    if saved or (ended and not (listing.event_files and before_every_launch)):
        return max(saved, ended * (not saved), min(ended + 1, file.modified))  # `ended` is in whole seconds.
    return file.modified + listing.clock_offset()
