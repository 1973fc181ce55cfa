"""Where a run stands, in words: its step and its level."""

from ...tracking.events import Event, Standing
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
    if not event.behavior and standing.level is not None:
        text += f", {metric_name(standing.metric)} {number(standing.level)}"
    if standing.eta_seconds and event.event != "stalled":
        text += f", about {duration(standing.eta_seconds)} to go"
    return text


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}." if text.startswith(("step", "on ", "at ", "ended")) else f"{text}."
