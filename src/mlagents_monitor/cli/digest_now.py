"""What `status --send` does: a digest of the runs as they stand, with no need for a running monitor."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import click
from msgspec import structs

from ..alerts.transport import Transport
from ..config import Destination, Settings, destinations
from ..errors import ConfigError, MonitorError
from ..monitor.daemon import fields_for
from ..monitor.digests import digest_message
from ..reports.summary import DAY, RunSummary
from ..text.digests import RunInDigest
from ..tracking.events import Event, Picture

MOST_OLD_RUNS = 5


def send_digest(settings: Settings, notify: Sequence[str], runs: list[RunSummary], now: float) -> None:
    """Send a digest of the runs now.

    `runs` have their curves, and the most recent come first. It was asked for, so no mute or quiet holds it.
    """
    if not (targets := destinations(settings, notify)):
        raise ConfigError("there is no destination to send to. Give --notify URL, or run `mlagents-monitor init`")
    Transport().validate(targets)

    def send(target: Destination) -> tuple[bool, str]:
        own = [run for run in runs if target.hears_of(run.name)]
        if not own:
            return True, f"No digest for {target.name}: there is no run that it hears of."
        recent = [run for run in own if run.is_active(now) or now - run.last_activity < DAY]
        shown = [RunInDigest(_with_curves(run), {}) for run in recent or own[:MOST_OLD_RUNS]]
        _, outcome = Transport().fit(target, lambda room: digest_message(shown, None, now, room, fields_for(target)))
        if outcome.reason:
            return False, f"The digest did not reach {target.name}: {outcome.reason}."
        return True, f"Sent a digest to {target.name}."

    with ThreadPoolExecutor(len(targets)) as pool:
        results = list(pool.map(send, targets))
    for _, text in results:
        click.echo(text, err=True)
    if not all(fine for fine, _ in results):
        raise MonitorError("the digest did not reach every destination")


def _with_curves(run: RunSummary) -> Event:
    standings = [
        structs.replace(behavior.standing, picture=Picture(behavior.curve, behavior.checkpoints, [], None))
        if behavior.curve and len(behavior.curve.steps) > 1
        else behavior.standing
        for behavior in run.behaviors
    ]
    return structs.replace(run.found, event="digest", behaviors=standings)
