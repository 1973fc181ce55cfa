"""Says whether what an alarm told of is still so, by the run's stored record."""

import os

from ..store import Runs, decode
from ..tracking.alarms import still_holds
from ..tracking.events import Event
from ..tracking.kinds import traits
from ..tracking.state import Run
from ..watching.follower import Record


def stored_run(runs: Runs, path: str) -> Run | None:
    text = runs.load(path)
    return decode(text, Record).run if text else None


def is_open(runs: Runs, alarm: Event) -> bool:
    """No record says when a trouble of the monitor is over, so that counts as open."""
    if traits(alarm.event).subject == "monitor":
        return True
    if run := stored_run(runs, alarm.path):
        return os.path.exists(alarm.path) and still_holds(run, alarm)
    return not alarm.launch  # A start that failed may have left no run.
