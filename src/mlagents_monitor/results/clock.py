"""Dates a launch's models and exit files anew when its machine's clock was set back to before the launch began.

By their own times they would pass for leftovers of an earlier training.
"""

import math
from contextlib import suppress
from typing import NamedTuple, TypeVar

from msgspec import structs

from ..tracking.facts import Exited, Final, Listed, Saved
from .discovery import File, Listing
from .event_file import SAME_CLOCK, Tail, last_written, origin, read_facts
from .process import Trainer

AFTER_LAST_SUMMARY = 600.0  # How long after its last summary a launch may still save.
Dated = TypeVar("Dated", bound=Saved | Listed | Exited | Final)


class SetBack(NamedTuple):
    """The times that a launch has written since its clock was set back."""

    lowest: float
    highest: float
    latest_before: float  # The last time that it wrote by the old clock.

    def dated(self, fact: Dated) -> Dated:
        """The fact as the old clock would have dated it."""
        if isinstance(fact, Exited):
            fact = structs.replace(fact, finals={name: f and self.dated(f) for name, f in fact.finals.items()})
        if not self.lowest <= fact.time <= self.highest:
            return fact
        return structs.replace(fact, time=self.latest_before + fact.time - self.lowest)


def set_back(listing: Listing, trainer: Trainer | None, now: float) -> SetBack | None:
    """None unless the clock is now before the start of the present launch, whose live process is `trainer`."""
    files = [(name, file) for (_, name), file in listing.event_files.items() if not trainer or name == trainer.file]
    if not files or not (source := origin((newest := max(files))[0])):
        return None
    began, file = source.time - SAME_CLOCK, newest[1]
    # A trainer on this machine shares its clock, so the change shows even before its next summary.
    lowest, highest = (now - AFTER_LAST_SUMMARY, now) if trainer and now < began else (math.inf, 0.0)
    if not (highest or (file.modified < began and last_written(*file) < began)):
        return None
    times = _times_in(newest[0], file) or [source.time]
    since = [time for time in times if time < began]
    lowest, highest = min([lowest, *since]) - SAME_CLOCK, max([highest, *since]) + AFTER_LAST_SUMMARY
    return SetBack(lowest, min(highest, began), max(times))


def _times_in(name: str, file: File) -> list[float]:
    with suppress(OSError):
        tail = Tail("", name, first=True, size=file.size, modified=file.modified)
        return [fact.time for fact in read_facts(file.path, tail, lambda *_: None, skim=True)]
    return []
