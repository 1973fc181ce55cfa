"""Says when a destination is tried again after a send has failed. It is stored, so any process can carry on."""

from msgspec import Struct

from ..config import Destination
from ..store import Notes
from .outcomes import Outcome

FIRST_RETRY = 2.0
LONGEST_RETRY = 300.0
LONGEST_PAUSE = 6 * 3600.0
# After how many failures the message is suspected. An error that an outage gives too must last for longer.
SUSPECT_AFTER = {"refused": 3, "doubtful": 5}


def backoff(failures: int, longest: float = LONGEST_RETRY) -> float:
    return min(longest, FIRST_RETRY * 2.0 ** min(failures - 1, 16))


class Failures(Struct):
    """Failed tries in a row. These fields are stored."""

    count: int
    last: Outcome
    time: float


class Retries:
    """Alerts, digests and reminders are each a topic with failures of its own, so that none holds up another."""

    def __init__(self, destination: Destination, notes: Notes) -> None:
        self._notes, self._url = notes, destination.url_digest[:6]
        self.failures = notes.load("failures", dict[str, Failures]) or {}
        self.failing_since = notes.load("failing_since", float) or 0.0  # With no success since. Otherwise 0.
        url, since, until = notes.load("retry_after", tuple[str, float, float]) or ("", 0.0, 0.0)
        # From when to when the service wants to be left alone. Another service under the same name asked for nothing.
        self._retry_after = (since, until) if url == self._url else (0.0, 0.0)
        self._tried: set[str] = set()  # A start tries at once, since its owner may just have mended something.

    def seconds_left(self, topic: str, now: float, news: bool = False) -> float:
        """`news` says that there is an alert which has had no try yet."""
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
        """Nothing of this topic waits any more. A destination is failing only while something does."""
        if self.failures.pop(topic, None):
            self.failing_since = self.failing_since if self.failures else 0.0
            self.save()

    def save(self) -> None:
        self._notes.save("failures", self.failures)
        self._notes.save("failing_since", self.failing_since)
        self._notes.save("retry_after", (self._url, *self._retry_after))
