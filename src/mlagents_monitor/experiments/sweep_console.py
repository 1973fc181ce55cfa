"""Shows a sweep on the console: its plan, its table, and a line for each run that begins or ends."""

import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..config import Destination, Settings
from ..store.sweeps import SweepRun
from ..text.console import Console
from ..text.numbers import brief, counted, duration, figure, metric_name, plain, progress, setting
from ..text.screen import Screen
from ..text.sweeps import why_cut
from ..text.tables import Column, rows
from ..tracking.events import Event
from ..tracking.kinds import traits
from .schedule import UNDER_WAY, Budget
from .space import Space, worded
from .study import Entry

MOST_ROWS = 15
REDRAW, LAST_LINES = 0.5, 2.0


class Display:
    """A live table below the lines that stay. It writes on a thread, since a paused terminal must hold up no run."""

    def __init__(self) -> None:
        self.screen, self.lines = Screen(err=True), list[str]()
        self._said: queue.SimpleQueue[str | threading.Event | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def say(self, text: str) -> None:
        self._said.put(text)

    def end_table(self) -> None:
        """Take the live table away, and wait until all that was said is shown."""
        self.lines = []
        self._said.put(shown := threading.Event())
        shown.wait(LAST_LINES)

    def close(self) -> None:
        self._said.put(None)
        self._thread.join(LAST_LINES)

    def _serve(self) -> None:
        while True:
            with suppress(queue.Empty):
                if (text := self._said.get(timeout=REDRAW)) is None:
                    return self.screen.show([])
                if isinstance(text, str):
                    self.screen.say(text)
                else:
                    self.screen.show([])
                    text.set()
            self.screen.show(self.lines)


class QuietConsole(Console):
    """Of its monitor's events, people see only those that are sent. JSON has all."""

    def __init__(self, display: Display, *, as_json: bool, verbose: bool) -> None:
        super().__init__(as_json, queued=True, verbose=verbose)
        self._screen = display.screen

    def event(self, event: Event, note: str = "", **more: object) -> None:
        is_alarm = traits(event.event).sent and not event.left_to_sweep and event.event != "sweep_ended"
        if self.as_json or is_alarm:
            super().event(event, note, **more)

    def watching(self, settings: Settings, destinations: list[Destination], now: float) -> None:
        if self.as_json or not destinations:
            super().watching(settings, destinations, now)

    def _echo(self, text: str, err: bool) -> None:
        with self._screen.above():
            super()._echo(text, err)


def plan(name: str, space: Space, budget: Budget, entries: Sequence[Entry]) -> str:
    size = len(space.grid(shuffled=False)) if space.is_grid else None
    runs = min(filter(None, [size, budget.runs]), default=None)
    limit = f"in {duration(budget.seconds)}" if budget.seconds else ""
    what = f"as many runs as fit {limit}" if runs is None else f"{counted(runs, 'run')} {limit and f'at most {limit}'}"
    sentences = [f"The sweep {name} plans {what.strip()}, {budget.jobs} at a time."]
    if entries:
        left = sum(each.run.state in UNDER_WAY for each in entries)
        sentences.append(f"It has begun {len(entries)} already, and goes on with {left or 'none'} of them.")
    elif space.holds_own or not space.is_grid:
        sentences.append("Your own settings go first.")
    if budget.seeds > 1:
        sentences.append(f"The finalists are trained {budget.seeds} times in all, with other seeds.")
    return plain(" ".join(sentences))


def reason(run: SweepRun) -> str:
    return why_cut(run.reason) if run.state == "cut_short" else run.reason or ""


def line(name: str, entry: Entry) -> str:
    run = entry.run
    about = ", ".join(filter(None, [worded(run.settings), _kind(run)]))
    return plain(": ".join(filter(None, [f"{name}/{run.name} ({about})", _state(run), reason(run)])))


def table(name: str, keys: Sequence[str], entries: Sequence[Entry], width: int) -> Iterator[str]:
    """All runs that train, and as many of the best others as there is room for."""
    by_interest = sorted(
        entries, key=lambda each: (each.run.state != "training", each.run.estimate is None, -each.merit)
    )
    shown = sorted(by_interest[:MOST_ROWS], key=lambda each: each.trial)
    runs, metric = [each.run for each in shown], next((each.metric for each in shown if each.metric), None)
    columns = [
        *(Column(plain(key), [setting(run.settings.get(key)) for run in runs]) for key in keys),
        Column("STEP", [progress(each.run.step, each.max_steps, "/") for each in shown]),
        Column(plain(metric_name(metric).upper()), [figure(run.estimate) for run in runs]),
        Column("TIME", [brief(run.seconds) for run in runs]),
        Column("STATE", [", ".join(filter(None, [_state(run), _kind(run)])) for run in runs], in_words=True),
    ]
    names = Column("RUN", [plain(f"{name}/{run.name}") for run in runs], in_words=True)
    for lines in rows(names, columns, width, 2, narrowest_name=names.width):
        yield from (each[:width] for each in lines)
    if len(entries) > len(shown):
        yield f"and {len(entries) - len(shown)} more"


def _state(run: SweepRun) -> str:
    return run.state.replace("_", " ")


def _kind(run: SweepRun) -> str:
    return f"{run.again_of} again" if run.again_of else "your own" if run.is_own else ""
