"""Tells how late a run can have written, far more quickly than reading it would."""

import math
from contextlib import suppress
from typing import NamedTuple

from .discovery import File, Listing
from .event_file import SAME_CLOCK, last_written, origin
from .exits import read_timers
from .files import Unreadable, read_at
from .models import saved_times
from .status_file import LARGEST_FILE, parse_status


class Span(NamedTuple):
    end: float  # No fact of the run is later, by the trainer's clock.
    longest_launch: float  # In seconds.


def time_span(folder: str, listing: Listing) -> Span:
    """Bound a run's times by its sources of facts: the end of each event file, the models and the exit files.

    It goes by the times inside the files, as a reading does, since a copy or a checkout gives the files new dates.
    """
    status = listing.status
    if not listing.event_files:
        times = (_listed_times(status) or [status.modified]) if status else [0.0]
        return Span(max(times), max(times) - min(times))
    ends = {key: last_written(*file) for key, file in listing.event_files.items()}
    lengths = [end - source.time for (_, name), end in ends.items() if (source := origin(name))]
    if min(lengths) < -SAME_CLOCK:  # The clock was set back, so the last record is not the latest.
        return Span(math.inf, 0.0)
    newest = max(ends, key=lambda key: key[1])
    modified = listing.event_files[newest].modified
    offset = 0.0 if abs(ends[newest] - modified) <= SAME_CLOCK else ends[newest] - modified
    times = [*ends.values()]
    if status and not offset and status.modified > modified:  # The files still have the dates of their writing.
        times.append(status.modified + SAME_CLOCK)
    elif status:
        times += [status.modified + offset, *_listed_times(status)]
        with suppress(OSError):
            times += [read_timers(listing.timers.path).ended + 1] if listing.timers else []  # It is in whole seconds.
    return Span(max(times + saved_times(folder, listing, offset, max(times))), max(lengths))


def _listed_times(status: File) -> list[float]:
    try:
        sections = parse_status(read_at(status.path, 0, LARGEST_FILE + 1)).behaviors.values()
    except (OSError, Unreadable):
        return []
    return [saved.time or status.modified for each in sections for saved in (*each.entries, each.final) if saved]
