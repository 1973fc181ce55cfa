import gc
import os
import shutil
import sys
import time
from functools import partial
from typing import TYPE_CHECKING

import click

from . import options

if TYPE_CHECKING:
    from ..config import Settings

LATEST = 30


@click.command()
@options.paths
@click.option("--all", "every", is_flag=True, help=f"Show every run, not only the active ones and the latest {LATEST}.")
@click.option("--follow", "-f", is_flag=True, help="Keep the table up to date, until Ctrl+C.")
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
    every: bool = False,
    follow: bool = False,
    send: bool = False,
    notify: tuple[str, ...] = (),
) -> None:
    """Show a table of runs, active ones first. It needs no running monitor.

    \b
    Examples:
      mlagents-monitor status results
      mlagents-monitor status --follow
      mlagents-monitor status --json
    """
    if follow and as_json:
        raise click.UsageError("--follow keeps a table up to date. For news as JSON, use `watch --json`.")
    if follow and send:
        raise click.UsageError("--send sends one digest, so it does not go with --follow.")
    if follow:
        options.runs_until_interrupted()

    from ..config import load
    from ..reports.status_table import status_lines
    from .runs import settings_at_hand
    from .summaries import latest_summaries, summaries

    settings = (load if send else settings_at_hand)(config, paths, state_dir, stall_after=stall_after)
    now, count, footer = time.time(), sys.maxsize if every else LATEST, partial(_footer, settings, paths)
    if follow:
        from .status_follow import keep_up_to_date

        keep_up_to_date(settings, count, footer)
    runs = summaries(settings, now, "curves" if send else "standing") if as_json or send else []
    if as_json:
        import json

        from ..reports.fields import status_fields

        for run in runs:
            click.echo(json.dumps(status_fields(run), allow_nan=False))
    else:
        if send:  # The digest needs every run, so they have been read.
            head = runs[: sum(run.is_active(now) for run in runs) + count]
            more = len(runs) - len(head)
        else:
            head, more = latest_summaries(settings, now, count)
        width = shutil.get_terminal_size().columns
        click.echo("\n".join(status_lines(head, more, footer(width), now, width)))
    if send:
        from .digest_now import send_digest

        send_digest(settings, notify, runs, time.time())
    gc.freeze()  # The search for cycles at exit only takes time.


def _footer(settings: "Settings", paths: tuple[str, ...], width: int) -> list[str]:
    """The last lines: who watches these runs, and whether they may not be the ones that were meant."""
    from ..monitor.running import name_in
    from ..service.status import monitor_paragraph

    lines = monitor_paragraph(settings, time.time(), width).split("\n")
    here = os.path.realpath("results")
    if not paths and os.path.isdir(here) and not name_in(here, map(os.path.realpath, settings.paths)):
        lines.append("These are the runs in your config's `paths`. The folder `results` here is not among them.")
    return lines
