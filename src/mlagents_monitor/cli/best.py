import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options

if TYPE_CHECKING:
    from ..config import Settings
    from ..reports.summary import BehaviorSummary, RunSummary
    from ..results.discovery import Listing, Location

# What a terminal would act on: control characters, and marks that turn the direction of the text.
CONTROLS = r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


@click.command(short_help="Print the path of the model to use.")
@click.argument("name", metavar="RUN")
@click.option("--behavior", metavar="NAME", help="Only this behavior, if the run has several.")
@click.option("--copy-to", metavar="DIR", help="Copy the model there, with all its files. Nothing is overwritten.")
@options.as_json
@options.config
@options.state_dir
@options.verbose
def best(
    name: str, behavior: str | None, copy_to: str | None, as_json: bool, config: str | None, state_dir: str | None
) -> None:
    """Print the path of the model to use: the one that `eval` measured as best, or else the best by the curve.

    It lies in the run or among the kept models.

    RUN is a run's folder, or its name. A sweep stands for its winner. Each behavior has a line. With --copy-to, the
    path is that of the copy.

    \b
    Examples:
      mlagents-monitor best results/worm-3
      mlagents-monitor best worm-3 --copy-to Assets/Models
    """
    import json

    from ..config import values
    from ..errors import ConfigError, MonitorError
    from ..reports.fields import best_fields
    from ..reports.model_copy import copy_model, unity_warning
    from ..text.numbers import clipped
    from .runs import settings_at_hand
    from .summaries import summary_of

    settings = settings_at_hand(config, (), state_dir)
    target = None if copy_to is None else values.path(copy_to, "--copy-to", Path.cwd())
    run = summary_of(*_run_or_winner(settings, name), settings, time.time(), "standing")
    chosen = [each for each in run.behaviors if behavior in (None, each.standing.name)]
    if run.behaviors and not chosen:
        labels = ", ".join(clipped(each.standing.label) for each in run.behaviors)
        raise ConfigError(f"{run.name} has no behavior '{behavior}'. It has {labels}")

    for each in chosen:
        copy = copy_model(each.model, run.name, target) if each.model and target else None
        if as_json:
            click.echo(json.dumps(best_fields(run, each, copy), allow_nan=False))
            continue
        if each.model:
            _print_path(str(copy or each.model.path))
        for sentence in _about_model(run, each):
            click.echo(_escaped(sentence), err=True)
        if each.model and not copy and (warning := unity_warning(each.model)):
            click.echo(_escaped(warning), err=True)
    if not chosen or not all(each.model for each in chosen):
        lacking = ", ".join(clipped(each.standing.label) for each in chosen if not each.model) or "any behavior"
        raise MonitorError(f"{run.name} has no whole model of {lacking}, in its folder or among the kept ones")


def _run_or_winner(settings: "Settings", name: str) -> "tuple[Location, Listing]":
    from .runs import FolderOfRuns, find_run

    try:
        return find_run(settings, name)
    except FolderOfRuns as given:
        from ..errors import MonitorError
        from ..reports.sweep_text import chosen
        from ..store.sweeps import sweeps_in

        if not (sweep := sweeps_in([given.folder]).get(given.folder)):
            raise
        if not sweep.winner:
            raise MonitorError(f"{chosen(sweep)} `compare` ranks its runs as they are now") from None
        click.echo(_escaped(chosen(sweep)), err=True)
        return find_run(settings, os.path.join(given.folder, sweep.winner))


def _print_path(path: str) -> None:
    """Print it so that a script which reads it finds the file."""
    if sys.stdout.isatty():
        click.echo(_escaped(path))
        return
    try:
        # A Windows pipe is read in its code page. A path that does not fit in that is written as UTF-8.
        data = path.encode(sys.stdout.encoding) if os.name == "nt" else os.fsencode(path)
    except UnicodeEncodeError:
        data = os.fsencode(path)
    click.echo(data + os.linesep.encode(), nl=False)


def _escaped(text: str) -> str:
    return re.sub(CONTROLS, lambda found: ascii(found[0])[1:-1], text)


def _about_model(run: "RunSummary", behavior: "BehaviorSummary") -> Iterator[str]:
    """What one should know before using a behavior's model."""
    from ..text import models, verdicts

    standing = behavior.standing
    if model := behavior.model:
        kept = f" {models.IS_A_COPY}" if model.folder == model.kept_at else ""
        yield f"{standing.label}: {models.worth(standing, with_step=True)}.{kept}"
    elif standing.unexported:
        yield f"{standing.label}: {models.export_failed(standing)}"
    elif standing.poisoned:
        yield f"{standing.label}: {verdicts.sentence(standing, ended=True)} No model from before that is left."
    if standing.unloaded:
        yield models.not_loaded(standing)
    if behavior.lost:
        yield models.lost(standing, behavior.lost)
    if behavior.before_fall:
        yield f"{models.left_behind(standing)} It is {behavior.before_fall.path}"
    if behavior.blank:
        yield verdicts.BLANK
    if behavior.unmeasured is not None:
        yield models.unmeasured(standing, behavior.unmeasured)
    if model and run.state == "running":
        yield "The run is still training, so a better model may come."
    elif behavior.is_choice_open:
        yield models.worth_measuring(run.name)
