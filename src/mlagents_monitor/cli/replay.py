import time

import click

from . import options


@click.command(short_help="Show what finished runs would have told you.")
@options.paths
@options.as_json
@click.option("--progress", is_flag=True, help="Show each summary too. With --json they are always there.")
@click.option(
    "--recover", type=click.IntRange(min=0), default=0, metavar="N", help="Show what `run --recover N` would have done."
)
@options.stall_after
@options.config
@options.verbose
def replay(
    paths: tuple[str, ...], as_json: bool, progress: bool, recover: int, stall_after: str | None, config: str | None
) -> None:
    """Show the events that finished runs would have given. Nothing is sent, stored or done.

    Use it to try your settings on your own history. It shows where each [[action]] would have been taken.

    \b
    Examples:
      mlagents-monitor replay results/worm-3
      mlagents-monitor replay results --config stricter.toml
      mlagents-monitor replay results --recover 3
    """
    from ..config import load
    from ..monitor.actions import Rehearsal
    from ..monitor.follower import Follower
    from ..text.console import Console, warn_once
    from .runs import runs_under

    settings = load(config, paths, stall_after=stall_after)
    console, warn, now = Console(as_json, dated=True), warn_once(), time.time()
    runs = runs_under(settings, warn)
    if not runs:
        warn(", ".join(settings.paths), "there are no runs here")
    for location, listing in runs:
        console.fit(f"{location.name}/{behavior}" for behavior, _ in listing.event_files)
        try:
            follower = Follower(location, settings, warn, patient=False)
            rehearsals = [Rehearsal(settings.actions, follower.run).after]
            if recover:
                from ..trainer.recover_rules import RestartRehearsal

                rehearsals.append(RestartRehearsal(recover, follower.run, follower.tracker.stall_after).after)
            for event in follower.replay(listing, now):
                if as_json or progress or event.event != "progress":
                    console.event(event)
                for deed in (deed for after in rehearsals for deed in after(event)):
                    console.event(deed, dry_run=True)
        except OSError:  # The reader deals with its own, so this is the console's.
            raise
        except Exception as error:  # One bad run never stops the others.
            warn(location.path, f"this run cannot be read: {error!r}")
