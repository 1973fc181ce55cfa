import os
import socket
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from ..errors import ConfigError, MonitorError
from . import options

if TYPE_CHECKING:
    from ..config import Settings
    from ..results.discovery import Listing, Location

SAID = {
    "asked": "Asked the trainer of {run} (pid {pid}) to save and exit.",
    "asked_before": "The trainer of {run} (pid {pid}) was asked before. A second signal could lose its model.",
    "exiting": "The trainer of {run} (pid {pid}) has a new final model, so it seems to be exiting already.",
}


@click.command(short_help="Make a run's trainer save its model and exit.")
@click.argument("run")
@click.option("--wait", default="1m", show_default=True, metavar="TIME", help="How long to wait for it to exit.")
@options.config
@options.state_dir
@options.verbose
def stop(run: str, wait: str, config: str | None, state_dir: str | None) -> None:
    """Make a run's trainer save its model and exit, as one Ctrl+C would. It is never killed.

    RUN is a run's folder, or its name. If two runs of that name are training, give the folder. The trainer must be
    yours, and on this machine.

    \b
    Examples:
      mlagents-monitor stop worm-3
      mlagents-monitor stop results/sweep/lr-3 --wait 5m
    """
    from ..config import values
    from ..monitor.launch_claims import end_for_good
    from ..monitor.safe_stop import AlreadyGone, NotStopped, PutOff, ask_to_stop, trainer_of
    from ..results.discovery import list_run
    from ..text.numbers import duration, plain
    from .runs import settings_at_hand

    patience = values.duration(wait, "--wait")
    settings = settings_at_hand(config, (), state_dir)
    location, listing = _find(settings, run)
    try:
        trainer = trainer_of(location.path, listing)
        answer = ask_to_stop(location.path, listing, trainer, time.time(), "stop")
    except NotStopped as error:
        if end_for_good(location.path, "stop", time.time()):
            click.echo(plain(f"{location.name} is under `run --recover`, which will not start it again."))
            if isinstance(error, AlreadyGone) or not listing.event_files:
                return
        raise MonitorError(f"{location.name} was not signalled: {error}") from None
    click.echo(plain(SAID[answer].format(run=location.name, pid=trainer.pid)) + f" Waiting up to {duration(patience)}.")
    deadline = time.monotonic() + patience
    put_off = PutOff()

    def ask_again(now: float) -> None:
        nonlocal answer, deadline
        with suppress(NotStopped, OSError):
            if (answer := ask_to_stop(location.path, list_run(location), trainer, now, "stop")) == "asked":
                click.echo(plain(SAID[answer].format(run=location.name, pid=trainer.pid)))
                deadline = time.monotonic() + patience

    while not trainer.is_gone():
        put_off.note(trainer, answer, ask_again)
        put_off.follow_up(time.time())
        if time.monotonic() > deadline:
            if answer == "exiting":
                raise MonitorError(f"pid {trainer.pid} has not exited, and was not signalled. Try again in a minute")
            raise MonitorError(
                f"pid {trainer.pid} has not exited after {duration(patience)}. It may be saving, hang, or ignore "
                "Ctrl+C. It gets no further signal: to kill it yourself would lose all since its last checkpoint"
            )
        time.sleep(0.1)
    _show_models(settings, location)


def _find(settings: "Settings", name: str) -> "tuple[Location, Listing]":
    """An alert says `stop NAME`, which must work from any folder. Projects share names, above all the default `ppo`."""
    from ..config.settings import GUEST
    from ..monitor.running import running_monitors
    from ..results.discovery import Listing, Location
    from ..results.process import find_trainer
    from .runs import find_run

    if _found_in(settings, (), name):  # It is a folder, which leaves no doubt.
        return find_run(settings, name)
    monitors = [monitor for monitor in running_monitors(settings.state_dir) if monitor.host == socket.gethostname()]
    watched = [path for monitor in monitors for path in monitor.paths]
    wanted = name.replace("\\", "/").strip("/")
    # `run` watches the run's own folder, so a name that has slashes begins above it.
    above = {path: path[: -len(wanted)] for path in watched if path.replace("\\", "/").endswith(f"/{wanted}")}
    roots = dict.fromkeys([*settings.paths, os.path.abspath("results"), *(above.get(p, p) for p in watched)])
    matches = [run for root in roots if (run := _found_in(settings, (root,), name))]
    runs = {run[0].path: run for run in [run for run in matches if run[0].name == wanted] or matches}
    live = {path for path, run in runs.items() if any(find_trainer(file, path) for _, file in run[1].event_files)}
    live |= above.keys() & {
        path for monitor in monitors if monitor.rank == GUEST for path in monitor.paths
    }  # Its trainer may be starting, or in a container.
    match sorted(live or runs):
        case []:
            return find_run(settings, name)  # It raises, and says where it looked.
        case [path]:
            return runs.get(path) or (Location(path, wanted), Listing(None, None, {}, [], []))
        case folders:
            raise MonitorError(f"nothing was signalled: '{name}' could be {' or '.join(folders)}. Give its folder")


def _found_in(settings: "Settings", paths: tuple[str, ...], name: str) -> "tuple[Location, Listing] | None":
    from msgspec import structs

    from .runs import find_run

    try:
        return find_run(structs.replace(settings, paths=paths), name, nearby=False)
    except ConfigError:
        return None


def _show_models(settings: "Settings", location: "Location") -> None:
    from msgspec import structs

    from ..results.discovery import list_run
    from ..text import models
    from ..text.endings import how_to_go_on
    from ..text.numbers import plain
    from ..text.states import steps_reached
    from ..tracking.state import ENDED
    from .summaries import summary_of

    run = summary_of(location, list_run(location), settings, time.time(), "standing")
    if run.state not in ENDED or run.state == "died":
        raise MonitorError(f"the trainer exited, but saved no final model. Its checkpoints are in {location.path}")
    named = [models.line(each.standing, each.model.path) for each in run.behaviors if each.model]
    ending = structs.replace(run.found, event=run.state)
    click.echo("\n".join(map(plain, [f"It exited at step {steps_reached(ending)}.", *named, *how_to_go_on(ending)])))
    if not named:
        raise MonitorError("it left no model that is fit to use. See what the trainer printed")
