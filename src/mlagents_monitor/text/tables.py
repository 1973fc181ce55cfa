"""Lays out tables and paragraphs for a terminal. `status` and `compare` only say what their columns hold."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .console import cell_len, padded, painted
from .numbers import clipped, plain


class Column(NamedTuple):
    """One column of a table."""

    heading: str
    cells: list[str]
    in_words: bool = False  # Words are set to the left, and numbers to the right.
    colours: Sequence[str] = ()  # For each cell, the kind that `painted` takes.

    @property
    def width(self) -> int:
        return max(map(cell_len, [self.heading, *self.cells]))

    def aligned(self) -> list[str]:
        """Its heading and its cells, all equally wide."""
        width, texts = self.width, [self.heading, *self.cells]
        texts = [padded(text, width) if self.in_words else " " * (width - cell_len(text)) + text for text in texts]
        return [texts[0], *map(painted, texts[1:], self.colours)] if self.colours else texts


def width_of(columns: list[Column], gap: int) -> int:
    """The room that columns take, each with `gap` spaces before it."""
    return sum(column.width + gap for column in columns)


def rows(names: Column, columns: list[Column], width: int, gap: int, narrowest_name: int = 3) -> Iterator[list[str]]:
    """The lines of each row of a table, the headings first.

    The names get the room that the other columns leave. A name that is too long for it has a line to itself.
    """
    room = min(names.width, max(narrowest_name, width - width_of(columns, gap)))
    for name, *cells in zip([names.heading, *names.cells], *(column.aligned() for column in columns), strict=True):
        fits = cell_len(name) <= room
        line = (" " * gap).join([padded(name if fits else "", room), *cells]).rstrip()
        yield [line] if fits else [clipped(name, max(20, width * len(name) // cell_len(name))), line]


def wrapped(text: str, width: int, indent: str = "") -> list[str]:
    """A paragraph as lines that fit `width`."""
    return textwrap.wrap(
        plain(text), max(20, width), initial_indent=indent, subsequent_indent=indent or "  ", break_on_hyphens=False
    )
