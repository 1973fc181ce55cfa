"""The next message for a destination: as many waiting events as one can hold."""

from msgspec import Struct

from ..tracking.curve import Curve
from ..tracking.events import Event, Picture, Standing
from . import wording
from .figures import clipped, counted, moment
from .routing import BATCHED
from .wording import HEADLINES, Severity

LONGEST = 1750  # Title and body. Discord refuses more than 2,000 characters.
LONGEST_TITLE = 180
MOST_RUNS_APART = 3
SEVERITIES: list[Severity] = ["info", "success", "warning", "failure"]


class Message(Struct):
    title: str
    body: str
    severity: Severity = "info"
    chart: Standing | None = None


def compose(events: list[Event], now: float, backlog: bool) -> tuple[Message, list[int]]:
    """The message, and the positions of the events that it holds. Each run has its own, except in a backlog."""
    positions = list(range(len(events)))
    if not backlog and len({event.path for event in events}) <= MOST_RUNS_APART:
        positions = [at for at in positions if events[at].path == events[0].path]
    alone = len({events[at].path for at in positions}) == 1
    lines: dict[object, str] = {}
    groups: dict[object, list[Event]] = {}
    taken: list[int] = []
    length = LONGEST_TITLE
    for at in positions:
        event = events[at]
        key = (event.path, event.event, event.behavior.name) if event.event in BATCHED and event.behavior else at
        line = _line(event, len(groups.get(key, ())) + 1, alone, now)
        length += len(line) + 1 - (len(lines[key]) + 1 if key in lines else 0)
        if length > LONGEST and taken:
            break
        lines.pop(key, None)
        lines[key] = line
        groups.setdefault(key, []).append(event)
        taken.append(at)

    # The lead is the latest alarm or ending, since it says how things stand.
    lead_key = max(reversed(lines), key=lambda key: _weight(groups[key][-1]))
    lead = groups[lead_key][-1]
    if not alone and len({group[0].path for group in groups.values()}) > 1:
        return _digest([events[at] for at in taken], list(lines.values())), taken
    chart = max((s for s in lead.standings if s.picture), key=lambda s: s.unhealthy, default=None)
    title, full = wording.title(lead), wording.body(lead, now)
    if len(groups[lead_key]) > 1:
        title = f"{clipped(lead.run)}: {counted(len(groups[lead_key]), f'new {lead.event}')}"
    others = [line for key, line in lines.items() if key != lead_key]
    rest = ["", "Also:", *others] if others else []
    while len(full) > 1 and len("\n".join([title, *full, *rest])) > LONGEST:
        full.pop()
    return Message(title, "\n".join(full + rest)[: LONGEST - len(title)], HEADLINES[lead.event][1], chart), taken


def sample(host: str) -> Message:
    """For `check --send`. It has a chart, since some services treat those differently."""
    curve = Curve([step * 50_000 for step in range(1, 41)], [100 - 100 * 0.9**step for step in range(40)])
    chart = Standing("sample", curve.steps[-1], None, "reward", None, None, picture=Picture(curve, [], [], None))
    text = f"Alerts from {clipped(host)} will arrive here. This is a test, and its curve is made up."
    return Message("mlagents-monitor: test alert", f"{text}\n{curve.sparkline(16)}", "success", chart)


def _weight(event: Event) -> int:
    return {"started": 1, "resumed": 1, "checkpoint": 0, "lesson": 1}.get(event.event, 2)


def _line(event: Event, count: int, alone: bool, now: float) -> str:
    what = wording.title(event) if count == 1 else f"{clipped(event.run)}: {counted(count, f'new {event.event}')}"
    what = what.removeprefix(f"{clipped(event.run)}: ") if alone else what
    return f"{moment(event.time, now)} {what}. {'' if count == 1 else 'Last: '}{wording.gist(event)}"


def _digest(events: list[Event], lines: list[str]) -> Message:
    def rank(event: Event) -> int:
        return SEVERITIES.index(HEADLINES[event.event][1])

    worst = max(reversed(events), key=rank)
    more = f"{counted(len(events) - 1, 'more alert')} from {counted(len({event.path for event in events}), 'run')}"
    return Message(f"{wording.title(worst)}, and {more}", "\n".join(lines), SEVERITIES[rank(worst)])
