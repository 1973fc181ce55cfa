"""Carries out `sweep`: refuses what cannot work, and runs a worker with its study, its monitor and its console."""

import json
import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Literal

import click
from msgspec import structs

from ..alerts.transport import Transport
from ..config import Settings, destinations, values
from ..config.settings import models_in
from ..errors import ConfigError
from ..monitor.launch_claims import run_key
from ..results.files import cause
from ..text.event_json import event_fields
from ..text.numbers import plain
from ..text.sweeps import further_lines, outcome
from ..trainer.monitor_thread import MonitorThread, for_run
from .game import Game
from .schedule import Budget
from .space import Space
from .study import Study
from .sweep_console import Display, QuietConsole
from .worker import Worker

EXAMPLE = "mlagents-monitor sweep --try batch_size=64,256 -- mlagents-learn config.yaml --run-id batch --env Build/Worm"


def planned(words: Sequence[str], tries: Sequence[str], budget: Budget) -> Space:
    """Read what the sweep is to try on the trainer's command in `words`. Raises ConfigError."""
    game = Game(words, "sweep", EXAMPLE)
    if not game.names_a_run:
        raise ConfigError(f"give the trainer a --run-id, which names the folder of the sweep's runs, as in: {EXAMPLE}")
    if game.command.has("--inference") or game.yaml.switches_on("inference"):
        raise ConfigError("--inference trains nothing")
    space = Space(tries, game)
    if not (space.is_grid or budget.runs or budget.seconds):
        raise ConfigError("a range has no end of its own. Give a budget, such as --runs 12 or --for 8h")
    if budget.seeds > 1 and any(each.name == "seed" for each in space.tries):
        raise ConfigError("--seeds chooses the seeds itself. Leave out --try seed, or --seeds")
    return space


def carry_out(
    space: Space,
    budget: Budget,
    load: Callable[..., Settings],
    configured: Sequence[str],
    study_file: str | None,
    notify: Sequence[str],
    requests: deque[str],
    *,
    as_json: bool,
    verbose: bool,
) -> Literal["won", "failed", "paused", "left"]:
    """Work on the sweep, and say how that ended. `configured` are the config's PATHs, which give the runs' names."""
    plan, settings = space.game.plan, load()
    settings.refuse_writing_under_runs()
    Transport().validate(destinations(settings, notify))
    names = for_run(settings, plan, configured).names

    def load_for_sweep(**state_dir: str) -> Settings:
        return structs.replace(for_run(load(**state_dir), plan, configured), names=names, only_named=True)

    with closing(Display()) as display:
        console = partial(QuietConsole, display, as_json=as_json, verbose=verbose)
        monitor = MonitorThread(load_for_sweep, notify, console, display.say)
        file = _study_file(study_file, settings, plan.folder)
        try:
            file.parent.mkdir(parents=True, exist_ok=True, mode=0o777 if study_file else 0o700)
            study = Study(file, str(plan.run_id), space)
            worker = Worker(space, budget, study, monitor, display, requests)
            worker.join(is_shared=study_file is not None)
        except OSError as error:
            raise ConfigError(f"the study {file} cannot be used: {cause(error)}. Give another --study") from error
        display.say(plain(f"The trainers' output goes to {study.folder}"))
        monitor.start(requests)
        try:
            if (event := worker.work()) and not as_json:
                display.end_table()
                click.echo("\n".join(map(plain, [outcome(event), *further_lines(event)])))
        finally:
            monitor.finish(None, requests, worker.paused_by)
    if not event:
        return "paused" if worker.paused_by else "left"
    if as_json and worker.was_over:  # Otherwise the monitor of the worker that ended it has printed this.
        click.echo(json.dumps({"event": event.event, **event_fields(event)}))
    return "failed" if event.error else "won"


def _study_file(given: str | None, settings: Settings, folder: str) -> Path:
    """By default the study lies beside the kept models, in a folder that only its owner can read."""
    if given is None:
        return models_in(settings.state_dir).parent / "sweeps" / f"{run_key(folder)}.log"
    if Path(os.path.realpath(file := values.path(given, "--study", Path.cwd()))).is_relative_to(folder):
        raise ConfigError(f"--study: {file} is inside {folder}, which is for the runs. Choose another place")
    return file
