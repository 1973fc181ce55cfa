import time

import click

from . import options

MOST_STATS_NAMED = 60


@click.command(short_help="Write every logged point of the runs as CSV.")
@options.paths
@click.option("-o", "--output", metavar="FILE", help="Write to this file, and not to standard output.")
@click.option("--stat", "patterns", multiple=True, metavar="PATTERN", help="Only the stats that fit. Can be repeated.")
@options.config
@options.state_dir
@options.verbose
def export(
    paths: tuple[str, ...], output: str | None, patterns: tuple[str, ...], config: str | None, state_dir: str | None
) -> None:
    """Write every logged point as a row of CSV: run, behavior, stat, step, time, value and abandoned.

    PATH is a run's folder, its name, or a folder of runs. A point is abandoned if a later launch went back to before
    it, or if its own launch trained nothing, as with --inference. Of a run that has only a status file, the rows are
    the rewards of its checkpoints.

    A PATTERN fits a stat's whole name, in any letter case. * stands for any text, and ! in front leaves stats out.

    \b
    Examples:
      mlagents-monitor export results -o curves.csv
      mlagents-monitor export car-7 car-8 --stat "*reward" --stat "Losses/*"
    """
    from itertools import chain
    from pathlib import Path

    from ..config import values
    from ..errors import ConfigError, MonitorError
    from ..reports.export import Export, as_csv
    from ..text.console import warn_once
    from ..text.numbers import clipped
    from .runs import named_or_under
    from .summaries import write

    settings, runs, _ = named_or_under(paths, config, state_dir)
    if output and (watched := settings.watched_above(values.path(output, "FILE", Path.cwd()))):
        raise ConfigError(f"{output} is inside {watched}, where nothing may be written. Give -o a file outside it")
    table = Export(patterns, settings, warn_once(), time.time())

    def nothing_fits(missed: list[str]) -> str:
        names = [clipped(stat) for stat in sorted(table.stats)]
        more = f", and {len(names) - MOST_STATS_NAMED:,} more" if names[MOST_STATS_NAMED:] else ""
        wanted = " or ".join(f"'{clipped(pattern)}'" for pattern in missed)
        return f"no stat fits {wanted}. Use * for any text. The stats are: {', '.join(names[:MOST_STATS_NAMED])}{more}"

    rows = table.rows(runs)
    if not (first := next(rows, None)):  # Nothing has been written, so an earlier file is kept.
        if table.stats:
            raise ConfigError(nothing_fits([*patterns]))
        where = ", ".join(paths or settings.paths)
        raise MonitorError(f"no point has been logged in {where}. Is that where mlagents-learn writes?")
    pieces = as_csv(chain([first], rows))
    if output:
        click.echo(write(output, pieces, (".csv",)))
    else:
        for piece in pieces:
            click.echo(piece, nl=False)
    if missed := [pattern for pattern in patterns if not any(values.matches(stat, (pattern,)) for stat in table.stats)]:
        click.echo(f"Note: {nothing_fits(missed)}.", err=True)
