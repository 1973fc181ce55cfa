import socket
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from ..errors import ConfigError, MonitorError
from . import options

if TYPE_CHECKING:
    from ..config import Destination

SEND_TIMEOUT = 20.0


@click.command(short_help="Show what the config says, and send a test alert.")
@options.paths
@click.option("--send", is_flag=True, help="Send a test alert to each destination.")
@options.notify
@options.config
@options.state_dir
@options.verbose
def check(
    paths: tuple[str, ...], send: bool, notify: tuple[str, ...], config: str | None, state_dir: str | None
) -> None:
    """Validate the config, and show what would be watched and who is told of what.

    It also lists the newest run's tags, which [[metric]] and [[bound]] can name. For another run, give it as PATH.

    \b
    Examples:
      mlagents-monitor check --send
      mlagents-monitor check results/worm-3
      mlagents-monitor check --send --notify ntfy://a-topic-of-your-own
    """
    from ..alerts.transport import Transport
    from ..config import destinations, heartbeat_url, load
    from ..service.status import mute_lines, unsent_in
    from ..text.console import Console
    from ..text.numbers import counted
    from .config_lines import in_force

    settings = load(config, paths, state_dir)
    targets, heartbeat = destinations(settings, notify), heartbeat_url(settings)
    settings.refuse_writing_under_runs()
    Transport().validate(targets)
    Console()
    for label, text in in_force(settings, targets, heartbeat):
        _show(label, text)
    for line in mute_lines(settings.state_dir, time.time(), settings.config_id):
        _show("muted", line)
    with suppress(MonitorError):  # `status` tells of a state that cannot be read.
        for name, count in unsent_in(settings.state_dir, settings.config_id).items():
            if name not in {target.name for target in targets}:
                _show("waiting", f"{counted(count, 'alert')} for {name}, but no destination has this name now")
    if send:
        send_sample(targets)


def send_sample(targets: "list[Destination]") -> None:
    from concurrent.futures import ThreadPoolExecutor

    from ..alerts.transport import Transport
    from ..text.messages import sample

    if not targets:
        raise ConfigError("there is no destination to try. Give --notify URL, or run `mlagents-monitor init`")
    message = sample(socket.gethostname())
    with ThreadPoolExecutor(len(targets)) as pool:
        reasons = list(pool.map(lambda target: Transport(SEND_TIMEOUT).send(target, message), targets))
    for target, reason in zip(targets, reasons, strict=True):
        _show("FAILED" if reason else "sent", f"{target.name}: {reason}" if reason else target.name)
    if any(reasons):
        raise MonitorError(
            "the test alert did not reach every destination. If the service is down, try again later. "
            "Otherwise correct the URL: `mlagents-monitor init -h` shows how to get one"
        )


def _show(label: str, text: str) -> None:
    from ..text.numbers import plain

    click.echo(f"{label:<12}{plain(text)}")
