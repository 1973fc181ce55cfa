"""The summaries of the runs that a monitor watches, kept up to date by reading only what has changed."""

from collections.abc import Iterable
from typing import NamedTuple

from ..config import Settings
from ..errors import fault
from ..results.discovery import list_run
from ..store import Runs
from ..watching.roster import Known
from ..watching.troubles import Troubles
from .stored_runs import Stored
from .summary import DAY, Depth, RunSummary, Summarizer, active_first

# A run that wrote lately is looked at this often even with no change: it may have stalled, or a model been kept.
LOOK_AGAIN = 45.0


class _Pinned(NamedTuple):
    known: Known
    at: float
    summary: RunSummary | None = None
    summarizer: Summarizer | None = None  # Held only for a run that wrote lately, and so may write again.


class Board:
    def __init__(
        self, settings: Settings, stored: Runs, troubles: Troubles, depth: Depth, within: float | None = None
    ) -> None:
        """With `within`, a run that has not written for that many seconds is not read."""
        self._settings, self._stored, self._depth, self._within = settings, stored, depth, within
        self._troubles = troubles
        self._pinned: dict[str, _Pinned] = {}

    def refresh(self, runs: Iterable[Known], now: float, *, urgent: bool = False) -> list[RunSummary]:
        """`urgent`: there has been an alert, which a run's files need not show."""
        before, self._pinned = self._pinned, {}
        for known in runs:
            old = before.get(known.location.path)
            due = not old or old.known != known or (old.summarizer and (urgent or abs(now - old.at) >= LOOK_AGAIN))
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
            summary = summarizer.summary(listing, [Stored(record, settings.best_folder)] if record else [], now)
        except Exception as error:  # One bad run never stops the others.
            if not isinstance(error, OSError):  # The monitor tells of a run that is out of sight.
                problem = f"{location.name} is missing or out of date there ({fault(error)})"
                self._troubles.tell("fault", "its page or metrics", problem, now)
            return old._replace(known=known, at=now) if old else _Pinned(known, now)
        lately = summary.is_active(now) or now - summary.last_activity < DAY
        return _Pinned(known, now, summary, summarizer if lately else None)
