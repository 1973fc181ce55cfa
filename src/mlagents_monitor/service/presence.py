"""Whether a monitor is running, and what waits to be sent.

This goes by the notes that a monitor leaves in its state folder. It never tries the lock: a reader that held it for
a moment could make a starting monitor fail.
"""

import json
import math
import os
import re
import socket
import sys
import textwrap
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from ..config import Settings
from ..config.state_dirs import state_root
from ..errors import MonitorError
from ..messages.figures import clipped, counted, moment, plain
from ..results import notes
from ..results.process import CLOCK_SLACK
from ..store import Database, Mutes, Outbox, has_database
from ..watching.sharing import MONITORS, Presence, Sharing, watched_paths

OWNER = "owner"
WATCHED = "watched.json"
MONITOR_COMMAND = re.compile(r"mlagents[-_]monitor\S* (watch|run)\b")


class Owner(NamedTuple):
    state_dir: Path
    pid: int
    host: str
    since: float
    paths: list[str] | None  # Resolved. Release 0.1.0 does not note them.

    def watches(self, path: str) -> bool:
        return self.paths is None or any(Path(os.path.realpath(path)).is_relative_to(own) for own in self.paths)

    def watches_part_of(self, path: str) -> bool:
        return self.paths is None or _overlap(self.paths, path)


class Other(NamedTuple):
    """A running monitor, as a command sees it that was given another state folder."""

    pid: int
    paths: list[str]
    state_dir: Path | None  # None if it is not in the usual place, and so cannot be found.

    def watches_part_of(self, path: str) -> bool:
        return _overlap(self.paths, path)

    @property
    def how_to_reach(self) -> str:
        flags = f'--state-dir "{self.state_dir}"' if self.state_dir else "the same --config or --state-dir as it has"
        return plain(f"for pid {self.pid}, which watches {', '.join(self.paths)}, give {flags}")


def other_monitors(state_dir: Path) -> list[Other]:
    """This user's running monitors, but for the one in this state folder."""
    owners = [owner for note in sorted(state_root().glob(f"*/{OWNER}")) if (owner := monitor_in(note.parent))]
    seen = {owner.pid for owner in (*owners, monitor_in(state_dir)) if owner}
    # A `run` in a spare folder goes by the mutes of its usual one.
    owners = [o for o in owners if not (o.state_dir == state_dir or o.state_dir.name.startswith("run-"))]
    here = set(watched_paths())  # The shelf may have the notes of other hosts too.
    noted = notes.read(MONITORS, "", Presence).values()
    hidden = [p for p in noted if p.pid not in seen and here.issuperset(p.paths) and p.is_alive()]
    return [Other(o.pid, o.paths, o.state_dir) for o in owners if o.paths] + [
        Other(p.pid, p.paths, None) for p in hidden
    ]


def monitor_in(state_dir: Path) -> Owner | None:
    """One on another machine, which shares this folder, is taken at its word."""
    try:
        found = re.fullmatch(r"pid (\d{1,9}) on (.*)", (state_dir / OWNER).read_text("utf-8", "replace"))
        since = (state_dir / OWNER).stat().st_mtime
    except OSError:
        return None
    if not found or (found[2] == socket.gethostname() and not _is_alive(int(found[1]), since)):
        return None
    paths = None
    with suppress(OSError, ValueError, TypeError):
        paths = list(map(str, json.loads((state_dir / WATCHED).read_bytes())))
    return Owner(state_dir, int(found[1]), found[2], since, paths)


def monitor_lines(settings: Settings, now: float) -> list[str]:
    """Sentences for `status`: who watches these folders, and which alerts wait."""
    others = (monitor_in(owner.parent) for owner in state_root().glob(f"*/{OWNER}"))
    monitors = {m.state_dir: m for m in (monitor_in(settings.state_dir), *(m for m in others if m and m.paths)) if m}
    watching = [monitor for monitor in monitors.values() if any(map(monitor.watches_part_of, settings.paths))]
    lines = [_described(monitor, settings, now) for monitor in watching]
    folders = [monitor.state_dir for monitor in watching] or [settings.state_dir]
    waiting = [line for folder in folders for line in _waiting(folder)]
    muted = [line for folder in folders for line in mute_lines(folder, now)]
    if watching:
        return lines + (waiting or ["No alert is waiting."]) + muted
    # One that was given a state folder of its own is still known to `run`.
    for path in settings.paths:
        for other, _ in Sharing(settings).monitors_of(os.path.realpath(path)):
            return [f"A monitor is running (pid {other.pid}). Give its --config or --state-dir to see what waits."]
    return ["No running monitor was found for these folders.", *waiting, *muted]


def monitor_paragraph(settings: Settings, now: float, width: int) -> str:
    lines = monitor_lines(settings, now)
    return "\n".join(textwrap.fill(line, max(20, width), break_on_hyphens=False) for line in lines)


def mute_lines(state_dir: Path, now: float) -> list[str]:
    muted: dict[str, float] = {}
    with suppress(MonitorError):  # `_waiting` tells of that.
        if has_database(state_dir):
            with closing(Database(state_dir)) as database:
                muted = Mutes(database).at(now)
    return muted_in_words(muted, now)


def muted_in_words(muted: dict[str, float], now: float) -> list[str]:
    ends = {p: "you run `mlagents-monitor unmute`" if at == math.inf else moment(at, now) for p, at in muted.items()}
    return [f"{plain(path) or 'Everything'} is muted until {end}." for path, end in sorted(ends.items())]


def _overlap(watched: list[str], path: str) -> bool:
    real = Path(os.path.realpath(path))
    return any(real.is_relative_to(own) or Path(own).is_relative_to(real) for own in watched)


def _described(monitor: Owner, settings: Settings, now: float) -> str:
    what = "these folders" if all(map(monitor.watches, settings.paths)) else "a part of these folders"
    since = moment(monitor.since, now)
    if monitor.host != socket.gethostname():
        return f"A monitor on {clipped(monitor.host)} began on {what} at {since}. It cannot be checked from here."
    return f"A monitor is running on {what} (pid {monitor.pid}, since {since})."


def unsent_in(state_dir: Path) -> dict[str, int]:
    """How many alerts wait, by their destination's name."""
    if not has_database(state_dir):
        return {}
    with closing(Database(state_dir)) as database:
        return Outbox(database).unsent()


def _waiting(state_dir: Path) -> Iterator[str]:
    try:
        unsent = unsent_in(state_dir)
    except MonitorError as error:
        yield f"The waiting alerts cannot be counted: {clipped(str(error), 300)}."
        return
    for name, count in unsent.items():
        yield f"{counted(count, 'alert')} waiting for {clipped(name)}. See `mlagents-monitor log`."


def _is_alive(pid: int, noted: float) -> bool:
    """A killed monitor leaves its note, and its pid may be another program's by now."""
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return False
        # On Linux a process's start moves when the clock is set, so its command line counts too.
        command = " ".join(process.cmdline()) if sys.platform == "linux" else ""
        return process.create_time() <= noted + CLOCK_SLACK or bool(MONITOR_COMMAND.search(command))
    except (psutil.Error, OSError):
        return False
