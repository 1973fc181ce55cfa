"""The commands that an alert or a view offers, ready to paste."""

import os
import re
from collections.abc import Mapping, Sequence

from ..command_words import QUOTED_WORD, quoted
from ..tracking.facts import Setting
from .numbers import plain, setting

RUN = "mlagents-monitor run"
NO_CONFIG = "CONFIG.yaml"  # Stands for a YAML that no file names.
RUN_ID = re.compile(rf" --run-id[= ]{QUOTED_WORD.pattern}")
OPTION = re.compile(r"--(?:set|recover) (?:'[^']*'|\"[^\"]*\"|\S+)")


def about_run(verb: str, run: str, *flags: str) -> str:
    """Such as `mlagents-monitor best worm-3`."""
    words = [*flags, "--", run] if run.startswith("-") else [run, *flags]
    return " ".join(["mlagents-monitor", verb, *map(_quoted, words)])


def train_on(
    path: str, resume: str | None, *, from_best: bool = False, settings: Mapping[str, Setting] | None = None
) -> str:
    """The command that trains the run in the folder `path` on, from its last model or from its model to use.

    `resume` is the command that its files gave, if any. `settings` are changed for that launch.
    """
    command = resume or _by_folder(path)
    if not (from_best or settings):
        return command
    options = []
    if command.startswith(f"{RUN} "):  # Its last launch had flags of ours too.
        ours, _, command = command.partition(" -- ")
        replaced = [f"{before}{key}=" for key in settings or {} for before in " .'\""]
        options = [option for option in OPTION.findall(ours) if not any(key in option for key in replaced)]
    options += [f"--set {_quoted(f'{key}={_exactly(value)}')}" for key, value in (settings or {}).items()]
    if from_best:
        options, command = ["--from-best", *options], "".join(command.rsplit(" --resume", 1))
    return " ".join([RUN, *options, "--", command])


def train_anew(path: str, resume: str | None, settings: Mapping[str, Setting], flags: Sequence[str] = ()) -> str:
    """The command for a new run like this one, with other settings or `flags`, and a run id that is still free."""
    command, suffix = train_on(path, resume, settings=settings), "-new"
    while os.path.lexists(path + suffix):
        suffix += "-new"
    command, count = RUN_ID.subn(rf"\g<0>{suffix}", command)
    # The old id can also come from the YAML, or be the default.
    run_id = "" if count else f" --run-id={_quoted(os.path.basename(path) + suffix)}"
    return " ".join([run_id, *map(_quoted, flags)]).join(command.rsplit(" --resume", 1))


def _by_folder(path: str) -> str:
    """A run's name depends on the PATH that is watched, so it need not be its run id."""
    _, results, run_id = plain(path).rpartition(f"{os.sep}results{os.sep}")
    where = "" if results else f" --results-dir={_quoted(os.path.dirname(run_id))}"
    run_id = run_id.replace(os.sep, "/") if results else os.path.basename(run_id)
    return f"mlagents-learn {NO_CONFIG}{where} --run-id={_quoted(run_id)} --resume"


def _exactly(value: Setting) -> str:
    """The trainer knows no 10M."""
    return setting(value) if isinstance(value, bool | float) else str(value)


def _quoted(word: str) -> str:
    return quoted(plain(word))
