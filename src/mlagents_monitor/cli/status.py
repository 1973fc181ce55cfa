import os
import shutil
import sys
import time

import click

from . import options


@click.command()
@options.paths
@options.as_json
@click.option("--send", is_flag=True, help="Also send a digest of the last day's runs to each destination.")
@options.notify
@options.stall_after
@options.config
@options.state_dir
@options.verbose
def status(
    paths: tuple[str, ...],
    as_json: bool,
    stall_after: str | None,
    config: str | None,
    state_dir: str | None,
    send: bool = False,
    notify: tuple[str, ...] = (),
) -> None:
    """Show a table of runs, active ones first. It needs no running monitor.

    \b
    Examples:
      mlagents-monitor status results
      mlagents-monitor status --json
    """
    import json

    from ..config import load
    from ..reports.fields import status_fields
    from ..reports.status_table import notes, table
    from .runs import settings_at_hand
    from .summaries import summaries

    settings = (load if send else settings_at_hand)(config, paths, state_dir, stall_after=stall_after)
    runs = summaries(settings, time.time(), "curves" if send else "standing")
    if as_json:
        for run in runs:
            click.echo(json.dumps(status_fields(run), allow_nan=False))
    elif runs:
        width, unicode = shutil.get_terminal_size().columns, "utf" in (sys.stdout.encoding or "").lower()
        click.echo("\n".join(table([(run.found, run.last_activity) for run in runs], width, unicode)))
        if below := list(notes(runs, width)):
            click.echo("\n".join(["", *below]))
    if not as_json:
        from ..monitor.running import name_in
        from ..service.status import monitor_paragraph

        paragraph = monitor_paragraph(settings, time.time(), shutil.get_terminal_size().columns)
        click.echo(f"\n{paragraph}" if runs else paragraph)
        here = os.path.realpath("results")
        if not paths and os.path.isdir(here) and not name_in(here, map(os.path.realpath, settings.paths)):
            click.echo("These are the runs in your config's `paths`. The folder `results` here is not among them.")
    if send:
        from .digest_now import send_digest

        send_digest(settings, notify, runs, time.time())
