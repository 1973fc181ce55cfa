import sys
import time
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import MonitorError
from ..tracking.kinds import ALERTS
from . import options

if TYPE_CHECKING:
    from ..store import Delivery, Entry
    from ..text.console import Console

ON_A_SCREEN = 40
FOLLOW_EVERY = 0.25
MOST_WATCHED = 200


@click.command()
@options.paths
@click.option("-f", "--follow", is_flag=True, help="Go on showing events as the running monitor notes them.")
@click.option("-n", "--lines", type=click.IntRange(0), help="How many of the last: 40 on a terminal, else all.")
@click.option("--run", "runs", multiple=True, metavar="PATTERN", help="Only these runs, such as 'worm-*'.")
@click.option("--event", "kinds", multiple=True, metavar="EVENT", help=f"Only this one of: {', '.join(ALERTS)}.")
@options.as_json
@options.config
@options.state_dir
@options.verbose
def log(
    paths: tuple[str, ...],
    follow: bool,
    lines: int | None,
    runs: tuple[str, ...],
    kinds: tuple[str, ...],
    as_json: bool,
    config: str | None,
    state_dir: str | None,
) -> None:
    """Show the journal of events, with how each alert's delivery went.

    It has every monitor's events. A PATH or --config chooses among them.

    \b
    Examples:
      mlagents-monitor log -f
      mlagents-monitor log results --run 'worm-*' --event regression -n 5
    """
    from ..config import values
    from ..results.discovery import locate
    from ..store import Database, Journal, has_database
    from ..text.console import Console
    from .runs import settings_at_hand

    settings, kinds = settings_at_hand(config, paths, state_dir), values.alerts(kinds, "--event")
    console = Console(as_json, dated=True)
    if not has_database(settings.state_dir):
        problem = f"there is no journal in {settings.state_dir}. If `watch` had a --state-dir, give the same"
        if not follow:
            raise MonitorError(problem)
        click.echo(f"Waiting: {problem}", err=True)
    while not has_database(settings.state_dir):
        time.sleep(FOLLOW_EVERY)

    folders = [locate(path).path for path in settings.paths] if paths else []

    def wanted(entry: "Entry") -> bool:
        event = entry.event
        # A trouble of the monitor itself, such as a broken config, concerns every PATH.
        inside = not (folders and event.run) or any(Path(event.path).is_relative_to(folder) for folder in folders)
        return inside and (not kinds or event.event in kinds) and values.matches(event.run, runs or ("*",))

    journal = Journal(Database(settings.state_dir, config=settings.config_asked))
    last = journal.last_seq()
    most = ON_A_SCREEN if lines is None and sys.stdout.isatty() else lines
    entries = list(islice(filter(wanted, journal.backwards(last)), most))[::-1]
    console.fit(f"{entry.event.run}/{s.label}" for entry in entries for s in entry.event.standings)
    if not (entries or follow or lines == 0):
        click.echo("The journal has no such events.", err=True)
    unsent: list[Entry] = []
    while True:
        for entry in entries:
            _show(console, entry)
        if not follow:
            return
        options.runs_until_interrupted()
        unsent = [e for e in unsent + entries if not as_json and not all(d.is_final for d in e.deliveries)][
            -MOST_WATCHED:
        ]
        time.sleep(FOLLOW_EVERY)
        for entry in unsent:
            before, entry.deliveries[:] = list(map(_state, entry.deliveries)), journal.deliveries(entry.seq)
            for news in (text for text in map(_state, entry.deliveries) if text not in before):
                console.remark(entry.event, f"{entry.event.event.replace('_', ' ')}: {news}")
        new = journal.after(last)
        last, entries = new[-1].seq if new else last, list(filter(wanted, new))


def _show(console: "Console", entry: "Entry") -> None:
    from msgspec import structs

    from ..text.event_json import iso

    deliveries = [
        {
            "destination": delivery.destination,
            "state": delivery.state,
            "sent": delivery.sent and iso(delivery.sent),
            "attempts": delivery.attempts,
            "error": delivery.error,
            "held": _reason(delivery),
            "held_until": iso(delivery.held_until) if _reason(delivery) and delivery.held_until else None,
        }
        for delivery in entry.deliveries
    ]
    waits = any(not delivery.sent and delivery.held in (None, "batch") for delivery in entry.deliveries)
    event = entry.event if waits else structs.replace(entry.event, held_until=None)
    note = "; ".join(map(_state, entry.deliveries))
    console.event(event, note and f"[{note}]", deliveries=deliveries)


def _reason(delivery: "Delivery") -> str | None:
    """Why it is being held back now."""
    return delivery.held if not delivery.is_final and (delivery.held_until or 0) > time.time() else None


def _state(delivery: "Delivery") -> str:
    from ..text.numbers import moment

    name, until = delivery.destination, moment(delivery.held_until or 0, time.time())
    match delivery.state, _reason(delivery):
        case "sent", _:
            return f"sent to {name}"
        case _, "muted_alarm":
            return f"muted, not sent to {name} unless it still holds when the mute ends"
        case "muted", _:
            return f"muted, not sent to {name}"
        case "set_aside", _:
            return f"set aside for {name}, will retry: {delivery.error}"
        case _, "quiet":
            return f"waiting for {name}: quiet hours until {until}"
        case _, "stopping":
            return f"waiting for {name}: the run is being stopped, and this goes with its ending"
        case _, "repeating":
            return f"waiting for {name}: it keeps repeating, and is summed up by {until}"
        case _, "daily_limit":
            return f"waiting for {name}: it has had many routine messages, and gets the next at {until}"
        case _, "mute_lasts":
            return f"waiting for {name} until the mute ends"
        case "failed", _:
            return f"failed for {name}, will retry: {delivery.error}"
    return f"waiting for {name}"
