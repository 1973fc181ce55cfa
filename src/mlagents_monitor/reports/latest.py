"""Finds the active runs and the latest others, and reads as few of the rest as it can."""

import math
from collections.abc import Callable, Iterable

from ..config import Settings
from ..results.discovery import Listing, Location
from ..results.process import find_trainer
from ..results.time_span import Span, time_span
from ..tracking.progress import TIMES_LONGEST_GAP
from .best_model import clock_lag, stored_records
from .summary import DAY, RunSummary, active_first

Listed = tuple[Location, Listing]


class Latest:
    """Gives the head of the order that `active_first` would put all runs in: the active ones, and `count` more."""

    def __init__(self, settings: Settings, count: int) -> None:
        self._settings, self._count = settings, count
        self._spans: dict[str, tuple[Listing, Span]] = {}  # By path.

    def of(
        self, runs: list[Listed], now: float, read: Callable[[list[Listed]], Iterable[RunSummary]]
    ) -> tuple[list[RunSummary], int]:
        """Give those runs, and the number of the others. `read` leaves out a run that cannot be read."""
        ends = self._ends(runs, now) if len(runs) > self._count else {run[0].path: math.inf for run in runs}
        unread = sorted(runs, key=lambda run: -ends[run[0].path])
        found: dict[str, RunSummary] = {}
        due = sum(end == math.inf for end in ends.values()) + self._count
        while True:
            found |= {run.found.path: run for run in read(unread[:due])}
            del unread[:due]
            ordered = active_first([found[run[0].path] for run in runs if run[0].path in found], now)
            head = ordered[: (wanted := sum(run.is_active(now) for run in ordered) + self._count)]
            # Any run that may have written as late as the last of the head may yet take its place.
            due = wanted - len(head) or sum(ends[run[0].path] >= head[-1].last_activity for run in unread)
            if not (due and unread):
                return head, len(ordered) - len(head) + len(unread)

    def _ends(self, runs: list[Listed], now: float) -> dict[str, float]:
        """By path, a time after which the run has not written. It is infinite for a run that may be active."""
        records = stored_records({location.path: listing.marks for location, listing in runs}, self._settings)
        ends = {}
        for location, listing in runs:
            span = self._span(location.path, listing)
            end = span.end + clock_lag(records[location.path])
            patience = max(DAY, self._settings.stall_limit(location.name) or TIMES_LONGEST_GAP * span.longest_launch)
            newest = max((name for _, name in listing.event_files), default="")
            ends[location.path] = math.inf if now - end <= patience or find_trainer(newest) else end
        return ends

    def _span(self, path: str, listing: Listing) -> Span:
        if path not in self._spans or self._spans[path][0] != listing:
            self._spans[path] = listing, time_span(path, listing)
        return self._spans[path][1]
