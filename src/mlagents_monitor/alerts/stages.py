"""Decides which waiting alerts may go now, by one list of stages: mutes, stops, quiet hours, repeats and limits.

A stage looks at one row of the outbox, and either holds it until some time or lets it pass. The first that holds it
gives the row its reason and its next time. The row then goes through the stages again. Stages remember nothing, so
any process comes to the same answer.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import structlog

from ..config import Destination
from ..store import Mutes, Notes, Outbox
from ..store.journal import OutboxRow
from ..text.messages import LAUNCHES, behavior_name, cause_of, is_alarm, is_routine, is_stop
from ..tracking.events import Event
from ..tracking.kinds import traits
from ..tracking.state import ENDED
from .routing import PAUSES

FIRST_PAUSE, LONGEST_PAUSE = 600.0, 6 * 3600.0  # Between two messages about a loop.
SHORTEST_CALM = 30.0
HISTORY = 86400.0  # Enough for a loop's pause to have grown to its longest.
STOP_BEGINS, STOP_TAKES = 10.0, 30.0  # How long an alert waits for a trainer to be asked to stop, and then to exit.
LOOK_AGAIN = 2.0

Cause = tuple[str, str | None, str | None, str | None]

HOUR, DAY = 3600.0, 86400.0
FREE_ROUTINE = 26  # Routine messages in any 24 hours. Further ones are an hour apart, which makes 50 at most.

# These are stored, so none may be renamed. The stage that gives one explains it.
Reason = Literal[
    "muted",
    "muted_alarm",
    "mute_lasts",
    "set_aside",
    "stopping",
    "quiet",
    "repeating",
    "last_word",
    "batch",
    "daily_limit",
]
# An alert that waits for one of these only saves a message, so it goes along with any other about its run.
GOES_ALONG = ("stopping", "repeating", "batch", "daily_limit")


class Loop(NamedTuple):
    """Causes that keep coming back, the runs that they are about, and until when they are held."""

    causes: set[Cause]
    paths: set[str]  # The runs of which a repeat waits.
    until: float  # When what waits is to go, unless a further repeat comes first.


class RepeatFinder:
    """Finds in a destination's recent alerts the causes that keep coming back."""

    def __init__(self, outbox: Outbox, destination: str, now: float) -> None:
        rows = sorted(outbox.recent(destination, now - HISTORY, now + 60), key=lambda row: row.noted)
        runs: dict[str, list[OutboxRow]] = defaultdict(list)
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
        """Say until when an alert is held as a repeat.

        Each round of a loop has its launch and its checkpoints, which wait too. A new kind of alarm does not.
        """
        own, shared = self._own.get(event.path), self._shared
        if own and (_cause(event) in own.causes or is_routine(event)):
            return own.until
        if shared and (_cause(event) in shared.causes or (is_routine(event) and event.path in shared.paths)):
            return shared.until
        return None


def with_more_to_say(held: list[OutboxRow], outbox: Outbox, destination: str, now: float) -> set[str]:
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


def _loop(rows: list[OutboxRow], now: float, free: int, longest_gap: float) -> Loop | None:
    """A cause may come `free` times before it is folded. One that has stayed away for `longest_gap` starts anew."""
    streaks: dict[Cause, list[OutboxRow]] = defaultdict(list)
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


class Hold(NamedTuple):
    """Why an alert waits, and until when."""

    reason: Reason
    until: float


class Stop(NamedTuple):
    """How far the stop of a launch has come: it is about to be asked for, it was asked for, or the launch is over."""

    stage: Literal["due", "asked", "over"]
    by: str = ""  # As `stopped_by` in an Event.
    time: float = 0.0  # When the trainer was asked.


@dataclass
class Situation:
    """What the stages can know, at one moment."""

    destination: Destination
    outbox: Outbox
    still_holds: Callable[[Event], bool]  # Whether what an alarm told of is still so.
    now: float
    stop_of: Callable[[Event], Stop | None] = lambda _: None

    def mute_end(self, path: str = "", time: float | None = None) -> float | None:
        """Give the time until which a mute holds an alert. A mute may have no end, and a hold must have one."""
        until = Mutes(self.outbox.database).until(path, time or self.now)
        return until and min(until, self.now + DAY)

    @cached_property
    def quiet_end(self) -> float | None:
        return self.destination.quiet.until(self.now) if self.destination.quiet else None

    @cached_property
    def rows(self) -> list[OutboxRow]:
        return self.outbox.ripe(self.destination.name, self.now)

    @cached_property
    def newest(self) -> set[int]:
        """The numbers of the rows that no later one of the same cause follows."""
        return {*{cause_of(row.event): row.seq for row in self.rows}.values()}

    @cached_property
    def repeats(self) -> RepeatFinder:
        return RepeatFinder(self.outbox, self.destination.name, self.now)

    @cached_property
    def routine_times(self) -> list[float]:
        """When routine messages were sent in the last day."""
        times = Notes(self.outbox.database, self.destination.name).load("routine_times", list[float]) or []
        return [time for time in times if 0 <= self.now - time < DAY]


def muted(row: OutboxRow, at: Situation) -> Hold | None:
    """Hold an alert that came during a mute.

    It is never sent, unless it is an alarm that still holds when the mute ends.
    """
    if row.held != "muted_alarm" and not at.mute_end(row.event.path, row.noted):
        return None
    if is_alarm(row.event) and (until := at.mute_end(row.event.path)):
        return Hold("muted_alarm", until)
    outlasts = is_alarm(row.event) and row.seq in at.newest and at.still_holds(row.event)
    return None if outlasts else Hold("muted", row.noted)


def set_aside(row: OutboxRow, at: Situation) -> Hold | None:
    """Hold an alert that the service refuses while it takes others, until its next try is due."""
    return Hold("set_aside", row.held_until or 0) if row.held == "set_aside" and row.is_held(at.now) else None


def mute_lasts(row: OutboxRow, at: Situation) -> Hold | None:
    """Hold an alert that was waiting already when a mute began, until that ends."""
    until = at.mute_end(row.event.path)
    return Hold("mute_lasts", until) if until else None


def stopping(row: OutboxRow, at: Situation) -> Hold | None:
    """Hold an alert about a launch that is being stopped, so that it goes in one message with the ending.

    It waits only briefly, since the stop may fail or the trainer hang, and not for an ending that is not wanted here.
    """
    event = row.event
    if not 0 <= at.now - row.noted < STOP_TAKES or event.event in ("restarted", *ENDED) or event.ok is False:
        return None
    if not event.launch or not (stop := at.stop_of(event)) or stop.stage == "over":
        return None
    if stop.stage == "due":
        until = row.noted + STOP_BEGINS
    elif at.destination.wants("restarted" if stop.by == "recover" else "ended_early", event.run):
        until = min(row.noted, stop.time) + STOP_TAKES
    elif stop.by == "action" and at.destination.wants("action", event.run) and not is_stop(event):
        until = stop.time + STOP_BEGINS  # The `action` is about to come.
    else:
        return None
    return Hold("stopping", min(until, at.now + LOOK_AGAIN)) if at.now < until else None


def quiet(row: OutboxRow, at: Situation) -> Hold | None:
    """Hold an alert that is no alarm while the destination is in its quiet hours. A stop goes with its ending."""
    if not at.quiet_end or is_alarm(row.event):
        return None
    endings = (each.event for each in at.rows if each.event.event in ENDED and each.event.launch == row.event.launch)
    return None if is_stop(row.event) and any(map(is_alarm, endings)) else Hold("quiet", at.quiet_end)


def repeating(row: OutboxRow, at: Situation) -> Hold | None:
    """Hold an alert whose cause keeps coming back, so that several go in one message.

    `last_word` ends that, as a monitor exits.
    """
    until = None if row.held in ("quiet", "last_word") else at.repeats.held_until(row.event)
    return Hold("repeating", until) if until else None


def batch(row: OutboxRow, at: Situation) -> Hold | None:
    """Hold a launch's later checkpoints and lessons until the time that routing.py gave them."""
    waits = row.held != "quiet" and at.now < row.due <= at.now + PAUSES[-1] + 60
    return Hold("batch", row.due) if waits else None


def daily_limit(row: OutboxRow, at: Situation) -> Hold | None:
    """Hold a routine alert if the destination has had many routine messages in the last day."""
    times = at.routine_times
    waits = is_routine(row.event) and len(times) >= FREE_ROUTINE and at.now < times[-1] + HOUR
    return Hold("daily_limit", times[-1] + HOUR) if waits else None


STAGES = (muted, set_aside, mute_lasts, stopping, quiet, repeating, batch, daily_limit)


def due_rows(at: Situation) -> list[OutboxRow]:
    """Put the ripe rows through the stages, and store each new hold. Gives those that may go now, in order."""
    holds = {row.seq: _first_hold(row, at) for row in at.rows}
    changes = []
    for row in at.rows:
        if (hold := holds[row.seq]) and hold != (row.held, row.held_until):
            changes.append((row.seq, *hold))
            about = {"destination": at.destination.name, "kind": row.event.event, "run": row.event.run}
            structlog.get_logger().debug("alert_held", **about, reason=hold.reason)
        elif not hold and row.held == "muted_alarm":  # It is owed after all.
            changes.append((row.seq, "mute_lasts", at.now))
    if changes:
        at.outbox.hold(at.destination.name, changes)
    going = {row.event.path for row in at.rows if not holds[row.seq] and row.held != "set_aside"}
    return [
        row
        for row in at.rows
        if not (hold := holds[row.seq]) or (hold.reason in GOES_ALONG and row.event.path in going)
    ]


def count_routine_message(at: Situation) -> None:
    """Note that a routine message was sent, for the daily limit."""
    Notes(at.outbox.database, at.destination.name).save("routine_times", [*at.routine_times, at.now])


def _first_hold(row: OutboxRow, at: Situation) -> Hold | None:
    hold = next(filter(None, (stage(row, at) for stage in STAGES)), None)
    # Whatever else it waits for, a refused alert must not get back in line.
    return Hold("set_aside", hold.until) if hold and row.held == "set_aside" and hold.reason != "muted" else hold
