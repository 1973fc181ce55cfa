import time

import click

from . import options


@click.command(short_help="Say why a run is not learning, and what to try.")
@options.paths
@click.option("--all", "show_all", is_flag=True, help="Explain each run of a folder, in place of the summary.")
@options.as_json
@options.config
@options.state_dir
@options.verbose
def why(paths: tuple[str, ...], show_all: bool, as_json: bool, config: str | None, state_dir: str | None) -> None:
    """Say how each behavior stands, which clues its curves hold, and what to try first.

    PATH is a run's folder, its name, or a folder of runs. A folder gets a summary on one screen: what to ship, the
    games, the failures by cause, and the run to train next. --json always has every run.

    \b
    Examples:
      mlagents-monitor why results/car-7
      mlagents-monitor why car-7
      mlagents-monitor why results
      mlagents-monitor why results --all
    """
    import json
    import shutil

    from ..reports.why import explain
    from ..reports.why_project import project_lines
    from ..reports.why_text import why_fields, why_lines
    from ..results.discovery import locate
    from .runs import named_or_under
    from .summaries import summaries

    now, (settings, listed, are_names) = time.time(), named_or_under(paths, config, state_dir)
    runs = summaries(settings, now, "curves", listed)
    width, named = shutil.get_terminal_size().columns, {locate(path).path for path in settings.paths}
    is_project = not are_names and len(runs) > 1 and any(run.found.path not in named for run in runs)
    if is_project and not (show_all or as_json) and any(run.behaviors for run in runs):
        click.echo("\n".join(project_lines(runs, width, now)))
        return
    explained = explain(listed, runs, settings, now)
    if as_json:
        for each in explained:
            click.echo(json.dumps(why_fields(each), allow_nan=False))
    elif explained:
        click.echo("\n".join(why_lines(explained, width)))
    elif runs:
        click.echo("Nothing has been trained there, so there are no curves to explain.", err=True)
