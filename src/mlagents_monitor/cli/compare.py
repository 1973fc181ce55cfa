import shutil
import time

import click

from . import options


@click.command(short_help="Rank runs, and show the settings in which they differ.")
@options.paths
@click.option("--all", "show_all", is_flag=True, help="Show every run, and not only the ten best.")
@options.as_json
@click.option("--csv", "as_csv", is_flag=True, help="Print a table for a spreadsheet.")
@click.option("-o", "--output", metavar="FILE", help="Write the table for a spreadsheet to this file.")
@options.stall_after
@options.config
@options.state_dir
@options.verbose
def compare(
    paths: tuple[str, ...],
    show_all: bool,
    as_json: bool,
    as_csv: bool,
    output: str | None,
    stall_after: str | None,
    config: str | None,
    state_dir: str | None,
) -> None:
    """Rank runs by the model that each has left to ship, and show the settings in which they differ.

    Each behavior, metric and game has a ranking of its own. "90% at" and "after" are the steps and the time that a run
    needed for 90% of its gain. --json and --csv always have every run.

    \b
    Examples:
      mlagents-monitor compare results
      mlagents-monitor compare results/sweep-* --all
      mlagents-monitor compare results --csv -o runs.csv
    """
    import json

    from ..config import load
    from ..reports.comparison import rankings
    from ..reports.comparison_text import ranking_lines
    from ..reports.fields import comparison_fields, spreadsheet
    from .summaries import summaries, write

    if as_json and (as_csv or output):
        raise click.UsageError("--json cannot go with --csv or -o. Choose one")
    runs = summaries(load(config, paths, state_dir, stall_after=stall_after), time.time(), "figures")
    ranked = rankings(runs)
    if output:
        click.echo(write(output, [spreadsheet(ranked)], (".csv",)))
    elif as_csv:
        click.echo(spreadsheet(ranked), nl=False)
    elif as_json:
        for ranking in ranked:
            click.echo("\n".join(json.dumps(fields, allow_nan=False) for fields in comparison_fields(ranking)))
    elif ranked:
        width = shutil.get_terminal_size().columns
        click.echo("\n\n".join("\n".join(ranking_lines(ranking, width, show_all)) for ranking in ranked))
    if empty := sum(not run.behaviors for run in runs):
        click.echo(f"Left out, since they trained nothing: {empty:,} of {len(runs):,} runs.", err=True)
