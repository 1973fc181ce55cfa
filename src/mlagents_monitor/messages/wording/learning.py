"""Whether a behavior is still learning, in words. They give the evidence, and leave the decision to its owner."""

from ...tracking.events import Event, Standing
from ..figures import clipped, duration, metric_name, number, steps
from .commands import about_run
from .places import about


def plateau(event: Event) -> str:
    name, standing = about(event)
    stayed = f"{name} has stayed near {_level(event, standing)} for {duration(event.seconds or 0)}"
    since = f"since step {steps(event.since_step or 0)}: the last {event.share or 0:.0%} of its training"
    never = "" if event.learned else " It has made no real gain since it began."
    lesson = f" It is stuck in lesson {event.lesson} of {clipped(event.tag or '')}." if event.lesson else ""
    if event.lesson == 0:  # The trainer also writes lesson 0 for a parameter that has no curriculum.
        lesson = f" If {clipped(event.tag or '')} has a curriculum, it is stuck in lesson 0."
    return f"{stayed}, {since}.{never}{lesson}"


def plateau_advice(event: Event) -> list[str]:
    hope = "Some runs do pick up again." if event.learned else "Some runs do start to learn late."
    return [f"{hope} To save and stop: {clipped(about_run('stop', event.run), 200)}"]


def improving(event: Event) -> str:
    name, standing = about(event)
    return f"{name} is gaining again after its plateau, and is now near {_level(event, standing)}."


def target(event: Event) -> str:
    name, standing = about(event)
    text = f"{name} has reached its target of {event.target:g}: it is steady at {_level(event, standing)}."
    if event.lesson is None:
        return text
    return f"{text} That is in lesson {event.lesson} of {clipped(event.tag or '')}. If another follows, it counts anew."


def verdict(standing: Standing) -> str:
    since = f" since step {steps(standing.since_step)}" if standing.since_step else ""
    return {
        "improving": "It was still improving.",
        "level": f"It had been level{since}.",
        "collapsed": f"It had collapsed, and had been down{since}." if since else "It had collapsed.",
        "never_learned": "It never learned.",
        "no_episodes": f"No episode had ended{since or ' at all'}.",
        None: "It is too early to tell whether it learns." if standing.too_early else "",
    }[standing.verdict]


def _level(event: Event, standing: Standing) -> str:
    return f"{metric_name(standing.metric)} {number(event.level or 0)}"
