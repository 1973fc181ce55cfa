import os
import time

import click

from . import options

USUAL_FILE = "report.html"


@click.command(short_help="Write one HTML page about the runs.")
@options.paths
@click.option("-o", "--output", metavar="FILE", help=f"The file to write. By default {USUAL_FILE}.")
@click.option("--open", "show", is_flag=True, help="Open the page in your browser.")
@options.stall_after
@options.config
@options.state_dir
@options.verbose
def report(
    paths: tuple[str, ...],
    output: str | None,
    show: bool,
    stall_after: str | None,
    config: str | None,
    state_dir: str | None,
) -> None:
    """Write one HTML page: what needs attention, the curves, the comparison, and each run's story.

    The page needs no server and no network, so you can mail it or put it in a synced folder. To have `watch` keep
    it up to date, set `file` under [report] in the config.

    \b
    Examples:
      mlagents-monitor report results --open
      mlagents-monitor report results/sweep-* -o sweep.html
    """
    import webbrowser

    from ..config import load
    from ..errors import ConfigError
    from ..reports.page import is_report, page
    from .summaries import summaries, write

    settings, now = load(config, paths, state_dir, stall_after=stall_after), time.time()
    if not output and os.path.exists(USUAL_FILE) and not is_report(USUAL_FILE):
        raise ConfigError(f"{USUAL_FILE} is here already, and this command did not write it. Name a file with -o")
    path = write(output or USUAL_FILE, page(summaries(settings, now, "curves"), settings.paths, now), (".html", ".htm"))
    click.echo(path)
    if show and not webbrowser.open(path.as_uri()):
        click.echo("No browser could be started. Open the file yourself.", err=True)
