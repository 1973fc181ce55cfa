"""The child process that calls Apprise: it sends one message, or says what it makes of a URL or a config file.

A YAML entry may have settings beside its URL. They follow it here on a second line, in the form of a query.

One JSON request comes on standard input, and one JSON answer goes out. Apprise's log holds tokens, so an answer
has only phrases of our own.
"""

import json
import os
import re
import signal
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

import apprise
import msgspec
import yaml
from apprise.config import ConfigBase
from apprise.conversion import convert_between

from ..errors import fault
from ..text.messages import Message
from .services import Dialect, listening
from .transport import SEND_TIMEOUT, SENT, Outcome

URL = re.compile(r"(?i)[a-z0-9]{1,32}://.*")

# Apprise's own 4 s would count a slow service's delivery as failed, and it would be repeated.
ANSWER_TIMEOUT = 30.0
# To Apprise, a ; in a query begins the next key. In a password it is a character, unless a key of Apprise's follows.
PASSWORD = re.compile(r"(?i)(?<=[?&;])pass(?:word)?=(?:(?!;(?:user|to|from|smtp|mode|name|b?cc|port)=)[^&\n])*")
TEXT, MARKDOWN = apprise.NotifyFormat.TEXT, apprise.NotifyFormat.MARKDOWN


def written_urls(file: Path, follow: bool = True) -> Iterator[str]:
    """List the URLs of an Apprise config as they are written.

    Those of the files on this machine that it includes come last, as in Apprise.
    """
    try:
        text = file.expanduser().read_text("utf-8-sig")
    except (OSError, ValueError, RuntimeError):
        return
    document = None
    with suppress(yaml.YAMLError, ValueError):
        document = yaml.safe_load(text)
    if isinstance(document, dict) and document.keys() & {"urls", "include"}:
        yield from (url for entry in _listed(document.get("urls")) for url in _of_entry(entry))
        includes = [name for name in _listed(document.get("include")) if isinstance(name, str)]
    else:
        lines = [line.strip() for line in text.splitlines() if not line.lstrip().startswith(("#", ";"))]
        yield from (found[0] for line in lines if (found := URL.search(line)))
        includes = [line[8:].strip() for line in lines if line.lower().startswith("include ")]
    for name in includes if follow else ():
        yield from written_urls(file.parent / name.removeprefix("file://"), follow=False)


def yaml_entry(url: str) -> dict[str, dict[str, Any]] | None:
    """The entry that a URL with settings stands for."""
    url, _, settings = url.partition("\n")
    return {url: {key: json.loads(value) for key, value in parse_qsl(settings)}} if settings else None


def _of_entry(entry: object) -> Iterator[str]:
    if isinstance(entry, str):
        yield entry
    elif isinstance(entry, dict) and (url := next((key for key in entry if URL.match(str(key))), None)):
        for own in _listed(entry[url]) or [{}]:
            # Settings may stand beside the URL or under it. A tag changes nothing in how it is sent.
            given = entry | (own if isinstance(own, dict) else {})
            settings = {key: json.dumps(given[key], default=str) for key in given if key not in (url, "tag", "tags")}
            yield f"{url}\n{urlencode(settings)}".rstrip()


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def problem_with(url: str) -> str | None:
    """Say why a URL cannot be used, or None if it can."""
    if "://" not in url:
        return "it is not a URL: it needs a scheme, such as ntfy:// or discord://"
    if service := _service(url):
        if service.service_name == "ntfy" and not service.topics:
            return "it names no ntfy topic"
        if service.service_name == "Telegram" and not service.targets:
            # Apprise would send to whoever last wrote to the bot, and to nobody once that is a day ago.
            return "it names no Telegram chat. Write tgram://BOT_TOKEN/CHAT_ID"
        return None
    if url.lower().startswith("http"):
        return "Apprise knows no service at this web address. Begin it with ntfy:// for ntfy, or json:// for a webhook"
    return "Apprise rejects this URL: its scheme is unknown, or a part is missing or malformed"


def send(url: str, message: Message) -> str | None:
    """Send one message to a URL. Gives why it failed, or None."""
    return attempt(url, message).reason


def attempt(url: str, message: Message) -> Outcome:
    """Send one message to a URL, and give the outcome in full."""
    if not (service := _service(url)):
        return Outcome("down", problem_with(url))
    _adjust(service, url, message)
    dialect = _dialect(service)
    if message.can_shrink and (room := dialect.room_for(message.title, message.body)):
        return Outcome("too_long", "the message is too long for the service", room=room)
    title, body = dialect.written(message.title, message.body)
    chart_fault = None
    if message.chart and service.attachment_support and dialect.takes_picture_with(title + body):
        try:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                _draw(message, chart := Path(folder, "chart.png"))
                outcome = _notify(service, title, body, message, str(chart))
            if outcome.verdict not in ("refused", "doubtful"):
                return outcome
        except Exception as error:  # Whatever is wrong with the picture, the text must go.
            chart_fault = fault(error)
    return msgspec.structs.replace(_notify(service, title, body, message, None), chart_fault=chart_fault)


def urls_in(file: str, tags: list[str]) -> tuple[list[tuple[str, str]], str | None]:
    """Each URL of an Apprise config file, as it is written and as Apprise spells it. Or why there are none to use.

    Apprise's spelling loses parts, such as the domain of a mail login, and changes between its releases.
    """
    with listening() as listener:
        config = apprise.AppriseConfig(recursion=1)  # As far as Apprise's own command follows an `include`.
        config.add(file)
        everything: Any = apprise.Apprise(config)
        chosen: list[Any] = list(everything.find(tags or apprise.common.MATCH_ALL_TAG))
    if listener.complaints:
        line = re.search(r"on line (\d+)|entry #(\d+)", "\n".join(listener.complaints))
        where = f"line {line[1]}" if line and line[1] else f"entry {line[2]}" if line else "all of it"
        return [], f"Apprise cannot use {where}. `apprise --dry-run --config FILE` says why"
    written = defaultdict(list)
    for url in written_urls(Path(file)):
        if service := _as_apprise_reads(url):
            written[service.url()].append(url)
    # Two URLs can have one spelling. They then come in the same order here and there.
    as_written = {id(s): written[s.url()].pop(0) for s in everything if written[s.url()]}
    # Apprise spells out every default, and a priority in a URL counts as its owner's choice.
    spelled = [service.url().replace("priority=default&", "") for service in chosen]
    urls = [(as_written.get(id(service), url), url) for service, url in zip(chosen, spelled, strict=True)]
    return urls, None if urls else "it has no URL with one of these tags" if tags else "it has no URL"


def _service(url: str) -> Any:
    return _as_apprise_reads(PASSWORD.sub(lambda found: found[0].replace(";", "%3B"), url))


def _as_apprise_reads(url: str) -> Any:
    try:
        if entry := yaml_entry(url):
            return ConfigBase.config_parse_yaml(json.dumps({"urls": [entry]}, ensure_ascii=False))[0][0]
        return apprise.Apprise.instantiate(url)
    except Exception:  # Its parsers raise on some malformed URLs, with the URL in the text.
        return None


def _adjust(service: Any, url: str, message: Message) -> None:
    service.optional = False  # ?optional=yes would turn a failure into a success.
    if "rto=" not in url:
        service.socket_read_timeout = ANSWER_TIMEOUT
    if service.service_name == "E-Mail" and "cto=" not in url:
        service.socket_connect_timeout = ANSWER_TIMEOUT  # Mail has this one limit for every wait.
    if service.service_name == "ntfy" and message.severity in ("warning", "failure") and "priority=" not in url:
        service.priority = "high"  # ntfy takes no message type.
    if service.service_name == "JSON":
        service.payload_extras["events"] = message.data


def _dialect(service: Any) -> Dialect:
    markdown = service.resolve_format(TEXT) == MARKDOWN
    return Dialect(
        name=str(service.service_name),
        longest_title=service.title_maxlen,
        longest_body=sys.maxsize if service.overflow_mode == apprise.OverflowMode.SPLIT else service.body_maxlen,
        title_counts=service.overflow_amalgamate_title or service.title_maxlen <= 0,
        apprise_escapes=partial(convert_between, TEXT, MARKDOWN) if markdown else None,
    )


def _draw(message: Message, path: Path) -> None:
    from ..text.chart import draw_chart, draw_panels

    assert message.chart and message.chart.picture
    if len(message.panels) > 1:
        draw_panels(message.panels, path)
    else:
        draw_chart(message.chart, message.chart.picture, path)


def _notify(service: Any, title: str, body: str, message: Message, chart: str | None) -> Outcome:
    with listening() as listener:
        kind = apprise.NotifyType(message.severity)
        if apprise.Apprise(service).notify(body, title, kind, body_format=TEXT, attach=chart):
            return SENT
    failure = listener.failure()
    if not listener.successes:
        return failure
    if chart and len(service) == 1:
        return SENT  # Discord and others take the text first, and then the picture in a request of its own.
    return msgspec.structs.replace(failure, verdict="partly_sent")


def main() -> None:
    """Answer the one request that comes as JSON on standard input."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the whole group; the monitor decides.
    orphaned = threading.Timer(SEND_TIMEOUT + 5, os._exit, [1])
    orphaned.daemon = True
    orphaned.start()
    request = json.load(sys.stdin)
    answer: object
    if "message" in request:
        answer = msgspec.to_builtins(attempt(request["url"], msgspec.convert(request["message"], Message)))
    elif "config" in request:
        answer = dict(zip(("urls", "problem"), urls_in(request["config"], request["tags"]), strict=True))
    else:
        answer = [problem_with(url) for url in request["urls"]]
    print("\n" + json.dumps(answer), flush=True)
    os._exit(0)  # Apprise may have left a thread behind.


if __name__ == "__main__":
    main()
