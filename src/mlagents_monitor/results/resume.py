"""The command that resumes a run, from the command line that timers.json recorded."""

import re

from ..command_words import ENV_ARGS, SWITCHES, blanked, flag_of, quoted

PROGRAM = re.compile(r"^.*?(?:mlagents-learn(?:\.exe|-script\.py|\\__main__\.py)?|learn\.py)(?= )")
NOT_FOR_RESUME = ("--force", "--resume", "--inference", "--initialize-from")
ARGUMENT = re.compile(r"(--?[\w-]+)([= ]?)(.*)", re.DOTALL)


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
