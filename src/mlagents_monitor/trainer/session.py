"""Carries out `run`: one command on this console, with its monitor, its changes and its restarts."""

import os
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ..alerts.transport import Transport
from ..config import Settings, destinations, load
from ..errors import ConfigError, MonitorError, without_urls
from ..results.command_line import read_plan
from ..text.console import Console
from ..text.numbers import plain
from ..tracking.events import Event
from .launch import NOT_STARTED, Launch
from .monitor_thread import MonitorThread, earlier_launch, for_run
from .output import Output, between_lines
from .resume_point import keep_best_models

if TYPE_CHECKING:
    from .command import CommandBuilder
    from .resume_point import ResumePoint


class Options(NamedTuple):
    """The flags of `run`."""

    recover: int
    from_best: bool
    changes: tuple[str, ...]
    notify: tuple[str, ...]
    stall_after: str | None
    poll: str | None
    as_json: bool
    config: str | None
    state_dir: str | None
    log_file: str | None
    verbose: bool


class Session:
    def __init__(
        self,
        command: Sequence[str],
        options: Options,
        requests: deque[str],
        settings_at_hand: Callable[[str | None, tuple[str, ...], str | None], Settings],
    ) -> None:
        """`requests` are the process's signals. `settings_at_hand` is as `load`, but gets by with a broken config."""
        self._command, self._options, self._requests = command, options, requests
        self._settings_at_hand = settings_at_hand
        self._plan, self._output = read_plan(command, os.getcwd()), Output(sys.stdout, sys.stderr)

    def run(self) -> int:
        """Train, and wait until the last alert has gone or is handed over. Gives the trainer's exit code."""
        errors = between_lines(self._output.err)
        # Standard output is the trainer's alone, unless a program is to read the events from it.
        events = between_lines(self._output.out) if self._options.as_json else errors
        with closing(self._output), redirect_stdout(events), redirect_stderr(errors), ExitStack() as stack:
            self._say = stack.enter_context(_voice(self._output))
            builder = self._builder()
            self._keep_best_models()
            if builder:
                stack.callback(builder.close)
            return self._train(builder)

    def _train(self, builder: "CommandBuilder | None") -> int:
        plan, say, most = self._plan, self._say, self._options.recover
        point = self._best_resume_point() if self._options.from_best else None
        launch = Launch(builder or self._command, plan, self._output, say, self._requests, point)
        if point:
            say(" ".join([f"{plan.run_id} goes back to {' and '.join(point.back.values())}.", *point.notes]))
        monitor = None
        try:
            monitor = self._monitor()
            monitor.start(self._requests)
        except Exception as error:
            say(f"The monitor cannot start: {_problem(error)}. Training goes on, unwatched.")
        if self._requests:
            code = NOT_STARTED
        elif most and builder and monitor:
            from .recover import Recoverer

            launch, code = Recoverer(most, launch, builder, monitor, point).train()
        else:
            if most and builder:
                say("--recover is off, since it needs the monitor.")
            code = launch.run()
        if monitor:
            if code == 0 and launch.went_unseen:  # A failure is told as an alert.
                say(
                    f"The command has ended, but no training was seen in {plan.folder}, so nothing was watched. "
                    "If it trained elsewhere, start `run` in the folder that holds the trainer's `results`, "
                    "or put the trainer's --results-dir and --run-id in the command."
                )
            monitor.finish(launch, self._requests)
        return code

    def _builder(self) -> "CommandBuilder | None":
        """None if the command starts as it is. What stands in the way of `--recover` alone is only said."""
        options = self._options
        if not (options.recover or options.from_best or options.changes):
            return None
        from .command import CommandBuilder, trainer_command

        try:
            if not (words := trainer_command(self._command)):
                raise ConfigError(
                    "the command is a script, whose YAML and flags cannot be seen. "
                    "Put `mlagents-monitor run` into the script, in front of mlagents-learn"
                )
            return CommandBuilder(words, self._plan, options.changes, options.recover, from_best=options.from_best)
        except ConfigError as error:
            if options.from_best or options.changes:
                raise
            self._say(f"--recover cannot recover anything here: {error}.")
            return None

    def _keep_best_models(self) -> None:
        """The trainer's first save can rotate the best model out. Under `--from-best`, it must be kept first."""
        plan, options = self._plan, self._options
        if not (plan.run_id and os.path.isdir(plan.folder)):
            return
        try:
            settings = self._settings_at_hand(options.config, (plan.results,), options.state_dir)
            settings.refuse_writing_under_runs()
            configured = self._settings_at_hand(options.config, (), None).paths
            problem = keep_best_models(plan.folder, for_run(settings, plan, configured))
        except Exception as error:
            problem = _problem(error)
        if problem and options.from_best:
            raise MonitorError(
                f"{plan.run_id} does not go back, since its best model could not be kept first: {problem}"
            )
        if problem:
            self._say(f"The best model so far could not be kept: {problem}. Training goes on.")

    def _best_resume_point(self) -> "ResumePoint":
        from .resume_point import CannotResume, best_resume_point

        plan = self._plan
        settings = load(self._options.config, [plan.results], self._options.state_dir)
        try:
            if earlier_launch(plan.folder, settings, time.time()):
                raise CannotResume("it is still training. End that first, with `mlagents-monitor stop`")
            return best_resume_point(plan, settings)
        except CannotResume as reason:
            raise MonitorError(f"{plan.run_id} cannot go back to its best model: {reason}") from None

    def _monitor(self) -> MonitorThread:
        plan, options = self._plan, self._options

        def validate() -> None:
            try:
                Transport().validate(targets)
            except MonitorError as error:
                self._say(f"{error}. Training goes on.")

        def load_for_run(state_dir: str | None = options.state_dir) -> Settings:
            settings = load(options.config, [plan.results], state_dir, options.poll, options.stall_after)
            return for_run(settings, plan, load(options.config).paths)

        if options.log_file:
            from ..service.diagnostics import replace_stderr

            replace_stderr(options.log_file)
            sys.stdout = sys.stdout if options.as_json else sys.stderr
        load(options.config, [plan.results], options.state_dir).refuse_writing_under_runs()
        settings = load_for_run()
        if any(map(settings.excludes, settings.names.values())):
            raise ConfigError("the config's `exclude` says to leave this run alone")
        targets = destinations(settings, options.notify)
        threading.Thread(target=validate, daemon=True).start()
        console = partial(_ConsoleBesideTrainer, options.as_json, queued=True, verbose=options.verbose)
        return MonitorThread(load_for_run, options.notify, console, self._say)


class _ConsoleBesideTrainer(Console):
    def event(self, event: Event, note: str = "", **more: Any) -> None:
        if self.as_json or event.event != "progress":  # The trainer prints each summary itself.
            super().event(event, note, **more)


def _problem(error: Exception) -> str:
    return without_urls(str(error) if isinstance(error, MonitorError) else repr(error))


@contextmanager
def _voice(output: Output) -> Iterator[Callable[[str], None]]:
    """Says a line at once, on a thread: a terminal that is paused must not hold up a signal."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def speak() -> None:
        while (line := lines.get()) is not None:
            output.err.insert(f"mlagents-monitor: {plain(line)}{os.linesep}".encode(output.err.encoding, "replace"))
            output.err.end_line()

    thread = threading.Thread(target=speak, daemon=True)
    thread.start()
    try:
        yield lines.put
    finally:
        lines.put(None)
        thread.join(1.0)
