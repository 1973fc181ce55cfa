"""Work that runs beside the watching loop, each on a thread of its own. A task is imported only if it is set up."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from ..config import Destination, Settings
from ..config.actions import Action
from ..store import Database
from ..watching.monitor import Monitor


class Context(NamedTuple):
    settings: Settings
    destinations: list[Destination]
    database: Database
    monitor: (
        Monitor  # Other threads may use only its `tell`, `troubles`, `healthy`, `known`, `watches` and `last_look`.
    )
    # Whether an action is still in the config file, or None while a change of that file has yet to take effect.
    is_configured: Callable[[Action], bool | None] = lambda _: True


class Task(Protocol):
    wake: threading.Event  # Set whenever an alert has been journaled, and at a stop.

    def step(self, now: float) -> float:
        """Do what is due. Gives the seconds until there may be more, unless it is woken."""


@runtime_checkable
class Leaving(Protocol):
    """A task whose work can outlast the monitor."""

    def leave(self, now: float) -> None:
        """Tell of what is still under way. The main thread calls this just before the monitor exits."""


def optional_tasks(context: Context, before: Sequence[Task] = ()) -> Iterator[tuple[str, Task, float | None]]:
    """Each with its name, and the seconds that one step may take. None stands for no limit.

    `before` has the tasks under the config before.
    """
    if context.settings.actions:
        from .actions import actors

        for actor in actors(context, time.time(), before):
            yield f"the action {actor.action.key}", actor, None  # After a reload, it waits only for its namesake.
    if file := context.settings.report_file:
        from .exports import page_export

        yield "the report", page_export(file, context), None
    if file := context.settings.prometheus_file:
        from .exports import metrics_export

        yield "the metrics", metrics_export(file, context), None
