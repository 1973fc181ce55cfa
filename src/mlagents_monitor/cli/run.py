import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ..errors import ConfigError, MonitorError, without_urls
from . import options

if TYPE_CHECKING:
    from ..config import Settings
    from ..console import Console
    from ..control.relay import Relay
    from ..daemon.companion import Companion
    from ..daemon.starts import Starts, Way
    from ..results.command_line import Plan

NOT_STARTED = 130  # What a shell gives for Ctrl+C.


@click.command(short_help="Train and watch in one command.", context_settings={"allow_interspersed_args": False})
@click.option(
    "--recover",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Start the trainer again, at most N times, after a crash, a kill, a hang, a collapse or NaN.",
)
@click.option("--from-best", is_flag=True, help="Resume the run from the model to use.")
@click.option(
    "--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a trainer setting, but not the YAML file."
)
@options.notify
@options.stall_after
@options.poll
@options.as_json
@options.config
@options.state_dir
@click.option("--log-file", metavar="FILE", help="Write the monitor's lines to this file, which is kept small.")
@options.verbose
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
def run(command: Sequence[str], recover: int, from_best: bool, changes: tuple[str, ...], **flags: Any) -> None:
    """Start the trainer, and watch its run. Its ending then says whether it was stopped, crashed or was killed.

    Ctrl+C or SIGTERM makes it save its model and exit. The exit code is the trainer's. The results folder comes from
    COMMAND and its YAML. If the monitor cannot work, it says so, and training goes on.

    \b
    Examples:
      mlagents-monitor run -- mlagents-learn config.yaml --run-id worm-3
      mlagents-monitor run --notify ntfy://a-topic-of-your-own -- mlagents-learn config.yaml --run-id worm-3 --resume
      mlagents-monitor run --recover 3 -- mlagents-learn config.yaml --run-id worm-3 --env Build/Worm
      mlagents-monitor run --from-best --set learning_rate=1e-4 -- mlagents-learn config.yaml --run-id worm-3
    """
    from ..control.signals import Signals

    signals = Signals()  # First of all: from here on, a signal must not end this process.

    from ..control.relay import Relay, between_lines
    from ..control.training import Training
    from ..results.command_line import read_plan

    plan, relay = read_plan(command, os.getcwd()), Relay()
    errors = between_lines(relay.err)
    # Standard output is the trainer's alone, unless a program is to read the events from it.
    events = between_lines(relay.out) if flags["as_json"] else errors
    with redirect_stdout(events), redirect_stderr(errors), _voice(relay) as say, ExitStack() as copies:
        starts = companion = way = None
        if recover or from_best or changes:
            starts = _starts(command, plan, say, changes, recover, from_best=from_best)
        if plan.run_id and os.path.isdir(plan.folder):
            _keep_best_models(plan, say, flags["config"], flags["state_dir"], insist=from_best)
        if starts:
            copies.callback(starts.close)
            way = _way_back(plan, flags["config"], flags["state_dir"]) if from_best else None
            command = starts.command(way)
            if way:
                say(" ".join([f"{plan.run_id} goes back to {' and '.join(way.back.values())}.", *way.notes]))
        try:
            companion = _companion(plan, say, **flags)
            companion.start(signals)
        except Exception as error:
            problem = str(error) if isinstance(error, MonitorError) else repr(error)
            say(f"The monitor cannot start: {without_urls(problem)}. Training goes on, unwatched.")

        def new(words: Sequence[str]) -> Training:
            return Training(words, plan, relay, signals, say, starts.to_resume if starts else None)

        if signals.received:
            training, code = new(command), NOT_STARTED
        elif recover and starts and companion:
            from ..daemon.recoverer import Recoverer

            training, code = Recoverer(recover, starts, plan, companion, signals, say).train(command, way, new)
        else:
            if recover and starts:
                say("--recover is off, since it needs the monitor.")
            code = (training := new(command)).run()
        if companion:
            if code == 0 and training.went_unseen:  # A failure is told as an alert.
                say(
                    f"The command has ended, but no training was seen in {plan.folder}, so nothing was watched. "
                    "If it trained elsewhere, start `run` in the folder that holds the trainer's `results`, "
                    "or put the trainer's --results-dir and --run-id in the command."
                )
            companion.finish(training, signals)
    relay.close()
    raise click.exceptions.Exit(code)


def _starts(
    command: Sequence[str],
    plan: "Plan",
    say: Callable[[str], None],
    changes: Sequence[str],
    recover: int,
    *,
    from_best: bool,
) -> "Starts | None":
    """What stands in the way of `--recover` alone is only said, and training goes on."""
    from ..control.trainer_command import trainer_command
    from ..daemon.starts import Starts

    try:
        if not (words := trainer_command(command)):
            raise ConfigError(
                "the command is a script, whose YAML and flags cannot be seen. "
                "Put `mlagents-monitor run` into the script, in front of mlagents-learn"
            )
        return Starts(words, plan, changes, recover, from_best=from_best)
    except ConfigError as error:
        if from_best or changes:
            raise
        say(f"--recover cannot recover anything here: {error}.")
        return None


def _keep_best_models(
    plan: "Plan", say: Callable[[str], None], config: str | None, state_dir: str | None, *, insist: bool
) -> None:
    """The trainer's first save can rotate the best model out. With `insist`, a failed copy prevents the start."""
    from ..daemon.companion import for_run
    from ..watching.safekeeping import keep_best_models
    from .runs import settings_at_hand

    try:
        settings = settings_at_hand(config, (plan.results,), state_dir)
        settings.refuse_writing_under_runs()
        problem = keep_best_models(plan.folder, for_run(settings, plan, settings_at_hand(config, (), None).paths))
    except Exception as error:
        problem = without_urls(str(error) if isinstance(error, MonitorError) else repr(error))
    if problem and insist:
        raise MonitorError(f"{plan.run_id} does not go back, since its best model could not be kept first: {problem}")
    if problem:
        say(f"The best model so far could not be kept: {problem}. Training goes on.")


def _way_back(plan: "Plan", config: str | None, state_dir: str | None) -> "Way":
    import time

    from ..config import load
    from ..daemon.failed_start import earlier_launch
    from ..daemon.starts import NoWayOn, way_back

    settings = load(config, [plan.results], state_dir)
    try:
        if earlier_launch(plan.folder, settings, time.time()):
            raise NoWayOn("it is still training. End that first, with `mlagents-monitor stop`")
        way = way_back(plan, settings)
    except NoWayOn as reason:
        raise MonitorError(f"{plan.run_id} cannot go back to its best model: {reason}") from None
    return way


def _companion(
    plan: "Plan",
    say: Callable[[str], None],
    notify: tuple[str, ...],
    stall_after: str | None,
    poll: str | None,
    as_json: bool,
    config: str | None,
    state_dir: str | None,
    log_file: str | None,
) -> "Companion":
    from ..config import destinations, load
    from ..daemon.companion import Companion, for_run
    from ..delivery.transport import Transport

    def validate() -> None:
        try:
            Transport().validate(targets)
        except MonitorError as error:
            say(f"{error}. Training goes on.")

    if log_file:
        from ..service.diagnostics import replace_stderr

        replace_stderr(log_file)
        sys.stdout = sys.stdout if as_json else sys.stderr

    def load_for_run(state_dir: str | None = state_dir) -> "Settings":
        return for_run(load(config, [plan.results], state_dir, poll, stall_after), plan, load(config).paths)

    load(config, [plan.results], state_dir).refuse_writing_under_runs()
    settings = load_for_run()
    if any(map(settings.excludes, settings.names.values())):
        raise ConfigError("the config's `exclude` says to leave this run alone")
    targets = destinations(settings, notify)
    threading.Thread(target=validate, daemon=True).start()
    console = partial(_console(), as_json, queued=True, verbose=options.is_verbose())
    return Companion(load_for_run, notify, console, say)


def _console() -> "type[Console]":
    from ..console import Console
    from ..tracking.events import Event

    class BesideTheTrainer(Console):
        def event(self, event: Event, note: str = "", **more: Any) -> None:
            if self.as_json or event.event != "progress":  # The trainer prints each summary itself.
                super().event(event, note, **more)

    return BesideTheTrainer


@contextmanager
def _voice(relay: "Relay") -> Iterator[Callable[[str], None]]:
    """Says a line at once, on a thread: a terminal that is paused must not hold up a signal."""
    from ..messages.figures import plain

    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def speak() -> None:
        while (line := lines.get()) is not None:
            relay.err.insert(f"mlagents-monitor: {plain(line)}{os.linesep}".encode(relay.err.encoding, "replace"))
            relay.err.end_line()

    thread = threading.Thread(target=speak, daemon=True)
    thread.start()
    try:
        yield lines.put
    finally:
        lines.put(None)
        thread.join(1.0)
