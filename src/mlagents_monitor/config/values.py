"""Durations, sizes, thresholds and patterns, as people type them."""

import math
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from ..errors import ConfigError
from ..tracking.kinds import ALERTS
from .paths import path
from .typos import suggestion, with_plain_spaces

__all__ = ["alerts", "duration", "matches", "path", "size", "threshold"]

LONGEST_DURATION = 10 * 365 * 86400
SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])(i?))?b?")
# A small m is minutes, as in every other duration.
STEPS = re.compile(r"(\d[\d,_]{0,15}(?:\.\d+)?) ?(?:([kKM])(?: ?steps)?|steps)")
GOALS = {"max": "max", "maximize": "max", "maximise": "max", "min": "min", "minimize": "min", "minimise": "min"}

Amount = str | float  # With a unit, or a bare number.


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
    """A name with ! before it is left out. If all have one, the rest of the `usual` ones are meant."""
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
    """In any letter case. What a pattern with ! before it fits is left out. If all have one, the rest are meant."""
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return _fits(name, wanted or (["*"] if unwanted else [])) and not _fits(name, unwanted)


def _fits(name: str, patterns: list[str]) -> bool:
    """A name that has brackets fits itself."""
    name, *patterns = (with_plain_spaces(text).replace("\\", "/").strip().casefold() for text in (name, *patterns))
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
