"""The trainer's output, passed on byte for byte as it comes. The monitor's lines go only between its lines."""

import io
import math
import os
import re
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

CHUNK = 1 << 16
TAIL_BYTES = 1 << 16
TAIL_SECONDS = 60.0  # What it printed earlier than this before its end is not why it ended.
# What the trainer says of its game, on standard output. It can explain an error that comes minutes later.
NOTICE = re.compile(rb"Restarting worker\[\d+\] after '.{0,40}|exceeded the allowed number of restarts|the Play button")
MOST_HELD = 1000
LAST_OUTPUT = 0.3  # A process that the trainer left behind can keep the pipe open, so this much silence ends it.
LAST_OUTPUT_AT_MOST = 3.0
LAST_CHUNKS = 40  # More than its pipes can hold, so any after these come from such a process.
# Away from the terminal, whose Ctrl+C would otherwise reach it at each press.
APART: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    APART = {"creationflags": subprocess.CREATE_NO_WINDOW}  # It gets a console of its own, which is not shown.


class Outlet:
    """One of this process's own streams. If it is closed or its disk is full, what is written is dropped."""

    def __init__(self, stream: TextIO | None) -> None:
        self.stream: BinaryIO = stream.buffer if stream else open(os.devnull, "wb")  # noqa: SIM115
        self.encoding = stream.encoding if stream else "utf-8"
        self.is_terminal = self.stream.isatty()
        self._lock = threading.Lock()
        self._in_a_line = False
        self._held: deque[bytes] = deque(maxlen=MOST_HELD)

    def pass_on(self, data: bytes) -> None:
        with self._lock:
            if self._held and b"\n" in data:
                line, _, data = data.partition(b"\n")
                self._write(line + b"\n")
                self._release()
            self._write(data)

    def insert(self, lines: bytes) -> None:
        with self._lock:
            self._held.append(lines)
            if not self._in_a_line:
                self._release()

    def end_line(self) -> None:
        """Let what is held go, though the trainer's line is not finished."""
        with self._lock:
            if self._held:
                self._write(b"\n" if self._in_a_line else b"")
                self._release()

    def _release(self) -> None:
        while self._held:
            self._write(self._held.popleft())

    def _write(self, data: bytes) -> None:
        if data:
            self._in_a_line = not data.endswith(b"\n")
            with suppress(OSError, ValueError):
                self.stream.write(data)
                self.stream.flush()


class _Between(io.RawIOBase):
    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._outlet.is_terminal

    def write(self, data: Any) -> int:
        if data:
            self._outlet.insert(bytes(data))
        return len(data)


def between_lines(outlet: Outlet) -> TextIO:
    """A stream for the monitor, which writes and flushes whole lines."""
    return io.TextIOWrapper(io.BufferedWriter(_Between(outlet)), outlet.encoding, "replace")


class Relay:
    def __init__(self) -> None:
        self.out = Outlet(sys.stdout)
        self.err = self.out if _same_place(sys.stdout, sys.stderr) else Outlet(sys.stderr)
        self._tail: deque[tuple[float, bytes]] = deque()  # Of standard error, with the time at which each part came.
        self._tail_size = self._chunks = 0
        self._tail_lock = threading.Lock()
        self._pumps: list[threading.Thread] = []
        self._standbys: list[subprocess.Popen[bytes]] = []
        self._silent_since: dict[threading.Thread, float] = {}
        self._notices: deque[bytes] = deque(maxlen=4)

    def open(self) -> tuple[int, int]:
        """The trainer's standard output and error, which the caller closes. Where ours are one, so are they."""
        self._end_standbys()  # Those of an earlier start.
        self._pumps = []
        out = self._open(self.out)
        return out, os.dup(out) if self.err is self.out else self._open(self.err)

    def take_tail(self) -> str:
        """The last notices, and then the last of standard error."""
        with self._tail_lock:
            data = b"".join(notice + b"\n" for notice in self._notices)
            data += b"".join(part for at, part in self._tail if at > time.monotonic() - TAIL_SECONDS)
            self._notices.clear()
            self._tail, self._tail_size = deque(), 0
        return data.decode(self.err.encoding, "replace")

    def drain(self, seconds: float = LAST_OUTPUT_AT_MOST) -> None:
        """Wait for the last of the output, after the trainer has ended."""
        began, last_chunk = time.monotonic(), self._chunks + LAST_CHUNKS
        for pump in self._pumps:
            while pump.is_alive() and (now := time.monotonic()) < began + seconds and self._chunks < last_chunk:
                if now - max(began, self._silent_since.get(pump, now)) > LAST_OUTPUT:
                    break
                pump.join(0.02)

    def close(self) -> None:
        """A reader that is slow gets all of the output, as it would from the trainer."""
        self.drain(math.inf)
        self._end_standbys()
        self.out.end_line()
        self.err.end_line()

    def _end_standbys(self) -> None:
        while self._standbys:
            (standby := self._standbys.pop()).kill()
            standby.wait()

    def _open(self, outlet: Outlet) -> int:
        source, sink = _terminal_like(outlet) or os.pipe()
        self._pumps.append(threading.Thread(target=self._pump, args=(source, outlet), daemon=True))
        self._pumps[-1].start()
        with suppress(OSError):
            lifeline, _held_until_exit = os.pipe()
            script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("standby.py"))]
            self._standbys.append(
                subprocess.Popen(script, stdin=source, stdout=outlet.stream, stderr=lifeline, **APART)
            )
            os.close(lifeline)
        return sink

    def _pump(self, source: int, outlet: Outlet) -> None:
        pump, line = threading.current_thread(), b""
        with suppress(OSError):  # A terminal gives an error where a pipe gives its end.
            while True:
                self._silent_since[pump] = time.monotonic()
                if not (data := os.read(source, CHUNK)):
                    return
                del self._silent_since[pump]
                self._chunks += 1
                if notices := NOTICE.findall(line + data):
                    with self._tail_lock:
                        self._notices += notices
                line = (line + data).rpartition(b"\n")[2][-200:]  # A line can come in two parts.
                if outlet is self.err:
                    self._remember(data)
                outlet.pass_on(data)

    def _remember(self, data: bytes) -> None:
        with self._tail_lock:
            self._tail.append((time.monotonic(), data))
            self._tail_size += len(data)
            while self._tail_size - len(self._tail[0][1]) >= TAIL_BYTES:
                self._tail_size -= len(self._tail.popleft()[1])


def _same_place(first: TextIO | None, second: TextIO | None) -> bool:
    if not (first and second):
        return False
    if sys.platform == "win32" and not os.fstat(first.fileno()).st_ino:  # Its consoles and pipes have no identity.
        return first.isatty() and second.isatty()
    return os.path.sameopenfile(first.fileno(), second.fileno())


def _terminal_like(outlet: Outlet) -> tuple[int, int] | None:
    """A pseudo-terminal, so that the trainer buffers and colours its output as it would on ours."""
    if sys.platform != "win32" and outlet.is_terminal:
        import fcntl
        import termios
        import tty

        with suppress(OSError, termios.error):
            source, sink = os.openpty()
            tty.setraw(sink)
            fcntl.ioctl(sink, termios.TIOCSWINSZ, fcntl.ioctl(outlet.stream, termios.TIOCGWINSZ, bytes(8)))
            return source, sink
    return None
