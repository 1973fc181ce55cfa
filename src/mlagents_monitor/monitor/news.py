"""Decides whether a run is history or news. News happened since watching began, by the times inside the files.

A copy, a checkout or a sync gives old files a new modification time, and so that time proves nothing.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from ..results.discovery import Listing
from ..results.event_file import last_written
from ..results.exits import read_timers
from ..results.files import read_at
from ..results.status_file import last_saved

DAY = 86400.0
STAYS_ALONE = 4.0  # How long a status file with old times must be alone to be someone's trial, and not part of a copy.
JITTER = 0.05
FILE_TIME_LAG = 0.1  # Files are dated by a coarser clock: one made just after the first look can seem older.
LONGEST_LOOK = 30.0  # `now` is when a look at many runs began. A run may write while that goes on.
FIRST_RECORD = 40  # The bytes of an event file that hold the exact time at which it was begun.

# A run is in one of these phases, which is stored. From "news" there is no way back.
Phase = Literal["history", "undecided", "news"]


class Signs(NamedTuple):
    """What is known of a run that has had no news so far."""

    since: float  # When its PATH was first watched.
    newest: float  # The time of the newest thing that it did, by its own files.
    was_excluded: bool = False
    is_unchanged: bool = False  # No file of it has been modified since watching began.
    is_copy: bool = False
    advances: bool = False
    alone_for: float | None = None  # For how long a status file has been its only file.
    is_arriving: bool = False  # It has ended, and one of its models is still growing.


class Decision(NamedTuple):
    """Whether a run is history or news, and the reason."""

    phase: Phase
    reason: str


def decide(signs: Signs) -> Decision:
    """Decide from a run's signs whether it is history or news."""
    if signs.was_excluded:
        return Decision("history", "was_excluded")
    if signs.is_unchanged:
        return Decision("history", "was_there_before")
    if signs.is_copy:
        return Decision("history", "copy_of_another_run")
    if signs.advances:
        return Decision("news", "trains_on")
    if signs.alone_for is not None:
        # A status file with old times is news once it has stayed alone: that is how people try the monitor.
        if signs.alone_for < STAYS_ALONE and signs.newest < signs.since:
            return Decision("undecided", "status_file_may_be_part_of_a_copy")
        return Decision("news", "status_file_alone")
    if signs.is_arriving:
        return Decision("undecided", "still_being_copied")
    if signs.newest < signs.since:
        return Decision("history", "older_than_the_watch")
    return Decision("news", "newer_than_the_watch")


def signs_on_arrival(listing: Listing, since: float, now: float, *, at_first_look: bool, in_new_path: bool) -> Signs:
    """Gather the signs of a run with no record, from its listing and the ends of its files."""
    if listing.status_alone and not at_first_look:
        return Signs(since, 0.0, alone_for=0.0)
    # A file server's clock may be ahead, so in a new PATH only a change since the start is a change.
    if listing.modified < since or (in_new_path and not since + FILE_TIME_LAG < listing.modified < now + LONGEST_LOOK):
        return Signs(since, 0.0, is_unchanged=True)
    times = [listing.written, last_saved(listing.status.path) if listing.status else 0.0]
    with suppress(OSError):
        times += [read_timers(listing.timers.path).ended + 1] if listing.timers else []
    return Signs(since, max(times), alone_for=0.0 if listing.status_alone else None)


class LastWrite(NamedTuple):
    """When a run last wrote, by two clocks."""

    written: float  # The trainer's.
    modified: float  # The file system's.

    @classmethod
    def of(cls, listing: Listing) -> "LastWrite":
        moments = (cls(last_written(*file), file.modified) for file in listing.event_files.values())
        return max(moments, default=cls(0.0, 0.0))


def advances(before: LastWrite, after: LastWrite) -> bool:
    """Say whether a run trained between two writes.

    A run that trains moves on as fast as time does, whatever its clock says. A copy that grows is much faster.
    """
    inside, outside = after.written - before.written, after.modified - before.modified
    return inside > 0 and outside / 2 - JITTER <= inside <= 2 * outside + JITTER


def twins(folder: str, listing: Listing, others: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Find the `others` that have this run's newest event file, each with how many bytes its copy is longer."""
    if not listing.event_files:
        return
    key = max(listing.event_files, key=lambda key: key[1])
    own = listing.event_files[key]
    for other in others:
        path = os.path.join(other, *key)
        with suppress(OSError):
            lead = os.stat(path).st_size - own.size
            if other != folder and read_at(path, 0, FIRST_RECORD) == read_at(own.path, 0, FIRST_RECORD):
                yield other, lead
