"""Keeps the page and the metrics file up to date while `watch` runs, reading only the runs that have changed."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import structlog

from ..config import Settings
from ..errors import fault
from ..monitor.known_runs import Known
from ..monitor.tasks import Context
from ..monitor.troubles import Troubles
from ..results.discovery import list_run
from ..results.files import cause
from ..store import Database, Outbox, Runs, StoreError
from ..store.scores import Score, Scores
from .best_model import Stored
from .output_file import replace_file
from .summary import DAY, Depth, RunSummary, Summarizer, active_first

# A run that wrote lately is looked at this often even with no change: it may have stalled, or a model been kept.
LOOK_AGAIN = 45.0

# Each second of CPU time runs up this many seconds of rest, which keeps it near 1% of a core. It takes that rest only
# past an allowance, so that a few alerts on end are all shown at once.
REST = 100
ALLOWANCE = 120.0
LONGEST_REST = 120.0
TRY_AGAIN = 15.0
LAST_WRITE = 1.0  # How long a monitor that stops waits for its turn to write the page.
TROUBLE_AFTER = 300.0  # On Windows a write fails whenever another program has the file open, which soon passes.

log = structlog.get_logger()


class _Pinned(NamedTuple):
    known: Known
    at: float
    summary: RunSummary | None = None
    summarizer: Summarizer | None = None  # Held only for a run that wrote lately, and so may write again.


class LiveSummaries:
    """The summaries of the watched runs, kept up to date."""

    def __init__(
        self, settings: Settings, database: Database, troubles: Troubles, depth: Depth, within: float | None = None
    ) -> None:
        """With `within`, a run that has not written for that many seconds is not read."""
        self._settings, self._stored, self._depth, self._within = settings, Runs(database), depth, within
        self._troubles, self._scores = troubles, Scores(database)
        self._measured: dict[str, tuple[Score, ...]] = {}  # By path, as of the last refresh.
        self._pinned: dict[str, _Pinned] = {}

    def refresh(self, runs: Iterable[Known], now: float, *, urgent: bool = False) -> list[RunSummary]:
        """Read the runs that have changed. `urgent`: there has been an alert, which a run's files need not show."""
        before, self._pinned = self._pinned, {}
        runs, measured = list(runs), self._measured
        self._measured = self._scores.of_runs({known.location.path: () for known in runs})
        for known in runs:
            old = before.get(known.location.path)
            due = not old or old.known != known or (old.summarizer and (urgent or abs(now - old.at) >= LOOK_AGAIN))
            due = due or measured.get(known.location.path) != self._measured.get(known.location.path)
            self._pinned[known.location.path] = self._read(known, old, now) if due or not old else old
        return active_first([pinned.summary for pinned in self._pinned.values() if pinned.summary], now)

    def _read(self, known: Known, old: _Pinned | None, now: float) -> _Pinned:
        location, settings = known.location, self._settings
        held = old.summarizer if old and old.known.location == location else None
        record = self._stored.load(location.path)
        try:
            listing = list_run(location)
            if self._within and now - listing.modified > self._within and not held:
                return _Pinned(known, now)
            # The monitor reads the same files, and has warned of what is wrong with them.
            summarizer = held or Summarizer(location, settings, lambda _path, _problem: None, self._depth)
            scores = self._scores.of_runs({location.path: listing.marks}).get(location.path, ())
            summary = summarizer.summary(listing, [Stored(record or "", settings.best_folder, scores)], now)
        except Exception as error:  # One bad run never stops the others.
            if not isinstance(error, OSError):  # The monitor tells of a run that is out of sight.
                problem = f"{location.name} is missing or out of date there ({fault(error)})"
                self._troubles.tell("fault", "its page or metrics", problem, now)
            return old._replace(known=known, at=now) if old else _Pinned(known, now)
        lately = summary.is_active(now) or now - summary.last_activity < DAY
        return _Pinned(known, now, summary, summarizer if lately else None)


class Rhythm(NamedTuple):
    """The seconds from one write to the next."""

    after_alert: float
    on_change: float
    at_most: float


PAGE = Rhythm(after_alert=2, on_change=30, at_most=300)
METRICS = Rhythm(after_alert=1, on_change=10, at_most=10)


class Export:
    """Writes one file again and again, at its rhythm."""

    def __init__(
        self,
        file: Path,
        context: Context,
        board: LiveSummaries,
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
        """Write the file if it is due. Whatever wakes it before its time is an alert."""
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
    """Keeps the page up to date."""

    def __init__(self, file: Path, context: Context) -> None:
        from .page import page

        self._page = partial(page, paths=context.settings.paths, renewed=PAGE.at_most + LONGEST_REST + PAGE.on_change)
        board = LiveSummaries(context.settings, context.database, context.monitor.troubles, "curves")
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
    from .metrics import RECENT, Health, metrics

    def render(runs: list[RunSummary], now: float) -> list[bytes]:
        waiting = Outbox(context.database).unsent()
        by_destination = {destination.name: waiting.get(destination.name, 0) for destination in context.destinations}
        return [metrics(runs, Health(file.stem, context.monitor.last_look, by_destination), now)]

    board = LiveSummaries(context.settings, context.database, context.monitor.troubles, "standing", RECENT)
    return Export(file, context, board, METRICS, render, public=True)  # The exporter runs as a user of its own.
