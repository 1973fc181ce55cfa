"""The settings in force: the config file's, overridden by flags."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs
from msgspec import Struct, structs

from ..errors import ConfigError
from ..tracking.criteria import Criteria
from ..tracking.measure.trend import Rule
from . import values
from .actions import Action, actions
from .criteria import Choice, choices, chosen
from .file import ConfigFile, OutputTable, RegressionTable, as_list, read_config
from .paths import matching, pattern
from .state_dirs import APP as APP
from .state_dirs import bind, state_of, state_of_config


class Override(Struct, frozen=True):
    runs: tuple[str, ...]
    behaviors: tuple[str, ...]
    sensitivity: float | None
    threshold: tuple[float, bool] | None  # The amount, and whether it is a share of the best.
    stall_after: float | None = None


class Settings(Struct, frozen=True):
    file: Path | None
    written: ConfigFile
    paths: tuple[str, ...]
    state_dir: Path
    poll: float | None
    stall_after: float | None
    stuck_after: float
    keep_journal: float
    overrides: tuple[Override, ...]
    best_folder: Path | None  # None if no model is kept.
    best_max_size: int | None
    heartbeat_every: float
    choices: tuple[Choice, ...] = ()
    exclude: tuple[str, ...] = ()
    report_file: Path | None = None
    prometheus_file: Path | None = None
    given: tuple[str, ...] = ()  # The PATHs with their wildcards still in them. `paths` has what they match now.
    actions: tuple[Action, ...] = ()
    stall_after_is_flag: bool = False
    under_run: bool = False  # This monitor is the one that `run` keeps beside its trainer.
    names: dict[str, str] = {}  # By folder, a run's name where the PATHs do not give it.

    def __repr__(self) -> str:
        return f"Settings({self.file})"  # `written` holds secrets.

    def rule(self, run: str, behavior: str) -> Rule:
        """Later overrides win. A sensitivity with no threshold beside it goes back to the scaled margin."""
        rule = Rule()
        for override in self.overrides:
            if values.matches(run, override.runs) and values.matches(behavior, override.behaviors):
                if override.sensitivity is not None:
                    rule = Rule(override.sensitivity)
                if override.threshold:
                    rule = structs.replace(rule, threshold=override.threshold[0], relative=override.threshold[1])
        return rule

    def criteria(self, run: str, behavior: str) -> Criteria:
        return chosen(self.choices, run, behavior, **structs.asdict(self.rule(run, behavior)))

    def stall_limit(self, run: str) -> float | None:
        """A stall is about a whole run, so an override's `behaviors` have no part in it."""
        own = [item.stall_after for item in self.overrides if item.stall_after and values.matches(run, item.runs)]
        return own[-1] if own else self.stall_after

    def excludes(self, run: str) -> bool:
        return is_excluded(run, self.exclude)

    def claim_state(self) -> None:
        """A config that carries on with an earlier watch's state keeps it from now on."""
        if self.file:
            with suppress(OSError):  # Until a later start succeeds, the folder is still found by the paths.
                bind(self.state_dir, self.file)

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
        state = state_of_config(file, watched) if has_file else state_of(watched)
    best = written.best_model
    best_folder = values.path(best.folder, "best_model.folder", file.parent) if best.folder else state / "best"
    overrides = [
        _override(table, f"override[{number}]", as_list(table.runs), as_list(table.behaviors))
        for number, table in enumerate(written.override)
    ]
    return Settings(
        file=file if has_file else None,
        written=written,
        paths=tuple(dict.fromkeys(path for given in map(str, watched) for path in matching(given) or [given])),
        state_dir=state,
        poll=_duration(poll, written.poll, "poll"),
        stall_after=_duration(stall_after, written.stall_after, "stall_after"),
        stall_after_is_flag=stall_after is not None,
        stuck_after=values.duration(written.stuck_after, "stuck_after"),
        keep_journal=values.duration(written.keep_journal, "keep_journal"),
        overrides=(_override(written.regression, "regression", ["*"], ["*"]), *overrides),
        best_folder=best_folder if best.keep else None,
        best_max_size=None if best.max_size is None else values.size(best.max_size, "best_model.max_size"),
        heartbeat_every=values.duration(written.heartbeat.every, "heartbeat.every"),
        choices=tuple(choices(written)),
        exclude=tuple(as_list(written.exclude)),
        report_file=_output(written.report, "report.file", file.parent),
        prometheus_file=_output(written.prometheus, "prometheus.file", file.parent),
        given=tuple(dict.fromkeys(map(str, watched))),
        actions=tuple(actions(written, file.parent)),
    )


def _output(table: OutputTable, key: str, base: Path) -> Path | None:
    return values.path(table.file, key, base) if table.file else None


def _duration(flag: str | None, written: str | float | None, key: str) -> float | None:
    from_file = None if written is None else values.duration(written, key)
    return from_file if flag is None else values.duration(flag, "--" + key.replace("_", "-"))


def _override(table: RegressionTable, key: str, runs: list[str], behaviors: list[str]) -> Override:
    threshold = None if table.threshold is None else values.threshold(table.threshold, f"{key}.threshold")
    stall_after = getattr(table, "stall_after", None)
    limit = None if stall_after is None else values.duration(stall_after, f"{key}.stall_after")
    return Override(tuple(runs), tuple(behaviors), table.sensitivity, threshold, limit)
