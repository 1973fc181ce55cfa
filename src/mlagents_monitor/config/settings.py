"""The settings in force: the config file's, overridden by flags."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import platformdirs
from msgspec import Struct

from ..errors import ConfigError
from ..tracking.criteria import Criteria
from . import values
from .actions import Action, actions
from .criteria import check_bounds, criteria_for
from .file import ConfigFile, OutputTable, as_list, read_config
from .paths import matching, pattern
from .state_dirs import APP as APP
from .state_dirs import config_id, default_state, is_default, models_in

# Of two monitors that watch one run, the one of higher rank sends its alerts, runs its commands and has the heartbeat.
# A config has one resident, which keeps a place in the journal and tidies the state. Any number of guests come and go.
GUEST, RESIDENT = 0, 1


class Settings(Struct, frozen=True):
    """The parsed config in `written`, and beside it what also depends on the flags or on where the file lies."""

    file: Path | None
    written: ConfigFile
    paths: tuple[str, ...]
    state_dir: Path
    poll: float | None
    stall_after: float | None
    keep_journal: float
    best_folder: Path | None  # None if no model is kept.
    best_max_size: int | None
    report_file: Path | None = None
    prometheus_file: Path | None = None
    given: tuple[str, ...] = ()  # The PATHs with their wildcards still in them. `paths` has what they match now.
    actions: tuple[Action, ...] = ()
    stall_after_is_flag: bool = False
    config_id: str = ""  # Marks this config's rows in the default state. In any other state folder it is empty.
    config_asked: str = ""  # The same, if --config was given. Without that, a command looks at every config's rows.
    rank: int = RESIDENT
    names: dict[str, str] = {}  # By folder, a run's name where the PATHs do not give it.

    def __repr__(self) -> str:
        return f"Settings({self.file})"  # `written` holds secrets.

    def criteria(self, run: str, behavior: str) -> Criteria:
        return criteria_for(self.written, run, behavior)

    def stall_limit(self, run: str) -> float | None:
        """A stall is about a whole run, so an override's `behaviors` have no part in it."""
        own = [
            item.stall_after for item in self.written.override if item.stall_after and values.matches(run, item.runs)
        ]
        return own[-1] if own else self.stall_after

    def excludes(self, run: str) -> bool:
        return is_excluded(run, self.written.exclude)

    def refuse_writing_under_runs(self) -> None:
        written = {"state_dir": self.state_dir, "best_model.folder": self.best_folder}
        for key, folder in (
            written | {"report.file": self.report_file, "prometheus.file": self.prometheus_file}
        ).items():
            for watched in self.paths:
                if folder and Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(watched)):
                    raise ConfigError(
                        f"{key}: {folder} is inside the watched {watched}, where nothing may be written. "
                        "Watch the results folder itself, or choose another place"
                    )


def is_excluded(run: str, exclude: tuple[str, ...]) -> bool:
    """A pattern for a folder holds for the runs in it."""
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
        keep_journal=written.keep_journal,
        best_folder=best_folder if best.keep else None,
        best_max_size=best.max_size,
        report_file=_output(written.report, "report.file", file.parent),
        prometheus_file=_output(written.prometheus, "prometheus.file", file.parent),
        given=tuple(dict.fromkeys(map(str, watched))),
        actions=tuple(actions(written, file.parent)),
    )


def _output(table: OutputTable, key: str, base: Path) -> Path | None:
    return values.path(table.file, key, base) if table.file else None
