import time

import click

from . import options


@click.command(short_help="Say why a run is not learning, and what to try.")
@options.paths
@options.as_json
@options.config
@options.state_dir
@options.verbose
def why(paths: tuple[str, ...], as_json: bool, config: str | None, state_dir: str | None) -> None:
    """Say how each behavior stands, which clues its curves hold, and what to try first.

    PATH is a run's folder, its name, or a folder of runs.

    \b
    Examples:
      mlagents-monitor why results/car-7
      mlagents-monitor why car-7
      mlagents-monitor why results --json
    """
    import json
    import os
    import shutil
    from pathlib import Path

    from ..config.values import NotSetError, matching, pattern
    from ..reports.why import explain
    from ..reports.why_text import why_fields, why_lines
    from ..text.console import warn_once
    from .runs import find_run, runs_under, settings_at_hand
    from .summaries import summaries

    places = (place for path in paths for place in matching(str(pattern(path, "PATH", Path.cwd()))))
    try:
        are_names = bool(paths) and not any(map(os.path.exists, places))
    except NotSetError:  # A name can have a $ or a %.
        are_names = True
    now, settings = time.time(), settings_at_hand(config, () if are_names else paths, state_dir)
    listed = [find_run(settings, name) for name in paths] if are_names else runs_under(settings, warn_once())
    runs = summaries(settings, now, "curves", listed)
    explained = explain(listed, runs, settings, now)
    if as_json:
        for each in explained:
            click.echo(json.dumps(why_fields(each), allow_nan=False))
    elif explained:
        click.echo("\n".join(why_lines(explained, shutil.get_terminal_size().columns)))
    elif runs:
        click.echo("Nothing has been trained there, so there are no curves to explain.", err=True)
