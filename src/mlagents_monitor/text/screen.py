"""Keeps some lines up to date in place on a terminal, below the lines that stay."""

import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import click

from .console import cell_len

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

    def show(self, lines: Sequence[str]) -> None:
        """Put these lines in the place of the last ones, as many as fit. Where there is no terminal, do nothing."""
        columns, height = shutil.get_terminal_size()
        lines = [*lines[: height - 2], "…"] if len(lines) >= height else [*lines]
        with self._lock:
            if self.is_terminal and lines != self._shown:
                up = sum(max(1, -(-cell_len(click.unstyle(line)) // columns)) for line in self._shown)
                text = "\r" + f"\x1b[{up}A" * bool(up) + "\x1b[J" + "".join(f"{line}\n" for line in lines)
                self._shown = lines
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
