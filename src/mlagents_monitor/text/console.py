"""Prints events and diagnostics to the console, as lines for people or as JSON."""

import errno
import logging
import os
import queue
import shutil
import sys
import textwrap
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from ..config import Destination, Settings
from ..config.values import has_wildcard, matching
from ..errors import is_closed_pipe, without_urls
from ..tracking.events import FEW_RUNS, Event, Standing, severity
from ..tracking.kinds import KINDS, traits
from ..tracking.state import ENDED
from . import clues, endings, models, states, sweeps
from .event_json import event_fields, iso
from .numbers import clipped, counted, duration, fall, local, metric_name, number, plain, progress, signed, steps
from .wording import gist, plain_form, went_back

LONGEST_QUEUE = 20_000
MOST_A_WRITE = 50
WIDEST_NAME = 48
SEVERITY_COLOURS = {"info": "cyan", "success": "green", "warning": "yellow", "failure": "red"}
COLOURS: dict[str, str] = {kind: SEVERITY_COLOURS[row.severity] for kind, row in KINDS.items() if row.sent}


def place_cell(event: Event) -> str:
    """The step that an event's line shows. Of several behaviors, it is that of the one with the most to do."""
    standing = max(event.standings, key=lambda s: (s.max_steps or 0) - s.step, default=None)
    return progress(standing.step, standing.max_steps, "/") if standing else ""


def detail(event: Event) -> str:
    """The last cell of an event's line, which says what happened."""
    parts = _about_behavior(event, event.behavior) if event.behavior else _about_run(event)
    if event.unreadable:
        parts.append("its status file is unreadable")
    if clue := next((clue for standing in event.standings for clue in standing.clues), None):
        parts += [] if event.event == "clue" else [f"clue: {clues.cause(clue)}"]
        parts.append(f"try {clues.advice(clue)}")
    if event.held_until:
        parts.append(f"alert waits until {local(event.held_until):%H:%M}")
    return "  ".join(filter(None, parts))


def measure(standing: Standing, value: float | None, change: float | None = None) -> str:
    """Word a value of the metric, with its change."""
    if value is None:
        return ""
    return f"{metric_name(standing.metric)} {number(value, 1)}" + ("" if change is None else f" ({signed(change, 1)})")


def _about_behavior(event: Event, standing: Standing) -> list[str]:
    value, level, best = standing.value, standing.level, standing.best
    model = models.line(standing) if standing.best_model else ""
    eta = f"ETA {duration(standing.eta_seconds)}" if standing.eta_seconds else ""
    match event.event:
        case "regression" if level is not None and best is not None:
            return [
                f"{_with_best(standing)} ({fall(level, best, standing.metric)})",
                "it began with the resume" if event.details.get("at_resume") else "",
                model,
            ]
        case "recovered":
            return [_with_best(standing)]
        case "lesson":
            return [f"{event.tag} is at lesson {event.details.get('lesson')}"]
        case "non_finite":
            return [f"NaN or infinity in {event.tag}", model]
        case "no_episodes":
            return [f"no episode has ended in {event.details.get('summaries')} summaries"]
        case "progress" if event.details.get("summaries"):
            return ["no episode ended in the summary before", eta]
        case "progress" if event.details.get("edited"):
            return [measure(standing, value), "changed in the status file"]
        case "progress" | "checkpoint":
            figures = measure(standing, value, event.details.get("change")) or event.model or ""
            return [figures, "best so far" if event.details.get("best_so_far") else "", eta]
    return [gist(event)]


def _about_run(event: Event) -> list[str]:
    behaviors = event.behaviors
    if event.event in ENDED:
        return [gist(event), *(endings.result(s, event) for s in behaviors), *map(models.line, behaviors)]
    results = [(f"{s.label}: " if len(behaviors) > 1 else "") + _with_best(s) for s in behaviors if s.value is not None]
    match event.event:
        case "found":
            return [states.name(event.state), *results]
        case "started":
            return [s.label + (f", max_steps {steps(s.max_steps)}" if s.max_steps else "") for s in behaviors]
        case "resumed":
            return went_back(event)
        case "stalled":
            return [states.silence(event.seconds or 0).lower()]
        case "sweep_ended":
            return [gist(event), *sweeps.further_lines(event)]
        case "unstalled":
            return []
    return [gist(event)]


def _with_best(standing: Standing) -> str:
    return measure(standing, standing.level) + ("" if standing.best is None else f", best {number(standing.best, 1)}")


if TYPE_CHECKING:  # structlog takes a tenth of the time of `status`, which seldom has anything to log.
    from structlog.typing import EventDict, Processor
COLOURS |= SEVERITY_COLOURS | {"error": "red", "running": "cyan", "watching": "blue"}


def painted(text: str, kind: str) -> str:
    """Colour a text. click leaves the colour out where the stream is no terminal."""
    return text if os.environ.get("NO_COLOR") or kind not in COLOURS else click.style(text, COLOURS[kind], bold=True)


def rows_taken(line: str, columns: int) -> int:
    """The rows of a terminal that a line takes, since a long one wraps."""
    return max(1, -(-cell_len(line) // columns))


def cell_len(text: str) -> int:
    """The columns that it takes on a terminal."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


def padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def _wrapped(text: str, clock: str) -> str:
    """On a terminal, between words. Elsewhere an event stays one line."""
    indent = len(clock) + 15
    if not (sys.stdout and sys.stdout.isatty()):
        return text.rstrip()
    width = max(20, shutil.get_terminal_size().columns - indent)
    return ("\n" + " " * indent).join(textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False))


def _with_note(path: str) -> str:
    if has_wildcard(path):
        return f"{path} ({counted(len(matching(path)), 'place')} so far)"
    return path if os.path.exists(path) else f"{path} (not there yet)"


def _quoted(value: object) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return f'"{text}"' if " " in text or not text else text


def _event_first(_logger: object, _method: str, fields: "EventDict") -> "EventDict":
    return {"event": fields["event"], **fields}


class _Stream:
    """What structlog takes for a logger."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self.debug = self.info = self.warning = self.error = write


class Console:
    """Prints events and diagnostics."""

    def __init__(self, as_json: bool = False, dated: bool = False, queued: bool = False, verbose: bool = False) -> None:
        """If `queued`, a thread must run `drain`. A terminal that is paused then holds up no alert."""
        import structlog

        self.as_json, self._dated = as_json, dated
        self.closed = False
        self._queue: queue.Queue[tuple[str, bool] | None] | None = queue.Queue(LONGEST_QUEUE) if queued else None
        self._shown: set[str] = set()  # Runs. After a new config, they are not shown as found again.
        self._name_width, self._place_width = 11, 8
        for_programs: list[Processor] = [_event_first, structlog.processors.JSONRenderer(allow_nan=False)]
        processors = for_programs if as_json else [self._render_event]
        self._events = structlog.wrap_logger(_Stream(self._write), processors, structlog.BoundLogger).bind()
        diagnostics = _Stream(partial(self._write, err=True))
        from_level = structlog.make_filtering_bound_logger(logging.DEBUG if verbose else logging.INFO)
        structlog.configure([self._render_diagnostic], from_level, logger_factory=lambda *_: diagnostics)

    def event(self, event: Event, note: str = "", **more: Any) -> None:
        """Print one event. `note` is for people, and `more` for JSON."""
        self._shown.add(event.path)
        if self.as_json:
            self._events.info(**{"event": event.event, **event_fields(event), **more})
            return
        name = f"{event.run}/{event.behavior.label}" if event.behavior else event.run
        self.fit(f"{event.run}/{standing.label}" for standing in event.behaviors)
        try:
            place, text, tone = place_cell(event), detail(event), severity(event)
        except Exception as error:  # One bad event never stops the others.
            place, text, tone = "", plain_form(event, error), "warning"
        colour = tone if traits(event.event).sent else ""
        self._line(event.event, event.time, name, place, f"{text}  {note}".strip(), colour)

    def remark(self, event: Event, text: str) -> None:
        self._line("", time.time(), event.run, place_cell(event), text)

    def fit(self, names: Iterable[str]) -> None:
        """Make room for the names of runs. The column of names only ever widens, so that lines stay aligned."""
        self._name_width = min(WIDEST_NAME, max([self._name_width, *map(cell_len, names)]))

    def found(self, events: list[Event]) -> None:
        events = [event for event in events if event.path not in self._shown]
        self._shown.update(event.path for event in events)
        few = len(events) <= FEW_RUNS
        shown = events if few or self.as_json else [event for event in events if event.state == "running"]
        self.fit(f"{event.run}/{standing.label}" for event in shown for standing in event.behaviors)
        if not (few or self.as_json):
            found = Counter(str(event.state) for event in events)
            counts = ", ".join(f"{found[s]} {states.name(s)}" for s in ("running", "stalled", *ENDED) if found[s])
            self._line("found", events[0].time, "", "", f"{counted(len(events), 'run')}: {counts}")
        for event in shown:
            self.event(event)
            for standing in event.behaviors if few and not self.as_json else ():
                for saved in standing.checkpoints:
                    text = "  ".join(filter(None, [measure(standing, saved.value), saved.file]))
                    place = progress(saved.step, standing.max_steps, "/")
                    self._line("", event.time, f"{event.run}/{standing.label}", place, text)

    def watching(self, settings: Settings, destinations: list[Destination], now: float) -> None:
        names = [destination.name for destination in destinations]
        if self.as_json:
            state = str(settings.state_dir)
            self._events.info(
                event="watching", time=iso(now), paths=settings.paths, destinations=names, state_dir=state
            )
            return
        paths = ", ".join(map(_with_note, settings.given or settings.paths))
        told = f"alerts go to {', '.join(names)}" if names else "no alerts are sent: add --notify URL"
        self._line("watching", now, "", "", f"{paths}; {told}")

    def drain(self) -> None:
        while self._queue:
            # One write for many lines: each write gives the interpreter away to a busy thread.
            items = [self._queue.get(), *(self._queue.get() for _ in range(min(MOST_A_WRITE, self._queue.qsize())))]
            for err, group in groupby(filter(None, items), key=lambda item: item[1]):
                self._echo("\n".join(text for text, _ in group), err)
            if None in items:
                return

    def close(self) -> None:
        if self._queue:
            with suppress(queue.Full):
                self._queue.put_nowait(None)

    def _line(self, kind: str, moment: float, name: str, place: str, text: str, tone: str = "") -> None:
        self._events.info(kind, time=moment, name=clipped(name, 120), place=place, text=plain(text), tone=tone or kind)

    def _render_event(self, _logger: object, _method: str, line: "EventDict") -> str:
        kind, name = line["event"], line["name"]
        self.fit([name])
        self._place_width = max(self._place_width, len(line["place"]))
        about = f"{padded(name, self._name_width)}  {line['place'].rjust(self._place_width)}  " if name else ""
        label = painted(kind.replace("_", " ").ljust(11), line["tone"])
        clock = self._clock(line["time"])
        return f"{clock}  {label}  {_wrapped(about + line['text'], clock)}"

    def _render_diagnostic(self, _logger: object, level: str, line: "EventDict") -> str:
        """A diagnostic is a name and key-value pairs. The value of `problem` is a sentence, and is shown first."""
        what = ": ".join(str(line.pop(key)) for key in ("event", "problem") if key in line)
        text = "  ".join([what, *(f"{key}={_quoted(value)}" for key, value in line.items() if value is not None)])
        return f"{self._clock(time.time())}  {painted(level.ljust(11), level)}  {plain(without_urls(text))}"

    def _clock(self, moment: float) -> str:
        then = local(moment)
        return (
            f"{then:%Y-%m-%d %H:%M:%S}"
            if self._dated or then.date() != local(time.time()).date()
            else f"{then:%H:%M:%S}"
        )

    def _write(self, text: str, err: bool = False) -> None:
        if not self._queue:
            click.echo(text, err=err)
            return
        with suppress(queue.Full):  # The journal has what matters.
            self._queue.put_nowait((text, err))

    def _echo(self, text: str, err: bool) -> None:
        try:
            click.echo(text, err=err)
        except OSError as error:  # A full disk passes. A terminal that was closed gives EIO.
            self.closed = self.closed or (not err and (is_closed_pipe(error) or error.errno == errno.EIO))


def warn_once() -> Callable[[str, str], None]:
    """Make a function that logs each problem of a file only once."""

    @lru_cache(maxsize=10_000)
    def warn(path: str, problem: str) -> None:
        import structlog

        if not structlog.is_configured():
            Console()
        structlog.get_logger().warning("file_problem", problem=problem, path=path)

    return warn
