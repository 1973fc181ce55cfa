"""Works out the settings that are in force, from the config file, the flags and the defaults.

A key of [regression], [plateau], [[override]] or [[metric]] that has the name of a field of Criteria sets that field.
"""

import getpass
import hashlib
import math
import os
import re
import socket
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
from msgspec import Struct, structs

from ..errors import ConfigError
from ..tracking.criteria import Bound, Criteria
from . import values
from .actions import Action, actions
from .schema import BoundTable, ConfigFile, MetricTable, OutputTable, OverrideTable, as_list, read_config
from .values import matching, pattern

APP = "mlagents-monitor"
# The folders that a service's definition may name: this release's, and those that earlier ones had for each config.
DEFAULT_NAME = re.compile(r"(machine-)?[0-9a-f]{8}")

# Of two monitors that watch one run, the one of higher rank sends its alerts, runs its commands and has the heartbeat.
# A config has one resident, which keeps a place in the journal and tidies the state. Any number of guests come and go.
GUEST, RESIDENT = 0, 1

Table = TypeVar("Table", OverrideTable, MetricTable, BoundTable)


def host_id() -> str:
    return hashlib.sha256(ascii(socket.gethostname()).encode()).hexdigest()[:8]


def state_root() -> Path:
    return platformdirs.user_state_path(APP, appauthor=False)


def user_area() -> Path:
    """The folder of a user's kept models and notes on trainers. Several machines may share it."""
    return _user_area(os.environ.get("XDG_STATE_HOME"), os.environ.get("WIN_PD_OVERRIDE_LOCAL_APPDATA"))


@cache  # Each ending of each run asks for it.
def _user_area(*_depends_on: str | None) -> Path:
    if sys.platform == "linux":  # The system's systemd unit can write only to its own folder.
        with suppress(KeyError, OSError):  # A container's user may have no name.
            if os.access(of_unit := Path("/var/lib", APP, getpass.getuser()), os.W_OK):
                return of_unit
    return state_root()


def default_state() -> Path:
    """The state folder of this user on this machine.

    A cluster's machines share a home folder, where SQLite's locks are not safe, so on Linux each has its own.
    A Mac's name changes with its network, and Windows keeps this area on the local disk.
    """
    if (area := user_area()) != state_root():
        return area
    return area / (f"machine-{host_id()}" if sys.platform == "linux" else "machine")


def is_default(folder: Path) -> bool:
    return folder == default_state() or (folder.parent == state_root() and bool(DEFAULT_NAME.fullmatch(folder.name)))


def models_in(state_dir: Path) -> Path:
    """Where the monitors of a state folder keep models, unless their config says otherwise."""
    return (user_area() if state_dir == default_state() else state_dir) / "best"


def config_id(owners: Sequence[Path]) -> str:
    """Name a config by its file, or by its PATHs if it has none. A wildcard counts as it is written."""
    resolved = sorted({os.path.normcase(os.path.realpath(owner)) for owner in owners})
    return hashlib.sha256(ascii(resolved).encode()).hexdigest()[:8]


def criteria_for(written: ConfigFile, run: str, behavior: str) -> Criteria:
    """Join the tables that are for a behavior. Later ones win, but bounds add up."""

    def own(tables: Iterable[Table]) -> list[Table]:
        return [t for t in tables if values.matches(run, t.runs) and values.matches(behavior, t.behaviors)]

    fields: dict[str, Any] = {}
    for table in (written.regression, written.plateau, *own(written.override), *own(written.metric)[-1:]):
        fields |= _fields_set_by(table)
    return Criteria(**fields, bounds=tuple(Bound(str(b.tag), b.min, b.max) for b in own(written.bound)))


def check_bounds(written: ConfigFile) -> None:
    """Raise ConfigError for a [[bound]] whose keys do not fit together."""
    for number, table in enumerate(written.bound):
        limits = [limit for limit in (table.min, table.max) if limit is not None]
        if not (table.tag and limits and all(map(math.isfinite, limits))):
            raise ConfigError(f"bound[{number}]: give a tag, and a number as min, as max or as both")
        if limits != sorted(limits):
            raise ConfigError(f"bound[{number}]: min is above max")


def _fields_set_by(table: Struct) -> dict[str, Any]:
    given = {name: value for name, value in structs.asdict(table).items() if value is not None}
    if "threshold" in given or "sensitivity" in given:  # A sensitivity alone goes back to the scaled margin.
        given["threshold"], given["relative"] = given.get("threshold", (None, False))
    if "patience" in given:
        given["patience_seconds"], given["patience_steps"] = given["patience"]
    return {name: value for name, value in given.items() if name in Criteria.__struct_fields__}


class Settings(Struct, frozen=True):
    """The parsed config in `written`, and beside it what also depends on the flags or on where the file lies."""

    file: Path | None
    written: ConfigFile
    paths: tuple[str, ...]
    state_dir: Path
    poll: float | None
    stall_after: float | None
    best_folder: Path | None  # None if no model is kept.
    report_file: Path | None = None
    prometheus_file: Path | None = None
    given: tuple[str, ...] = ()  # The PATHs with their wildcards still in them. `paths` has what they match now.
    actions: tuple[Action, ...] = ()
    stall_after_is_flag: bool = False
    config_id: str = ""  # Marks this config's rows in the default state. In any other state folder it is empty.
    config_asked: str = ""  # The same, if --config was given. Without that, a command looks at every config's rows.
    rank: int = RESIDENT
    names: dict[str, str] = {}  # By folder, a run's name where the PATHs do not give it.
    only_named: bool = False  # Of the runs in its one PATH, it follows only those in `names`, which can grow.

    def __repr__(self) -> str:
        return f"Settings({self.file})"  # `written` holds secrets.

    def criteria(self, run: str, behavior: str) -> Criteria:
        return criteria_for(self.written, run, behavior)

    def stall_limit(self, run: str) -> float | None:
        """The silence that counts as a stall of this run, if one is set.

        A stall is about a whole run, so an override's `behaviors` have no part in it.
        """
        own = [
            item.stall_after for item in self.written.override if item.stall_after and values.matches(run, item.runs)
        ]
        return own[-1] if own else self.stall_after

    def excludes(self, run: str) -> bool:
        if self.only_named:
            return os.path.join(self.paths[0], run) not in self.names
        return is_excluded(run, self.written.exclude)

    def refuse_writing_under_runs(self) -> None:
        written = {"state_dir": self.state_dir, "best_model.folder": self.best_folder}
        for key, folder in (
            written | {"report.file": self.report_file, "prometheus.file": self.prometheus_file}
        ).items():
            if folder and (watched := self.watched_above(folder)):
                raise ConfigError(
                    f"{key}: {folder} is inside the watched {watched}, where nothing may be written. "
                    "Watch the results folder itself, or choose another place"
                )

    def watched_above(self, path: Path) -> str | None:
        """Find the PATH that this file or folder lies in, if there is one."""
        real = Path(os.path.realpath(path))
        return next((watched for watched in self.paths if real.is_relative_to(os.path.realpath(watched))), None)


def is_excluded(run: str, exclude: tuple[str, ...]) -> bool:
    """Whether `exclude` names the run. A pattern for a folder holds for the runs in it."""
    names = [pattern.rstrip("/\\") for pattern in exclude]
    return values.matches(run, (*names, *(f"{name}/*" for name in names)))


def default_config_file() -> Path:
    return platformdirs.user_config_path(APP, appauthor=False) / "config.toml"


def load(
    config: str | None = None,
    paths: Sequence[str] = (),
    state_dir: str | None = None,
    poll: str | None = None,
    stall_after: str | None = None,
    use_file: bool = True,
    read: Callable[[Path], ConfigFile] = read_config,
) -> Settings:
    here = Path.cwd()
    file = values.path(config, "--config", here) if config else default_config_file()
    has_file = use_file and (bool(config) or os.path.exists(file))
    written = read(file) if has_file else ConfigFile()

    own = [pattern(text, "paths", file.parent) for text in ([] if paths else as_list(written.paths))]
    watched = [pattern(text, "PATH", here) for text in paths] or own or [here / "results"]
    if state_dir:
        state = values.path(state_dir, "--state-dir", here)
    elif written.state_dir:
        state = values.path(written.state_dir, "state_dir", file.parent)
    else:
        state = default_state()
    state, own_id = (default_state(), config_id([file] if has_file else watched)) if is_default(state) else (state, "")
    best = written.best_model
    best_folder = values.path(best.folder, "best_model.folder", file.parent) if best.folder else models_in(state)
    check_bounds(written)
    return Settings(
        file=file if has_file else None,
        written=written,
        paths=tuple(dict.fromkeys(path for given in map(str, watched) for path in matching(given) or [given])),
        state_dir=state,
        config_id=own_id,
        config_asked=own_id if config and has_file else "",
        poll=written.poll if poll is None else values.duration(poll, "--poll"),
        stall_after=written.stall_after if stall_after is None else values.duration(stall_after, "--stall-after"),
        stall_after_is_flag=stall_after is not None,
        best_folder=best_folder if best.keep else None,
        report_file=_output(written.report, "report.file", file.parent),
        prometheus_file=_output(written.prometheus, "prometheus.file", file.parent),
        given=tuple(dict.fromkeys(map(str, watched))),
        actions=tuple(actions(written, file.parent)),
    )


def _output(table: OutputTable, key: str, base: Path) -> Path | None:
    return values.path(table.file, key, base) if table.file else None
