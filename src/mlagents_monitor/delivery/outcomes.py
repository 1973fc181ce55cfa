"""How a try at sending ended."""

from typing import Literal

from msgspec import Struct

Verdict = Literal["sent", "too_long", "refused", "doubtful", "down", "unanswered", "partly_sent"]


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
