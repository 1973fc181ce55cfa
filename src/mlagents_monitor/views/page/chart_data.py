"""What the page's script draws for one behavior, as JSON."""

from collections.abc import Sequence

import msgspec
from markupsafe import Markup

from ...messages.figures import plain
from ...messages.wording import models
from ...results.event_file import MEASURES
from ..curves import MOST_POINTS, Logged, Points
from ..summary import BehaviorSummary
from .story import Moment

POINTS_IN_ALL = 300_000  # With many runs each curve has fewer points, so that the page stays small.
FEWEST_POINTS = 30
TAGS = {measure: tag for tag, measure in MEASURES.items()}


def most_points(logged: Sequence[Logged]) -> int:
    """How many points a curve may have."""
    lengths, most = [len(points.steps) for each in logged for points in each.stats.values()], MOST_POINTS
    while most > FEWEST_POINTS and sum(min(most, length) for length in lengths) > POINTS_IN_ALL:
        most = max(FEWEST_POINTS, most * 4 // 5)
    return most


def metric_tag(behavior: BehaviorSummary) -> str:
    metric = behavior.standing.metric or "reward"
    return TAGS.get(metric, metric)


def chart_data(behavior: BehaviorSummary, story: list[Moment], most: int) -> Markup:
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
    """With no `<` in it, no text can end the element that holds it."""
    return Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c"))


def _packed(points: Points) -> str:
    """The values, with spaces between. `500:` before one says that from there on the points are 500 steps apart."""
    pieces, last, gap = [], 0, None
    for step, value in zip(points.steps, points.values, strict=True):
        pieces.append(f"{value:.6g}" if step - last == gap else f"{step - last}:{value:.6g}")
        last, gap = step, step - last
    return " ".join(pieces)
