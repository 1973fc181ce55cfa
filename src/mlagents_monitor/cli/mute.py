import math
import os
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..command_words import quoted
from ..errors import ConfigError, MonitorError
from ..messages.figures import plain
from . import options

if TYPE_CHECKING:
    from ..config import Settings
    from ..store import Mutes
    from ..watching.registry import RunningMonitor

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

    RUN is a run's folder or its name. If several monitors run, choose one by its --config, --state-dir or --path.

    \b
    Examples:
      mlagents-monitor mute --for 2h
      mlagents-monitor mute worm-3
    """
    from ..config.times import interval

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
    from ..store.mutes import EVERYTHING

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
    from ..store.mutes import EVERYTHING
    from .runs import find_run, settings_at_hand

    settings = settings_at_hand(config, paths, state_dir)
    settings = _of_the_running_monitor(settings, run, bool(config or state_dir), bool(paths))
    if not has_database(settings.state_dir):
        raise MonitorError(
            f"no monitor has used {settings.state_dir}. Give the same --config, --state-dir or --path as to `watch`"
        )
    with closing(Database(settings.state_dir)) as database:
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
        yield Mutes(database), path


def _of_the_running_monitor(settings: "Settings", run: str | None, named: bool, has_paths: bool) -> "Settings":
    """A mute in a state folder that no monitor holds would silence nothing, while one runs in another."""
    from msgspec import structs

    from ..watching.registry import running_monitors
    from .runs import find_run

    places = settings.paths
    with suppress(ConfigError):
        places = places if run is None else (find_run(settings, run)[0].path,)
    monitors = running_monitors(settings.state_dir)
    here = [monitor for monitor in monitors if Path(monitor.state_dir) == settings.state_dir]
    elsewhere = [monitor for monitor in reversed(monitors) if monitor not in here]
    others = {m.state_dir: m for m in elsewhere if any(map(m.watches_part_of, places))}
    if here and (named or not others or any(m.watches_part_of(place) for m in here for place in places)):
        for monitor in others.values():
            click.echo(f"This does not reach another monitor of these folders: {_how_to_reach(monitor)}.", err=True)
        return settings
    if not (others or named or has_paths):  # With no hint at all, the working folder may be just any.
        others = {monitor.state_dir: monitor for monitor in elsewhere}
    if not others:
        return settings
    if named or len(others) > 1:
        ways = "; ".join(map(_how_to_reach, others.values()))
        raise MonitorError(f"nothing was changed, since the running monitor has another state folder: {ways}")
    [monitor] = others.values()
    click.echo(f"This is for the monitor of {plain(', '.join(monitor.paths))} (pid {monitor.pid}).", err=True)
    return structs.replace(settings, state_dir=Path(monitor.state_dir), paths=monitor.paths)


def _how_to_reach(monitor: "RunningMonitor") -> str:
    return plain(
        f"for pid {monitor.pid}, which watches {', '.join(monitor.paths)}, give --state-dir {quoted(monitor.state_dir)}"
    )


def _show(muted: dict[str, float], now: float) -> None:
    from ..service.presence import muted_in_words

    click.echo("\n".join(muted_in_words(muted, now)) or "Nothing is muted now.")
