"""When to try again after a send has failed."""

from .outcomes import SENT, Outcome

FIRST_RETRY = 2.0
LONGEST_RETRY = 300.0
LONGEST_PAUSE = 6 * 3600.0


def backoff(failures: int) -> float:
    return min(LONGEST_RETRY, _doubled(failures))


def _doubled(failures: int) -> float:
    return FIRST_RETRY * 2.0 ** min(failures - 1, 16)


class Retries:
    """A row of failures, which a success ends."""

    def __init__(self) -> None:
        self.failures, self.last, self._at = 0, SENT, 0.0
        self._news = False

    def note(self, outcome: Outcome, now: float) -> None:
        self.failures = 0 if outcome.verdict == "sent" else self.failures + 1
        self.last, self._at, self._news = outcome, now, False

    def hurry(self) -> None:
        """There is a new alert, which has had no try yet."""
        self._news = True

    @property
    def message_is_suspect(self) -> bool:
        """An error that an outage gives too must last for longer before the message is suspected."""
        return self.failures >= {"refused": 3, "doubtful": 5}.get(self.last.verdict, self.failures + 1)

    def seconds_left(self, now: float) -> float:
        if not self.failures or now < self._at or (self._news and self.message_is_suspect):
            return 0.0
        # A message that got no answer may have arrived, so with nothing to add it is repeated ever more rarely.
        may_repeat = self.last.verdict == "unanswered" and not self._news
        pause = min(LONGEST_PAUSE, _doubled(self.failures)) if may_repeat else backoff(self.failures)
        return max(0.0, self._at + pause - now)
