"""Makes the tasks that a config asks for. Each is imported only if it is set up."""

import time
from collections.abc import Iterator

from ..store import Claims
from .tasks import CONFIGURED, Context, Task


def optional_tasks(context: Context, is_reloaded: bool = False) -> Iterator[tuple[str, Task, float | None]]:
    """Give each task with its name, and the seconds that one step may take. None stands for no limit."""
    # That the last action has left the config must be noted too, in case it comes back.
    if context.settings.actions or Claims(context.database).starting_with(CONFIGURED):
        from .actions import actors

        for actor in actors(context, time.time(), is_reloaded):
            yield f"the action {actor.action.key}", actor, None
    if file := context.settings.report_file:
        from .exports import PageExport

        yield "the report", PageExport(file, context), None
    if file := context.settings.prometheus_file:
        from .exports import metrics_export

        yield "the metrics", metrics_export(file, context), None
