"""Keeps some lines up to date in place on a terminal, below the lines that stay."""

import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate

import click

from .console import cell_len, rows_taken

ESCAPE_CODES = 0x4  # ENABLE_VIRTUAL_TERMINAL_PROCESSING, which the old Windows console has off.


class Screen:
    """The foot of standard output, or of standard error. Any thread may use it."""

    def __init__(self, *, err: bool) -> None:
        stream = sys.stderr if err else sys.stdout
        self.is_terminal = bool(stream and stream.isatty())
        self._err, self._shown, self._lock = err, list[str](), threading.RLock()
        if sys.platform == "win32" and self.is_terminal:
            import ctypes
            import msvcrt

            handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno())), ctypes.c_uint32()
            if ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(mode)):
                ctypes.windll.kernel32.SetConsoleMode(handle, mode.value | ESCAPE_CODES)

    @property
    def width(self) -> int:
        """The longest line that no terminal wraps."""
        return shutil.get_terminal_size().columns - 1

    @property
    def height(self) -> int:
        """The rows that fit above the cursor's."""
        return shutil.get_terminal_size().lines - 1

    def rows(self, lines: Sequence[str]) -> int:
        """The rows that these lines take, since a long one wraps."""
        columns = self.width + 1
        return sum(rows_taken(click.unstyle(line), columns) for line in lines)

    def show(self, lines: Sequence[str]) -> None:
        """Put these lines in the place of the last ones, as many as fit. Where there is no terminal, do nothing."""
        if not self.is_terminal:
            return
        if self.rows(lines) > (height := self.height):
            taken = accumulate(self.rows([line]) for line in lines)
            lines = [*lines[: sum(rows < height for rows in taken)], "…"]
        with self._lock:
            if [*lines] != self._shown:
                # Each line is written over the old one, since to erase them all first would flicker.
                up, self._shown = self.rows(self._shown), [*lines]
                self._write("\r" + f"\x1b[{up}A" * bool(up) + "".join(map(self._over_old, lines)) + "\x1b[J")

    def clear(self) -> None:
        """Empty the window. This helps after a resize, at which each terminal moves the old lines in its own way."""
        with self._lock:
            self._shown = []
            self._write("\x1b[H\x1b[J")

    def _over_old(self, line: str) -> str:
        """In a full row the cursor stays on the last letter, which erasing the rest of the row would take too."""
        cells = cell_len(click.unstyle(line))
        return f"{line}\n" if cells and cells % (self.width + 1) == 0 else f"{line}\x1b[K\n"

    def _write(self, text: str) -> None:
        with suppress(OSError):  # The terminal was closed.
            click.echo(text, err=self._err, nl=False)

    @contextmanager
    def above(self) -> Iterator[None]:
        """What is printed in this block stays, above the lines that are shown."""
        with self._lock:
            lines = self._shown
            self.show([])
            try:
                yield
            finally:
                self.show(lines)

    def say(self, text: str) -> None:
        """Print a line that stays."""
        with self.above(), suppress(OSError):
            click.echo(text, err=self._err)
