"""Sends one message through a child process, and says how that went."""

import subprocess
from typing import Any, Literal

import msgspec
from msgspec import Struct

from ..config import Destination
from ..errors import ConfigError, MonitorError
from ..sender_process import CHILD_FAILED, answer_of, start_child
from ..text.messages import LONGEST, Message, Writer

Verdict = Literal["sent", "too_long", "refused", "doubtful", "down", "unanswered", "partly_sent"]

SEND_TIMEOUT = 45.0


class Outcome(Struct, frozen=True):
    """
    sent         The service took the text.
    too_long     It was not tried, since this service takes less. `room` says how much.
    refused      The service is there, and objects to this message.
    doubtful     The fault may lie with the message or with the service.
    down         The service would have taken no message.
    unanswered   It may have arrived, but the service did not say so in time.
    partly_sent  The URL names several recipients, and only some got it.
    """

    verdict: Verdict
    reason: str | None = None  # For people. It is one of our own phrases, since Apprise's hold tokens.
    retry_after: float = 0.0  # The seconds for which the service asked to be left alone.
    room: int = 0
    chart_fault: str | None = None  # Why the chart could not be drawn, so that the text went alone.


SENT = Outcome("sent")


class Transport:
    """Sends each message through a child process, which is given a limited time."""

    def __init__(self, timeout: float = SEND_TIMEOUT) -> None:
        self._timeout = timeout
        self._child: subprocess.Popen[bytes] | None = None

    def send(self, destination: Destination, message: Message) -> str | None:
        """Send one message. Gives why it failed, or None."""
        return self.attempt(destination, message).reason

    def fit(self, destination: Destination, write: Writer, room: int = LONGEST) -> tuple[Message, Outcome]:
        """Send what `write` gives. Only Apprise knows the service's limit, so it may have to be written twice."""
        message = msgspec.structs.replace(write(room), can_shrink=True)
        outcome = self.attempt(destination, message)
        if outcome.verdict == "too_long":
            message = write(outcome.room)
            outcome = self.attempt(destination, message)
        return message, outcome

    def attempt(self, destination: Destination, message: Message) -> Outcome:
        shown = message if destination.chart else msgspec.structs.replace(message, chart=None, panels=[])
        try:
            return msgspec.convert(self._ask(url=destination.url, message=msgspec.to_builtins(shown)), Outcome)
        except CHILD_FAILED as error:
            timed_out = isinstance(error, subprocess.TimeoutExpired)
            return Outcome("unanswered" if timed_out else "doubtful", self._why(error))

    def validate(self, destinations: list[Destination]) -> None:
        try:
            problems = self._ask(urls=[destination.url for destination in destinations]) if destinations else []
        except CHILD_FAILED as error:
            # This says nothing against the config, so a supervisor should start the monitor again.
            raise MonitorError(f"the destinations could not be checked: {self._why(error)}. Try again") from None
        for destination, problem in zip(destinations, problems, strict=True):
            if problem:
                raise ConfigError(f"{destination.key} ({destination.name}): {problem}. See `mlagents-monitor init -h`")

    def abort(self) -> None:
        if child := self._child:
            child.kill()

    def _ask(self, **request: object) -> Any:
        with start_child() as self._child:
            return answer_of(self._child, request, self._timeout)

    def _why(self, error: Exception) -> str:
        if isinstance(error, subprocess.TimeoutExpired):
            return f"no answer within {self._timeout:g} s"
        if isinstance(error, OSError):
            return f"the sending process could not start: {error.strerror}"
        return "the sending process was stopped, or crashed"
