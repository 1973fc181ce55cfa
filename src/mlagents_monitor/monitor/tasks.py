"""Work that runs beside the watching loop, each on a thread of its own."""

import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, runtime_checkable

from ..config import Destination, Settings
from ..config.actions import Action
from ..store import Database
from .loop import Monitor

CONFIGURED = "action configured "  # The claims that say since when each action has been in the config.


class Context(NamedTuple):
    """What a task is given of the monitor that it runs beside."""

    settings: Settings
    destinations: list[Destination]
    database: Database
    # Other threads may use only its `tell`, `troubles`, `healthy`, `known`, `watches` and `last_look`.
    monitor: Monitor
    # Whether an action is still in the config file, or None while a change of that file has yet to take effect.
    is_configured: Callable[[Action], bool | None] = lambda _: True


class Task(Protocol):
    """Work that the daemon calls step by step, on a thread of its own."""

    wake: threading.Event  # Set whenever an alert has been journaled, and at a stop.

    def step(self, now: float) -> float:
        """Do what is due. Gives the seconds until there may be more, unless it is woken."""


MoreTasks = Callable[[Context], Iterable[tuple[str, Task]]]  # Makes a command's own tasks, each with its name.


@runtime_checkable
class Leaving(Protocol):
    """A task whose work can outlast the monitor."""

    def finish(self, clock: Callable[[], float], is_exiting: Callable[[], bool]) -> None:
        """Do the work that has queued up, unless the monitor exits. Its thread calls this last."""

    def leave(self, now: float) -> None:
        """Tell of what is still under way. The main thread calls this just before the monitor exits."""
