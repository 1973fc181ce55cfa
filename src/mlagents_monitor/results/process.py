"""The trainer's process, where it can be seen."""

import os
import socket
import sys
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from .command_line import read_plan, resume_command
from .event_file import origin

CLOCK_SLACK = 2.0
LONGEST_START = 24 * 3600.0  # From the trainer's start to its event file. An older process is a namesake.


class Trainer(Struct, frozen=True):
    """A live trainer's process."""

    file: str
    host: str
    pid: int
    started: float
    after_boot: float  # On Linux `started` moves when the clock is set; this does not.
    resume: str | None = None  # From its command line, less all that could be a secret. A death leaves no such record.

    def is_gone(self) -> bool:
        if self.host != socket.gethostname():
            return False  # The state folder has moved to another machine, which cannot tell.
        import psutil

        try:
            process = psutil.Process(self.pid)
            started, zombie = process.create_time(), process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True
        except psutil.Error:
            return False
        same = abs(started - self.started) < CLOCK_SLACK
        return zombie or not (same or abs(started - psutil.boot_time() - self.after_boot) < CLOCK_SLACK)


def command_line(trainer: Trainer) -> str:
    """Give a process's command line.

    As the trainer itself would record it, without quotes. Empty if it cannot be seen.
    """
    import psutil

    with suppress(psutil.Error, OSError):
        return "" if trainer.is_gone() else " ".join(psutil.Process(trainer.pid).cmdline())
    return ""


def is_local(file: str) -> bool:
    """Say whether an event file's name gives a process on this host."""
    source = origin(file)
    return source is not None and source.pid is not None and source.host == socket.gethostname()


def find_trainer(file: str, run: str | None = None) -> Trainer | None:
    """The live process that an event file names. Its pid may have been reused, or be another container's.

    Given the `run` in which the file lies, it is not one that is seen to write another folder: that is a copy.
    """
    source = origin(file)
    if not source or not source.pid or not is_local(file):
        return None
    import psutil  # Most starts find no local trainer, and are quicker without it.

    try:
        process = psutil.Process(source.pid)
        started = process.create_time()
        # A container's low pid is often a kernel thread's outside it. That has no command line.
        words = process.as_dict(["cmdline"], ad_value=["hidden"])["cmdline"]
        if not (-CLOCK_SLACK <= source.time - started <= LONGEST_START and words) or process.status() == "zombie":
            return None
    except (psutil.Error, OverflowError):
        return None
    resume = resume_command(" ".join(words), run)
    trainer = Trainer(file, source.host, source.pid, started, started - psutil.boot_time(), resume)
    return None if run and where_it_writes(trainer, run) == "elsewhere" else trainer


def where_it_writes(trainer: Trainer, run: str) -> Literal["here", "elsewhere", "unknown"]:
    """Find the folder that a trainer writes to.

    By the event file that it holds open, or else by its command line. Another user's process shows neither.
    """
    for folder in _holds_open(trainer) or _named_by_command_line(trainer):
        with suppress(OSError):
            # The file lies in a behavior's folder, or in the run's own if the behavior has no name.
            here = os.path.samefile(os.path.dirname(folder), run) or os.path.samefile(folder, run)
            return "here" if here else "elsewhere"
    return "unknown"


def _holds_open(trainer: Trainer) -> list[str]:
    """The folder in which the process has its event file open."""
    if sys.platform == "win32":
        return []  # To list them, psutil borrows the trainer's handles, which could make one of its deletes fail.
    import psutil

    try:
        paths = [file.path for file in psutil.Process(trainer.pid).open_files()]
    except (psutil.Error, OSError):
        return []
    return [os.path.dirname(path) for path in paths if os.path.basename(path) == trainer.file]


def _named_by_command_line(trainer: Trainer) -> list[str]:
    """The folder that has its event file, in the run that its command line names."""
    import psutil

    try:
        process = psutil.Process(trainer.pid)
        plan = read_plan(process.cmdline(), process.cwd())
        folders = [plan.folder, *(os.path.join(plan.folder, n) for n in os.listdir(plan.folder))] if plan.run_id else []
    except (psutil.Error, OSError):
        return []
    return [folder for folder in folders if os.path.isfile(os.path.join(folder, trainer.file))]
