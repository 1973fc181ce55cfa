"""Writes the one HTML page about the runs, with the data of its charts."""

import hashlib
import socket
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files

import jinja2
import msgspec
from markupsafe import Markup

from ... import __version__
from ...errors import fault
from ...results.event_file import MEASURES
from ...results.files import read_at
from ...results.run_setup import PARAMETER, RUN_SETTINGS
from ...text import clues, models, numbers, states, verdicts
from ...text.curve_meanings import MEANINGS
from ...text.numbers import plain
from .. import comparison_text
from ..comparison import Contender, rankings
from ..curves import MOST_POINTS, Logged, Points
from ..summary import BehaviorSummary, RunSummary
from ..sweep_text import sweep_remarks
from ..why import command_to_try
from . import story
from .story import StoryMoment, concerns

POINTS_IN_ALL = 300_000  # With many runs each curve has fewer points, so that the page stays small.
FEWEST_POINTS = 30
TAGS = {measure: tag for tag, measure in MEASURES.items()}

GENERATOR = b'<meta name="generator" content="mlagents-monitor'
SETTING_COLUMNS = 6
SCRIPTS = ("chart", "zoom", "reading", "seeds", "save", "filter", "table", "page")
WHOLE_RUN = (*RUN_SETTINGS, PARAMETER.rstrip("."), "seed", "initialize_from")  # The filter's names for a run's setup.


def most_points(logged: Sequence[Logged]) -> int:
    """How many points a curve may have."""
    lengths, most = [len(points.steps) for each in logged for points in each.stats.values()], MOST_POINTS
    while most > FEWEST_POINTS and sum(min(most, length) for length in lengths) > POINTS_IN_ALL:
        most = max(FEWEST_POINTS, most * 4 // 5)
    return most


def metric_tag(behavior: BehaviorSummary) -> str:
    metric = behavior.standing.metric or "reward"
    return TAGS.get(metric, metric)


def chart_data(behavior: BehaviorSummary, story: list[StoryMoment], most: int) -> Markup:
    def packed(stats: dict[str, Points]) -> dict[str, str]:
        return {plain(tag): _packed(points.thinned(most)) for tag, points in stats.items() if points.steps}

    curve, best = behavior.curve, behavior.model.checkpoint if behavior.model else None
    worth = models.worth(behavior.standing, with_step=True)
    data = {
        "metric": plain(metric_tag(behavior)),
        "level": _packed(Points(curve.steps, curve.levels()).thinned(most)) if curve else "",
        "stats": packed(behavior.logged.stats),
        "abandoned": [packed(stretch) for stretch in behavior.logged.abandoned],
        "marks": [(m.mark, m.step, m.until, f"{plain(m.text)}\n{m.when}".strip()) for m in story if m.mark],
        "saved": behavior.checkpoints[-most:],
        "best": (best.step, best.score, worth) if best and best.score is not None else None,
    }
    return as_json(data)


def as_json(data: object) -> Markup:
    """Give data as JSON for the page. With no `<` in it, no text can end the element that holds it."""
    return Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c"))


def _packed(points: Points) -> str:
    """The values, with spaces between. `500:` before one says that from there on the points are 500 steps apart."""
    pieces, last, gap = [], 0, None
    for step, value in zip(points.steps, points.values, strict=True):
        pieces.append(f"{value:.6g}" if step - last == gap else f"{step - last}:{value:.6g}")
        last, gap = step, step - last
    return " ".join(pieces)


def page(
    runs: list[RunSummary], paths: Sequence[str], now: float, renewed: float | None = None, *, stopped: bool = False
) -> Iterator[bytes]:
    """Render the page.

    `renewed` is the most seconds until a monitor writes it again, unless that monitor has `stopped`.
    """
    stream = _template().stream(
        runs=runs,
        rankings=rankings(runs),
        concerns=concerns(runs, now),
        did_better=story.did_better(runs),
        states=Counter(states.name(run.shown_state) for run in runs),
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
    environment.globals |= {"figures": numbers, "remarks": comparison_text, "story": story}
    environment.globals |= {"chart_data": chart_data, "metric_tag": metric_tag, "key": _key, "Contender": Contender}
    environment.globals |= {"clues": clues, "models": models, "verdicts": verdicts, "state_name": states.name}
    environment.globals |= {"command": command_to_try, "or_fault": _or_fault, "sweep_remarks": sweep_remarks}
    environment.globals |= {"SETTING_COLUMNS": SETTING_COLUMNS, "version": __version__, "meanings": as_json(MEANINGS)}
    environment.globals |= {"WHOLE_RUN": WHOLE_RUN}
    lines = (line.strip() for name in SCRIPTS for line in source(f"{name}.js").splitlines())
    script = "\n".join(line for line in lines if line and not line.startswith("//"))
    environment.globals |= {"style": Markup(source("page.css")), "script": Markup(script)}
    # The template is indented for its readers. Repeated for each run, that would be a tenth of the page.
    return environment.from_string("\n".join(map(str.strip, source("page.html").splitlines())))


def _printable(value: object) -> object:
    """A file's name can hold what UTF-8 cannot."""
    return numbers.plain(value) if type(value) is str else value
