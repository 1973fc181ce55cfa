"""Makes the tasks that a config asks for. Each is imported only if it is set up."""

import time
from collections.abc import Iterator, Sequence

from .tasks import Context, Task


def optional_tasks(context: Context, before: Sequence[Task] = ()) -> Iterator[tuple[str, Task, float | None]]:
    """Each with its name, and the seconds that one step may take. None stands for no limit.

    `before` has the tasks under the config before.
    """
    if context.settings.actions:
        from .actions import actors

        for actor in actors(context, time.time(), before):
            yield f"the action {actor.action.key}", actor, None  # After a reload, it waits only for its namesake.
    if file := context.settings.report_file:
        from .exports import PageExport

        yield "the report", PageExport(file, context), None
    if file := context.settings.prometheus_file:
        from .exports import metrics_export

        yield "the metrics", metrics_export(file, context), None
