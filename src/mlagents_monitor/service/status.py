"""Says whether a monitor is running and what it has waiting, also just after the service was started."""

import math
import os
import socket
import textwrap
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from ..config import Settings
from ..config.settings import RESIDENT
from ..errors import MonitorError
from ..monitor.running import RunningMonitor, running_monitors
from ..store import Database, Mutes, Outbox, has_database
from ..store.journal import OutboxRow
from ..text.numbers import clipped, counted, moment, plain
from . import NAME
from .supervisor import Supervisor

START_TAKES = 10.0


def monitor_in(state_dir: Path, config: str = "") -> RunningMonitor | None:
    """The `watch` that has this state folder, and this config if one is named."""
    return next((m for m in running_monitors(state_dir) if config in ("", m.config) and m.rank == RESIDENT), None)


def monitor_lines(settings: Settings, now: float) -> list[str]:
    """Sentences for `status`: who watches these folders, and which alerts wait."""
    watching = [m for m in running_monitors(settings.state_dir) if any(map(m.watches_part_of, settings.paths))]
    waiting, muted = list(_waiting(settings)), mute_lines(settings.state_dir, now, settings.config_asked)
    if not watching:
        return ["No running monitor was found for these folders.", *waiting, *muted]
    return [_described(monitor, settings, now) for monitor in watching] + (waiting or ["No alert is waiting."]) + muted


def monitor_paragraph(settings: Settings, now: float, width: int) -> str:
    lines = monitor_lines(settings, now)
    return "\n".join(
        textwrap.fill(line, max(20, width), break_long_words=False, break_on_hyphens=False) for line in lines
    )


def mute_lines(state_dir: Path, now: float, config: str = "") -> list[str]:
    muted: dict[str, float] = {}
    with suppress(MonitorError):  # `_waiting` tells of that.
        if has_database(state_dir):
            with closing(Database(state_dir, config=config)) as database:
                muted = Mutes(database).at(now)
    return muted_in_words(muted, now)


def muted_in_words(muted: dict[str, float], now: float) -> list[str]:
    ends = {p: "you run `mlagents-monitor unmute`" if at == math.inf else moment(at, now) for p, at in muted.items()}
    return [f"{plain(path) or 'Everything'} is muted until {end}." for path, end in sorted(ends.items())]


def unsent_in(state_dir: Path, config: str) -> dict[str, int]:
    """How many alerts wait, by their destination's name."""
    return dict(Counter(name for name, _ in _owed(state_dir, config)))


def _owed(state_dir: Path, config: str) -> list[tuple[str, OutboxRow]]:
    if not has_database(state_dir):
        return []
    with closing(Database(state_dir, config=config)) as database:
        outbox = Outbox(database)
        return [(name, row) for name in outbox.unsent() for row in outbox.owed(name)]


def _described(monitor: RunningMonitor, settings: Settings, now: float) -> str:
    whole = all(any(map(Path(os.path.realpath(path)).is_relative_to, monitor.paths)) for path in settings.paths)
    host = "" if monitor.host == socket.gethostname() else f" on {clipped(monitor.host)}"
    what = "these folders" if whole else "a part of these folders"
    return f"A monitor is running on {what} (pid {monitor.pid}{host}, since {moment(monitor.since, now)})."


def _waiting(settings: Settings) -> Iterator[str]:
    """The alerts of this config, and those of any other that are about these folders."""
    try:
        own, everyones = (_owed(settings.state_dir, config) for config in (settings.config_id, ""))
    except MonitorError as error:
        yield f"The waiting alerts cannot be counted: {clipped(str(error), 300)}."
        return
    roots = list(map(os.path.realpath, settings.paths))
    here = [(name, row) for name, row in everyones if any(map(Path(row.event.path).is_relative_to, roots))]
    for name, count in Counter(name for name, _ in sorted({(name, row.seq) for name, row in own + here})).items():
        yield f"{counted(count, 'alert')} waiting for {clipped(name)}. See `mlagents-monitor log`."


def how_it_started(supervisor: Supervisor, state_dir: Path, asked: float, patience: float) -> str:
    """Waits for a monitor that began after the time `asked`."""
    deadline = time.monotonic() + patience
    while not ((monitor := monitor_in(state_dir)) and monitor.since >= asked):
        if time.monotonic() < deadline:
            time.sleep(0.1)
        elif monitor:
            return f"Another monitor (pid {monitor.pid}) is running. The service takes over when you stop that one."
        else:
            return (
                f"{supervisor.TITLE} has the service, but no monitor has started yet, so nothing is watched.\n"
                f"Look again with `{NAME} service status`. Its warnings and errors: {supervisor.diagnostics()}"
            )
    return f"Started (pid {monitor.pid}). See how it does with `{NAME} service status` and `{NAME} log -f`."
