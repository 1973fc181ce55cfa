"""The table of runs that `status` prints, and the notes below it."""

import os
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..store.sweeps import Sweep, sweeps_in
from ..text import models, states, verdicts
from ..text.numbers import brief, clipped, counted, figure, metric_name, plain, progress
from ..text.sweeps import GO_ON
from ..text.tables import Column, rows, width_of, wrapped
from ..tracking.events import FEW_RUNS, Event, Standing
from .summary import RunSummary

LONGEST_METRIC = 24
USUAL_NAME = 14
WIDE = 100


class StatusRow(NamedTuple):
    """A run, one of its several behaviors, or a run together with its only one."""

    name: str
    state: str  # Empty for one of several behaviors.
    idle: float | None  # The seconds since the run last wrote.
    standing: Standing | None
    trains: bool


def status_lines(
    runs: list[RunSummary], more: int, footer: list[str], now: float, width: int, room: int | None = None
) -> list[str]:
    """All that `status` prints. `more` runs were left out, and the window has `room` for so many of the others."""
    if not runs:
        return footer if room is None else ["There are no runs yet.", *footer]
    shown = runs[:room]
    sweeps = sweeps_in(os.path.dirname(run.found.path) for run in shown)
    lines = [*_table(shown, sweeps, now, width, sparklines="utf" in (sys.stdout.encoding or "").lower())]
    if more := more + len(runs) - len(shown):
        lines += wrapped(f"And {counted(more, 'more run')}. `status --all` prints every run.", width)
    below = [*_notes(shown, len(shown) + more, width)]
    below += [line for sweep in sweeps.values() for line in wrapped(_about_sweep(sweep), width)]
    return [*lines, *([""] if below else []), *below, "", *footer]


def _table(runs: list[RunSummary], sweeps: dict[str, Sweep], now: float, width: int, sparklines: bool) -> Iterator[str]:
    shown = [row for run in runs for row in _rows(run.found, _state(run, sweeps), max(0, now - run.last_activity))]
    names, gap = Column("RUN", [plain(row.name) for row in shown]), 2 if width >= WIDE else 1
    columns = _columns(shown, LONGEST_METRIC if width >= WIDE else LONGEST_METRIC // 2, sparklines)
    # To make room for the names, an empty ETA goes first, and then the TREND.
    for spare in ("ETA", "TREND"):
        if width - width_of(columns, gap) < min(names.width, USUAL_NAME):
            columns = [c for c in columns if c.heading != spare or (spare == "ETA" and set(c.cells) - {"", "-"})]
    return (line for lines in rows(names, columns, width, gap) for line in lines)


def _columns(shown: list[StatusRow], longest_metric: int, sparklines: bool) -> list[Column]:
    """The columns after the name. A new one is a line here."""

    def of_behavior(heading: str, cell: Callable[[Standing, StatusRow], str]) -> Column:
        return Column(heading, [cell(row.standing, row) if row.standing else "" for row in shown])

    run_states = [row.state for row in shown]
    return [
        Column("STATE", [state and states.name(state) for state in run_states], in_words=True, colours=run_states),
        of_behavior("STEP", lambda s, _: progress(s.step, s.max_steps, "/")),
        of_behavior("METRIC", lambda s, _: clipped(metric_name(s.metric), longest_metric) if s.metric else "-"),
        of_behavior("LEVEL", lambda s, _: figure(s.level)),
        of_behavior("BEST", lambda s, _: figure(s.best)),
        of_behavior("TREND", lambda s, _: _halved(s.sparkline) if sparklines else ""),
        of_behavior("VERDICT", lambda s, _: verdicts.name(s, narrow=True) or "-"),
        of_behavior("ETA", lambda s, row: brief(s.eta_seconds) if s.eta_seconds and row.trains else "-"),
        Column("LAST", ["" if row.idle is None else brief(row.idle) for row in shown]),
    ]


def _state(run: RunSummary, sweeps: dict[str, Sweep]) -> str:
    """The state to show. If a signal stopped the run, only its sweep's note tells whether that was a pause."""
    if run.shown_state != "ended_early" or not run.stopped_by:
        return run.shown_state
    folder, name = os.path.split(run.found.path)
    noted = sweeps[folder].runs if folder in sweeps else []
    return next((each.state for each in noted if each.name == name and each.state == "paused"), run.state)


def _about_sweep(sweep: Sweep) -> str:
    from .sweep_text import chosen  # It takes time to import.

    run_states = {run.state for run in sweep.runs}
    if not sweep.winner and "paused" in run_states and "training" not in run_states:
        return f"The sweep {clipped(sweep.name)} is paused. {GO_ON}"
    return chosen(sweep)


def _rows(run: Event, state: str, idle: float) -> list[StatusRow]:
    own = StatusRow(run.run, state, idle, None, run.state == "running")
    if len(run.behaviors) == 1:
        return [own._replace(standing=run.behaviors[0])]
    return [own, *(StatusRow(f"  {standing.label}", "", None, standing, own.trains) for standing in run.behaviors)]


def _halved(sparkline: str) -> str:
    """Every second bar of a long sparkline, with the last one."""
    return sparkline if len(sparkline) <= 8 else sparkline[::-2][::-1]


def _notes(runs: list[RunSummary], of_all: int, width: int) -> Iterator[str]:
    """The lines below the table. They name the models of a few runs only: for more there are `compare` and `best`."""
    behaviors = [(run, behavior) for run in runs for behavior in run.behaviors]
    for run, behavior in behaviors if of_all <= FEW_RUNS else ():
        standing = behavior.standing
        name = clipped(run.name + (f"/{standing.label}" if len(run.behaviors) > 1 else ""))
        if model := behavior.model:
            kept = f" {models.IS_A_COPY}" if model.folder == model.kept_at else ""
            lost = f" {models.lost(standing, behavior.lost)}" if behavior.lost else ""
            later = "" if behavior.unmeasured is None else f" {models.unmeasured(standing, behavior.unmeasured)}"
            yield from wrapped(f"{name}: {models.line(standing, model.checkpoint.file)}{kept}{lost}{later}", width)
        elif behavior.lost:
            yield from wrapped(f"{name}: {models.NONE_ON_DISK}", width)
    if blank := [clipped(run.name) for run, behavior in behaviors if behavior.blank]:
        more = f" and {len(blank) - 1:,} more" if len(blank) > 1 else ""
        yield from wrapped(f"{blank[0]}{more}: {verdicts.BLANK}", width)
