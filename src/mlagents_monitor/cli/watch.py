from typing import TYPE_CHECKING

import click

from . import options

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..monitor.tasks import Context, Task


@click.command()
@options.paths
@options.notify
@options.stall_after
@options.poll
@options.as_json
@options.config
@options.state_dir
@click.option("--log-file", metavar="FILE", help="Write warnings and errors to this file, which is kept small.")
@options.verbose
def watch(
    paths: tuple[str, ...],
    notify: tuple[str, ...],
    stall_after: str | None,
    poll: str | None,
    as_json: bool,
    config: str | None,
    state_dir: str | None,
    log_file: str | None,
) -> None:
    """Watch training, and send alerts.

    PATH is a folder of runs, one run, or one status file, and need not exist yet. By default it is the config's,
    then `results`. --notify takes the place of the config's destinations. A change to the config takes effect
    within seconds, with no restart.

    \b
    Examples:
      mlagents-monitor watch results --notify ntfy://a-topic-of-your-own
      mlagents-monitor watch /mnt/cluster/results --poll 30s --stall-after 1h
    """
    import signal
    import sys
    from concurrent.futures import ThreadPoolExecutor
    from functools import partial

    options.runs_until_interrupted()
    if hasattr(signal, "SIGHUP"):  # It asks for the config to be read, which is about to be done.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    to_file = bool(log_file) or sys.stderr is None
    if to_file:
        from ..service.diagnostics import replace_stderr

        replace_stderr(log_file)

    from ..alerts.transport import Transport
    from ..config import destinations, load

    load_with_flags = partial(load, config, paths, state_dir=state_dir, poll=poll, stall_after=stall_after)
    settings = load_with_flags()
    with ThreadPoolExecutor() as pool:  # Apprise loads in its child process while the rest loads here.
        validation = pool.submit(Transport().validate, destinations(settings, notify))
        from ..monitor.daemon import Daemon
        from ..monitor.reload import Reloader
        from ..text.console import Console

        validation.result()
    reloader = Reloader(settings, load_with_flags, notify)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, reloader.ask)
    console = Console(as_json, dated=to_file, queued=True, verbose=options.is_verbose())
    Daemon(*reloader.take(), console, reloader, _live_files).run()


def _live_files(context: "Context") -> "Iterator[tuple[str, Task]]":
    """The tasks that keep the page and the metrics up to date, if the config asks for them."""
    if file := context.settings.report_file:
        from ..reports.live_files import PageExport

        yield "the report", PageExport(file, context)
    if file := context.settings.prometheus_file:
        from ..reports.live_files import metrics_export

        yield "the metrics", metrics_export(file, context)
