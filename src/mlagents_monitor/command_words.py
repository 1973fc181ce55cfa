"""The words of a command that we show, send or store: which are known to be harmless, and how to quote them.

Any other word could be a secret, and is shown as `...`.
"""

import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence

from .errors import without_urls

BLANK = "..."
TRAINER = re.compile(r"(?:.*[\\/])?(?:mlagents-learn(?:\.exe|-script\.py)?|learn\.py|mlagents\.trainers\.learn)", re.I)
# The flags of mlagents-learn 1.1.0, and `--cpu` of older releases. A switch takes no value.
SWITCHES = (
    *("--force", "--resume", "--inference", "--train", "--load", "--debug", "--deterministic"),
    *("--no-graphics", "--no-graphics-monitor", "--torch", "--tensorflow", "--cpu"),
)
TAKE_A_NAME = ("--env", "--run-id", "--results-dir", "--initialize-from", "--torch-device")
TAKE_A_NUMBER = (
    *("--seed", "--base-port", "--num-envs", "--num-areas", "--max-lifetime-restarts", "--restarts-rate-limit-n"),
    *("--restarts-rate-limit-period-s", "--timeout-wait", "--width", "--height", "--quality-level", "--time-scale"),
    *("--target-frame-rate", "--capture-frame-rate"),
)
FLAGS = (*SWITCHES, *TAKE_A_NAME, *TAKE_A_NUMBER, "--env-args")
ENV_ARGS = re.compile(r"--env-(?:args|(?:a|ar|arg)?(?![\w-]))")  # In full, or in any short form.

# What is harmless in front of the trainer.
LAUNCHER = re.compile(
    r"(?:.*[\\/])?(?:env|nice|nohup|time|timeout|taskset|xvfb-run|caffeinate|srun|docker|podman|apptainer|singularity"
    r"|uvx?|poetry|pipenv|pdm|pixi|conda|(?:micro)?mamba|python[\d.]*|py|bash|sh)(?:\.exe)?|run|exec|-it|--"
    r"|(?:CUDA_VISIBLE_DEVICES|\w+_NUM_THREADS|DISPLAY|PYTHONUNBUFFERED)=[\d,:.-]*"
)
LAUNCHER_VALUES = ("--gpus", "--gres", "--cpus-per-task", "--mem", "--time", "--partition", "--name", "-n")
SCRIPT = re.compile(r"[^=]+\.(?:py|sh|bat|cmd|ps1)", re.I)
YAML = re.compile(r"[^-].*\.ya?ml", re.I)
NUMBER = re.compile(r"-?[\d.]+(?:e-?\d+)?")
FLAG_NAME = re.compile(r"--[a-z]+(?:[-_][a-z]+)*|-[A-Za-z]")
VARIABLE = re.compile(r"[A-Z_][A-Z\d_]*=(?=[^=])")  # Not the padding at the end of a key.
# A URL, a password in front of a host, or a variable's value. None of them is harmless, wherever it stands.
CREDENTIAL = re.compile(r"://|\w:[^\s\\/@]+@|(?:^|\s)[A-Z_][A-Z\d_]+=")
SECRET_NAME = r"(?i:(?:key|token|secret|password|passwd|credentials?)(?![a-z]))"
SHORT_SECRET = 4  # A shorter one is hidden only where it stands as a word.

PLAIN_FOR_CMD = re.compile(r"[\w./\\:=+-]+")
QUOTED_WORD = re.compile(r"""(?:\\\^?"|'[^']*'|"(?:\\.|[^"\\])*"|\S)+""")


def flag_of(word: str) -> str:
    """The full name of the flag in a word such as `--run=a`. The trainer takes any start that fits only one flag."""
    name = word.partition("=")[0]
    fitting = [flag for flag in FLAGS if flag.startswith(name)]
    return fitting[0] if len(fitting) == 1 else name


def quoted(word: str, *, windows: bool = sys.platform == "win32") -> str:
    """The word as it must be typed into a POSIX shell, or into `cmd`, to reach a program unchanged."""
    if not windows:
        return shlex.quote(word)
    if PLAIN_FOR_CMD.fullmatch(word):
        return word
    # `cmd` reads % and " even between quotes, so they stand outside. A program halves the backslashes before a quote.
    escapes = {"%": "^%", '"': '\\^"'}
    parts = filter(None, re.split(r'([%"])', word))
    return "".join(escapes.get(part) or '"' + re.sub(r"\\+\Z", r"\g<0>\g<0>", part) + '"' for part in parts) or '""'


def joined(words: Iterable[str], *, windows: bool = sys.platform == "win32") -> str:
    return " ".join(quoted(word, windows=windows) for word in words)


def blanked(words: Sequence[str]) -> list[str]:
    """The command with only what is known to be harmless. All of the game's arguments become one blank."""
    if list(words[:2]) == ["mlagents-monitor", "run"] and "--" in words:
        ours = words.index("--") + 1
        return [*(BLANK if CREDENTIAL.search(word) else word for word in words[:ours]), *blanked(words[ours:])]
    cut = next((at for at, word in enumerate(words) if flag_of(word) == "--env-args"), len(words))
    return [*_blanked(words[:cut]), *(["--env-args", BLANK] if words[cut:] else [])]


def blanked_line(line: str) -> tuple[str, list[str]]:
    """Blank a command that has its quotes already, as `blanked` does. Also gives the values that were taken out."""
    written = QUOTED_WORD.findall(line)
    words = [re.sub("['\"]", "", word) for word in written]
    if (shown := blanked(words)) == words:
        return line, []
    as_written = dict(zip(words, written, strict=True))
    return " ".join(as_written.get(word, word) for word in shown), secrets_in(words)


def secrets_in(words: Sequence[str]) -> list[str]:
    """The values that `blanked` leaves out. Of a list such as `ALL,A=x,B=y`, each value counts too."""
    cut = next((at for at, word in enumerate(words) if flag_of(word) == "--env-args"), len(words))
    pairs = zip(words[:cut], blanked(words[:cut]), strict=True)
    values = [word[len(shown) - len(BLANK) :] for word, shown in pairs if word != shown]
    values += [part for value in values for part in re.findall(r"(?:^|,)\w+=([^,]+)", value)]
    values += [password for value in values for password in re.findall(r":([^\s/:@]+)@", value)]
    for_game = [*(word.partition("=")[2] for word in words[cut:][:1]), *words[cut + 1 :]]
    return [*(value for value in values if len(value) >= SHORT_SECRET), *for_game]


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    """A text that we did not word, less these values, URLs, the game's arguments and what is named like a secret."""
    text, *for_game = ENV_ARGS.split(text, maxsplit=1)
    parts = {part for secret in secrets for part in (secret, secret.partition("=")[2], repr(secret)[1:-1]) if part}
    for part in sorted(parts, key=len, reverse=True):
        pattern = re.escape(part) if len(part) >= SHORT_SECRET else rf"(?<![\w-]){re.escape(part)}(?!\w)"
        text = re.sub(pattern, BLANK, text)
    text = re.sub(rf"""({SECRET_NAME}=)[^\s'",]+""", rf"\1{BLANK}", without_urls(text))
    return text + (f"--env-args {BLANK}" if for_game else "")


def _blanked(words: Sequence[str]) -> Iterator[str]:
    """One word for each. A script's own arguments are taken to end at its YAML or its `--run-id`."""
    named = [at + 1 for at, word in enumerate(words) if TRAINER.fullmatch(word) and " --" not in word]
    passed_on = [at for at, word in enumerate(words) if YAML.fullmatch(word) or flag_of(word) == "--run-id"]
    start = [*named, *passed_on, len(words)][0]
    for at, word in enumerate(words):
        flag, before = flag_of if at >= start else str, words[at - 1] if at else ""
        name, has_value, value = word.partition("=")
        if FLAG_NAME.fullmatch(name):
            harmless = not has_value or _is_harmless_for(flag(name), value, of_trainer=at >= start)
        elif "=" not in before and _is_harmless_for(flag(before), word, of_trainer=at > start):
            harmless = True
        elif at >= start:
            harmless = (at == start and word[:1] != "-") or bool(YAML.fullmatch(word))
            harmless = harmless and not CREDENTIAL.search(word)
        elif at == 0 or any(known.fullmatch(word) for known in (LAUNCHER, SCRIPT, TRAINER)):
            harmless = not CREDENTIAL.search(word) or ("/" not in word and bool(LAUNCHER.fullmatch(word)))
        else:
            harmless = False
        if harmless:
            yield word
        else:
            yield f"{name}={BLANK}" if has_value and (FLAG_NAME.fullmatch(name) or VARIABLE.match(word)) else BLANK


def _is_harmless_for(flag: str, value: str, *, of_trainer: bool) -> bool:
    if not of_trainer:
        return flag in LAUNCHER_VALUES and bool(re.fullmatch(r"[\w.:,-]+", value))
    if flag in TAKE_A_NUMBER:
        return bool(NUMBER.fullmatch(value))
    return flag == "--run-id" or (flag in TAKE_A_NAME and not CREDENTIAL.search(value))  # A run's id is in each alert.
