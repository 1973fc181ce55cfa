"""The fault at the end of Unity's log, `run_logs/Player-N.log`. The log can be huge, so only its tail is read."""

import os
import re
from contextlib import suppress

from .discovery import LOGS
from .files import read_at

NAME = re.compile(r"Player-\d+\.log")
TAIL = 128 << 10  # After a crash on Windows, Unity lists every library that was loaded.
MOST_LOGS = 64
FATAL = re.compile(r"Caught fatal signal|Crash!!!")
LOST_TRAINER = "GRPC Exception"
EXCEPTION = re.compile(r"(?:Unhandled Exception: )?[A-Za-z_][\w.]{0,200}(?<=Exception)(?::|$)")
# Mono writes "  at Type.Method ()", and Unity itself "Type.Method () (at File.cs:3)" or "Type:Method(Object)".
FRAME = re.compile(r"\s+at \S|[\w<>`+\[\],]{1,200}[.:][\w<>`+\[\],.:]{1,200} ?\(|\(wrapper ")
# What follows a fault, and what Unity prints whenever it quits. Neither shows that the game went on.
AFTERMATH = re.compile(r"\s|$|\(Filename:|\[ALLOC_|Memory Statistics|Rethrow as ")
MOST_LINES_AFTER = 20


def last_fault(run: str, begun: float, ended: float) -> str | None:
    """Find the fault that ended the game.

    From the logs that were last written between these times: others belong to other launches.
    """
    logs: list[tuple[float, int, str, str]] = []
    with suppress(OSError), os.scandir(os.path.join(run, LOGS)) as entries:
        for entry in entries:
            if NAME.fullmatch(entry.name) and begun <= (found := os.stat(entry.path)).st_mtime <= ended:
                logs.append((found.st_mtime, found.st_size, entry.name, entry.path))
    faults = []
    for _, size, name, path in sorted(logs, reverse=True)[:MOST_LOGS]:
        with suppress(OSError):
            lines = read_at(path, max(0, size - TAIL), TAIL).decode("utf-8-sig", "replace").splitlines()
            if fault := _fault(lines[size > TAIL :]):
                faults.append(f"{name}: {fault}")
    return min(faults, key=_rank, default=None)


def _rank(fault: str) -> int:
    """When one game crashes the trainer quits, and the other games only lose their connection."""
    return 0 if FATAL.search(fault) else 2 if LOST_TRAINER in fault else 1


def _fault(lines: list[str]) -> str | None:
    if fatal := next(filter(FATAL.search, reversed(lines)), None):
        return fatal.strip()
    faults, ordinary, below = [], 0, ""
    for line in reversed(lines):
        if LOST_TRAINER in line or (EXCEPTION.match(line) and FRAME.match(below)):
            faults.append(line.strip())
        elif not (FRAME.match(line) or AFTERMATH.match(line)) and (ordinary := ordinary + 1) > MOST_LINES_AFTER:
            break
        # An exception's message can go on for a line or two before its frames begin.
        below = below if line.startswith(("Parameter name:", "Actual value")) else line
    return min(faults, key=_rank, default=None)
