"""The command line: a file for each command. Each imports what it needs only when it runs, to start fast."""

import gc
import io
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from .. import __version__
from ..errors import MonitorError, is_closed_pipe, without_urls
from .options import ENDLESS, verbose

INTERRUPTED = 130  # What a shell gives for a command that Ctrl+C ended.

# The sections of --help. A command is in the file of its name, or else is written "file.command".
COMMANDS = {
    "Get started": [
        "demo",
        "init",
        "check",
    ],
    "Watch training": [
        "watch",
        "run",
        "sweep",
        "stop",
        "service",
    ],
    "Look at runs": [
        "status",
        "why",
        "compare",
        "eval",
        "best",
        "report",
        "export",
        "replay",
    ],
    "Alerts": [
        "log",
        "mute",
        "mute.unmute",
    ],
}


class Sections(click.Group):
    def __init__(self, sections: dict[str, list[str]], **options: Any) -> None:
        super().__init__(**options)
        self._sections = {title: [place.split(".")[-1] for place in places] for title, places in sections.items()}
        self._files = {place.split(".")[-1]: place.split(".")[0] for places in sections.values() for place in places}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._files)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a misspelled name all are loaded, so that click can suggest the nearest.
        for name in [cmd_name] if cmd_name in self._files else self._files:
            self.add_command(getattr(import_module(f".{self._files[name]}", __package__), name), name)
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self._files))
        for title, names in self._sections.items():
            commands = {name.ljust(width): command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(title):
                formatter.write_dl([(name, command.get_short_help_str(80)) for name, command in commands.items()])


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    cls=Sections,
    sections=COMMANDS,
)
@click.version_option(__version__, prog_name="mlagents-monitor")
@verbose
def cli() -> None:
    """Tells you of checkpoints, reward regressions and the end of Unity ML-Agents training.

    \b
    Examples:
      mlagents-monitor demo
      mlagents-monitor watch results --notify ntfy://a-topic-of-your-own
      mlagents-monitor status results
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # A Windows pipe has a code page, not UTF-8.
    gc.set_threshold(50_000)  # Little here makes cycles, so the first look need not search for them often.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = _run()
    try:
        if sys.stdout and threading.active_count() == 1:
            sys.stdout.flush()
            sys.exit(code)
    except OSError:
        pass
    os._exit(code)  # A closed pipe, or a thread that hangs, would spoil or block the usual way out.


def _run() -> int:
    meta: dict[str, object] = {}
    try:
        with cli.make_context("mlagents-monitor", sys.argv[1:]) as context:
            meta = context.meta
            cli.invoke(context)
    except click.exceptions.Exit as exit:
        return exit.exit_code
    except (click.Abort, KeyboardInterrupt):
        return 0 if meta.get(ENDLESS) else INTERRUPTED
    except click.ClickException as error:
        usage = io.StringIO()
        error.show(usage)
        _say(usage.getvalue().rstrip() if sys.argv[1:] else error.format_message(), scrub=bool(sys.argv[1:]))
        return error.exit_code
    except Exception as error:
        if isinstance(error, OSError) and is_closed_pipe(error) and not error.filename:
            return 0
        if "--verbose" in sys.argv:
            _say(traceback.format_exc())
        unforeseen = f"{type(error).__name__}: {error}. Run it with --verbose to see where"
        text = str(error) if isinstance(error, MonitorError) else unforeseen
        _say("error: " + "".join(c if c.isprintable() else "?" for c in text))
        return error.exit_code if isinstance(error, MonitorError) else 1
    return 0


def _say(text: str, scrub: bool = True) -> None:
    with suppress(OSError):
        click.echo(without_urls(text) if scrub else text, err=True)
