from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from . import options


@click.command(short_help="Train and watch in one command.", context_settings={"allow_interspersed_args": False})
@click.option(
    "--recover",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Start the trainer again, at most N times, after a crash, a kill, a hang, a collapse or NaN.",
)
@click.option("--from-best", is_flag=True, help="Resume the run from the model to use.")
@click.option(
    "--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a trainer setting, but not the YAML file."
)
@options.notify
@options.stall_after
@options.poll
@options.as_json
@options.config
@options.state_dir
@click.option("--log-file", metavar="FILE", help="Write the monitor's lines to this file, which is kept small.")
@options.verbose
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
def run(command: Sequence[str], **flags: Any) -> None:
    """Start the trainer, and watch its run. Its ending then says whether it was stopped, crashed or was killed.

    Ctrl+C or SIGTERM makes it save its model and exit. The exit code is the trainer's. The results folder comes from
    COMMAND and its YAML. If the monitor cannot work, it says so, and training goes on.

    \b
    Examples:
      mlagents-monitor run -- mlagents-learn config.yaml --run-id worm-3
      mlagents-monitor run --notify ntfy://a-topic-of-your-own -- mlagents-learn config.yaml --run-id worm-3 --resume
      mlagents-monitor run --recover 3 -- mlagents-learn config.yaml --run-id worm-3 --env Build/Worm
      mlagents-monitor run --from-best --set learning_rate=1e-4 -- mlagents-learn config.yaml --run-id worm-3
    """
    from ..trainer.signals import Signals

    signals = Signals()  # First of all: from here on, a signal must not end this process.

    from ..trainer.session import Options, Session
    from .runs import settings_at_hand

    chosen = Options(verbose=options.is_verbose(), **flags)
    at_hand = partial(settings_at_hand, warn=False)  # The monitor's start tells of a broken config.
    raise click.exceptions.Exit(Session(command, chosen, signals.received, at_hand).run())
