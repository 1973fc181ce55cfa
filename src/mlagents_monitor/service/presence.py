"""Says whether a monitor is running, what waits to be sent, and what is muted."""

import math
import os
import socket
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from ..command_words import quoted
from ..config import Settings
from ..delivery.send_claims import was_sent_elsewhere
from ..errors import MonitorError
from ..messages.figures import clipped, counted, moment, plain
from ..store import Database, Mutes, Outbox, has_database
from ..store.outbox import Row
from ..watching.registry import RunningMonitor, running_monitors, state_folders


def monitor_in(state_dir: Path) -> RunningMonitor | None:
    """The `watch` that has this state folder."""
    return next((m for m in running_monitors(state_dir) if Path(m.state_dir) == state_dir and not m.under_run), None)


def monitor_lines(settings: Settings, now: float) -> list[str]:
    """Sentences for `status`: who watches these folders, and which alerts wait."""
    watching = [m for m in running_monitors(settings.state_dir) if any(map(m.watches_part_of, settings.paths))]
    in_force = dict.fromkeys([Path(monitor.state_dir) for monitor in watching] or [settings.state_dir])
    others = [folder for folder in state_folders(settings.state_dir) if _owes_alerts_about(folder, settings.paths)]
    waiting = [line for folder in in_force | dict.fromkeys(others) for line in _waiting(folder, settings.state_dir)]
    muted = [line for folder in in_force for line in mute_lines(folder, now)]
    if not watching:
        return ["No running monitor was found for these folders.", *waiting, *muted]
    return [_described(monitor, settings, now) for monitor in watching] + (waiting or ["No alert is waiting."]) + muted


def monitor_paragraph(settings: Settings, now: float, width: int) -> str:
    lines = monitor_lines(settings, now)
    return "\n".join(
        textwrap.fill(line, max(20, width), break_long_words=False, break_on_hyphens=False) for line in lines
    )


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


def unsent_in(state_dir: Path) -> dict[str, int]:
    """How many alerts wait, by their destination's name."""
    return dict(Counter(name for name, _ in _owed(state_dir)))


def _owed(state_dir: Path) -> list[tuple[str, Row]]:
    if not has_database(state_dir):
        return []
    with closing(Database(state_dir)) as database:
        outbox = Outbox(database)
        rows = [(name, row) for name in outbox.unsent() for row in outbox.owed(name)]
    return [(name, row) for name, row in rows if not was_sent_elsewhere(name, row)]


def _described(monitor: RunningMonitor, settings: Settings, now: float) -> str:
    whole = all(any(map(Path(os.path.realpath(path)).is_relative_to, monitor.paths)) for path in settings.paths)
    host = "" if monitor.host == socket.gethostname() else f" on {clipped(monitor.host)}"
    what = "these folders" if whole else "a part of these folders"
    return f"A monitor is running on {what} (pid {monitor.pid}{host}, since {moment(monitor.since, now)})."


def _owes_alerts_about(state_dir: Path, paths: tuple[str, ...]) -> bool:
    with suppress(MonitorError, OSError):
        runs, roots = {row.event.path for _, row in _owed(state_dir)}, list(map(os.path.realpath, paths))
        return any(Path(run).is_relative_to(root) for run in runs for root in roots)
    return False


def _waiting(state_dir: Path, own: Path) -> Iterator[str]:
    try:
        unsent = unsent_in(state_dir)
    except MonitorError as error:
        yield f"The waiting alerts cannot be counted: {clipped(str(error), 300)}."
        return
    flag = "" if state_dir == own else f" --state-dir {quoted(plain(str(state_dir)))}"
    for name, count in unsent.items():
        yield f"{counted(count, 'alert')} waiting for {clipped(name)}. See `mlagents-monitor log{flag}`."
