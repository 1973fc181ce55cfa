from importlib.util import find_spec

import click

from . import INTERRUPTED, options

OLDEST_OPTUNA = (4, 3)  # Older ones wait for ever for the lock of a process that was killed.


@click.command(cls=options.WithTrainer, short_help="Try settings, and hand over the model that plays best.")
@click.option(
    "--try", "tries", multiple=True, required=True, metavar="KEY=VALUES", help="A list A,B,C or a range A..B."
)
@click.option("--runs", type=click.IntRange(1, 1000), metavar="N", help="Try at most N choices of settings.")
@click.option(
    "--for", "limit", metavar="TIME", help="Train for this long, such as 8h. The finalists are played after it."
)
@click.option("--jobs", type=click.IntRange(1, 64), default=1, metavar="N", help="Train N runs at once. Default: 1.")
@click.option("--seeds", type=click.IntRange(1, 20), default=1, metavar="N", help="Train each finalist N times in all.")
@click.option("--no-pruning", is_flag=True, help="Cut no run short, unless it gives NaN.")
@click.option("--study", metavar="FILE", help="A file on shared storage, through which machines share the sweep.")
@options.notify
@options.stall_after
@options.poll
@options.as_json
@options.config
@options.state_dir
@options.verbose
def sweep(
    tries: tuple[str, ...],
    runs: int | None,
    limit: str | None,
    jobs: int,
    seeds: int,
    no_pruning: bool,
    study: str | None,
    notify: tuple[str, ...],
    stall_after: str | None,
    poll: str | None,
    as_json: bool,
    config: str | None,
    state_dir: str | None,
) -> None:
    """Train with different settings, cut hopeless runs short, and play the best ones to name a winner.

    After `--` comes the trainer's command, with --env. Its --run-id names the folder of the runs. KEY is any setting
    that `run --set` takes. Ctrl+C makes all runs save, and the same command goes on with them.

    \b
    Examples:
      mlagents-monitor sweep --try batch_size=64,256,1024 -- mlagents-learn config.yaml --run-id batch --env Build/Worm
      mlagents-monitor sweep --try learning_rate=1e-5..1e-2 --for 8h --jobs 2 --seeds 3 -- \\
        mlagents-learn config.yaml --run-id lr --env Build/Worm
    """
    import sys
    from importlib.metadata import version

    from ..command_words import quoted
    from ..config import load, values
    from ..errors import MonitorError
    from ..trainer.signals import Signals

    if not find_spec("optuna") or tuple(map(int, version("optuna").split(".")[:2])) < OLDEST_OPTUNA:
        oldest = ".".join(map(str, OLDEST_OPTUNA))
        install = f'{quoted(sys.executable)} -m pip install "optuna>={oldest}"'
        raise MonitorError(
            f"sweep needs Optuna {oldest} or later, which is the extra `sweep`. To install it: {install}"
        )

    from ..experiments.schedule import Budget
    from ..experiments.sweep import carry_out, planned

    budget = Budget(runs, None if limit is None else values.duration(limit, "--for"), jobs, seeds, not no_pruning)
    space = planned(options.trainer_words(), tries, budget)
    end = carry_out(
        space,
        budget,
        lambda state_dir=state_dir: load(config, [space.game.plan.results], state_dir, poll, stall_after),
        load(config).paths,
        study,
        notify,
        Signals().received,
        as_json=as_json,
        verbose=options.is_verbose(),
    )
    raise click.exceptions.Exit({"paused": INTERRUPTED, "failed": 1}.get(end, 0))
