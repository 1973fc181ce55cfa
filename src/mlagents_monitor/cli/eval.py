import os
import time
from typing import TYPE_CHECKING

import click

from . import INTERRUPTED, options

if TYPE_CHECKING:
    from ..config import Settings
    from ..experiments.game import Game
    from ..experiments.race import Race
    from ..reports.summary import RunSummary

EXAMPLE = "mlagents-monitor eval results/worm-3 -- mlagents-learn config.yaml --env Build/Worm"
IN_A_LOG_EVERY = 10.0  # Seconds between two lines of progress, where there is no terminal.


@click.command(cls=options.WithTrainer, short_help="Play the models in the game, and rank them.")
@click.argument("names", nargs=-1, metavar="[RUN]... -- COMMAND...")
@click.option(
    "--episodes", type=click.IntRange(min=2), default=400, metavar="N", help="Stop a model at N episodes. Default: 400."
)
@click.option("--jobs", type=click.IntRange(1, 64), default=1, metavar="N", help="Run N games at once. Default: 1.")
@click.option("--normal-speed", is_flag=True, help="Also play the winner at time scale 1.")
@click.option("--timeout", default="5m", metavar="TIME", help="Give a model up if no episode ends in it. Default: 5m.")
@options.as_json
@options.config
@options.state_dir
@options.verbose
def eval(
    names: tuple[str, ...],
    episodes: int,
    jobs: int,
    normal_speed: bool,
    timeout: str,
    as_json: bool,
    config: str | None,
    state_dir: str | None,
) -> None:
    """Play the runs' models in a built game, and rank them by what they score. `best` then names the winner.

    COMMAND is the trainer's, with --env. With no RUN, it plays the run of COMMAND's --run-id, or else all runs in its
    results folder. No run is changed. The trainer loads .pt files as code, so play only models that you trust.

    \b
    Examples:
      mlagents-monitor eval results/worm-3 -- mlagents-learn config.yaml --env Build/Worm
      mlagents-monitor eval worm-3 worm-4 --jobs 2 -- mlagents-learn config.yaml --env Build/Worm --no-graphics
    """
    from ..config import load, values
    from ..errors import MonitorError
    from ..experiments.game import Game
    from ..experiments.measuring import measuring
    from ..experiments.race import Race, ranked
    from ..experiments.ranking_text import progress
    from ..text.screen import Screen
    from ..trainer.signals import Signals

    game, patience = Game(options.trainer_words(), "eval", EXAMPLE), values.duration(timeout, "--timeout")
    settings = load(config, (), state_dir)
    runs, screen, signals, due = _runs(settings, names, game), Screen(err=True), Signals(), 0.0

    def is_stopped() -> bool:
        return bool(set(signals.received.copy()) - {"pause"})

    def show(race: Race) -> None:
        nonlocal due
        screen.show([progress(race)[: screen.width]])
        if not screen.is_terminal and time.monotonic() >= due:
            due = time.monotonic() + IN_A_LOG_EVERY
            screen.say(progress(race))

    with measuring(settings, runs, game, screen.say) as (field, scratch):
        race = Race(field, game, scratch, episodes, jobs, patience, is_stopped, show)
        race.run()
        for winner, _ in (first for contest in race.contests for first in ranked(contest)[:1]):
            if normal_speed and not is_stopped():
                screen.say("Playing the winner at normal speed, which takes longer.")
                if problem := race.at_normal_speed(winner):
                    screen.say(f"It has no score at normal speed: {problem}")
        screen.show([])
    for each in field:
        each.problem = each.problem or (None if each.score else "eval was stopped before it had enough episodes")
    _print(race, as_json=as_json)
    if is_stopped():
        raise click.exceptions.Exit(INTERRUPTED)
    if not any(each.score for each in field):
        raise MonitorError("no model could be measured")


def _runs(settings: "Settings", names: tuple[str, ...], game: "Game") -> list["RunSummary"]:
    from ..errors import ConfigError
    from ..results.discovery import Listing, Location, locate, scan
    from ..text.console import warn_once
    from .runs import find_runs
    from .summaries import summary_of

    found: dict[str, tuple[Location, Listing]] = {}
    for name in names or [game.plan.folder if game.names_a_run else game.plan.results]:
        root = locate(name)
        below = [*scan(root, root.path, (), warn_once())] if os.path.isdir(name) else []
        if not (below or names):
            raise ConfigError(f"there is no run in {name}. Give a RUN before the --")
        is_folder_of_runs = below and below[0][0].path != root.path
        found |= {run[0].path: run for run in (below if is_folder_of_runs else find_runs(settings, name))}
    return [summary_of(*run, settings, time.time(), "figures") for run in found.values()]


def _print(race: "Race", *, as_json: bool) -> None:
    import json
    import shutil

    from ..experiments.ranking_text import fields, in_order, ranking

    if as_json:
        for each in (each for contest in race.contests for each in in_order(contest)):
            click.echo(json.dumps(fields(each), allow_nan=False))
    elif race.entrants:
        width = shutil.get_terminal_size().columns
        click.echo("\n\n".join("\n".join(ranking(contest, width)) for contest in race.contests))
