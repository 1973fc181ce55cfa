"""An event as the cells of a console line. A kind with no short form here shows the first line of its alert."""

from ..messages.figures import duration, fall, local, metric_name, number, progress, signed, steps
from ..messages.wording import clues, endings, gist, models, states, went_back
from ..tracking.events import Event, Standing
from ..tracking.state import ENDED


def place(event: Event) -> str:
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
                "it began with the resume" if event.at_resume else "",
                model,
            ]
        case "recovered":
            return [_with_best(standing)]
        case "lesson":
            return [f"{event.tag} is at lesson {event.lesson}"]
        case "non_finite":
            return [f"NaN or infinity in {event.tag}", model]
        case "no_episodes":
            return [f"no episode has ended in {event.summaries} summaries"]
        case "progress" if event.summaries:
            return ["no episode ended in the summary before", eta]
        case "progress" if event.edited:
            return [measure(standing, value), "changed in the status file"]
        case "progress" | "checkpoint":
            figures = measure(standing, value, event.change) or event.model or ""
            return [figures, "best so far" if event.best_so_far else "", eta]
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
        case "unstalled":
            return []
    return [gist(event)]


def _with_best(standing: Standing) -> str:
    return measure(standing, standing.level) + ("" if standing.best is None else f", best {number(standing.best, 1)}")
