"""Why a send failed. Apprise says only that it did, so the sending process listens to its log and to HTTP."""

import logging
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timezone
from email.utils import parsedate_to_datetime
from http.client import HTTPConnection, HTTPResponse

from .outcomes import Outcome, Verdict

# What to look for in the log, what to say, and where the fault lies. The first that is found counts.
REASONS: list[tuple[str, str, Verdict]] = [
    (r"error[=:] ?429", "the service is rate-limiting (HTTP 429)", "down"),
    (r"error[=:] ?(401)", "the service refused the token or password (HTTP {})", "down"),
    (r"error[=:] ?(403)", "the service refused the token or password (HTTP {})", "doubtful"),
    (r"error[=:] ?(404|410)", "the service knows no such webhook, topic or chat (HTTP {})", "doubtful"),
    (r"error[=:] ?(408|50[234]|52\d)", "the service is down (HTTP {})", "down"),
    (r"error[=:] ?(5\d\d)", "the service refused the message (HTTP {})", "doubtful"),
    (r"error[=:] ?(4\d\d)", "the service refused the message (HTTP {})", "refused"),
    (r"CERTIFICATE_VERIFY_FAILED", "the server's certificate is not trusted", "down"),
    (r"SSLError|\[SSL|STARTTLS", "TLS failed: check the port, and whether the scheme should end in s", "down"),
    (r"NameResolution|not known|getaddrinfo|name resolution", "the host name was not found", "down"),
    (
        r"actively refused|Connection refused|WinError 10061",
        "the connection was refused: check the host and port",
        "down",
    ),
    (r"Read timed out|unexpectedly closed: timed out", "the server did not answer in time", "unanswered"),
    (r"timed out|Timeout", "the server did not answer in time", "down"),
    (r"\(53[045],|AUTH extension", "the mail server refused the user name or password", "down"),
    (r"\((55\d),", "the mail server refused the message or an address (SMTP {})", "refused"),
    (r"\((4\d\d),", "the mail server puts the message off (SMTP {})", "down"),
    (r"unreachable|No route to host", "the server could not be reached", "down"),
    (r"onnection", "the server could not be reached", "doubtful"),
]


class Listener(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.complaints: list[str] = []
        self.successes = 0  # How often Apprise has reported the text as sent. A picture may take a further request.
        self.retry_after = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING or "Exception" in str(record.msg)[:40]:
            self.complaints.append(record.getMessage())
        elif record.levelno == logging.INFO and re.match("Sent (?!.*attachment)", str(record.msg)):
            self.successes += 1

    def failure(self) -> Outcome:
        for pattern, reason, verdict in REASONS:
            if found := re.search(pattern, "\n".join(self.complaints)):
                return Outcome(verdict, reason.format(*found.groups()), self.retry_after)
        return Outcome("doubtful", "the service did not accept the message", self.retry_after)


@contextmanager
def listening() -> Iterator[Listener]:
    listener, logger, get_response = Listener(), logging.getLogger("apprise"), HTTPConnection.getresponse

    def overheard(connection: HTTPConnection) -> HTTPResponse:
        response = get_response(connection)
        if response.status >= 400:
            listener.retry_after = seconds_until(response.getheader("Retry-After", ""), time.time())
        if response.status == 429:
            # Some plugins would sleep until the limit is over, and this process would be killed meanwhile.
            listener.complaints.append("error=429")
            response.close()
            raise ConnectionAbortedError
        return response

    logger.setLevel(logging.DEBUG)
    logger.addHandler(listener)
    HTTPConnection.getresponse = overheard  # type: ignore[method-assign, assignment]
    try:
        yield listener
    finally:
        HTTPConnection.getresponse = get_response  # type: ignore[method-assign]
        logger.removeHandler(listener)


def seconds_until(retry_after: str, now: float) -> float:
    """The header holds seconds or a date (RFC 9110, 10.2.3)."""
    with suppress(ValueError):
        return max(0.0, seconds) if math.isfinite(seconds := float(retry_after)) else 0.0
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(retry_after)
        return max(0.0, moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() - now)
    return 0.0
