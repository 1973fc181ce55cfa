"""What differs between services: how a text must be written for each, and what its refusals mean."""

import logging
import math
import re
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timezone
from email.utils import parsedate_to_datetime
from http.client import HTTPConnection, HTTPResponse
from typing import NamedTuple

from ..text.numbers import clipped
from .transport import Outcome, Verdict

# Services by Apprise's names for them. In these, a word that begins with @ calls a person or a whole channel.
HAVE_MENTIONS = (
    *("Discord", "Guilded", "Fluxer", "Stoat", "Kook", "Slack", "Mattermost", "Rocket.Chat", "Matrix", "Zulip"),
    *("Telegram", "Bale", "Nextcloud Talk", "Synology Chat", "Flock", "Ryver", "Twist", "Zoho Cliq", "DingTalk"),
    *("WeCom Bot", "Mastodon", "Misskey", "Twitter", "GitHub", "HumHub", "VK (Vkontakte)"),
)
READ_TEXT_AS_MARKDOWN = ("Discord", "Guilded", "Mattermost")
MARKDOWN = re.compile(r"[\\*_~`|\[\]<>#]")
NTFY_BYTES = 4000  # Its server turns a message of 4,096 bytes into a file, which Apprise's limit does not allow for.
JOINT = 4  # What Apprise puts between a title and a body that go in one field.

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


class Dialect(NamedTuple):
    """How a text must be written for one service: its limits and its escapes."""

    name: str
    longest_title: int  # Zero if the service has no titles: Apprise then puts it at the top of the body.
    longest_body: int
    title_counts: bool  # Toward the length of the body.
    apprise_escapes: Callable[[str], str] | None  # Set if Apprise turns text into Markdown for this service.

    def room_for(self, title: str, body: str) -> int | None:
        """About how many characters of a message like this one would fit. None if it fits as it is."""
        title = self._short_title(title)
        fitting = self._fitting(title, body)
        return None if fitting == len(body) else max(1, int((len(title) + fitting) * 0.97))

    def written(self, title: str, body: str) -> tuple[str, str]:
        """Give the title and the body as Apprise is to get them. What does not fit is cut from the end."""
        title = self._short_title(title)
        fitting = self._fitting(title, body)
        return self._escaped(title, body if fitting == len(body) else f"{body[: max(0, fitting - 3)]}...")

    def takes_picture_with(self, text: str) -> bool:
        """Say whether a picture can go with this text.

        Beside a picture, ntfy reads the \n of C:\new as a line break, and has no way to escape it.
        """
        return not (self.name == "ntfy" and "\\n" in text)

    def _short_title(self, title: str) -> str:
        longest = self.longest_title if self.longest_title > 0 else len(title)
        return clipped(title, max(3, min(longest, self.longest_body // 2 if self.title_counts else longest)))

    def _fitting(self, title: str, body: str) -> int:
        """How many of the body's characters fit."""
        limit = min(self.longest_body, NTFY_BYTES) if self.name == "ntfy" else self.longest_body
        return bisect_right(range(1, len(body) + 1), limit, key=lambda count: self._size(title, body[:count]))

    def _size(self, title: str, body: str) -> int:
        text = "".join(self._escaped(title if self.title_counts else "", body))
        text = self.apprise_escapes(text) if self.apprise_escapes else text
        size = len(text.encode(errors="replace") if self.name == "ntfy" else text)
        return size + JOINT if self.title_counts else size

    def _escaped(self, title: str, body: str) -> tuple[str, str]:
        if self.name in HAVE_MENTIONS:  # A zero-width space keeps a name such as @everyone from calling anyone.
            title, body = (text.replace("@", "@\u200b") for text in (title, body))
        if self.name in READ_TEXT_AS_MARKDOWN:
            # What Apprise escapes must not be escaped twice. It leaves out a title that has a field of its own.
            if not self.apprise_escapes or self.longest_title > 0:
                title = MARKDOWN.sub(r"\\\g<0>", title)
            if not self.apprise_escapes:
                body = MARKDOWN.sub(r"\\\g<0>", body)
        return title, body


class RefusalLog(logging.Handler):
    """Collects what Apprise logs during a send, and reads from that why it failed."""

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
def listening() -> Iterator[RefusalLog]:
    """Collect Apprise's log, and a service's Retry-After header, while the block runs."""
    refusals, logger, get_response = RefusalLog(), logging.getLogger("apprise"), HTTPConnection.getresponse

    def overheard(connection: HTTPConnection) -> HTTPResponse:
        response = get_response(connection)
        if response.status >= 400:
            refusals.retry_after = seconds_until(response.getheader("Retry-After", ""), time.time())
        if response.status == 429:
            # Some plugins would sleep until the limit is over, and this process would be killed meanwhile.
            refusals.complaints.append("error=429")
            response.close()
            raise ConnectionAbortedError
        return response

    logger.setLevel(logging.DEBUG)
    logger.addHandler(refusals)
    HTTPConnection.getresponse = overheard  # type: ignore[method-assign, assignment]
    try:
        yield refusals
    finally:
        HTTPConnection.getresponse = get_response  # type: ignore[method-assign]
        logger.removeHandler(refusals)


def seconds_until(retry_after: str, now: float) -> float:
    """Read a Retry-After header as seconds from now. The header holds seconds or a date (RFC 9110, 10.2.3)."""
    with suppress(ValueError):
        return max(0.0, seconds) if math.isfinite(seconds := float(retry_after)) else 0.0
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(retry_after)
        return max(0.0, moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() - now)
    return 0.0
