"""Reads a trainer's command line and its YAML: where it writes, what may be secret, and how it is resumed."""

import codecs
import locale
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ..command_words import (
    ENV_ARGS,
    SECRET_NAME,
    SHORT_SECRET,
    SWITCHES,
    TRAINER,
    blanked,
    flag_of,
    quoted,
    secrets_in,
    without_secrets,
)
from ..errors import ConfigError
from .files import cause, read_at

WORD = r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\$\([^()]*\)|`[^`]*`|\\.|[^\s;&|()<>])+"""
# A comment and a redirection match neither group.
TOKEN = re.compile(rf"#.*|[\d&]?[<>]+&?[ \t]*(?:{WORD})?|([;&|()\n])|({WORD})")
BEFORE_A_COMMAND = re.compile(r"\w+=.*|exec|time|if|then|else|do|\{")
UNKNOWN = re.compile(r"[$`{]|%\w")  # What it stands for is decided only when the shell runs.

LARGEST_YAML = 1 << 20
MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

LONGEST_ERROR = 300
PYTHON = re.compile(r"(?:.*[\\/])?python[\d.]*(?:\.exe)?", re.I)
SHELL_FLAG = re.compile(r"-[a-z]*c|/[ck]|-command", re.I)  # As in `bash -lc`, `cmd /c` and PowerShell.
ASSIGNMENT = re.compile(r"""(?<![\w-])[A-Z_][A-Z\d_]*=(?:"([^"]*)"|'([^']*)'|([^\s;&|]+))""")

PROGRAM = re.compile(r"^.*?(?:mlagents-learn(?:\.exe|-script\.py|\\__main__\.py)?|learn\.py)(?= )")
NOT_FOR_RESUME = ("--force", "--resume", "--inference", "--initialize-from")
ARGUMENT = re.compile(r"(--?[\w-]+)([= ]?)(.*)", re.DOTALL)


class Plan(NamedTuple):
    """What a command line says about the run that it will train."""

    results: str  # Absolute.
    run_id: str | None  # None for a script that shows no sign of which run it trains.
    secrets: tuple[str, ...]  # The values that no quoted error may hold.
    has_game: bool = False  # It names a built game, and so does not train in the Editor.

    @property
    def folder(self) -> str:
        """The run's folder, or with no run id the folder of all runs."""
        return os.path.realpath(os.path.join(self.results, self.run_id or ""))


def read_plan(command: Sequence[str], cwd: str) -> Plan:
    """Read the plan of a command. Of the command's own words, or else of a text in it that it gives to a shell."""
    plan = _read_with_texts(command, cwd)
    values = [value for name, value in os.environ.items() if re.search(SECRET_NAME, name)]
    values += ["".join(found) for word in command for found in ASSIGNMENT.findall(word)]
    secrets = (*plan.secrets, *secrets_in(command), *(value for value in values if len(value) >= SHORT_SECRET))
    return plan._replace(secrets=secrets)


class Command(NamedTuple):
    words: list[str]
    cwd: str


def commands_in(text: str, cwd: str) -> Iterator[Command]:
    """Split a shell text into its commands."""
    if os.sep == "\\":  # There, a backslash is part of a path.
        text = text.replace("\\", "\\\\")
    words: list[str] = []
    outside: list[str] = []  # A `cd` in brackets ends with them.
    for separator, word in TOKEN.findall(text.replace("\\\n", "") + "\n"):
        if word and (words or not BEFORE_A_COMMAND.fullmatch(word)):
            words.append(_unquoted(word))
        if not separator:
            continue
        if words[:1] == ["cd"]:
            target = os.path.join(cwd, expanded(words[-1]))
            cwd = target if os.path.isdir(target) else cwd  # One that is not here may be a container's.
        elif words:
            yield Command(words, cwd)
        words = []
        if separator == "(":
            outside.append(cwd)
        elif separator == ")" and outside:
            cwd = outside.pop()


def expanded(word: str) -> str:
    """Expand a path as the shell would. With ~ and the variables that the shell inherits from this process."""
    return os.path.expanduser(os.path.expandvars(word))


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:  # The shell will tell of the quote that is not closed.
        return word


def read_yaml(file: str, *, as_text: bool = False) -> dict[Any, Any]:
    """The file's settings. Raises ConfigError.

    The file is in the system's encoding, unless it begins with a byte order mark. A value has the type that YAML gives
    it, so `007` is the number 7. With `as_text`, each value stays as it is written, and Python tags do no harm.
    """
    import yaml

    encoding = locale.getpreferredencoding(do_setlocale=False)
    try:
        if len(data := read_at(file, 0, LARGEST_YAML + 1)) > LARGEST_YAML:
            raise ValueError("it is larger than 1 MiB")
        text = data if data.startswith(MARKS) else data.decode(encoding)
        document = yaml.load(text, yaml.BaseLoader) if as_text else yaml.safe_load(text)
    except OSError as error:
        raise ConfigError(f"cannot read {file}: {cause(error)}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"cannot read {file}: the trainer takes it for {encoding}, which it is not") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)  # The parser's own text quotes the line, which may hold a secret.
        problem = f"line {mark.line + 1} is not valid YAML" if mark else error
        raise ConfigError(f"cannot read {file}: {problem}") from None
    if not isinstance(document, dict):
        raise ConfigError(f"{file} holds no settings of the trainer")
    return document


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


def resume_command(command: str, folder: str | None = None) -> str | None:
    """The launch's own command line, made to resume. It has blanks for all that could be a secret.

    There is none if the run's `folder` is no longer the one that the command names.
    """
    command, *for_game = ENV_ARGS.split(command, maxsplit=1)
    if not (program := PROGRAM.match(command)):
        return None
    words = ["mlagents-learn"]
    for flag, joint, value in _arguments(command[program.end() :].rstrip()):
        if flag == "--run-id" and folder and not _slashed(folder).endswith("/" + _slashed(value).strip("/")):
            return None
        if flag not in NOT_FOR_RESUME:
            words += filter(None, [f"{flag}={value}"] if joint == "=" else [flag, value])
    shown = blanked([*words, "--resume", *(["--env-args"] if for_game else [])])
    # Of `--flag=value`, only the value gets quotes.
    parts = (word.split("=", 1) if word.startswith("--") else [word] for word in shown)
    return " ".join("=".join(quoted(part, windows="\\" in program[0]) for part in word) for word in parts)


def _arguments(text: str) -> list[tuple[str, str, str]]:
    """Each flag with its value. The line was recorded without its quotes, so a value reaches to the next flag."""
    config, *flagged = re.split(r" (?=--\w|-[A-Za-z])", text)
    arguments = [("", "", word) for word in re.split(r"(?<=\.yaml) |(?<=\.yml) ", config.strip()) if word]
    for found in filter(None, map(ARGUMENT.match, flagged)):
        flag, joint, value = flag_of(found[1]), found[2], found[3]
        after = ""
        if flag in SWITCHES:
            joint, value, after = "", "", value
        elif not config.strip() and value.lower().endswith((".yaml", ".yml")):
            value, _, after = value.partition(" ")  # The config comes after this flag's value.
        arguments.append((flag, joint, value))
        if after:
            arguments.append(("", "", after))
    return arguments


def _slashed(path: str) -> str:
    return path.replace("\\", "/").casefold()
