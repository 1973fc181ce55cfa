"""Finds the causes that keep coming back, such as a trainer in a restart loop, in a destination's recent alerts."""

import re
from collections import defaultdict
from typing import NamedTuple

from ..messages.importance import LAUNCHES, behavior_name, is_routine
from ..store import Outbox
from ..store.outbox import Row
from ..tracking.events import Event
from ..tracking.kinds import traits
from ..tracking.state import ENDED

FIRST_PAUSE, LONGEST_PAUSE = 600.0, 6 * 3600.0  # Between two messages about a loop.
SHORTEST_CALM = 30.0
HISTORY = 86400.0  # Enough for a loop's pause to have grown to its longest.

Cause = tuple[str, str | None, str | None, str | None]


class Loop(NamedTuple):
    causes: set[Cause]
    paths: set[str]  # The runs of which a repeat waits.
    until: float  # When what waits is to go, unless a further repeat comes first.


class Repeats:
    def __init__(self, outbox: Outbox, destination: str, now: float) -> None:
        rows = sorted(outbox.recent(destination, now - HISTORY, now + 60), key=lambda row: row.noted)
        runs: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            if row.event.event == "completed":  # The run has come through, and its owner may be waiting for just this.
                runs[row.event.path].clear()
            elif not traits(row.event.event).batched:
                runs[row.event.path].append(row)
        self._own = {path: _loop(own, now, free=2, longest_gap=1800) for path, own in runs.items()}
        # A launcher may give each try a new run id, and a sweep with a broken build fails run after run.
        starts_and_failures = [row for row in rows if row.event.event in ("started", "ended_early", "died")]
        self._shared = _loop(starts_and_failures, now, free=8, longest_gap=120)

    def held_until(self, event: Event) -> float | None:
        """Each round of a loop has its launch and its checkpoints, which wait too. A new kind of alarm does not."""
        own, shared = self._own.get(event.path), self._shared
        if own and (_cause(event) in own.causes or is_routine(event)):
            return own.until
        if shared and (_cause(event) in shared.causes or (is_routine(event) and event.path in shared.paths)):
            return shared.until
        return None


def with_more_to_say(held: list[Row], outbox: Outbox, destination: str, now: float) -> set[str]:
    """The runs whose held alerts must go before the monitor exits, since they say more than those that were sent."""
    sent = [row.event for row in outbox.recent(destination, now - LONGEST_PAUSE, now) if row.sent]
    said = {_words(event) for event in sent if event.event != "restarted"}
    last_word = {event.path: event.event for event in sent if event.event in (*LAUNCHES, *ENDED)}
    # Whoever last heard of a launch takes the run to be training.
    return {
        event.path
        for event in (row.event for row in held if not traits(row.event.event).batched)
        if _words(event) not in said or (event.event in ENDED and last_word.get(event.path) in LAUNCHES)
    }


def _loop(rows: list[Row], now: float, free: int, longest_gap: float) -> Loop | None:
    """A cause may come `free` times before it is folded. One that has stayed away for `longest_gap` starts anew."""
    streaks: dict[Cause, list[Row]] = defaultdict(list)
    for row in rows:
        streak = streaks[_cause(row.event)]
        if streak and row.noted - streak[-1].noted >= longest_gap:
            streak.clear()
        streak.append(row)
    # What is noticed together is sent together, and counts once.
    times = {cause: sorted({row.noted for row in streak}) for cause, streak in streaks.items()}
    # With no further repeat by then, the loop has stopped.
    calm = {cause: t[-1] + max(SHORTEST_CALM, 2 * (t[-1] - t[-2])) for cause, t in times.items() if len(t) > free}
    if not (causes := {cause for cause, time in calm.items() if now < time}):
        return None
    repeats = [row for cause in causes for row in streaks[cause] if row.noted >= times[cause][free]]
    waiting = [row for row in repeats if not row.sent and row.held in (None, "repeating")]
    # The pause counts from the time before the first repeat since the last message, and doubles with each message.
    messages = {row.sent for row in repeats if row.sent}
    just_in_time = [row for row in repeats if waiting and row.sent and row.noted >= max(messages) - SHORTEST_CALM]
    first = min(waiting + just_in_time, key=lambda row: row.noted, default=None)
    since = max(time for time in times[_cause(first.event)] if time < first.noted) if first else now
    pause = min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** min(10, len(messages)))
    until = min(max(calm.values()), since + pause)
    return Loop(causes, {row.event.path for row in waiting}, until) if now < until else None


def _words(event: Event) -> tuple[Cause, str]:
    """The same error may have another port, pid or step in it each time."""
    return _cause(event), re.sub(r"\d+", "", event.error or "")


def _cause(event: Event) -> Cause:
    return event.event, behavior_name(event), event.cause, event.tag
