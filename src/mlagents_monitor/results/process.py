"""The trainer's process, where it can be seen."""

import socket

from msgspec import Struct

from .event_file import origin

CLOCK_SLACK = 2.0
LONGEST_START = 24 * 3600.0  # From the trainer's start to its event file. An older process is a namesake.


class Trainer(Struct, frozen=True):
    file: str
    host: str
    pid: int
    started: float
    after_boot: float  # On Linux `started` moves when the clock is set; this does not.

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


def is_local(file: str) -> bool:
    source = origin(file)
    return source is not None and source.pid is not None and source.host == socket.gethostname()


def find_trainer(file: str) -> Trainer | None:
    """The live process that an event file names. Its pid may have been reused, or be another container's."""
    source = origin(file)
    if not source or not source.pid or not is_local(file):
        return None
    import psutil  # Most starts find no local trainer, and are quicker without it.

    try:
        process = psutil.Process(source.pid)
        started = process.create_time()
        # A container's low pid is often a kernel thread's outside it. That has no command line.
        is_program = process.as_dict(["cmdline"], ad_value=["hidden"])["cmdline"]
        if not (-CLOCK_SLACK <= source.time - started <= LONGEST_START and is_program) or process.status() == "zombie":
            return None
    except (psutil.Error, OverflowError):
        return None
    return Trainer(file, source.host, source.pid, started, started - psutil.boot_time())
