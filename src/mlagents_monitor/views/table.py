"""The table of runs that `status` prints, and the notes below it."""

import textwrap
from collections.abc import Iterator

from ..console.output import cell_len, padded, painted
from ..messages.figures import clipped, plain, progress
from ..tracking.events import FEW_RUNS, Event, Standing
from . import words
from .summary import RunSummary

HEADINGS = ["STEP", "METRIC", "LEVEL", "BEST", "TREND", "VERDICT", "ETA", "LAST"]
LONGEST_METRIC = 24
USUAL_NAME = 14
SPARE_COLUMNS = ("ETA", "TREND")  # These make room for the names, the first only if it is empty.
SHORTER = {"still improving": "improving", "levelled off": "level", "too early to tell": "too early"}


def table(runs: list[tuple[Event, float]], width: int, sparklines: bool) -> Iterator[str]:
    """A run comes with the time of its last activity. A name too long for its column has a line to itself."""
    rows = [("RUN", "STATE", HEADINGS)]
    longest_metric = LONGEST_METRIC if width >= 100 else LONGEST_METRIC // 2
    for event, modified in runs:
        state, last = str(event.state), words.brief(max(0, event.time - modified))
        figures = [_cells(standing, state, longest_metric, sparklines) for standing in event.behaviors]
        if len(figures) == 1:
            rows.append((event.run, state, [*figures[0], last]))
        else:
            rows.append((event.run, state, [""] * (len(HEADINGS) - 1) + [last]))
            rows += [(f"  {s.label}", "", [*cells, ""]) for s, cells in zip(event.behaviors, figures, strict=True)]
    widths = {column: max(cell_len(cells[column]) for _, _, cells in rows) for column in range(len(HEADINGS))}
    state_width, longest_name = max(len(state) for _, state, _ in rows), max(cell_len(name) for name, _, _ in rows)
    gap = " " if width < 100 else "  "

    def room() -> int:
        return width - state_width - sum(widths.values()) - len(gap) * (len(widths) + 1)

    for column in map(HEADINGS.index, SPARE_COLUMNS):
        is_empty = all(cells[column] in ("", "-") for _, _, cells in rows[1:])
        if room() < min(longest_name, USUAL_NAME) and (is_empty or HEADINGS[column] == "TREND"):
            del widths[column]
    name_width = max(3, min(room(), longest_name))
    for name, state, cells in rows:
        name = plain(name)
        if cell_len(name) > name_width:
            yield clipped(name, max(20, width))
            name = ""
        shown = painted(state.replace("_", " ").ljust(state_width), state)
        yield gap.join(
            [padded(name, name_width), shown, *(flush_right(cells[at], n) for at, n in widths.items())]
        ).rstrip()


def notes(runs: list[RunSummary], width: int) -> Iterator[str]:
    """Models are named for a few runs only. For more there are `compare` and `best`."""
    behaviors = [(run, behavior) for run in runs for behavior in run.behaviors]
    for run, behavior in behaviors if len(runs) <= FEW_RUNS else ():
        name = clipped(run.name + (f"/{behavior.standing.label}" if len(run.behaviors) > 1 else ""))
        if model := behavior.model:
            kept = ", kept by the monitor" if model.folder == model.kept_at else ""
            text = f"{name}: the model to use is {model.checkpoint.file} ({words.worth(behavior)}){kept}."
            yield from wrapped(f"{text} {words.loss(behavior)}", width)
        elif behavior.lost:
            yield from wrapped(f"{name}: no model is on disk.", width)
    if blank := [clipped(run.name) for run, behavior in behaviors if behavior.blank]:
        more = f" and {len(blank) - 1:,} more" if len(blank) > 1 else ""
        yield from wrapped(f"{blank[0]}{more}: {words.BLANK}", width)


def wrapped(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(
        plain(text), max(20, width), initial_indent=indent, subsequent_indent=indent or "  ", break_on_hyphens=False
    )


def flush_right(text: str, width: int) -> str:
    return " " * (width - cell_len(text)) + text


def _cells(standing: Standing, state: str, longest_metric: int, sparklines: bool) -> list[str]:
    metric = clipped(words.metric(standing), longest_metric) if standing.metric else "-"
    bars = standing.sparkline if len(standing.sparkline) <= 8 else standing.sparkline[::-2][::-1]
    eta = words.brief(standing.eta_seconds) if standing.eta_seconds and state == "running" else "-"
    step, judged = progress(standing.step, standing.max_steps, "/"), words.judged(standing)
    figures = map(words.figure, (standing.level, standing.best))
    return [step, metric, *figures, bars if sparklines else "", SHORTER.get(judged, judged) or "-", eta]
