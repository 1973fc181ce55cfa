"""The settings that a behavior was trained with. An event file has them from its start, so every run does."""

import ast
import math
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from ..tracking.facts import Setting

LONGEST_TEXT = 64 << 10
DEEPEST_NESTING = 8
MOST_SETTINGS = 300
# These sections are left out of a name, since the names in them are unique and are what people call them.
SECTIONS = ("hyperparameters", "network_settings", "reward_signals")
UNUSED = "extrinsic.network_settings."  # The trainer writes these, but that reward has no network.


@lru_cache(maxsize=64)  # Runs that lie side by side often have the same.
def parse_settings(cells: tuple[bytes, ...]) -> dict[str, Setting]:
    """The text that opens an event file, by names such as `curiosity.strength`. One that is not set is left out."""
    texts = [cell[:LONGEST_TEXT].decode(errors="replace") for cell in cells[: 2 * MOST_SETTINGS]]
    pairs = islice(_from_text(texts[0]) if len(texts) == 1 else _from_table(texts), MOST_SETTINGS)
    return {name: value for path, text in pairs if (name := _name(path)) and (value := typed(text)) is not None}


def count_in(settings: dict[str, Setting], name: str) -> int | None:
    """A setting that is a number of steps."""
    value = settings.get(name)
    return int(value) if not isinstance(value, str | None) and 1 <= value < 2**64 else None


def _from_text(text: str) -> Iterator[tuple[list[str], str]]:
    """A line is a tab, two spaces for each level of nesting, a key, a colon, a tab and the value."""
    path: list[str] = []
    for line in text.split("\n"):
        key, found, value = line.removeprefix("\t").partition(":\t")
        if found:
            depth = (len(key) - len(key.lstrip(" "))) // 2
            path = [*path[: min(depth, DEEPEST_NESTING)], key.strip()]
            yield path, value


def _from_table(cells: list[str]) -> Iterator[tuple[list[str], str]]:
    """Up to release 0.21: keys and values by turns, with a section written as a Python dict."""
    for key, text in zip(cells[::2], cells[1::2], strict=False):
        value: object = text
        if text.startswith("{"):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                value = ast.literal_eval(text)
        yield from _flattened([key], value)


def _flattened(path: list[str], value: object) -> Iterator[tuple[list[str], str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened([*path, str(key)], inner)
    else:
        yield path, str(value)


@lru_cache(maxsize=4096)
def typed(text: str) -> Setting | None:
    if text in ("", "None"):
        return None
    if text in ("True", "False"):
        return text == "True"
    with suppress(ValueError):
        number = float(text)
        if math.isfinite(number):
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return text


def _name(path: list[str]) -> str | None:
    name = ".".join(path[1:] if path[0] in SECTIONS else path)
    return None if name.startswith(UNUSED) else name
