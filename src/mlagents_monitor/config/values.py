"""Parses the kinds of value that the config and the flags take: paths, durations, sizes and times of day."""

import glob
import math
import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, get_args
from unicodedata import normalize  # NFKC turns the wide digits and colons of an Asian keyboard into plain ones.

from msgspec import Struct

from ..errors import URL, ConfigError
from ..tracking.kinds import ALERTS

# As PowerShell, a Unix shell and cmd write them.
VARIABLE = re.compile(r"\$(?:env:)?([A-Za-z_]\w*)|\$\{(?:env:)?([A-Za-z_]\w*)\}|%([A-Za-z_][\w()]*)%", re.IGNORECASE)
HOME_VARIABLES = ("HOME", "USERPROFILE")

LONGEST_DURATION = 10 * 365 * 86400
SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])(i?))?b?")
# A small m is minutes, as in every other duration.
STEPS = re.compile(r"(\d[\d,_]{0,15}(?:\.\d+)?) ?(?:([kKM])(?: ?steps)?|steps)")
GOALS = {"max": "max", "maximize": "max", "maximise": "max", "min": "min", "minimize": "min", "minimise": "min"}

Amount = str | float  # With a unit, or a bare number.

CLOCK = re.compile(r"(\d\d?)(?:[:.](\d\d)(?::00)?)? ?([ap]m)?")
DAY = timedelta(days=1)

BACKSLASH_HINT = "write a Windows path in single quotes ('C:\\results') or with forward slashes"
NO_BREAK_SPACES = "\u00a0\u2007\u202f"
# Web pages, chats and Windows's own dialogs put these into what is copied from them.
INVISIBLE = "\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u2060\ufeff"
PLAIN_SPACES = str.maketrans(NO_BREAK_SPACES, " " * len(NO_BREAK_SPACES), INVISIBLE)
TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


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
    """Make a path absolute, and expand ~ and variables, unless something really has the name as it is typed."""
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
    """Expand the variables in a path, or in a program's bare name. If one is not set, it stays as it is typed."""
    with suppress(ConfigError):
        return text if os.path.lexists(base / text) else VARIABLE.sub(lambda found: _value_of(found, "", base), text)
    return text


def variables_in(text: str) -> list[str]:
    """Name the variables that must be set for the text to be expanded."""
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


class Threshold(NamedTuple):
    amount: float
    is_share: bool  # Of the best level.


class Patience(NamedTuple):
    """How long to wait for a gain. One of the two is set."""

    seconds: float | None
    steps: int | None


def duration(value: Amount, key: str) -> float:
    import pytimeparse2  # type: ignore[import-untyped]

    seconds = pytimeparse2.parse(with_plain_spaces(value).strip()) if isinstance(value, str) else value
    if not isinstance(seconds, int | float) or not 0 < seconds <= LONGEST_DURATION:
        raise ConfigError(f"{key}: '{value}' is not a duration above zero, such as 30s, 10m or 2h")
    return float(seconds)


def duration_as_typed(seconds: float) -> str:
    """Write a duration in the largest unit that it is a whole number of."""
    units = (("d", 86400), ("h", 3600), ("m", 60))
    return next((f"{seconds / size:g}{unit}" for unit, size in units if seconds % size == 0), f"{seconds:g}s")


def size(value: Amount, key: str) -> int:
    if not (found := SIZE.fullmatch(str(value).strip().lower())):
        raise ConfigError(f"{key}: '{value}' is not a size, such as 500MB or 2GB")
    unit: int = (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")
    return int(float(found[1]) * unit)


def threshold(value: Amount, key: str) -> Threshold:
    text = str(value).strip()
    relative = text.endswith("%")
    try:
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = math.nan
    if not 0 < amount < math.inf:
        raise ConfigError(f"{key}: '{value}' is not a fall above zero, such as \"20%\" or 50")
    return Threshold(amount / 100 if relative else amount, relative)


def patience(value: Amount, key: str) -> Patience:
    text = str(value).strip()
    if re.fullmatch(r"[\d.,_]+", text):
        raise ConfigError(f'{key}: {text} could be a time or steps. Give a unit, as in "2h", "5M" or "5000 steps"')
    if not (found := STEPS.fullmatch(text)):
        return Patience(duration(text, key), None)
    steps = int(float(re.sub("[,_]", "", found[1])) * {None: 1, "k": 1e3, "K": 1e3, "M": 1e6}[found[2]])
    if not steps:
        raise ConfigError(f"{key}: '{text}' is not above zero")
    return Patience(None, steps)


def goal(text: str, key: str) -> str:
    if text.lower() not in GOALS:
        raise ConfigError(f'{key}: \'{text}\' is neither "max" nor "min"')
    return GOALS[text.lower()]


def finite(number: float, key: str) -> float:
    if not math.isfinite(number):
        raise ConfigError(f"{key}: it must be a finite number")
    return number


def alerts(names: Iterable[str], key: str, usual: tuple[str, ...] = ALERTS) -> tuple[str, ...]:
    """Parse a list of alerts' names.

    A name with ! before it is left out. If all have one, the rest of the `usual` ones are meant.
    """
    wanted: list[str] = []
    unwanted: list[str] = []
    for name in (part.strip() for listed in names for part in listed.split(",")):
        kind = re.sub("[ -]", "_", name.removeprefix("!").strip().lower())
        if kind not in (*ALERTS, "*"):
            raise ConfigError(f"{key}: unknown event '{kind}'. {suggestion(kind, ALERTS)}")
        (unwanted if name.startswith("!") else wanted).extend(ALERTS if kind == "*" else [kind])
    return tuple(kind for kind in wanted or (usual if unwanted else ()) if kind not in unwanted)


@lru_cache(maxsize=4096)
def matches(name: str, patterns: tuple[str, ...]) -> bool:
    """Whether a name fits the patterns.

    In any letter case. What a pattern with ! before it fits is left out. If all have one, the rest are meant.
    """
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return _fits(name, wanted or (["*"] if unwanted else [])) and not _fits(name, unwanted)


def _fits(name: str, patterns: list[str]) -> bool:
    """A name that has brackets fits itself."""
    name, *patterns = (with_plain_spaces(text).replace("\\", "/").strip().casefold() for text in (name, *patterns))
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


class QuietHours(Struct, frozen=True):
    start: time
    end: time

    def __str__(self) -> str:
        return f"{self.start:%H:%M}-{self.end:%H:%M}"

    def until(self, now: float) -> float | None:
        """When the quiet hours end, if they are on. A night is one span, though the clocks may show an hour twice."""
        today = date.fromtimestamp(now)
        for day in (today - DAY, today):
            end = _instant(day + DAY if self.end < self.start else day, self.end)
            if _instant(day, self.start) <= now < end:
                return end
        return None


def next_time(rhythm: time | float, after: float) -> float:
    """The first instant past `after` of a time of day, or the end of an interval that begins then."""
    if not isinstance(rhythm, time):
        return after + rhythm
    today = date.fromtimestamp(after)
    return next(instant for day in (today, today + DAY, today + 2 * DAY) if (instant := _instant(day, rhythm)) > after)


def quiet_hours(text: str, key: str) -> QuietHours:
    ends = [_clock(part) for part in re.split("[-~\u2013\u2014]| to ", normalize("NFKC", text))]
    if len(ends) != 2 or ends[0] is None or ends[1] is None:
        raise ConfigError(f"{key}: '{text}' is not a span between two times of day, such as \"23:00-07:00\"")
    if ends[0] == ends[1]:
        raise ConfigError(f"{key}: '{text}' begins when it ends. To hear only of alarms, list them in `events`")
    return QuietHours(ends[0], ends[1])


def time_or_interval(value: Amount, key: str) -> time | float:
    """Parse a time of day or an interval. Text such as "08:00" is a time of day, and never eight minutes."""
    value = normalize("NFKC", value) if isinstance(value, str) else value
    if isinstance(value, str) and re.search(r"(?i):|[ap]m\s*$|^\s*\d\d?\.\d\d\s*$", value):
        if (clock := _clock(value)) is None:
            raise ConfigError(
                f'{key}: \'{value}\' is neither a time of day, such as "08:00", nor a duration, such as "4h"'
            )
        return clock
    return interval(value, key, 'a time of day, such as "08:00", or a duration, such as "8h"')


def interval(value: Amount, key: str, wanted: str = 'a duration, such as "4h" or "90m"') -> float:
    """The time between two messages. It needs a unit: read as seconds, a number that meant hours would flood."""
    if ":" in str(value):
        raise ConfigError(f"{key}: '{value}' could be hours and minutes, or minutes and seconds. Write {wanted}")
    if not re.search(r"(?i)[a-z]\W*$", str(value)):
        raise ConfigError(f"{key}: '{value}' does not end in a unit, so it is not clear what it means. Write {wanted}")
    try:
        return duration(value, key)
    except ConfigError:
        raise ConfigError(f"{key}: '{value}' is not a duration above zero. Write {wanted}") from None


def _clock(text: str) -> time | None:
    if not (found := CLOCK.fullmatch(text.strip().lower())):
        return None
    hour, minute = int(found[1]), int(found[2] or 0)
    if minute > 59 or (hour, minute) > (24, 0) or (found[3] and not 1 <= hour <= 12):
        return None
    return time(hour % 12 + 12 * (found[3] == "pm") if found[3] else hour % 24, minute)


def _instant(day: date, clock: time) -> float:
    """A time that the clocks skip counts as an hour later. Of one that they show twice, this is the first."""
    return datetime.combine(day, clock).timestamp()


def with_plain_spaces(value: Any) -> Any:
    if isinstance(value, list):
        return [with_plain_spaces(item) for item in value]
    return value.translate(PLAIN_SPACES) if isinstance(value, str) else value


def as_meant(value: Any, annotation: Any, key: str) -> Any:
    """Convert a number or a truth that is in quotes, or a name or a time of day that is not. Raises ValueError."""
    types = get_args(annotation) or (annotation,)
    if isinstance(value, list):
        return [as_meant(item, annotation, key) for item in value]
    if type(value) is int and str in types and float not in types:
        return str(value)
    if isinstance(value, time) and str in types:
        return str(value)
    if not isinstance(value, str) or str in types:
        return value
    if bool in types:
        if value.strip().lower() in TRUTHS:
            return TRUTHS[value.strip().lower()]
        raise ValueError(f"{key}: '{value}' is neither true nor false")
    with suppress(ValueError):
        return float(value.replace("\N{MINUS SIGN}", "-"))
    raise ValueError(f"{key}: '{value}' is not a number. Write one like 1500 or 0.5, with no comma and no unit")


def suggestion(word: str, choices: tuple[str, ...]) -> str:
    """Name the choice that was probably meant, or else all of them."""
    from difflib import get_close_matches

    close = get_close_matches(word, choices, 1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from {', '.join(choices)}."


def hint(error: str, lines: list[str]) -> str:
    """The likely cause of a TOML parser's error, to go after it."""
    number = re.search(r"line (\d+)", error)
    line = lines[int(number[1]) - 1] if number else lines[-1]
    outside_quotes = re.sub(r"""'[^']*'|"[^"]*"|#.*""", "", line)
    if re.match(r"\s*(```|~~~)", line) or line.strip().lower() == "toml":
        return ". Hint: this line is a code fence, from the page that the text was copied from. Delete every such line"
    if "twice" in error and line.lstrip().startswith("["):
        return ". Hint: this heading is in the file already. Put these keys under the first one"
    if character := odd_character(outside_quotes, also="\u2002\u2003\u2009\u3000"):
        return f". Hint: the line has {character}, as copied text often does. Type the line again"
    if "\\" in line:
        return f". Hint: {BACKSLASH_HINT}"
    if re.search("[\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb`]", outside_quotes):
        return ". Hint: use straight quotes"
    if re.search(r"=\s*-?\d+,\d", outside_quotes):
        return ". Hint: write a number like 1500 or 0.5, with no comma"
    if re.match(r"\s*[\w-]+:", line):
        return ". Hint: this file is TOML, not YAML. Write key = value"
    needs_quotes = re.search(r"=\s*\[?\s*[\w/~$%*!.]", line)
    return ". Hint: text needs quotes, and true and false are in lower case" if needs_quotes else ""


def odd_character(text: str, also: str = "") -> str | None:
    """Name the first character that looks like a plain space or like nothing."""
    for character in text:
        if character in NO_BREAK_SPACES + INVISIBLE + also:
            name = "no-break space" if character in NO_BREAK_SPACES else f"hidden {unicodedata.name(character).lower()}"
            return f"a {name} (U+{ord(character):04X})"
    return None
