"""Where a run stands, in words: its state, its step and its level."""

from ..tracking.events import Event, Standing
from .numbers import clipped, counted, duration, metric_name, number, progress

MOST_BEHAVIORS = 8
WHY_SILENT = "It may hang, be paused, or have been killed."


def name(state: str | None) -> str:
    """A run's state as people read it. JSON has the state itself."""
    return "training" if state in (None, "running") else str(state).replace("_", " ")


def silence(seconds: float) -> str:
    """How long a stalled run has been silent, as the start of a sentence."""
    return f"No progress for {duration(seconds)}"


def about(event: Event) -> tuple[str, Standing]:
    """The behavior that an event is about, with its name as it is shown."""
    assert event.behavior
    return clipped(event.behavior.label), event.behavior


def steps_reached(event: Event) -> str:
    """The step of each behavior, to follow "at step"."""
    shown = event.behaviors[:MOST_BEHAVIORS]
    named = len(shown) > 1
    text = ", ".join(progress(s.step, s.max_steps) + (f" ({clipped(s.label, 40)})" if named else "") for s in shown)
    more = len(event.behaviors) - len(shown)
    return (text or "0") + (f", and {counted(more, 'more behavior')} that `status` shows" if more else "")


def place(standing: Standing, event: Event) -> str:
    """A behavior's step, with its level and the time to go where the event does not give them."""
    who = f"{clipped(standing.label)} at " if len(event.behaviors) > 1 else ""
    text = f"{who}step {progress(standing.step, standing.max_steps)}"
    if not event.behavior and standing.level is not None:
        text += f", {metric_name(standing.metric)} {number(standing.level)}"
    if standing.eta_seconds and event.event != "stalled":
        text += f", about {duration(standing.eta_seconds)} to go"
    return text


def sentence(text: str) -> str:
    """Makes a sentence of a phrase. A behavior's name at its start keeps its case."""
    return f"{text[0].upper()}{text[1:]}." if text.startswith(("step", "on ", "at ", "ended")) else f"{text}."
