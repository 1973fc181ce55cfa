"""What a trainer's command line and its YAML say: where it writes, and which of its arguments may be secrets."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ..command_words import SECRET_NAME, SHORT_SECRET, TRAINER, flag_of, secrets_in, without_secrets
from ..errors import ConfigError
from .shell_text import UNKNOWN, Command, commands_in, expanded
from .trainer_yaml import read_yaml

LONGEST_ERROR = 300
PYTHON = re.compile(r"(?:.*[\\/])?python[\d.]*(?:\.exe)?", re.I)
SHELL_FLAG = re.compile(r"-[a-z]*c|/[ck]|-command", re.I)  # As in `bash -lc`, `cmd /c` and PowerShell.
ASSIGNMENT = re.compile(r"""(?<![\w-])[A-Z_][A-Z\d_]*=(?:"([^"]*)"|'([^']*)'|([^\s;&|]+))""")


class Plan(NamedTuple):
    results: str  # Absolute.
    run_id: str | None  # None for a script that shows no sign of which run it trains.
    secrets: tuple[str, ...]  # The values that no quoted error may hold.
    has_game: bool = False  # It names a built game, and so does not train in the Editor.

    @property
    def folder(self) -> str:
        """The run's folder, or with no run id the folder of all runs."""
        return os.path.realpath(os.path.join(self.results, self.run_id or ""))


def read_plan(command: Sequence[str], cwd: str) -> Plan:
    """Of the command's own words, or else of a text in it that it gives to a shell."""
    plan = _read_with_texts(command, cwd)
    values = [value for name, value in os.environ.items() if re.search(SECRET_NAME, name)]
    values += ["".join(found) for word in command for found in ASSIGNMENT.findall(word)]
    secrets = (*plan.secrets, *secrets_in(command), *(value for value in values if len(value) >= SHORT_SECRET))
    return plan._replace(secrets=secrets)


def _read_with_texts(command: Sequence[str], cwd: str) -> Plan:
    plan = _read_words(command, cwd)
    secrets, inner = [*plan.secrets], []
    for before, text in pairwise(command):
        for part in commands_in(text, cwd) if len(text.split()) > 1 else ():
            found = _read_in_shell(part)
            secrets += found.secrets  # Of any text, such as that for `ssh`, whose folders are not ours.
            secrets += secrets_in([*map(expanded, part.words)]) if _may_train(part.words) else []
            if SHELL_FLAG.fullmatch(before) and _may_train(part.words):
                inner.append(found)
    if inner and not plan.run_id:
        # If it trains several runs, the folder of all runs is watched.
        plan = inner[0] if len({found.folder for found in inner}) == 1 else inner[0]._replace(run_id=None)
    return plan._replace(secrets=tuple(secrets))


def _read_in_shell(part: Command) -> Plan:
    # The command can hold a further text, as in `ssh node 'bash -c "..."'`.
    plan, written = _read_words([*map(expanded, part.words)], part.cwd), _read_with_texts(part.words, part.cwd)
    words, _ = _split(part.words)
    # A variable can hold another run id at each turn of a loop, or any flag. `which mlagents-learn` trains no `ppo`.
    named = _value(words, "--run-id")
    sure = not any(map(UNKNOWN.search, [named] if named else words)) and (named or is_the_trainer(part.words))
    return Plan(plan.results, written.run_id if sure else None, (*plan.secrets, *written.secrets))


def _may_train(words: Sequence[str]) -> bool:
    return bool(_value(words, "--run-id")) or any(map(TRAINER.fullmatch, words))


def _read_words(command: Sequence[str], cwd: str) -> Plan:
    """As in the trainer, a flag wins over the YAML, and the YAML over the default."""
    words, for_game = _split(command)
    name = next((word for word in words if word.lower().endswith((".yaml", ".yml")) and word[0] != "-"), None)
    document = _read_yaml(os.path.join(cwd, name)) if name else None
    results = _value(words, "--results-dir") or _text(document, "results_dir") or "results"
    run_id = _value(words, "--run-id") or _text(document, "run_id")
    default = "ppo" if any(map(TRAINER.fullmatch, words)) else None
    game = _value(words, "--env") or _entry(document, "env_settings", "env_path")
    has_game, secrets = bool(game), (*for_game, *_env_args(document))
    return Plan(os.path.abspath(os.path.join(cwd, results)), run_id or default, secrets, has_game)


def _split(command: Sequence[str]) -> tuple[Sequence[str], list[str]]:
    """The trainer's words, and the game's."""
    cut = next((at for at, word in enumerate(command) if flag_of(word) == "--env-args"), len(command))
    return command[:cut], [*(word.partition("=")[2] for word in command[cut:][:1]), *command[cut + 1 :]]


def is_the_trainer(command: Sequence[str]) -> bool:
    """Whether its own process trains, as opposed to a script or a launcher that starts the trainer."""
    if PYTHON.fullmatch(command[0]):
        return bool(TRAINER.fullmatch(next((word for word in command[1:] if not word.startswith("-")), "")))
    return bool(TRAINER.fullmatch(command[0]))


def recorded_secrets(run: str) -> list[str]:
    """The arguments for the game, as the trainer recorded them at its last exit."""
    return _env_args(_read_yaml(os.path.join(run, "configuration.yaml"), as_text=True))


def error_line(text: str, secrets: Iterable[str]) -> str:
    """A program's error as one short line. Secrets go first, or the cut could leave the start of one."""
    line = " ".join(without_secrets(text, secrets).split())
    line = "".join(character if character.isprintable() else "?" for character in line[: LONGEST_ERROR + 1])
    return line if len(line) <= LONGEST_ERROR else f"{line[: LONGEST_ERROR - 1]}…"


def _value(words: Sequence[str], flag: str) -> str | None:
    pairs = zip(words, [*words[1:], ""], strict=False)
    given = [word.partition("=")[2] or after for word, after in pairs if flag_of(word) == flag]
    return given[-1] if given else None


def _read_yaml(path: str, *, as_text: bool = False) -> Any:
    """A file that cannot be read says nothing. The trainer will tell what is wrong with it."""
    try:
        return read_yaml(path, as_text=as_text)
    except ConfigError:
        return None


def _entry(document: Any, table: str, key: str) -> Any:
    part = document.get(table) if isinstance(document, dict) else None
    return part.get(key) if isinstance(part, dict) else None


def _text(document: Any, key: str) -> str | None:
    """The trainer makes text of whatever YAML has read, so a run id of `007` names the folder `7`."""
    value = _entry(document, "checkpoint_settings", key)
    return None if isinstance(value, list | dict | None) or "\0" in str(value) else str(value)


def _env_args(document: Any) -> list[str]:
    given = _entry(document, "env_settings", "env_args")
    return [str(word) for word in given if not isinstance(word, list | dict)] if isinstance(given, list) else []
