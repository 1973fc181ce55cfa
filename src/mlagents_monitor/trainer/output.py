"""Passes a trainer's output on byte for byte as it comes, and keeps its tail. Our own lines go between its lines.

The trainer logs before it saves, so it must never wait for a console that is paused.
"""

import io
import math
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from ..monitor.safe_stop import APART

CHUNK = 1 << 16
TAIL_BYTES = 1 << 16
TAIL_SECONDS = 60.0  # What it printed earlier than this before its end is not why it ended.
# What the trainer says of its game, on standard output. It can explain an error that comes minutes later.
NOT_LOADED = b"Failed to load for module Policy"
NOTICE = re.compile(rb"Restarting worker\[\d+\] after '.{0,40}|exceeded the allowed number of restarts|the Play button")
MOST_HELD = 1000
MOST_UNREAD = 8 << 20  # Beyond this, the oldest output that nobody has read is left out.
WRITE = 4096  # A pipe takes this much whole, or not at all.
PAUSED_AFTER = 2.0  # A reader that has taken nothing for this long is not just slow.
STANDBY = [sys.executable, "-I", "-S", str(Path(__file__).with_name("standby.py"))]
LAST_OUTPUT = 0.3  # A process that the trainer left behind can keep the pipe open, so this much silence ends it.
LAST_OUTPUT_AT_MOST = 3.0
LAST_CHUNKS = 40  # More than its pipes can hold, so any after these come from such a process.


class Outlet:
    """Writes to a console or a file, on a thread. What cannot be written is dropped."""

    def __init__(self, stream: TextIO | None) -> None:
        buffered = stream.buffer if stream else open(os.devnull, "wb")  # noqa: SIM115
        # A buffer has a lock, which a write that waits would still hold when Python exits.
        self.stream: BinaryIO = getattr(buffered, "raw", buffered)
        self._buffered = buffered  # It closes the stream when it goes.
        self.encoding = stream.encoding if stream else "utf-8"
        self.is_terminal = self.stream.isatty()
        self._lock = threading.Condition()
        self._unread, self._left_out = bytearray(), 0
        self._writing, self._writing_since = b"", 0.0
        self._in_a_line = self._is_closed = False
        self._held: deque[bytes] = deque(maxlen=MOST_HELD)
        threading.Thread(target=self._serve, daemon=True).start()

    def pass_on(self, data: bytes) -> None:
        """Pass on a piece of the trainer's output.

        It waits for a reader that is slow and far behind, but not for one that is paused.
        """
        with self._lock:
            self._wait_while(lambda: len(self._unread) > MOST_UNREAD // 2)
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

    def close(self) -> None:
        """Wait until all is written. If the reader is paused, a tiny process waits in our place."""
        with self._lock:
            self.end_line()
            self._wait_while(lambda: bool(self._writing or self._unread))
            if self._writing:
                with suppress(OSError), tempfile.TemporaryFile() as rest:
                    rest.write(self._writing + self._take(len(self._unread)))
                    rest.seek(0)
                    subprocess.Popen(STANDBY, stdin=rest, stdout=self.stream, stderr=subprocess.DEVNULL, **APART)
            self._is_closed = True
            self._lock.notify_all()

    def _wait_while(self, is_behind: Callable[[], bool]) -> None:
        while is_behind() and not (self._writing and time.monotonic() > self._writing_since + PAUSED_AFTER):
            self._lock.wait(0.1)

    def _release(self) -> None:
        while self._held:
            self._write(self._held.popleft())

    def _write(self, data: bytes) -> None:
        if data and not self._is_closed:
            self._in_a_line = not data.endswith(b"\n")
            self._unread += data
            if (excess := len(self._unread) - MOST_UNREAD) > 0:
                excess = self._unread.find(b"\n", excess, excess + CHUNK) + 1 or excess
                del self._unread[:excess]
                self._left_out += excess
            self._lock.notify_all()

    def _take(self, most: int) -> bytes:
        """Up to the end of a line if it can, since a Windows console takes only whole characters."""
        end = len(self._unread) if len(self._unread) <= most else self._unread.rfind(b"\n", 0, most) + 1 or most
        data, left_out, self._left_out = bytes(self._unread[:end]), self._left_out, 0
        del self._unread[:end]
        note = f"{os.linesep}mlagents-monitor: {left_out:,} bytes are left out, since nobody read them.{os.linesep}"
        return note.encode() + data if left_out else data

    def _serve(self) -> None:
        written: int | None = 0
        while True:
            with self._lock:
                self._writing = self._writing[written or 0 :]
                self._lock.notify_all()
                self._lock.wait_for(lambda: self._writing or self._unread or self._is_closed)
                if self._is_closed:
                    return
                self._writing = self._writing or self._take(WRITE)
                if written is not None:
                    self._writing_since = time.monotonic()
            written = len(self._writing)
            with suppress(OSError, ValueError):
                written = self.stream.write(self._writing)
            if written is None:  # The stream is full, and another program has set it not to block.
                time.sleep(0.02)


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


class Output:
    """Where the output of one launch at a time goes: `Output(sys.stdout, sys.stderr)`, or `Output(file, file)`.

    With no streams, only the tail is kept. Close it before its streams.
    """

    def __init__(self, out: TextIO | None = None, err: TextIO | None = None) -> None:
        self.out = Outlet(out)
        self.err = self.out if out is err or _same_place(out, err) else Outlet(err)
        self._tail: deque[tuple[float, bytes]] = deque()  # Of standard error, with the time at which each part came.
        self._tail_size = self._chunks = 0
        self._tail_lock = threading.Lock()
        self._pumps: list[threading.Thread] = []
        self._standbys: list[tuple[subprocess.Popen[bytes], int]] = []  # Each with our end of its lifeline.
        self._silent_since: dict[threading.Thread, float] = {}
        self._notices: deque[bytes] = deque(maxlen=4)
        self.weights_did_not_fit = False  # The trainer has warned of that. Whoever takes note sets it back.

    def open(self) -> tuple[int, int]:
        """The trainer's standard output and error, which the caller closes. Where ours are one, so are they."""
        self._end_standbys()  # Those of an earlier start.
        self._pumps, self._silent_since = [], {}
        out = self._open(self.out)
        return out, os.dup(out) if self.err is self.out else self._open(self.err)

    def recent_errors(self) -> str:
        """The last of standard error, which stays in the tail."""
        with self._tail_lock:
            data = b"".join(part for at, part in self._tail if at > time.monotonic() - TAIL_SECONDS)
        return data.decode(self.err.encoding, "replace")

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
        """Pass on the rest, and close. A reader that is slow gets all of the output, as it would from the trainer."""
        self.drain(math.inf)
        self._end_standbys()
        for outlet in {self.out, self.err}:
            outlet.close()

    def _end_standbys(self) -> None:
        while self._standbys:
            standby, held = self._standbys.pop()
            standby.kill()
            standby.wait()
            os.close(held)

    def _open(self, outlet: Outlet) -> int:
        source, sink = _terminal_like(outlet) or os.pipe()
        lifeline, held = os.pipe()
        try:
            standby = subprocess.Popen(STANDBY, stdin=source, stdout=outlet.stream, stderr=lifeline, **APART)
            self._standbys.append((standby, held))
        except OSError:
            os.close(held)
        os.close(lifeline)
        self._pumps.append(threading.Thread(target=self._pump, args=(source, outlet), daemon=True))
        self._pumps[-1].start()
        return sink

    def _pump(self, source: int, outlet: Outlet) -> None:
        pump, line = threading.current_thread(), b""
        # A terminal gives an error where a pipe gives its end.
        with suppress(OSError), open(source, "rb", buffering=0) as output:
            while True:
                self._silent_since[pump] = time.monotonic()
                if not (data := output.read(CHUNK)):
                    return
                self._silent_since.pop(pump, None)
                self._chunks += 1
                if notices := NOTICE.findall(line + data):
                    with self._tail_lock:
                        self._notices += notices
                self.weights_did_not_fit |= NOT_LOADED in line + data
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
