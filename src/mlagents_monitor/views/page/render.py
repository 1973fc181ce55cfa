"""Summaries into the template. Jinja escapes every value, so a name stays text."""

import hashlib
import socket
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from ... import __version__
from ...errors import fault
from ...messages import figures
from ...messages.curve_meanings import MEANINGS
from ...messages.wording import clues, models, states, verdicts
from ...results.files import read_at
from .. import comparison_notes
from ..comparison import Entry, rankings
from ..summary import RunSummary
from ..why.explanation import command
from . import story
from .attention import concerns
from .chart_data import as_json, chart_data, metric_tag, most_points

GENERATOR = b'<meta name="generator" content="mlagents-monitor'
SETTING_COLUMNS = 6


def page(
    runs: list[RunSummary], paths: Sequence[str], now: float, renewed: float | None = None, *, stopped: bool = False
) -> Iterator[bytes]:
    """`renewed` is the most seconds until a monitor writes it again, unless that monitor has `stopped`."""
    stream = _template().stream(
        runs=runs,
        rankings=rankings(runs),
        concerns=concerns(runs, now),
        states=Counter(states.name(run.state) for run in runs),
        most_points=most_points([behavior.logged for run in runs for behavior in run.behaviors]),
        paths=paths,
        host=socket.gethostname(),
        now=now,
        renewed=renewed,
        stopped=stopped,
    )
    stream.enable_buffering(2000)
    return (piece.encode() for piece in stream)


def is_report(path: str) -> bool:
    with suppress(OSError):
        return GENERATOR in read_at(path, 0, 1024)
    return False


def _or_fault(make: Callable[..., object], *arguments: object) -> tuple[object, str | None]:
    """What `make` gives, or else the fault that it raises. One bad run never stops the others."""
    try:
        return make(*arguments), None
    except Exception as error:
        return [], fault(error)


def _key(*parts: object) -> str:
    """An element's id. It is the same in every version of the page, so a choice or a link outlasts a refresh."""
    return "r" + hashlib.sha256(ascii(parts).encode()).hexdigest()[:10]


@cache
def _template() -> jinja2.Template:
    def source(name: str) -> str:
        return files(__package__).joinpath(name).read_text("utf-8")

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_printable
    )
    environment.globals |= {"figures": figures, "remarks": comparison_notes, "story": story}
    environment.globals |= {"chart_data": chart_data, "metric_tag": metric_tag, "key": _key, "Entry": Entry}
    environment.globals |= {"clues": clues, "models": models, "verdicts": verdicts, "state_name": states.name}
    environment.globals |= {"command": command, "or_fault": _or_fault}
    environment.globals |= {"SETTING_COLUMNS": SETTING_COLUMNS, "version": __version__, "meanings": as_json(MEANINGS)}
    script = "".join(map(source, ("chart.js", "zoom.js", "filter.js", "page.js")))
    environment.globals |= {"style": Markup(source("page.css")), "script": Markup(script)}
    # The template is indented for its readers. Repeated for each run, that would be a tenth of the page.
    return environment.from_string("\n".join(map(str.strip, source("page.html").splitlines())))


def _printable(value: object) -> object:
    """A file's name can hold what UTF-8 cannot."""
    return figures.plain(value) if type(value) is str else value
