"""The runs under the PATHs, for the commands that look once."""

import difflib
import errno
import json
import os
from contextlib import closing, suppress
from pathlib import Path

import click

from ..config import Settings, load, values
from ..config.schema import read_places
from ..errors import ConfigError, MonitorError, without_urls
from ..results.discovery import Listing, Location, list_run, locate, scan
from ..results.files import Warn, cause
from ..text.console import warn_once
from ..text.numbers import plain


class FolderOfRuns(ConfigError):
    """What was given for one run stands for a folder of them, such as a sweep's."""

    def __init__(self, name: str, folder: str, runs: list[tuple[Location, Listing]]) -> None:
        super().__init__(f"'{name}' is not a run's folder, but holds runs. Give one of them, as `status` lists them")
        self.folder, self.runs = folder, runs


def settings_at_hand(
    config: str | None, paths: tuple[str, ...], state_dir: str | None, stall_after: str | None = None, warn: bool = True
) -> Settings:
    """Load the settings, without the config if that is broken. For a command that cannot wait until it is mended."""
    try:
        return load(config, paths, state_dir, stall_after=stall_after)
    except ConfigError as error:
        try:
            settings = load(config, paths, state_dir, stall_after=stall_after, read=read_places)
        except ConfigError:
            settings = load(None, paths, state_dir, stall_after=stall_after, use_file=False)
        but = ", except to find the runs and the state" if settings.file else ""
        if warn:
            click.echo(plain(without_urls(f"The config is not used{but}: {error}")), err=True)
        return settings


def runs_under(settings: Settings, warn: Warn) -> list[tuple[Location, Listing]]:
    """List the runs under the PATHs. `exclude` does not hide a run that is itself a PATH."""
    missing = [path for path in settings.paths if not os.path.exists(path)]
    if len(missing) == len(settings.paths):
        run = Path(missing[0]).parent / "results" / Path(missing[0]).name
        advice = f"Did you mean {run}?" if os.path.isdir(run) else "Give the trainer's results folder as PATH"
        raise ConfigError(f"{missing[0]} does not exist. {advice}")
    runs: dict[str, tuple[Location, Listing]] = {}
    for path in settings.paths:
        if path in missing:
            warn(path, "it does not exist")
        root = locate(path)
        runs |= {location.path: (location, listing) for location, listing in scan(root, root.path, runs, warn)}
    named = {locate(path).path for path in settings.paths}
    return [run for path, run in runs.items() if path in named or not settings.excludes(run[0].name)]


def named_or_under(
    paths: tuple[str, ...], config: str | None, state_dir: str | None
) -> tuple[Settings, list[tuple[Location, Listing]], bool]:
    """Load the settings, and list the runs under the PATHs.

    If none of those exists, they are taken as names. The third result says whether each was that of one run.
    """
    places = (place for path in paths for place in values.matching(str(values.pattern(path, "PATH", Path.cwd()))))
    try:
        are_names = bool(paths) and not any(map(os.path.exists, places))
    except values.NotSetError:  # A name can have a $ or a %.
        are_names = True
    settings = settings_at_hand(config, () if are_names else paths, state_dir)
    if not are_names:
        return settings, runs_under(settings, warn_once()), False
    runs = {run[0].path: run for name in paths for run in find_runs(settings, name)}
    return settings, [*runs.values()], len(runs) <= len(paths)


def find_runs(settings: Settings, name: str) -> list[tuple[Location, Listing]]:
    """Find one run as `find_run` does, or else the runs in the folder that has this name."""
    try:
        return [find_run(settings, name)]
    except FolderOfRuns as folder:
        return [run for run in folder.runs if not settings.excludes(run[0].name)]


def find_run(settings: Settings, name: str, *, nearby: bool = True) -> tuple[Location, Listing]:
    """Find the run with this folder, or with this name below the config's paths. It is named as in `watch`.

    Projects share run ids. So a name is also looked for in the `nearby` project and among the runs that monitors know,
    and must fit only one run.
    """
    if not name.strip():
        raise ConfigError("RUN is empty. Give a run's folder or its name")
    if values.VARIABLE.search(name):  # A run that really has this name comes before what a variable would make of it.
        with suppress(ConfigError):
            as_typed = Path(os.path.abspath(name))
            return _in_folder(settings, str(as_typed)) or _by_name(settings, name, as_typed, nearby=nearby)
    folder = values.path(name, "RUN", Path.cwd())
    return _in_folder(settings, str(folder)) or _by_name(settings, name, folder, nearby=nearby)


def _nearby_results() -> list[str]:
    """The results folder of the project in which the command is given: in this folder, or else above it."""
    here = Path.cwd()
    folders = [here / "results", *(parent / "results" for parent in here.parents)]
    return [str(folder) for folder in folders if os.path.isdir(folder)][:1]


def _known_as(settings: Settings, name: str) -> list[str]:
    """The folders of the runs that a monitor has watched under this name."""
    from ..store import Database, Runs, has_database

    with suppress(MonitorError, OSError, ValueError, KeyError):
        if has_database(settings.state_dir):
            with closing(Database(settings.state_dir, config=settings.config_asked)) as database:
                runs = Runs(database)
                paths = [path for path in runs.paths() if Path(path).as_posix().endswith(f"/{name}")]
                return [path for path in paths if any(json.loads(r)["run"]["name"] == name for r in runs.records(path))]
    return []


def _in_folder(settings: Settings, folder: str) -> tuple[Location, Listing] | None:
    location = locate(folder)
    try:
        listing = list_run(location)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        if error.errno == errno.EINVAL:  # Windows has no folder with a name like `worm-*`.
            return None
        raise ConfigError(f"cannot read {folder}: {cause(error)}") from None
    if not listing.is_run:
        return None
    # A run that is linked into a PATH is named by the link.
    for path in (folder, location.path) if not location.status else (location.path,):
        for root in (top for watched in settings.paths for top in (watched, os.path.realpath(watched))):
            if Path(root) in Path(path).parents and os.path.realpath(path) == location.path:
                return location._replace(name=Path(path).relative_to(root).as_posix()), listing
    return location, listing


def _by_name(settings: Settings, name: str, folder: Path, *, nearby: bool) -> tuple[Location, Listing]:
    wanted = name.replace("\\", "/").strip("/")
    runs: dict[str, tuple[Location, Listing]] = {}
    roots = [*map(locate, [*settings.paths, *(_nearby_results() if nearby else [])])]
    for root in roots:
        runs |= {run[0].path: run for run in scan(root, root.path, runs, lambda _path, _problem: None)}
    for path in _known_as(settings, wanted) if nearby else ():
        if path not in runs and (run := _in_folder(settings, path)):
            runs[path] = run[0]._replace(name=wanted), run[1]
    named = [run for run in runs.values() if run[0].name == wanted]
    named = named or [run for run in runs.values() if run[0].name.casefold() == wanted.casefold()]
    if len(named) == 1:
        return named[0]
    if named:
        raise ConfigError(f"'{name}' could be {' or '.join(run[0].path for run in named)}. Give its folder")
    if folder.is_dir():
        top = locate(str(folder))
        if inside := [*scan(top, top.path, (), lambda _path, _problem: None)]:
            raise FolderOfRuns(name, top.path, inside)
    if inside := [run for run in runs.values() if run[0].name.startswith(f"{wanted}/")]:
        places = (os.path.join(root.path, wanted) for root in roots)
        folders = sorted({os.path.realpath(place) for place in places if os.path.isdir(place)})
        if len(folders) > 1:
            raise ConfigError(f"'{name}' could be {' or '.join(folders)}. Give its folder")
        if folders:
            raise FolderOfRuns(name, folders[0], inside)
    if folder.is_dir():
        raise ConfigError(f"{folder} is not a run's folder. Give the one that is named after the trainer's --run-id")
    names = [location.name for location, _ in runs.values()]
    close = [known for known in names if known.endswith(f"/{wanted}")] or difflib.get_close_matches(wanted, names, 1)
    advice = f"Did you mean '{close[0]}'?" if close else "Give its folder, or the --config that names its PATH"
    raise ConfigError(f"there is no run '{name}' in {', '.join(settings.paths)}. {advice}")
