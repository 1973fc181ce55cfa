import tempfile
import threading
import time
from pathlib import Path

import click

from ..errors import MonitorError
from . import options

PATIENCE = 20.0
# A plateau is by default at least 40 minutes long, and the demo has seconds.
CONFIG = "state_dir = 'state'\npaths = 'results'\nplateau.patience = '400k'"


@click.command()
@options.notify
@options.as_json
@click.option("--config", metavar="FILE", help="Alert this config's destinations.")
@options.verbose
def demo(notify: tuple[str, ...], as_json: bool, config: str | None) -> None:
    """Watch a simulated run of a few seconds. It needs no Unity, config or account.

    \b
    Examples:
      mlagents-monitor demo
      mlagents-monitor demo --notify ntfy://a-topic-of-your-own
    """
    from msgspec import structs

    from ..alerts.transport import SEND_TIMEOUT, Transport
    from ..config import destinations, load
    from ..monitor.daemon import Daemon
    from ..results.simulation import train
    from ..store import Database, Journal, Outbox
    from ..text.console import Console

    targets = destinations(load(config) if config else None, notify)
    targets = [structs.replace(target, quiet=None) for target in targets]  # It was asked for, at any hour.
    Transport().validate(targets)
    with tempfile.TemporaryDirectory(prefix="demo-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary)
        (folder / "results").mkdir()
        (folder / "config.toml").write_text(CONFIG)
        daemon = Daemon(
            load(str(folder / "config.toml")),
            targets,
            None,
            Console(as_json, queued=True, verbose=options.is_verbose()),
        )
        trained: list[float] = []

        def simulate() -> None:
            daemon.watching.wait()
            train(folder / "results/demo")
            trained.append(time.monotonic())

        def is_over(database: Database) -> bool:
            if not trained:
                return False
            entries, unsent = Journal(database).after(0), Outbox(database).unsent()
            told = any(entry.event.event == "completed" for entry in entries)
            failed = any(delivery.error for entry in entries for delivery in entry.deliveries)
            # A send that is only slow gets all its time.
            if time.monotonic() - trained[0] > PATIENCE + (0 if failed else SEND_TIMEOUT):
                what = f"alerts did not reach {', '.join(unsent)}" if unsent else "the run's end was not seen"
                raise MonitorError(f"{what}. See the warnings above")
            return told and not unsent

        threading.Thread(target=simulate, daemon=True).start()
        daemon.run(is_over)
    if trained:
        click.echo(
            "\nThat was a simulation. For your own runs:\n  mlagents-monitor watch results --notify URL", err=True
        )
