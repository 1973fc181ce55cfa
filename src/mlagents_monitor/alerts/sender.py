"""Apprise, run as a child process: a send that hangs can be killed, and its memory is given back.

One JSON request comes on standard input, and one JSON answer goes out. Apprise's log holds tokens, so an answer
has only phrases from this file.
"""

import json
import logging
import os
import re
import signal
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import apprise
import msgspec

from .messages import Message
from .transport import SEND_TIMEOUT

LONGEST_CHAT_MESSAGE = 1990
READ_TEXT_AS_MARKDOWN = ("Discord", "Guilded", "Mattermost")
MARKDOWN = re.compile(r"[\\*_~`|\[\]<>#]")
# What to look for in the log, what to say, and whether the message itself may be at fault.
REASONS = [
    (r"error[=:] ?429", "the service is rate-limiting (HTTP 429)", False),
    (r"error[=:] ?(40[13])", "the service refused the token or password (HTTP {})", True),
    (r"error[=:] ?(404|410)", "the service knows no such webhook, topic or chat (HTTP {})", True),
    (r"error[=:] ?(50[234])", "the service is down (HTTP {})", False),
    (r"error[=:] ?([45]\d\d)", "the service refused the message (HTTP {})", True),
    (r"CERTIFICATE_VERIFY_FAILED", "the server's certificate is not trusted", False),
    (r"SSLError|\[SSL|STARTTLS", "TLS failed: check the port, and whether the scheme should end in s", False),
    (r"NameResolution|not known|getaddrinfo|name resolution", "the host name was not found", False),
    (
        r"actively refused|Connection refused|WinError 10061",
        "the connection was refused: check the host and port",
        False,
    ),
    (r"timed out|Timeout", "the server did not answer in time", False),
    (r"\(53[045],|AUTH extension", "the mail server refused the user name or password", False),
    (r"\((55\d),", "the mail server refused the message or an address (SMTP {})", True),
    (r"onnection|unreachable", "the server could not be reached", True),
]


class _Log(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING or "Exception" in str(record.msg)[:40]:
            self.lines.append(record.getMessage())


def problem_with(url: str) -> str | None:
    if "://" not in url:
        return "it is not a URL: it needs a scheme, such as ntfy:// or discord://"
    if service := _service(url):
        return None if getattr(service, "topics", True) or service.service_name != "ntfy" else "it names no ntfy topic"
    if url.lower().startswith("http"):
        return "Apprise knows no service at this web address. Begin it with ntfy:// for ntfy, or json:// for a webhook"
    return "Apprise rejects this URL: its scheme is unknown, or a part is missing or malformed"


def send(url: str, message: Message) -> str | None:
    """Why it failed, or None."""
    if message.chart and message.chart.picture:
        try:
            from .chart import draw_chart

            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                draw_chart(message.chart, message.chart.picture, Path(folder, "chart.png"))
                reason, try_without = _notify(url, message, os.path.join(folder, "chart.png"))
            if not try_without:
                return reason
        except Exception:  # Whatever is wrong with the picture, the text must go.
            pass
    return _notify(url, message, None)[0]


def _service(url: str) -> Any:
    try:
        return apprise.Apprise.instantiate(url)
    except Exception:  # Its parsers raise on some malformed URLs, with the URL in the text.
        return None


def _notify(url: str, message: Message, attachment: str | None) -> tuple[str | None, bool]:
    if not (service := _service(url)):
        return problem_with(url), False
    service.optional = False  # ?optional=yes would turn a failure into a success.
    if service.service_name == "ntfy" and message.severity in ("warning", "failure") and "priority=" not in url:
        service.priority = "high"  # ntfy takes no message type.
    # A zero-width space keeps a name such as @everyone from calling anyone.
    title, body = (text.replace("@", "@\u200b") for text in (message.title, message.body))
    if str(service.service_name) in READ_TEXT_AS_MARKDOWN:
        title = MARKDOWN.sub(r"\\\g<0>", title)
        body = body if "format=markdown" in url else MARKDOWN.sub(r"\\\g<0>", body)
        body = body[: LONGEST_CHAT_MESSAGE - len(title)]
    attachment = attachment if service.attachment_support else None
    logger, log = logging.getLogger("apprise"), _Log()
    logger.setLevel(logging.DEBUG)
    logger.addHandler(log)
    try:
        kind, text = apprise.NotifyType(message.severity), apprise.NotifyFormat.TEXT
        if apprise.Apprise(service).notify(body, title, kind, body_format=text, attach=attachment):
            return None, False
    finally:
        logger.removeHandler(log)
    for pattern, reason, try_without in REASONS:
        if found := re.search(pattern, "\n".join(log.lines)):
            return reason.format(*found.groups()), try_without and bool(attachment)
    return "the service did not accept the message", bool(attachment)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the whole group; the monitor decides.
    orphaned = threading.Timer(SEND_TIMEOUT + 5, os._exit, [1])
    orphaned.daemon = True
    orphaned.start()
    request = json.load(sys.stdin)
    if "message" in request:
        answers = [send(url, msgspec.convert(request["message"], Message)) for url in request["urls"]]
    else:
        answers = [problem_with(url) for url in request["urls"]]
    print("\n" + json.dumps(answers), flush=True)
    os._exit(0)  # Apprise may have left a thread behind.


if __name__ == "__main__":
    main()
