"""A ranking as `compare` prints it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..console.output import cell_len, padded
from ..messages.figures import clipped, plain, setting, steps
from ..tracking.facts import Setting
from . import comparison_notes, words
from .comparison import Entry, Ranking
from .table import flush_right, wrapped

NARROWEST_NAME = 8


class Column(NamedTuple):
    heading: str
    cells: list[str]

    @property
    def width(self) -> int:
        return max(map(cell_len, [self.heading, *self.cells]))


def ranking_lines(ranking: Ranking, width: int) -> Iterator[str]:
    """The settings are columns if they all fit. If not, each run has a line of those in which it is unusual."""
    folder, entries = ranking.folder, ranking.entries
    names = Column("run", [plain(ranking.name(entry)) for entry in entries])
    columns = list(_figures(ranking))
    settings = [Column(plain(name), [comparison_notes.setting_of(e, name) for e in entries]) for name in ranking.usual]
    in_columns = names.width + _width(columns + settings, 1) <= width
    columns += settings if in_columns else []
    gap = 2 if names.width + _width(columns, 2) <= width else 1
    name_width = max(3, min(names.width, max(NARROWEST_NAME, width - _width(columns, gap))))
    widths = [column.width for column in columns]

    def row(name: str, cells: list[str]) -> str:
        aligned = (
            (padded if column.heading == "verdict" else flush_right)(cell, cell_width)
            for column, cell, cell_width in zip(columns, cells, widths, strict=True)
        )
        return (" " * gap).join([padded(name, name_width), *aligned]).rstrip()

    yield from wrapped(ranking.title + (f", in {folder}" if folder else ""), width)
    yield row(names.heading, [column.heading for column in columns])
    for at, (entry, name) in enumerate(zip(entries, names.cells, strict=True)):
        if cell_len(name) > name_width:
            yield clipped(name, max(20, width * len(name) // cell_len(name)))
        yield row(name if cell_len(name) <= name_width else "", [column.cells[at] for column in columns])
        if not in_columns:
            yield from wrapped(_listed(ranking.unusual(entry)), width, indent="    ")
    if any(map(_trains_on, entries)):
        yield "* It is still training."
    if not in_columns:
        usual = {name: value for name, value in ranking.usual.items() if value is not None}
        yield from wrapped(f"Unless a run says otherwise: {_listed(usual)}" * bool(usual), width)
    for remark in (*comparison_notes.remarks(ranking), comparison_notes.sameness(ranking)):
        yield from wrapped(remark, width)


def _figures(ranking: Ranking) -> Iterator[Column]:
    entries = ranking.entries
    yield Column("best", [words.figure(entry.best) for entry in entries])
    yield Column("last", [words.figure(entry.behavior.level) for entry in entries])
    yield Column("steps", [steps(entry.behavior.standing.step) for entry in entries])
    yield Column("90% at", ["-" if step is None else steps(step) for step, _ in (e.nearly for e in entries)])
    yield Column("after", [words.brief(entry.nearly[1]) for entry in entries])
    yield Column("verdict", [words.outcome(*entry) + "*" * _trains_on(entry) for entry in entries])
    if ranking.lessons_differ:
        yield Column("lesson", [clipped(comparison_notes.lesson(entry), 9) for entry in entries])
    if ranking.repeats:
        yield Column("group", [repeats.label if (repeats := ranking.repeats_of(e)) else "" for e in entries])


def _trains_on(entry: Entry) -> bool:
    return entry.run.state == "running" and words.outcome(*entry) != words.state(entry.run)


def _listed(settings: Mapping[str, Setting | None]) -> str:
    return " ".join(f"{name}={setting(value)}" for name, value in settings.items())


def _width(columns: list[Column], gap: int) -> int:
    return sum(column.width + gap for column in columns)
