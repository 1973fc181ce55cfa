"""What `status --follow` does: keeps the table up to date, and reads only what has changed."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import NoReturn

import click

from ..config import Settings
from ..errors import ConfigError
from ..reports.cache import Held, read_runs
from ..reports.latest import Latest, Listed
from ..reports.status_table import status_lines
from ..reports.summary import RunSummary, active_first
from ..results.discovery import list_run
from ..results.files import Warn
from ..text.console import warn_once
from ..text.screen import Screen
from .runs import runs_under

TICK = 1.0
# A scan of all runs is followed by a rest of this many times its CPU time, which keeps it near 1% of a core.
REST, SHORTEST_REST, LONGEST_REST = 100, 2.0, 30.0


class Board:
    """The runs that the table shows, and the number of the others."""

    def __init__(self, settings: Settings, count: int, warn: Warn) -> None:
        self._settings, self._latest, self._warn = settings, Latest(settings, count), warn
        self._listed: dict[str, Listed] = {}
        self._held: Held = {}
        self.runs: list[RunSummary] = []
        self.more = 0

    def scan(self, listed: list[Listed], now: float) -> None:
        """Look at all runs. This finds the new ones, and those whose state has changed with no change to a file."""
        self._listed = {run[0].path: run for run in listed}
        self.runs, self.more = self._latest.of(listed, now, lambda runs: self._read(runs, now))
        self._held = {path: self._held[path] for run in self.runs if (path := run.found.path) in self._held}

    def read_on(self, now: float) -> None:
        """Take in what the active runs have written."""
        changed = []
        for location, before in (self._listed[run.found.path] for run in self.runs if run.is_active(now)):
            with suppress(OSError):  # The next scan shows that it is gone, or says what is wrong.
                if (listing := list_run(location)).is_run and listing != before:
                    self._listed[location.path] = location, listing
                    changed.append((location, listing))
        if changed:
            fresh = {run.found.path: run for run in self._read(changed, now)}
            self.runs = active_first([fresh.get(run.found.path, run) for run in self.runs], now)

    def _read(self, runs: list[Listed], now: float) -> list[RunSummary]:
        readings = list(read_runs(runs, self._settings, now, held=self._held))
        for warning in (warning for reading in readings for warning in reading.warnings):
            self._warn(*warning)
        return [reading.summary for reading in readings if reading.summary]


def keep_up_to_date(settings: Settings, count: int, footer: Callable[[int], list[str]]) -> NoReturn:
    """Show the table until Ctrl+C. `footer` gives the lines below it, for a width."""
    screen, say = Screen(err=False), warn_once()

    @lru_cache(maxsize=10_000)
    def warn(path: str, problem: str) -> None:
        with screen.above():
            say(path, problem)

    board = Board(settings, count, warn)
    board.scan(runs_under(settings, warn), time.time())
    window, printed = shutil.get_terminal_size(), None
    below, next_scan = footer(screen.width), time.monotonic() + SHORTEST_REST
    while True:
        if screen.is_terminal:
            if window != (window := shutil.get_terminal_size()):
                screen.clear()
                below = footer(screen.width)
            screen.show(_fitted(board, below, screen))
        elif printed != (timeless := status_lines(board.runs, board.more, below, 0.0, screen.width)):
            lines = status_lines(board.runs, board.more, below, time.time(), screen.width)
            click.echo("\n".join(["", *lines] if printed else lines))
            printed = timeless
        time.sleep(TICK)
        if time.monotonic() < next_scan:
            board.read_on(time.time())
            continue
        began = time.process_time()
        try:
            board.scan(runs_under(settings, warn), time.time())
        except ConfigError:  # The PATH is gone, and may come back.
            board.scan([], time.time())
        below = footer(screen.width)
        next_scan = time.monotonic() + min(LONGEST_REST, max(SHORTEST_REST, REST * (time.process_time() - began)))


def _fitted(board: Board, below: list[str], screen: Screen) -> list[str]:
    """The table with as many runs as the window holds."""
    count = min(len(board.runs), screen.height)
    while True:
        lines = status_lines(board.runs, board.more, below, time.time(), screen.width, room=count)
        if (over := screen.rows(lines) - screen.height) <= 0 or count <= 1:
            return lines
        count = max(1, count - max(1, over // 4))  # A run can take several lines.
