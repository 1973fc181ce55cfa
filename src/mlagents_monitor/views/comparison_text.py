"""A ranking as `compare` prints it."""

from collections.abc import Iterator, Mapping

from ..console.columns import Column, rows, width_of, wrapped
from ..messages.figures import brief, clipped, counted, figure, plain, setting, steps
from ..messages.wording import verdicts
from ..tracking.facts import Setting
from . import comparison_notes
from .comparison import Entry, Ranking

NARROWEST_NAME = 8


def ranking_lines(ranking: Ranking, width: int, show_all: bool) -> Iterator[str]:
    """A table of the best runs, a line for the others, and the remarks."""
    if ranking.metric is None and not show_all:
        yield from wrapped(f"{ranking.title}: {comparison_notes.names(ranking, ranking.entries)}.", width)
        return
    most = len(ranking.entries) if show_all else comparison_notes.BEST_FEW
    entries, folded = ranking.entries[:most], ranking.ranked[most:]
    shown = Ranking(entries)  # Only the settings in which these differ are worth a column.
    yield from wrapped(ranking.title + (f", in {ranking.folder}" if ranking.folder else ""), width)
    yield from _table(ranking, entries, shown, width)
    if hidden := len(ranking.entries) - len(entries):
        yield from wrapped(f"{_folded(ranking, folded, hidden)} --all shows them.", width)
    for remark in (*comparison_notes.remarks(ranking), comparison_notes.sameness(shown)):
        yield from wrapped(remark, width)


def _table(ranking: Ranking, entries: list[Entry], shown: Ranking, width: int) -> Iterator[str]:
    """The table of runs. Settings are columns if all fit. If not, each run has a line of its unusual ones."""
    names = Column("run", [plain(ranking.name(entry)) for entry in entries])
    columns, origins = list(_figures(ranking, entries)), list(_origins(ranking, entries))
    settings = [Column(plain(name), [comparison_notes.setting_of(e, name) for e in entries]) for name in shown.usual]
    in_columns = names.width + width_of(columns + origins + settings, 1) <= width
    columns += origins + settings if in_columns else []
    gap = 2 if names.width + width_of(columns, 2) <= width else 1
    headings, *lines = rows(names, columns, width, gap, NARROWEST_NAME)
    yield from headings
    for at, entry in enumerate(entries):
        if at == len(ranking.ranked) > 0:
            yield "Not ranked:"
        yield from lines[at]
        if not in_columns:
            origin = {column.heading: column.cells[at] for column in origins if column.cells[at]}
            yield from wrapped(_listed(origin | shown.unusual(entry)), width, indent="    ")
    if any(map(_trains_on, entries)):
        yield "* It is still training."
    usual = {name: value for name, value in shown.usual.items() if value is not None}
    if usual and not in_columns:
        yield from wrapped(f"Unless a run says otherwise: {_listed(usual)}", width)


def _figures(ranking: Ranking, entries: list[Entry]) -> Iterator[Column]:
    yield Column("best", [figure(e.best if ranking.measures(e) else None) for e in entries])
    yield Column("last", [figure(e.behavior.level if ranking.measures(e) else None) for e in entries])
    yield Column("steps", [steps(entry.behavior.standing.step) for entry in entries])
    nearly = [entry.nearly if ranking.measures(entry) else (None, None) for entry in entries]
    yield Column("90% at", ["-" if step is None else steps(step) for step, _ in nearly])
    yield Column("after", [brief(seconds) for _, seconds in nearly])
    yield Column("verdict", [_verdict(e) for e in entries], in_words=True)
    if ranking.lessons_differ:
        yield Column("lesson", [clipped(comparison_notes.lesson(entry), 9) for entry in entries])
    if any(groups := [ranking.repeats_of(entry) for entry in entries]):
        yield Column("group", [group.label if group else "" for group in groups])


def _origins(ranking: Ranking, entries: list[Entry]) -> Iterator[Column]:
    if any(entry.began_from for entry in entries):
        yield Column("from", [clipped(entry.began_from or "", 40) for entry in entries], in_words=True)
    if ranking.machines_differ:
        yield Column("machine", [clipped(entry.machine or "", 40) for entry in entries], in_words=True)


def _folded(ranking: Ranking, ranked: list[Entry], count: int) -> str:
    text = f"{counted(count, 'more run')}"
    if ranked:
        text += f", from {figure(ranked[0].best)} {'down' if ranking.goal == 'max' else 'up'}"
    if training := [entry for entry in ranking.entries[-count:] if entry.run.state == "running"]:
        text += f" (in training: {comparison_notes.names(ranking, training)})"
    return f"{text}."


def _verdict(entry: Entry) -> str:
    return verdicts.name_or_state(entry.behavior.standing, entry.run.state) + ("*" if _trains_on(entry) else "")


def _trains_on(entry: Entry) -> bool:
    return entry.run.state == "running" and bool(verdicts.name(entry.behavior.standing))


def _listed(settings: Mapping[str, Setting | None]) -> str:
    return " ".join(f"{name}={setting(value)}" for name, value in settings.items())
