"""Whether the service's monitor came up. A supervisor also reports success for a program that exits at once."""

import time
from pathlib import Path

from . import NAME
from .presence import monitor_in
from .supervisor import Supervisor

START_TAKES = 10.0


def how_it_started(supervisor: Supervisor, state_dir: Path, asked: float, patience: float) -> str:
    """Waits for a monitor that began after the time `asked`."""
    deadline = time.monotonic() + patience
    while not ((monitor := monitor_in(state_dir)) and monitor.since >= asked):
        if time.monotonic() < deadline:
            time.sleep(0.1)
        elif monitor:
            return f"Another monitor (pid {monitor.pid}) is running. The service takes over when you stop that one."
        else:
            return (
                f"{supervisor.TITLE} has the service, but no monitor has started yet, so nothing is watched.\n"
                f"Look again with `{NAME} service status`. Its warnings and errors: {supervisor.diagnostics()}"
            )
    return f"Started (pid {monitor.pid}). See how it does with `{NAME} service status` and `{NAME} log -f`."
