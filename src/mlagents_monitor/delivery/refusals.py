"""Finds the alert that a service refuses, so that it holds up no other.

An outage can look just like a refusal. So each round tries the whole backlog first, and then one part of it as a
probe. Only when a probe gets through is the service known to work. The rest is then sent in ever smaller parts,
and a part that is refused and cannot be made smaller is the one to set aside.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from ..messages.compose import BRIEF, LONGEST
from ..store.outbox import Row
from ..tracking.kinds import traits
from .outcomes import Outcome

# By run, by kind, and one by one. The alerts of a batch read alike, so they would fare alike.
WAYS_TO_SPLIT: tuple[Callable[[Row], object], ...] = (
    lambda row: row.event.path,
    lambda row: row.event.event,
    lambda row: _run_and_kind(row) if traits(row.event.event).batched else row.seq,
)


class Part(NamedTuple):
    rows: list[Row]
    room: int = LONGEST


class Sifter:
    """Its search takes moments, and is not stored: another process would begin it anew."""

    def __init__(self) -> None:
        self._parts: list[Part] = []  # What is to be tried next, in this order.
        self._service_works = False

    @property
    def busy(self) -> bool:
        return bool(self._parts)

    def next_part(self, due: list[Row]) -> Part | None:
        """The next part of a search, or else all that is in line, or else some of what was set aside."""
        seqs = {row.seq for row in due}
        while self._parts:
            if rows := [row for row in self._parts[0].rows if row.seq in seqs]:
                self._parts[0] = self._parts[0]._replace(rows=rows)
                return self._parts[0]
            self._parts = self._parts[1:] if self._service_works else []
        if rows := in_line(due):
            return Part(rows)
        if due:  # In brief, since it may be their length or a detail that the service objects to.
            alike = [row for row in due if _run_and_kind(row) == _run_and_kind(due[0])]
            self._parts, self._service_works = [Part(alike, BRIEF)], True
        return self._parts[0] if self._parts else None

    def sent(self) -> None:
        self._service_works = True

    def failed(self, rows: list[Row], outcome: Outcome, suspect: bool) -> None:
        """End any search, and plan a probe if the message is suspect. Its oldest part is the last to be tried."""
        ways = [[Part(group) for group in reversed(groups)] for groups in _splits(rows)]
        if outcome.verdict == "refused":  # A service may take less text than Apprise knows.
            ways.append([Part(rows, BRIEF)])
        self._parts, self._service_works = [], False
        if suspect and rows and ways:
            part, way = divmod(min(row.attempts for row in rows), len(ways))
            self._parts = [ways[way][part % len(ways[way])], Part(rows)]

    def refused(self) -> list[Row]:
        """The search's part was refused. Gives the rows that are at fault, if those are now known."""
        rows, room = self._parts.pop(0)
        if not self._service_works:
            self._parts = []
        elif splits := _splits(rows):
            groups, half = splits[0], len(splits[0]) // 2
            self._parts[:0] = [Part(sorted(chain(*some)), room) for some in (groups[:half], groups[half:])]
        elif room != BRIEF:
            self._parts.insert(0, Part(rows, BRIEF))
        else:
            return rows
        return []


def in_line(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.held != "set_aside"]


def _run_and_kind(row: Row) -> tuple[str, str]:
    return row.event.path, row.event.event


def _splits(rows: list[Row]) -> list[list[list[Row]]]:
    """The groups of each way that gives more than one."""
    splits = []
    for key in WAYS_TO_SPLIT:
        groups = defaultdict(list)
        for row in rows:
            groups[key(row)].append(row)
        splits.append(list(groups.values()))
    return [groups for groups in splits if len(groups) > 1]
