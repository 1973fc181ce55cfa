"""Puts events into one message that fits a service's limit, with the most important first."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from ..tracking.events import Event, Picture, Standing, severity
from ..tracking.kinds import SEVERITIES, Severity, traits
from ..tracking.measure.curve import Curve
from ..tracking.state import ENDED
from . import wording
from .numbers import clipped, counted, moment

LAUNCHES = ("started", "resumed", "restarted")
RESTATED = ("plateau", "low_disk")  # Told again, these give newer figures of the same thing, and no count is of use.

LONGEST = 1750  # Title and body. Discord refuses more than 2,000 characters.
BRIEF = 280
LONGEST_TITLE = 180
ROOM_FOR_GISTS = 600  # With less, a line says only what happened and when.
MOST_RUNS_APART = 5
CROWD = 30  # With alarms of more runs than this, a line also says only what happened and when.
FOLD_FROM = 3  # Alerts of one cause, in one message.


class Message(Struct):
    title: str
    body: str
    severity: Severity = "info"
    chart: Standing | None = None
    panels: list[tuple[str, Standing]] = []  # Several curves with their labels, drawn in place of `chart`.
    data: list[dict[str, Any]] = []  # The fields of its events, for a webhook.
    can_shrink: bool = False  # If it is too long for the service, it is written anew and not cut.
    seqs: list[int] = []  # The numbers that its alerts have in the journal.


def compose(events: list[Event], now: float, backlog: bool, room: int = LONGEST) -> tuple[Message, list[int]]:
    """The message, and the positions of the events that it holds."""
    runs, alarmed = _by_run(events)
    # A run has a message of its own, unless so many wait that it would be a flood.
    runs = runs if backlog or (alarmed or len(runs)) > MOST_RUNS_APART else runs[:1]
    gists = room >= ROOM_FOR_GISTS and alarmed <= CROWD
    positions = [at for run in runs for at in run]
    occasions = Counter(cause for cause, _ in {(cause_of(events[at]), events[at].time) for at in positions})
    items: dict[object, Item] = {}
    taken: list[int] = []
    length = _title_room(room)
    for at in positions:
        event = events[at]
        always_folds = (traits(event.event).batched and event.behavior) or event.event in RESTATED
        key = cause_of(event) if always_folds or occasions[cause_of(event)] >= FOLD_FROM else at
        before = items.get(key, Item(event, 0, "", event.time))
        item = Item(event, 1 if event.event in RESTATED else before.count + 1, "", before.since, at)
        item.line = _line(item, now, gists, f"{wording.subject(event)}: " if len(runs) > 1 else "")
        length += len(item.line) - len(before.line)
        if length > room and taken and not before.count:
            break
        items[key] = item
        taken.append(at)
    # An ending says who stopped the trainer, and why.
    endings = (item.event for item in items.values() if item.event.event in ENDED)
    stopped = {(ending.path, ending.launch) for ending in endings if ending.stopped_by == "action"}
    items = {k: i for k, i in items.items() if not (is_stop(i.event) and (i.event.path, i.event.launch) in stopped)}
    write = _about_one_run if len({item.event.path for item in items.values()}) == 1 else _about_several_runs
    return write(sorted(items.values(), key=lambda item: item.position), now, room), sorted(taken)


def behavior_name(event: Event) -> str | None:
    return event.behavior.name if event.behavior else None


def cause_of(event: Event) -> tuple[str | None, ...]:
    """Give the key by which alerts are folded.

    Alerts of one cause can be told as one, with a count. Each restart has its own settings to tell.
    """
    own = event.id if event.event == "restarted" else None
    return event.path, event.event, behavior_name(event), event.cause, event.tag, own


def rank(event: Event) -> int:
    """How much it matters. Even the mildest ending is more than routine."""
    return max(SEVERITIES.index(severity(event)), event.event in ENDED)


def is_routine(event: Event) -> bool:
    return rank(event) == 0


def is_stop(event: Event) -> bool:
    """Whether it tells that an action has asked the trainer to stop."""
    return event.action == "stop" and bool(event.ok)


def is_alarm(event: Event) -> bool:
    """Whether it is sent during quiet hours."""
    mild_ending = event.event in (*ENDED, "sweep_ended") and severity(event) not in ("warning", "failure")
    gave_up = bool(event.recovery and event.recovery.gave_up)
    return gave_up or (traits(event.event).breaks_quiet and not mild_ending)


def still_true(events: list[Event]) -> list[Event]:
    """Of one run's events that are more than routine, those that no later one has taken back."""
    standing: dict[tuple[str, str | None], Event] = {}
    for event in events:
        kind, behavior = event.event, behavior_name(event)
        if kind == "started":
            standing.clear()
        elif kind in (*LAUNCHES, *ENDED):
            mended = ("regression", "non_finite") if kind == "restarted" else ()
            over = ("stalled", "restarted", *ENDED, *mended)
            standing = {key: earlier for key, earlier in standing.items() if key[0] not in over}
        standing.pop((traits(kind).takes_back or kind, behavior), None)
        if not (is_routine(event) or traits(kind).takes_back):
            standing[kind, behavior] = event
    return [*standing.values()]


def comeback(events: list[Event]) -> int:
    """The position of the last launch, if more than routine came before it. Otherwise 0."""
    last = max((at for at, event in enumerate(events) if event.event in LAUNCHES), default=0)
    return 0 if all(map(is_routine, events[:last])) else last


def leading_event(events: list[Event]) -> Event:
    """The one of a run's events to open a message with: what holds now, and not what is over."""
    recent = events[comeback(events) :]
    news = [event for event in recent if not is_routine(event)]
    return (still_true(events) or news or [event for event in recent if event.event != "checkpoint"] or recent)[-1]


Writer = Callable[[int], Message]  # Writes a message of at most so many characters.


class Item(Struct):
    """An event in a line, or the last of `count` of one cause."""

    event: Event
    count: int
    line: str
    since: float = 0.0  # The time of the first of them.
    position: int = 0  # Of the last of them, among all events.


def sample(host: str) -> Message:
    """Compose a test message. For `check --send`. It has a chart, since some services treat those differently."""
    curve = Curve([step * 50_000 for step in range(1, 41)], [100 - 100 * 0.9**step for step in range(40)])
    chart = Standing("sample", curve.steps[-1], None, "reward", None, None, picture=Picture(curve, [], [], None))
    text = f"Alerts from {clipped(host)} will arrive here. This is a test, and its curve is made up."
    return Message("mlagents-monitor: test alert", f"{text}\n{curve.sparkline(16)}", "success", chart)


def counted_headline(event: Event, count: int) -> str:
    """Word `count` events of one cause in a few words."""
    if count == 1 or event.event in RESTATED:
        return wording.headline(event)
    batched = traits(event.event).batched
    return counted(count, f"new {event.event}") if batched else f"{wording.headline(event)} {count:,} times"


def cut(text: str, room: int) -> str:
    """Shorten a text to `room` characters, with an ellipsis at its end."""
    return text if len(text) <= room else f"{text[: room - 1]}…" if room > 0 else ""


def _title_room(room: int) -> int:
    return min(LONGEST_TITLE, room // 2)


def _by_run(events: list[Event]) -> tuple[list[list[int]], int]:
    """The positions of each run's events. Runs with more than routine come first, and are counted."""
    runs: dict[str, list[int]] = {event.path: [] for event in events if not is_routine(event)}
    alarmed = len(runs)
    for at, event in enumerate(events):
        runs.setdefault(event.path, []).append(at)
    return list(runs.values()), alarmed


def _line(item: Item, now: float, with_gist: bool, subject: str) -> str:
    event, folded = item.event, item.count > 1
    since = f" since {moment(item.since, now)}" if folded and not traits(event.event).batched else ""
    gist = f"{' Last:' if folded else ''} {wording.gist(event)}" if with_gist else ""
    return f"{moment(event.time, now)} {subject}{counted_headline(event, item.count)}{since}.{gist}\n"


def _story(items: list[Item], lead: Item, now: float) -> str:
    """A run that has been launched again is told by where it stands now, with what came before in brackets."""

    def told(some: list[Item], most: int) -> str:
        last = [*dict.fromkeys(counted_headline(item.event, item.count) for item in reversed(some))][:most]
        return ", then ".join(reversed(last))

    back = comeback([item.event for item in items])
    news = [item for item in items[back:] if not is_routine(item.event)]
    if not back:
        return told(news or [lead], 3)
    if not news and (endings := _endings(items)) > 1:
        return f"keeps restarting ({endings:,} endings since {moment(min(item.since for item in items), now)})"
    earlier = [item for item in items[:back] if not is_routine(item.event)]
    return f"{told(news or [items[back]], 2)} (earlier: {told(earlier, 2)})"


def _endings(items: list[Item]) -> int:
    return sum(item.count for item in items if item.event.event in ENDED and item.event.event != "completed")


def _alarms_first(items: list[Item]) -> list[Item]:
    """A launch that follows an alarm stays among the alarms, or an ending would seem to be the run's last word."""
    alarmed: set[str] = set()
    first, last = [], []
    for item in items:
        event = item.event
        if not is_routine(event) or (event.event in LAUNCHES and event.path in alarmed):
            alarmed.add(event.path)
            first.append(item)
        else:
            last.append(item)
    return first + last


def _about_one_run(items: list[Item], now: float, room: int) -> Message:
    first = leading_event([item.event for item in items])
    lead = next(item for item in reversed(items) if item.event is first)
    title = clipped(f"{wording.subject(first)}: {_story(items, lead, now)}", _title_room(room))
    others = [item for item in _alarms_first(items) if item is not lead]
    rest = "".join(["\n\nAlso:\n", *(item.line for item in others)]).rstrip() if others else ""
    full = wording.body(first, now)
    if lead.count > 1 and not is_routine(first):
        full.insert(1, f"This has happened {lead.count:,} times since {moment(lead.since, now)}.")
    while len(full) > 1 and len(title + "\n".join(full) + rest) > room:
        full.pop()
    alarms = [item.event for item in reversed(items) if not is_routine(item.event)]
    charts = [standing for event in (first, *alarms) for standing in event.standings if standing.picture]
    chart = max(charts[: len(first.standings)], key=lambda standing: standing.unhealthy, default=None)
    gravity = "warning" if is_routine(first) and _endings(items) > 1 else severity(first)
    return Message(title, cut("\n".join(full), room - len(title + rest)) + rest, gravity, chart)


def _about_several_runs(items: list[Item], _now: float, room: int) -> Message:
    runs: dict[str, list[Event]] = {}
    for item in items:
        runs.setdefault(item.event.path, []).append(item.event)
    leads = [event for events in runs.values() for event in still_true(events) or [leading_event(events)]]
    worst = max(reversed(leads), key=rank)
    more = counted(sum(item.count for item in items) - 1, "more alert")
    title = clipped(f"{wording.title(worst)}, and {more} from {counted(len(runs), 'run')}", _title_room(room))
    return Message(title, "".join(item.line for item in _alarms_first(items)).rstrip(), severity(worst))
