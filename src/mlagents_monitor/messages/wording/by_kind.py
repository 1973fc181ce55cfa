"""For each kind of event, its headline and a line that says what happened. A new kind needs a row in GISTS."""

from collections.abc import Callable

from ...tracking.events import Event, Standing
from ...tracking.state import Setback
from ..figures import clipped, duration, fall, metric_name, number, signed, size, steps
from . import causes, clues, endings, learning, models, restarts, troubles
from .places import MOST_BEHAVIORS, about, steps_reached


def went_back(event: Event) -> list[str]:
    unloaded = (models.not_loaded(s).rstrip(".") for s in event.behaviors if s.unloaded and event.event == "resumed")
    return [*unloaded, *map(_setback, event.setbacks)]


def _setback(setback: Setback) -> str:
    if setback.what == "step":
        return f"{setback.name} went back to an earlier model, from step {steps(int(setback.before))}"
    what = "ELO" if setback.what == "elo" else "lesson"
    return f"The {what} of {setback.name} went back from {setback.before:,.0f} to {setback.after:,.0f}"


def _started(event: Event) -> str:
    goals = (
        clipped(s.label) + (f" for {steps(s.max_steps)} steps (max_steps)" if s.max_steps else "")
        for s in event.behaviors[:MOST_BEHAVIORS]
    )
    return f"Training {', '.join(goals) or 'began afresh'}."


def _resumed(event: Event) -> str:
    setbacks = (f"{clipped(text, 150)}." for text in went_back(event)[:4])
    return " ".join([f"Training goes on from step {steps_reached(event)}.", *setbacks])


def _checkpoint(event: Event) -> str:
    name, standing = about(event)
    saved = f"{name} saved {clipped(event.model or 'a model')}"
    if standing.value is None:
        return f"{saved}."
    change = "" if event.change is None else f" ({signed(event.change)})"
    best = ", the best so far" if event.best_so_far else ""
    last = "" if standing.value == standing.level else "last "  # Its score is the level, and not this one point.
    return f"{saved}: {last}{metric_name(standing.metric)} {number(standing.value)}{change}{best}."


def _lesson(event: Event) -> str:
    name, lesson = about(event)[0], f"lesson {event.lesson} of {clipped(event.tag or '')}"
    if event.details.get("shared"):
        return f"The curriculum is at {lesson}. {name}'s best starts anew if its curve drops with that."
    return f"{name} is at {lesson}. Its best starts anew."


def _regression(event: Event) -> str:
    name, standing = about(event)
    value, best = standing.level or 0, standing.best or 0
    moved = f"{_whose(name, standing)} {'rose' if standing.goal == 'min' else 'fell'}"
    if event.level is None:
        text = f"{moved} to {number(value)} from a best of {number(best)} ({fall(value, best, standing.metric)})"
    else:
        text = f"{moved} again, to {number(value)} from {number(event.level)} (its best was {number(best)})"
    since = f", since step {steps(event.since_step)}" if event.since_step else ""
    resumed = " That began with the resume: was the environment or the config changed?" if event.at_resume else ""
    return f"{text}{since}.{f' {models.not_loaded(standing)}' if standing.unloaded else resumed}"


def _recovered(event: Event) -> str:
    name, standing = about(event)
    return (
        f"{_whose(name, standing)} is back at {number(standing.level or 0)}; its best is {number(standing.best or 0)}."
    )


def _whose(name: str, standing: Standing) -> str:
    """The reward goes without saying."""
    return name if standing.metric == "reward" else f"{name}'s {metric_name(standing.metric)}"


def _out_of_bounds(event: Event) -> str:
    stat, limit = event.stat or 0, event.limit or 0
    beyond = f"below your min of {limit:g}" if stat < limit else f"above your max of {limit:g}"
    return f"{about(event)[0]}'s {clipped(event.tag or '')} is steady at {number(stat)}, {beyond}."


def _slowdown(event: Event) -> str:
    paces = f"{number(event.pace or 0)} steps a second, against its usual {number(event.usual_pace or 0)}"
    return f"It has slowed to {paces}. Check the machine's memory and heat, and what else runs on it."


def _low_disk(event: Event) -> str:
    takes = f", and a checkpoint takes {size(event.checkpoint_bytes)}" if event.checkpoint_bytes else ""
    filling = f" At the present rate it is full in about {duration(event.seconds)}." if event.seconds else ""
    return f"Its disk has {size(event.free_bytes or 0)} free{takes}.{filling} A full disk ends training: make room."


def _non_finite(event: Event) -> str:
    none = "" if event.model else " It has no model from before that."
    return f"{about(event)[0]} has NaN or infinity in {clipped(event.tag or '')}.{none}"


def _no_episodes(event: Event) -> str:
    name, standing = about(event)
    yet = " None ever has: check the agent's Max Step and EndEpisode()." if standing.value is None else ""
    return f"{name} takes steps, but no episode has ended in {event.summaries} summaries.{yet}"


def _stalled(event: Event) -> str:
    if event.error:
        return f"No progress for {duration(event.seconds or 0)}. A thread of the trainer ended with: {event.error}"
    return f"No progress for {duration(event.seconds or 0)}. It may hang, be paused, or have been killed."


# In a plain text, {name} is the behavior, and any other name is a detail that the rule gave.
GISTS: dict[str, tuple[str, str | Callable[[Event], str]]] = {
    "started": ("started", _started),
    "resumed": ("resumed", _resumed),
    "checkpoint": ("new checkpoint", _checkpoint),
    "lesson": ("new lesson", _lesson),
    "regression": ("{metric} regression", _regression),
    "recovered": ("{metric} recovered", _recovered),
    "non_finite": ("non-finite numbers (NaN)", _non_finite),
    "no_episodes": ("no episodes are ending", _no_episodes),
    "clue": ("a likely mistake", clues.early),
    "plateau": ("no longer improving", learning.plateau),
    "improving": ("improving again", learning.improving),
    "target": ("target reached", learning.target),
    "out_of_bounds": ("a stat is out of bounds", _out_of_bounds),
    "slowdown": ("slowdown", _slowdown),
    "low_disk": ("low disk space", _low_disk),
    "stalled": ("stalled", _stalled),
    "unstalled": ("unstalled, moving again", "It is making progress again."),
    "completed": ("completed", endings.completed),
    "ended_early": ("ended early", endings.ended_early),
    "died": ("died", endings.died),
    "restarted": ("restarted", restarts.restarted),
    "action": ("action", causes.action),
    "trouble": ("trouble with watching", troubles.trouble),
}
