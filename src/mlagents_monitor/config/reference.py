"""The example config and the docs' table of keys, made from the definition in schema.py.

Run this module in the project's folder to write both again.
"""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .schema import ConfigFile, keys_of

EXAMPLE = Path("config.example.toml")
DOCS = Path("docs/reference/configuration.md")
TABLE_HEAD = "| Key | Meaning |\n|---|---|\n"
WIDTH = 116
TABLES = {"": ConfigFile} | {name: key.table for name, key in keys_of(ConfigFile).items() if key.table}
INTRODUCTION = """\
## Every key of mlagents-monitor's config, with an example. All are optional, and all are switched off here.
## To use one, take the # away from its line and from the [table] line above it.
## `mlagents-monitor init` writes a shorter file, and `mlagents-monitor check` shows what is in force.
## A relative path starts from this file's folder. Write a Windows path in single quotes: 'C:\\Users\\me\\results'.
## A duration is like "90s", "10m", "1h 30m" or "30d". A bare number is seconds.
## A pattern takes * and ?. One that begins with ! leaves out what it matches.
"""


class Row(NamedTuple):
    """A key, as the example and the docs show it."""

    name: str
    explanation: str
    example: Any
    default: Any
    repeats: bool  # It is a table that may be there many times.


def keys(table: str) -> Iterator[Row]:
    for key in keys_of(TABLES[table]).values():
        default = key.as_typed(key.default)
        example = key.about.examples[0] if key.about.examples else default
        yield Row(key.name, str(key.about.description), example, default, key.repeats)


def example() -> str:
    blocks = [INTRODUCTION, *(_in_example(key) for key in keys("") if key.name not in TABLES)]
    for header, table, own_keys in _tables():
        blocks.append(f"{_comment(table.explanation)}# {header}\n" + "".join(map(_in_example, own_keys)))
    return "\n".join(blocks)


def docs(before: str) -> str:
    """The page, with the table at its end made anew. A key that several tables share is explained once."""
    top = [key for key in keys("") if key.name not in TABLES]
    rows, explained = [*map(_in_docs, top)], {key.explanation for key in top}
    for header, table, own_keys in _tables():
        again = ", ".join(f"`{key.name}`" for key in own_keys if key.explanation in explained)
        rows.append(f"| **`{header}`** | {table.explanation}{again and f' It takes {again}, as above.'} |\n")
        rows += [_in_docs(key) for key in own_keys if key.explanation not in explained]
        explained |= {key.explanation for key in own_keys}
    return before.partition(TABLE_HEAD)[0] + TABLE_HEAD + "".join(rows)


def _tables() -> Iterator[tuple[str, Row, list[Row]]]:
    """A table's own example gives those of the keys that it shares with another table."""
    for table in keys(""):
        if table.name in TABLES:
            examples = table.example if isinstance(table.example, dict) else {}
            own_keys = [key._replace(example=examples.get(key.name, key.example)) for key in keys(table.name)]
            yield f"[[{table.name}]]" if table.repeats else f"[{table.name}]", table, own_keys


def _in_example(key: Row) -> str:
    return f"{_comment(_meaning(key))}# {key.name} = {json.dumps(key.example)}\n"


def _in_docs(key: Row) -> str:
    return f"| `{key.name}` | {_meaning(key)} |\n"


def _meaning(key: Row) -> str:
    return key.explanation + ("" if key.default in (None, []) else f" The default is {json.dumps(key.default)}.")


def _comment(text: str) -> str:
    return textwrap.fill(text, WIDTH, initial_indent="## ", subsequent_indent="## ") + "\n"


if __name__ == "__main__":
    EXAMPLE.write_text(example(), "utf-8", newline="\n")
    DOCS.write_text(docs(DOCS.read_text("utf-8")), "utf-8", newline="\n")
