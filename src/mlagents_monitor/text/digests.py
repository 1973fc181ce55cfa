"""Messages that have a line for each run, and are always one message: routine news, a digest, a reminder."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..command_words import quoted
from ..tracking.events import Event, Standing
from ..tracking.kinds import traits
from ..tracking.state import ENDED
from . import messages, states, verdicts, wording
from .endings import never_trained
from .messages import LONGEST_TITLE, Message, cause_of, compose, counted_headline, cut
from .numbers import clipped, counted, duration, metric_name, moment, number, plain, progress, steps

MOST_PANELS = 12
MOST_BEHAVIORS = 4
WORST_FIRST = ("died", "stalled", "ended_early", "completed", "running")


class Line(NamedTuple):
    full: str
    short: str  # For when the full ones do not all fit.


class RunInDigest(NamedTuple):
    """A run in a digest."""

    event: Event  # Where it stands now, with its `state`.
    before: dict[str, tuple[int, float | None]]  # Each behavior's step and level in the last digest.


def news_of_runs(story: list[tuple[Event, bool]], now: float, room: int, *, after_quiet: bool) -> Message:
    """Compose the routine news of several runs.

    `story` has the alerts that waited and the alarms that overtook them, each with whether it has been told.
    """
    # A start that failed changes nothing of the run, so it must not stand in for an ending that waited.
    story = [(event, told) for event, told in story if not (told and never_trained(event))]
    waited = [event for event, told in story if not told]
    runs: dict[str, list[Event]] = {}
    for event, _ in story:
        runs.setdefault(event.path, []).append(event)
    if len(runs) == 1 and len(waited) == len(story):
        message, taken = compose(waited, now, backlog=True, room=room)
        if len(taken) == len(waited):
            return message
    new = {id(event) for event in waited}
    leads = {path: messages.leading_event(events) for path, events in runs.items()}
    order = sorted(runs, key=lambda path: (id(leads[path]) not in new, -messages.rank(leads[path])))
    first = leads[order[0]]
    if id(first) not in new or first.event == "checkpoint":
        title = f"{'During quiet hours: news' if after_quiet else 'News'} of {counted(len(runs), 'run')}"
    else:
        more = f", and news of {counted(len(runs) - 1, 'more run')}" if len(runs) > 1 else ""
        at_night = f"During quiet hours: {wording.subject(first)} {wording.headline(first)}"
        title = (at_night if after_quiet else wording.title(first)) + more
    lines = [_news(runs[path], leads[path], now) for path in order]
    charts = [s for path in order if id(leads[path]) in new for s in leads[path].standings if s.picture]
    title, body = _fitted(title, lines, room, "mlagents-monitor log")
    return Message(title, body, "info", charts[0] if charts and charts[0] in first.standings else None)


def digest(runs: list[RunInDigest], since: float | None, now: float, room: int) -> Message:
    """Compose the digest of the runs."""
    runs = sorted(runs, key=lambda run: (WORST_FIRST.index(run.event.state or "running"), run.event.run))
    counts = Counter(states.name(run.event.state) for run in runs)
    what = ", ".join(f"{count} {state}" for state, count in counts.items())
    title = f"Digest: {wording.subject(runs[0].event)} {next(iter(counts))}" if len(runs) == 1 else f"Digest: {what}"
    # The chart's font has only ASCII, so any other name is shown there by the number of its line.
    numbered = len(runs) > 1 and not all(run.event.run.isascii() for run in runs)
    lines = [_progress(run, f"{at}. " if numbered else "") for at, run in enumerate(runs, 1)]
    panels = [
        (_panel_label(run.event, standing, at), standing)
        for at, run in enumerate(runs, 1)
        for standing in run.event.behaviors
        if standing.picture
    ][:MOST_PANELS]
    opening = [] if since is None else [f"Runs that have trained since {moment(since, now)}:"]
    title, body = _fitted(title, lines, room, "mlagents-monitor status", opening)
    return Message(title, body, "info", panels[0][1] if panels else None, panels)


def reminder(incidents: list[tuple[Event, Event]], now: float, room: int) -> Message:
    """Compose a reminder of alarms.

    Each is a stall or a regression that is still open, with where its run stands now.
    """
    first = incidents[0][0]
    still = "is still stalled" if first.event == "stalled" else f"still has its {wording.headline(first)}"
    more = f", and {len(incidents) - 1} more" if len(incidents) > 1 else ""
    title = f"Reminder: {wording.subject(first)} {still}{more}"
    lines = [_incident(alarm, present, now) for alarm, present in incidents]
    run = quoted(plain(first.run)) if len({alarm.path for alarm, _ in incidents}) == 1 else "RUN"
    closing = [f"To hear no more of it for a day: mlagents-monitor mute {clipped(run, 200)} --for 1d"]
    title, body = _fitted(title, lines, room, "mlagents-monitor status", closing=closing)
    fallen = [_behavior_of(alarm, present) for alarm, present in incidents if alarm.behavior]
    return Message(title, body, "warning", next((standing for standing in fallen if standing.picture), None))


def _fitted(
    title: str, lines: list[Line], room: int, command: str, opening: Sequence[str] = (), closing: Sequence[str] = ()
) -> tuple[str, str]:
    """The lines are in order of weight. The last ones are shortened first, and then only counted."""
    title = clipped(title, min(LONGEST_TITLE, room // 2))
    room -= len(title)
    texts = [line.full for line in lines]
    size = len("\n".join([*opening, *texts, *closing]))
    for at in reversed(range(len(lines))):
        if size > room:
            texts[at] = lines[at].short
            size -= len(lines[at].full) - len(lines[at].short)
    if size <= room:
        return title, "\n".join([*opening, *texts, *closing])
    size = len("\n".join(texts))
    more = ""
    while len(texts) > 1 and size + len(more) > room:
        size -= len(texts.pop()) + 1
        more = f"\nAnd {len(lines) - len(texts)} more: see {command}"
    return title, cut("\n".join(texts) + more, room)


def _news(events: list[Event], lead: Event, now: float) -> Line:
    counts = Counter(map(cause_of, events))
    last = {cause_of(event): at for at, event in enumerate(events)}
    told = [events[at] for at in sorted(last.values()) if events[at].event != "checkpoint"]
    parts = [f"{counted_headline(event, counts[cause_of(event)])} at {moment(event.time, now)}" for event in told]
    if saves := [event for event in events if event.event == "checkpoint"]:
        parts.append(counted(len(saves), "new checkpoint"))
    short = f"{wording.subject(lead)}: {', '.join(parts)}."
    # A run that has only trained on is best told by its newest checkpoint.
    shown = saves[-1] if saves and traits(lead.event).subject == "run" and messages.is_routine(lead) else lead
    details = wording.body(shown, now)[: 1 + len(shown.behaviors[:MOST_BEHAVIORS]) if shown.event in ENDED else 1]
    return Line(" ".join([short, *details]), short)


def _progress(run: RunInDigest, prefix: str) -> Line:
    event, state = run.event, states.name(run.event.state)
    shown = event.behaviors[:MOST_BEHAVIORS]
    full, short = [], []
    for standing in shown:
        name = f"{clipped(standing.label)} " if len(shown) > 1 else ""
        step, value = run.before.get(standing.name, (0, None))
        place = f"{name}at step {progress(standing.step, standing.max_steps)}"
        gain = f" (+{steps(standing.step - step)})" if 0 < step < standing.step else ""
        to_go = (
            f", about {duration(standing.eta_seconds)} to go" if standing.eta_seconds and state == "training" else ""
        )
        measure = "" if standing.level is None else f", {metric_name(standing.metric)} {number(standing.level)}"
        figures = [f"{word} {number(x)}" for word, x in (("was", value), ("best", standing.best)) if x is not None]
        compared = f" ({', '.join(figures)})" if measure and figures else ""
        is_news = standing.poisoned or standing.verdict not in (None, "improving")
        verdict = f", {verdicts.name(standing)}" if is_news else ""
        full.append(f"{place}{gain}{to_go}{measure}{compared}{verdict}")
        short.append(f"{place}{measure}{verdict}")
    start = f"{prefix}{wording.subject(event)}: {state}"
    bars = f" {shown[0].sparkline}" if len(shown) == 1 and shown[0].sparkline else ""
    return Line(f"{start} {'; '.join(full)}".rstrip() + f".{bars}", f"{start} {'; '.join(short)}".rstrip() + ".")


def _panel_label(event: Event, standing: Standing, line: int) -> str:
    label = plain(event.run) if event.run.isascii() else f"line {line}"
    return f"{label}/{plain(standing.label)}" if len(event.behaviors) > 1 and standing.label.isascii() else label


def _behavior_of(alarm: Event, present: Event) -> Standing:
    assert alarm.behavior
    return next((standing for standing in present.behaviors if standing.name == alarm.behavior.name), alarm.behavior)


def _incident(alarm: Event, present: Event, now: float) -> Line:
    short = f"{wording.title(alarm)} since {moment(alarm.time, now)}."
    if not alarm.behavior:
        silence = max(0.0, now - alarm.time) + (alarm.seconds or 0)
        places = ", ".join(progress(s.step, s.max_steps) for s in present.behaviors[:MOST_BEHAVIORS]) or "0"
        return Line(f"{short} {states.silence(silence)}, at step {places}.", short)
    standing = _behavior_of(alarm, present)
    figures = (
        f"{metric_name(standing.metric)} {number(standing.level or 0)}, from a best of {number(standing.best or 0)}"
    )
    place = progress(standing.step, standing.max_steps)
    return Line(f"{short} {clipped(standing.label)} is now at {figures}, at step {place}.", short)
