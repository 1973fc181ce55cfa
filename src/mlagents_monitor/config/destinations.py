"""Makes the destinations of alerts from the config's tables, from Apprise's own files and from --notify."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import time
from pathlib import Path

from msgspec import Struct, structs

from ..errors import URL, ConfigError, MonitorError
from ..sender_process import CHILD_FAILED, answer_of, start_child
from ..tracking.kinds import ALERTS
from ..tracking.state import ENDED
from . import values
from .schema import DestinationTable, Secret, as_list, read_text
from .settings import Settings
from .values import NotSetError, QuietHours, interval, quiet_hours, time_or_interval

TIMEOUT = 45.0

# As Apprise does, this parts a string only where a separator is followed by a scheme.
BETWEEN_URLS = re.compile(r"(?<![\s,;])[\s,;]+(?=[a-z0-9]{1,32}://)", re.IGNORECASE)


def urls_in(file: Path, tags: list[str], key: str) -> dict[str, str]:
    """Read the URLs of an Apprise config file, or those with one of the tags.

    Each as written, and as Apprise spells it.
    """
    read_text(file, key)  # Apprise takes a file that it cannot read for an empty one.
    try:
        with start_child() as child:
            answer = answer_of(child, {"config": str(file), "tags": tags}, TIMEOUT)
    except CHILD_FAILED as error:
        raise MonitorError(f"{key}: the process that reads {file} failed. Try again") from error
    if answer["problem"]:
        raise ConfigError(f"{key}: {file}: {answer['problem']}")
    return dict(answer["urls"])


class Destination(Struct, frozen=True):
    name: str
    url: str
    key: str = "--notify"  # Where it was given.
    events: tuple[str, ...] = ALERTS
    runs: tuple[str, ...] = ("*",)
    chart: bool = True
    quiet: QuietHours | None = None
    digest: time | float | None = None  # A time of day, or the seconds between two.
    remind: float | None = None
    former_name: str | None = None  # Release 0.2.0 named a URL from an Apprise config file by Apprise's spelling.

    def __repr__(self) -> str:
        return f"Destination({self.name})"

    @property
    def url_digest(self) -> str:
        """Tells URLs apart where none may be stored."""
        return hashlib.sha256(ascii(self.url).encode()).hexdigest()[:12]

    def wants(self, kind: str, run: str) -> bool:
        return kind in self.events and (not run or self.hears_of(run))

    def hears_of(self, run: str) -> bool:
        return values.matches(run, self.runs)


def destinations(settings: Settings | None, notify: Sequence[str] = ()) -> list[Destination]:
    """Make the destinations of --notify, or else of the config.

    Each has one URL, so one that fails repeats no other.
    """
    if notify or not settings:
        return [Destination(_name_of(url), url) for url in _apart(*notify)]
    return _configured(settings)


def checked_for_a_service(settings: Settings) -> list[Destination]:
    """Check the destinations for a service.

    Raises what `watch` would, except for a variable that is not set: a service has its own environment.
    """
    with suppress(NotSetError):
        heartbeat_url(settings)
    return _configured(settings, NotSetError)


def _configured(settings: Settings, *passed_over: type[ConfigError]) -> list[Destination]:
    found: dict[str, Destination] = {}
    for number, table in enumerate(settings.written.destination):
        with suppress(*passed_over):
            for one in _of_table(table, f"destination[{number}]", settings.file):
                if one.name in found:
                    raise ConfigError(f"{one.key}: '{one.name}' is there twice. Give each a name of its own")
                found[one.name] = one
    return list(found.values())


def heartbeat_url(settings: Settings) -> str | None:
    table = settings.written.heartbeat
    if (table.url, table.url_env, table.url_file) == (None, None, None):
        return None
    url, key = _secret(table, "heartbeat", settings.file)
    if not re.fullmatch(r"https?://[!-~]+", url):
        raise ConfigError(f"{key}: the heartbeat needs a plain http or https URL")
    return url


def _listed(names: Sequence[str], key: str, usual: tuple[str, ...]) -> tuple[str, ...]:
    """A sweep's runs have no endings of their own, so whoever lists one gets the sweep's, unless they leave it out."""
    kinds = values.alerts(names, key, usual)
    if set(ENDED).isdisjoint(kinds) or "sweep_ended" not in values.alerts([*names, "sweep_ended"], key):
        return kinds
    return tuple(dict.fromkeys([*kinds, "sweep_ended"]))


def _of_table(table: DestinationTable, where: str, file: Path | None) -> list[Destination]:
    if table.name and URL.search(table.name):
        raise ConfigError(f"{where}.name: a name is shown in logs, so it must not be a URL")
    # A digest tells how the runs are getting on, which is all that a checkpoint says.
    usual = ALERTS if table.digest is None else tuple(kind for kind in ALERTS if kind != "checkpoint")
    shared = Destination(
        name="",
        url="",
        events=usual if table.events is None else _listed(as_list(table.events), f"{where}.events", usual),
        runs=table.runs,
        chart=table.chart,
        quiet=None if table.quiet is None else quiet_hours(table.quiet, f"{where}.quiet"),
        digest=None if table.digest is None else time_or_interval(table.digest, f"{where}.digest"),
        remind=None if table.remind is None else interval(table.remind, f"{where}.remind"),
    )
    urls, key = _urls(table, where, file)  # Last, so that a variable that is not set hides no other mistake.
    shared = structs.replace(shared, key=key)
    if table.name and len(urls) == 1:
        return [structs.replace(shared, name=table.name, url=next(iter(urls)))]
    prefix = f"{table.name}/" if table.name else ""
    return [
        structs.replace(shared, name=prefix + _name_of(url), url=url, former_name=prefix + _name_of(spelled))
        if spelled != url
        else structs.replace(shared, name=prefix + _name_of(url), url=url)
        for url, spelled in urls.items()
    ]


def _urls(table: DestinationTable, where: str, file: Path | None) -> tuple[dict[str, str], str]:
    """Each URL with the spelling that it was once named by, and the key that gave them."""
    if table.apprise_config is None:
        if table.apprise_tags:
            raise ConfigError(f"{where}.apprise_tags: they choose from an apprise_config, and there is none")
        text, key = _secret(table, where, file)
        return {url: url for url in _apart(text)}, key

    key = f"{where}.apprise_config"
    if (table.url, table.url_env, table.url_file) != (None, None, None):
        raise ConfigError(f"{key}: give it in place of url, url_env or url_file, not beside one")
    path = values.path(table.apprise_config, key, file.parent if file else Path.cwd())
    return urls_in(path, as_list(table.apprise_tags), key), key


def _apart(*texts: str) -> list[str]:
    return list(dict.fromkeys(url for text in texts for url in BETWEEN_URLS.split(text.strip())))


def _secret(table: Secret, where: str, file: Path | None) -> tuple[str, str]:
    """The URL, and the key that gave it."""
    given = [name for name in Secret.__struct_fields__ if getattr(table, name) is not None]
    if len(given) != 1:
        raise ConfigError(f"{where}: give exactly one of url, url_env and url_file")
    key, url = f"{where}.{given[0]}", table.url or ""
    if table.url_env is not None:
        if not re.fullmatch(r"\w+", table.url_env):
            raise ConfigError(f"{key}: give the name of an environment variable, with no $ or %")
        if table.url_env not in os.environ:
            raise NotSetError(f"{key}: the environment variable {table.url_env} is not set")
        url = os.environ[table.url_env]
    elif table.url_file is not None:
        url = read_text(values.path(table.url_file, key, file.parent if file else Path.cwd()), key)
    if len(url.strip().splitlines()) != 1:
        raise ConfigError(f"{key}: it must hold one URL, on one line")
    return url.strip(), key


def _name_of(url: str) -> str:
    scheme = URL.match(url)
    return f"{scheme[1].lower() if scheme else 'url'}-{hashlib.sha256(ascii(url).encode()).hexdigest()[:6]}"
