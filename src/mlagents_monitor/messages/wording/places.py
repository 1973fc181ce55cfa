"""Where a run stands, in words: its step, and its best model."""

import os

from ...tracking.events import Event, Standing
from ...tracking.kinds import traits
from ..figures import clipped, counted, duration, metric_name, number, progress

MOST_BEHAVIORS = 8


def about(event: Event) -> tuple[str, Standing]:
    """The behavior that an event is about, with its name as it is shown."""
    assert event.behavior
    return clipped(event.behavior.label), event.behavior


def steps_reached(event: Event) -> str:
    shown = event.behaviors[:MOST_BEHAVIORS]
    named = len(shown) > 1
    text = ", ".join(progress(s.step, s.max_steps) + (f" ({clipped(s.label, 40)})" if named else "") for s in shown)
    more = len(event.behaviors) - len(shown)
    return (text or "0") + (f", and {counted(more, 'more behavior')} that `status` shows" if more else "")


def place(standing: Standing, event: Event) -> str:
    name = f"{clipped(standing.label)} at " if len(event.behaviors) > 1 else ""
    text = f"{name}step {progress(standing.step, standing.max_steps)}"
    if not event.behavior and standing.value is not None:
        text += f", {metric_name(standing.metric)} {number(standing.value)}"
    if standing.eta_seconds and event.event != "stalled":
        text += f", about {duration(standing.eta_seconds)} to go"
    return text


def best_model(standing: Standing, event: Event) -> str | None:
    best = standing.best_model
    if not best or best.score is None or (event.event == "checkpoint" and best.step == standing.step):
        return None
    text = (
        f"Best model: {clipped(best.file or f'step {best.step}')} ({metric_name(standing.metric)} {number(best.score)})"
    )
    if not standing.kept_at or traits(event.event).severity == "info":
        return text
    first = next(other for other in event.standings if other.kept_at)
    beside = standing is not first and len(event.standings) > 2  # Many long paths would crowd the rest out.
    return f"{text}, kept too" if beside else f"{text}, kept at {clipped(f'{standing.kept_at}{os.sep}', 300)}"


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}." if text.startswith(("step", "on ", "at ", "ended")) else f"{text}."
