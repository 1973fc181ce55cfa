"""Decides when a failed send is tried again, and finds the one alert that a service keeps refusing.

An outage can look just like a refusal. So each round tries the whole backlog first, and then one part of it as a
probe. Only when a probe gets through is the service known to work. The rest is then sent in ever smaller parts,
and a part that is refused and cannot be made smaller is the one to set aside.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from ..config import Destination
from ..store import Notes
from ..store.journal import OutboxRow
from ..text.messages import BRIEF, LONGEST
from ..tracking.kinds import traits
from .transport import Outcome

FIRST_RETRY = 2.0
LONGEST_RETRY = 300.0
LONGEST_PAUSE = 6 * 3600.0
# After how many failures the message is suspected. An error that an outage gives too must last for longer.
SUSPECT_AFTER = {"refused": 3, "doubtful": 5}


def backoff(failures: int, longest: float = LONGEST_RETRY) -> float:
    """Give the seconds to wait after so many failures in a row. They double up to `longest`."""
    return min(longest, FIRST_RETRY * 2.0 ** min(failures - 1, 16))


class Failures(Struct):
    """Failed tries in a row. These fields are stored."""

    count: int
    last: Outcome
    time: float


class Retries:
    """Counts a destination's failed sends, and says when to try again.

    Alerts, digests and reminders are each a topic with failures of its own, so that none holds up another.
    """

    def __init__(self, destination: Destination, notes: Notes) -> None:
        self._notes, self._url = notes, destination.url_digest[:6]
        self.failures = notes.load("failures", dict[str, Failures]) or {}
        self.failing_since = notes.load("failing_since", float) or 0.0  # With no success since. Otherwise 0.
        url, since, until = notes.load("retry_after", tuple[str, float, float]) or ("", 0.0, 0.0)
        # From when to when the service wants to be left alone. Another service under the same name asked for nothing.
        self._retry_after = (since, until) if url == self._url else (0.0, 0.0)
        self._tried: set[str] = set()  # A start tries at once, since its owner may just have mended something.

    def seconds_left(self, topic: str, now: float, news: bool = False) -> float:
        """Give the seconds until a topic may be tried again.

        `news` says that there is an alert which has had no try yet.
        """
        since, until = self._retry_after
        if since <= now < until:
            return until - now
        failures = self.failures.get(topic)
        if not failures or topic not in self._tried or now < failures.time or (news and self.is_suspect(topic)):
            return 0.0
        # A message that got no answer may have arrived, so with nothing to add it is repeated ever more rarely.
        longest = LONGEST_PAUSE if failures.last.verdict == "unanswered" and not news else LONGEST_RETRY
        return max(0.0, failures.time + backoff(failures.count, longest) - now)

    def count(self, topic: str) -> int:
        return self.failures[topic].count if topic in self.failures else 0

    def is_suspect(self, topic: str) -> bool:
        """Whether the fault may lie with the message, and not with the service."""
        failures = self.failures.get(topic)
        return failures is not None and failures.count >= SUSPECT_AFTER.get(failures.last.verdict, failures.count + 1)

    @property
    def problem(self) -> str | None:
        """Why the destination is failing, if it is."""
        failures = sorted(self.failures.values(), key=lambda failure: failure.time)
        return failures[-1].last.reason if failures and self.failing_since else None

    def ask_to_wait(self, seconds: float, now: float) -> None:
        self._retry_after = (now, now + min(LONGEST_PAUSE, seconds))

    def note(self, topic: str, outcome: Outcome, now: float) -> None:
        if outcome.verdict == "sent":
            self.failures.pop(topic, None)
            self.failing_since = 0.0
        else:
            self._tried.add(topic)
            self.failures[topic] = Failures(self.count(topic) + 1, outcome, now)
            self.failing_since = min(self.failing_since or now, now)

    def forget(self, topic: str) -> None:
        """Forget the failures of a topic of which nothing waits any more.

        A destination is failing only while something does.
        """
        if self.failures.pop(topic, None):
            self.failing_since = self.failing_since if self.failures else 0.0
            self.save()

    def save(self) -> None:
        self._notes.save("failures", self.failures)
        self._notes.save("failing_since", self.failing_since)
        self._notes.save("retry_after", (self._url, *self._retry_after))


# By run, by kind, and one by one. The alerts of a batch read alike, so they would fare alike.
WAYS_TO_SPLIT: tuple[Callable[[OutboxRow], object], ...] = (
    lambda row: row.event.path,
    lambda row: row.event.event,
    lambda row: _run_and_kind(row) if traits(row.event.event).batched else row.seq,
)


class Part(NamedTuple):
    """The rows to try in one message, and the room that it may take."""

    rows: list[OutboxRow]
    room: int = LONGEST


class RefusalFinder:
    """Finds the alert that a service refuses, by sending ever smaller parts of the message.

    Its search takes moments, and is not stored: another process would begin it anew.
    """

    def __init__(self) -> None:
        self._parts: list[Part] = []  # What is to be tried next, in this order.
        self._service_works = False

    @property
    def busy(self) -> bool:
        return bool(self._parts)

    def next_part(self, due: list[OutboxRow]) -> Part | None:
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

    def failed(self, rows: list[OutboxRow], outcome: Outcome, suspect: bool) -> None:
        """End any search, and plan a probe if the message is suspect. Its oldest part is the last to be tried."""
        ways = [[Part(group) for group in reversed(groups)] for groups in _splits(rows)]
        if outcome.verdict == "refused":  # A service may take less text than Apprise knows.
            ways.append([Part(rows, BRIEF)])
        self._parts, self._service_works = [], False
        if suspect and rows and ways:
            part, way = divmod(min(row.attempts for row in rows), len(ways))
            self._parts = [ways[way][part % len(ways[way])], Part(rows)]

    def refused(self) -> list[OutboxRow]:
        """Note that the search's part was refused. Gives the rows that are at fault, if those are now known."""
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


def in_line(rows: list[OutboxRow]) -> list[OutboxRow]:
    """Give the rows that are not set aside."""
    return [row for row in rows if row.held != "set_aside"]


def _run_and_kind(row: OutboxRow) -> tuple[str, str]:
    return row.event.path, row.event.event


def _splits(rows: list[OutboxRow]) -> list[list[list[OutboxRow]]]:
    """The groups of each way that gives more than one."""
    splits = []
    for key in WAYS_TO_SPLIT:
        groups = defaultdict(list)
        for row in rows:
            groups[key(row)].append(row)
        splits.append(list(groups.values()))
    return [groups for groups in splits if len(groups) > 1]
