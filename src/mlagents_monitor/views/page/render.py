"""Summaries into the template. Jinja escapes every value, so a name stays text."""

import socket
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from ... import __version__
from ...messages import figures
from ...results.files import read_at
from ...tracking.measure.curve import MOST_POINTS
from .. import comparison_notes, words
from ..comparison import Entry, Ranking, rankings
from ..summary import RunSummary
from ..timeline import Mark
from . import story
from .charts import Frame, Line

GENERATOR = b'<meta name="generator" content="mlagents-monitor'
POINTS_IN_ALL = 60_000  # With many runs each curve has fewer points, so that the page stays small.
FEWEST_POINTS = 30
COLOURS = 7  # This many runs of a ranking have a colour. The others are grey.
SETTING_COLUMNS = 6
OPEN_RANKINGS = 3
FEW_CARDS = 12  # Up to this many are all open. Of more, only the first few of each ranking are.
OPEN_CARDS = 3


class Card(NamedTuple):
    """One behavior of one run: a line in the overlay, a row in the table, and its own chart."""

    id: str
    name: str
    entry: Entry
    colour: int | None
    line: Line | None
    frame: Frame | None
    marks: list[Mark]


class Section(NamedTuple):
    ranking: Ranking
    cards: list[Card]
    overlay: Frame | None


def page(runs: list[RunSummary], paths: Sequence[str], now: float, renewed: float | None = None) -> Iterator[bytes]:
    """`renewed` is the most seconds until a monitor writes it again. A page that is much older says so."""
    ranked = rankings(runs)
    curves = sum(len(ranking.scored) for ranking in ranked)
    most = min(MOST_POINTS, max(FEWEST_POINTS, POINTS_IN_ALL // max(1, curves)))
    sections = [_section(number, ranking, most) for number, ranking in enumerate(ranked)]
    cards = {id(card.entry.behavior): card for section in sections for card in section.cards}
    stream = _template().stream(
        runs=runs,
        sections=sections,
        card_of=lambda behavior: cards[id(behavior)],
        concerns=story.concerns(runs, now),
        states=Counter(map(words.state, runs)),
        open_cards=FEW_CARDS if len(cards) <= FEW_CARDS else OPEN_CARDS,
        paths=paths,
        host=socket.gethostname(),
        now=now,
        renewed=renewed,
    )
    stream.enable_buffering(2000)
    return (piece.encode() for piece in stream)


def is_report(path: str) -> bool:
    with suppress(OSError):
        return GENERATOR in read_at(path, 0, 1024)
    return False


def _section(number: int, ranking: Ranking, most_points: int) -> Section:
    cards = []
    # The leaders have a colour, and so have a few runs in training, whatever their rank.
    training = [at for at, entry in enumerate(ranking.scored) if entry.run.state == "running"][: COLOURS // 2]
    coloured = sorted([*dict.fromkeys([*training, *range(COLOURS)])][:COLOURS])
    for at, entry in enumerate(ranking.entries):
        curve, standing = entry.behavior.curve, entry.behavior.standing
        line = Line.of(curve, most_points) if curve and curve.steps else None
        frame = None
        if line:
            scores = [standing.best_model.score] if standing.best_model and standing.best_model.score else []
            frame = Frame.around(line.steps[0], max(line.steps[-1], standing.step), line.values + line.levels + scores)
        colour = coloured.index(at) if at in coloured and line else None
        cards.append(Card(f"r{number}-{at}", ranking.name(entry), entry, colour, line, frame, _marks(entry)))
    leading = [card.line for card in cards if card.line and card.colour is not None]
    others = [card.line for card in cards if card.line and card.colour is None]
    return Section(ranking, cards, Frame.around_all(leading, others) if len(leading) > 1 else None)


def _marks(entry: Entry) -> list[Mark]:
    """A run can be level or collapsed at its end with no alert having said so, as when it is too short for one."""
    marks, standing = entry.behavior.marks, entry.behavior.standing
    if words.verdict(*entry) in ("level", "collapsed") and standing.since_step:
        last = Mark("plateau" if standing.verdict == "level" else "fall", standing.since_step)
        return [*(mark for mark in marks if mark.kind != last.kind or mark.until is not None), last]
    return marks


@cache
def _template() -> jinja2.Template:
    def source(name: str) -> str:
        return files(__package__).joinpath(name).read_text("utf-8")

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_printable
    )
    environment.globals |= {"figures": figures, "words": words, "remarks": comparison_notes, "story": story}
    environment.globals |= {"SETTING_COLUMNS": SETTING_COLUMNS, "OPEN_RANKINGS": OPEN_RANKINGS, "version": __version__}
    environment.globals |= {"style": Markup(source("page.css")), "script": Markup(source("page.js"))}
    # The template is indented for its readers. Repeated for each run, that would be a tenth of the page.
    return environment.from_string("\n".join(map(str.strip, source("page.html").splitlines())))


def _printable(value: object) -> object:
    """A file's name can hold what UTF-8 cannot."""
    return figures.plain(value) if type(value) is str else value
