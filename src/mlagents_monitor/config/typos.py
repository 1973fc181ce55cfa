"""Slips of typing and pasting in a config. What is clear is read as it was meant, and the rest is named."""

import re
import unicodedata
from contextlib import suppress
from datetime import time
from typing import Any, get_args

BACKSLASH_HINT = "write a Windows path in single quotes ('C:\\results') or with forward slashes"
NO_BREAK_SPACES = "\u00a0\u2007\u202f"
# Web pages, chats and Windows's own dialogs put these into what is copied from them.
INVISIBLE = "\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u2060\ufeff"
PLAIN_SPACES = str.maketrans(NO_BREAK_SPACES, " " * len(NO_BREAK_SPACES), INVISIBLE)
TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def with_plain_spaces(value: Any) -> Any:
    if isinstance(value, list):
        return [with_plain_spaces(item) for item in value]
    return value.translate(PLAIN_SPACES) if isinstance(value, str) else value


def as_meant(value: Any, annotation: Any, key: str) -> Any:
    """A number or a truth that is in quotes, or a name or a time of day that is not. Raises ValueError."""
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
    """In words, the first character that looks like a plain space or like nothing."""
    for character in text:
        if character in NO_BREAK_SPACES + INVISIBLE + also:
            name = "no-break space" if character in NO_BREAK_SPACES else f"hidden {unicodedata.name(character).lower()}"
            return f"a {name} (U+{ord(character):04X})"
    return None
