"""Paths as people type them. A config has no shell to expand them, and Windows's shells expand little."""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path

from ..errors import URL, ConfigError
from .typos import BACKSLASH_HINT, odd_character

# As PowerShell, a Unix shell and cmd write them.
VARIABLE = re.compile(r"\$(?:env:)?([A-Za-z_]\w*)|\$\{(?:env:)?([A-Za-z_]\w*)\}|%([A-Za-z_][\w()]*)%", re.IGNORECASE)
HOME_VARIABLES = ("HOME", "USERPROFILE")


class NotSetError(ConfigError):
    """The config needs an environment variable that this process lacks. A service may have it."""


def path(text: str, key: str, base: Path) -> Path:
    """One file or folder, which need not exist. As in a shell, a wildcard that matches nothing stays as it is."""
    given = pattern(text, key, base)
    found = matching(str(given))
    if len(found) > 1:
        raise ConfigError(f"{key}: {text} must match one file or folder, and it matches {len(found)}")
    return Path(found[0]) if found else given


def pattern(text: str, key: str, base: Path) -> Path:
    """Absolute, and with ~ and variables expanded, unless something really has the name as it is typed."""
    if URL.match(text):
        raise ConfigError(f"{key}: this is a URL, not a path. A destination goes after --notify, or in [[destination]]")
    if re.search(r"[\x00-\x1f]", text):
        raise ConfigError(f"{key}: {text!r} has a control character. Hint: {BACKSLASH_HINT}")
    # PowerShell passes "my runs\" on with a quote in place of the backslash.
    text = text.removesuffix('"') if os.sep == "\\" else text
    if os.path.lexists(base / text) and not (text.startswith("~") and os.path.lexists(os.path.expanduser(text))):
        return Path(os.path.abspath(base / text))
    if text.startswith("!"):
        raise ConfigError(f"{key}: a path cannot begin with !. To leave runs out, set `exclude` in the config")
    if os.sep == "/":
        if re.match(r"[A-Za-z]:[\\/]", text):
            raise ConfigError(f"{key}: {text} is a Windows path, and this is not Windows. WSL has C: at /mnt/c")
        text = text.replace("\\", "/")
    expanded = VARIABLE.sub(lambda found: _value_of(found, key, base), text)
    whole = Path(os.path.abspath(base / os.path.expanduser(expanded)))
    for part in (whole, *whole.parents):
        if (character := odd_character(part.name)) and not os.path.lexists(part):
            raise ConfigError(f"{key}: {text} has {character}, as copied text often does. Type it again")
    return whole


def with_variables(text: str, base: Path) -> str:
    """For a path that may also be a program's bare name. If a variable is not set, it stays as it is typed."""
    with suppress(ConfigError):
        return text if os.path.lexists(base / text) else VARIABLE.sub(lambda found: _value_of(found, "", base), text)
    return text


def variables_in(text: str) -> list[str]:
    """Those that must be set for it to be expanded."""
    names = ("".join(groups) for groups in VARIABLE.findall(text))
    return [name for name in names if name.upper() not in HOME_VARIABLES]


def for_other_programs(path: Path) -> Path:
    """Where a file really is. Python from the Microsoft Store moves what it writes in AppData, unseen by itself."""
    real = Path(os.path.realpath(path))
    return real if "LocalCache" in real.parts else path


def has_wildcard(path: str) -> bool:
    names = os.path.splitdrive(path)[1]  # A long path on Windows has a ? in its drive.
    return ("*" in names or "?" in names) and not os.path.lexists(path)


def matching(path: str) -> list[str]:
    """What an absolute path stands for now. With no wildcard that is itself, whether it exists or not."""
    if not has_wildcard(path):
        return [path]
    drive, names = os.path.splitdrive(path)
    found = {os.path.normpath(match) for match in glob.glob(drive + names.replace("[", "[[]"), recursive=True)}
    if path.endswith("*"):  # Notes and Unity's .meta files lie among runs, and are no status files.
        found = {match for match in found if os.path.isdir(match) or match.lower().endswith(".json")}
    return sorted(match for match in found if found.isdisjoint(map(str, Path(match).parents)))


def _value_of(found: re.Match[str], key: str, base: Path) -> str:
    name = found[1] or found[2] or found[3]
    if value := os.environ.get(name) or os.environ.get(name.upper()):
        return value
    if name.upper() in HOME_VARIABLES:
        return str(Path.home())
    rest_of_name = re.split(r"[/\\]", found.string[found.end() :])[0]
    if os.path.lexists(base / os.path.expanduser(found.string[: found.end()] + rest_of_name)):
        return found[0]
    raise NotSetError(f"{key}: {found.string} names the environment variable {name}, which is not set")
