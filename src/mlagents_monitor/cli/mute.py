import math
import os
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from ..errors import ConfigError, MonitorError
from . import options

if TYPE_CHECKING:
    from ..store import Mutes

run_argument = click.argument("run", required=False)
watched = click.option("--path", "paths", multiple=True, metavar="PATH", help="A PATH that was given to `watch`.")


@click.command(short_help="Send no alerts about a run, or at all, for a time.")
@run_argument
@click.option("--for", "length", metavar="TIME", help="How long, such as 2h. Without it, until `unmute`.")
@watched
@options.config
@options.state_dir
@options.verbose
def mute(
    run: str | None, length: str | None, paths: tuple[str, ...], config: str | None, state_dir: str | None
) -> None:
    """Send no alerts about RUN, or none at all. The run is still watched, and `log` shows what was muted.

    RUN is a run's folder or its name. With no RUN, --config or --path mutes one monitor, and not all.

    \b
    Examples:
      mlagents-monitor mute --for 2h
      mlagents-monitor mute worm-3
    """
    from ..config.values import interval

    seconds = math.inf if length is None else interval(length, "--for", "a duration with no space, such as 2h or 90m")
    with _opened(run, paths, config, state_dir) as (mutes, path):
        now = time.time()
        mutes.add(path, now, now + seconds)
        _show(mutes.at(now), now)


@click.command(short_help="End a mute.")
@run_argument
@watched
@options.config
@options.state_dir
@options.verbose
def unmute(run: str | None, paths: tuple[str, ...], config: str | None, state_dir: str | None) -> None:
    """End the mute of RUN, or every mute. Of what came meanwhile, only an alarm that still holds is sent.

    \b
    Examples:
      mlagents-monitor unmute
      mlagents-monitor unmute worm-3
    """
    from ..store.records import EVERYTHING

    with _opened(run, paths, config, state_dir) as (mutes, path):
        now = time.time()
        for muted in mutes.at(now) if path == EVERYTHING else [path]:
            mutes.lift(muted, now)
        _show(mutes.at(now), now)
        if EVERYTHING in mutes.at(now):
            raise MonitorError("all runs are muted, so this one stays muted. Run `unmute` with no RUN")


@contextmanager
def _opened(
    run: str | None, paths: tuple[str, ...], config: str | None, state_dir: str | None
) -> Iterator[tuple["Mutes", str]]:
    """The monitor's mutes, and the path that stands for RUN in them."""
    from ..store import Database, Mutes, Runs, has_database
    from ..store.records import EVERYTHING, configs
    from .runs import find_run, settings_at_hand

    settings = settings_at_hand(config, paths, state_dir)
    if not has_database(settings.state_dir):
        raise MonitorError(f"no monitor has used {settings.state_dir}. If `watch` had a --state-dir, give the same")
    whose = settings.config_id if run is None and (config or paths) else ""
    with closing(Database(settings.state_dir, config=whose)) as database:
        try:
            path = EVERYTHING if run is None else find_run(settings, run)[0].path
        except ConfigError:
            # With --state-dir alone the PATHs are unknown, and a muted run may have been deleted since.
            ending = os.path.normcase(os.sep + os.path.normpath(run or "").lstrip(os.sep))
            known = [path for path in Runs(database).paths() if os.path.normcase(os.sep + path).endswith(ending)]
            if not known and re.fullmatch(r"[\d.]+ ?(?:[smhd]|min|hours?|days?)", run or ""):
                raise ConfigError(f"there is no run '{run}'. For a length of time, write --for {run}") from None
            if len(known) != 1:
                raise
            [path] = known
        if whose and whose not in configs(database):
            raise MonitorError("nothing was changed, since no monitor has had this --config or --path. Leave it out")
        yield Mutes(database), path


def _show(muted: dict[str, float], now: float) -> None:
    from ..service.status import muted_in_words

    click.echo("\n".join(muted_in_words(muted, now)) or "Nothing is muted now.")
