"""Marks the events of a sweep's launches that need no person, since the sweep tells how all its runs did."""

import math

from msgspec import structs

from ..results.event_file import origin
from ..store import Journal
from ..tracking.events import Event
from ..tracking.kinds import traits
from ..tracking.state import ENDED
from .causes import GAVE_UP, NOTICED_WITHIN, SLACK, is_of
from .launch_claims import LaunchNote, launches_of

TOLD_ANYWAY = ("low_disk", "trouble", "out_of_bounds", "no_episodes", "stalled", "unstalled", "sweep_ended")


class SweepQuiet:
    """Marks the events of one transaction, for which each run's notes are read once."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._notes: dict[str, list[LaunchNote]] = {}

    def marked(self, event: Event) -> Event:
        is_left = self._is_left_to_sweep(event)
        return event if is_left == event.left_to_sweep else structs.replace(event, left_to_sweep=is_left)

    def _is_left_to_sweep(self, event: Event) -> bool:
        if event.event in TOLD_ANYWAY or not traits(event.event).sent:
            return False
        if event.path not in self._notes:
            self._notes[event.path] = launches_of(event.path)  # It lacks those of a sweep that was killed.
        note = note_of(event, self._notes[event.path])
        return bool(note and note.in_sweep) and not (event.event in ("restarted", *ENDED) and self._is_stalled(event))

    def _is_stalled(self, event: Event) -> bool:
        """Whether the owner's last news of this launch is a stall, which must then be taken back."""
        told = (entry for kind in ("stalled", "unstalled") for entry in self._journal.of_kind_after(kind, 0))
        own = [(seq, each.event) for seq, each in told if (each.path, each.launch) == (event.path, event.launch)]
        return bool(own) and max(own)[1] == "stalled"


def note_of(event: Event, notes: list[LaunchNote]) -> LaunchNote | None:
    """Find the note of an event's launch. Until a note has its trainer's pid, or with no event file, times decide."""
    source = origin(event.launch)
    own = next((note for note in notes if source and is_of(note, source)), None)
    if event.recovery and event.recovery.gave_up == GAVE_UP:  # It is about the start that was to follow its launch.
        return notes[-1] if notes and notes[-1] is not own else None
    time, late = (source.time, SLACK) if source else (event.time, NOTICED_WITHIN)
    in_time = (note for note in reversed(notes) if note.began - SLACK <= time <= (note.ended or math.inf) + late)
    return own or next((note for note in in_time if note.pid is None or not source), None)
