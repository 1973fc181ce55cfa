"""The files that `watch` keeps up to date: the report, and the metrics for Prometheus."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import structlog

from ..errors import fault
from ..results.files import cause
from ..store import Outbox, Runs, StoreError
from ..views.board import Board
from ..views.output_file import replace_file
from ..views.summary import RunSummary
from .tasks import Context

# Each second of CPU time runs up this many seconds of rest, which keeps it near 1% of a core. It takes that rest only
# past an allowance, so that a few alerts on end are all shown at once.
REST = 100
ALLOWANCE = 120.0
LONGEST_REST = 120.0
TRY_AGAIN = 15.0
LAST_WRITE = 1.0  # How long a monitor that stops waits for its turn to write the page.
TROUBLE_AFTER = 300.0  # On Windows a write fails whenever another program has the file open, which soon passes.

log = structlog.get_logger()


class Rhythm(NamedTuple):
    """The seconds from one write to the next."""

    after_alert: float
    on_change: float
    at_most: float


PAGE = Rhythm(after_alert=2, on_change=30, at_most=300)
METRICS = Rhythm(after_alert=1, on_change=10, at_most=10)


class Export:
    def __init__(
        self,
        file: Path,
        context: Context,
        board: Board,
        rhythm: Rhythm,
        render: Callable[[list[RunSummary], float], Iterable[bytes]],
        *,
        public: bool = False,
    ) -> None:
        self._file, self._monitor, self._board = file, context.monitor, board
        self._rhythm, self._render, self._public = rhythm, render, public
        self.wake = threading.Event()
        self._looked = self._written = -float("inf")
        self._owed = 0.0  # The seconds of rest that it owed after the last step.
        self._shown: object = None
        self._runs: list[RunSummary] | None = None
        self._failing_since: float | None = None

    def step(self, now: float) -> float:
        """Whatever wakes it before its time is an alert."""
        rhythm, waited = self._rhythm, abs(now - self._looked)
        if waited < (rest := max(rhythm.after_alert, self._owed - ALLOWANCE)):
            return rest - waited
        self._looked, began = now, time.thread_time()
        try:
            runs = self._runs = self._board.refresh(self._monitor.known, now, urgent=waited < rhythm.on_change)
            began = time.thread_time() if self._shown is None else began  # All runs are read only the first time.
            shown = [(run.name, run.state, run.last_activity, run.behaviors) for run in runs]
            if shown != self._shown or abs(now - self._written) >= rhythm.at_most - rhythm.on_change:
                replace_file(self._file, self._render(runs, now), public=self._public)
                self._shown, self._written = shown, now
        except (OSError, StoreError) as error:
            self._failed(cause(error), now)
            return TRY_AGAIN
        except Exception as error:  # No alert depends on this file, so the monitor goes on.
            self._monitor.troubles.tell("file_not_written", str(self._file), fault(error), now)
            return rhythm.at_most
        owed = max(0.0, self._owed - waited) + REST * (time.thread_time() - began)
        self._failing_since, self._owed = None, min(owed, ALLOWANCE + LONGEST_REST)
        self._monitor.troubles.over("file_not_written", str(self._file))
        return rhythm.on_change

    def _failed(self, reason: str, now: float) -> None:
        if self._failing_since is None:
            self._failing_since = now
            log.warning("file_not_written", problem=f"{reason}. It is tried again.", path=str(self._file))
        elif now - self._failing_since >= TROUBLE_AFTER:
            self._monitor.troubles.tell("file_not_written", str(self._file), reason, now)


class PageExport(Export):
    def __init__(self, file: Path, context: Context) -> None:
        from ..views.page import page

        self._page = partial(page, paths=context.settings.paths, renewed=PAGE.at_most + LONGEST_REST + PAGE.on_change)
        board = Board(context.settings, Runs(context.database), context.monitor.troubles, "curves")
        super().__init__(file, context, board, PAGE, lambda runs, now: self._page(runs, now=now))
        self._writing = threading.Lock()

    def step(self, now: float) -> float:
        with self._writing:
            return super().step(now)

    def leave(self, now: float) -> None:
        """Says on the page that the monitor has stopped. A step that is under way must not write over that."""
        if self._runs is not None and self._writing.acquire(timeout=LAST_WRITE):
            with suppress(Exception):  # Its steps have told of what is wrong.
                replace_file(self._file, self._page(self._runs, now=now, stopped=True))


def metrics_export(file: Path, context: Context) -> Export:
    from ..views.metrics import RECENT, Health, metrics

    def render(runs: list[RunSummary], now: float) -> list[bytes]:
        waiting = Outbox(context.database).unsent()
        by_destination = {destination.name: waiting.get(destination.name, 0) for destination in context.destinations}
        return [metrics(runs, Health(file.stem, context.monitor.last_look, by_destination), now)]

    board = Board(context.settings, Runs(context.database), context.monitor.troubles, "standing", RECENT)
    return Export(file, context, board, METRICS, render, public=True)  # The exporter runs as a user of its own.
