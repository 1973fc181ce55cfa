"""Folding the alerts of a cause that keeps coming back, such as a trainer in a restart loop."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..messages.importance import LAUNCHES, behavior_name
from ..tracking.events import Event
from ..tracking.kinds import traits
from ..tracking.state import ENDED
from .holds import Hold

FIRST_PAUSE = 600.0  # Between two messages about a loop. It doubles with each one.
LONGEST_PAUSE = 6 * 3600.0
SHORTEST_CALM = 30.0

Cause = tuple[str, str | None, str | None, str | None]


@dataclass
class _Streak:
    count: int
    last: float


@dataclass
class Loop:
    """The repeats of one run, or those that many runs share."""

    free: int  # How often a cause may come before it is folded.
    longest_gap: float  # A cause that has stayed away for this long starts anew.
    streaks: dict[Cause, _Streak] = field(default_factory=dict)
    pause: float = FIRST_PAUSE
    deadline: float = 0.0  # When what is held goes, if the loop goes on.
    calm_at: float = 0.0  # When it goes if there is no further repeat, which means that the loop has stopped.
    paths: set[str] = field(default_factory=set)  # The runs of which something is held.

    def count(self, cause: Cause, now: float) -> None:
        self.streaks = {key: s for key, s in self.streaks.items() if 0 <= now - s.last < self.longest_gap}
        if not self.streaks:
            self.pause, self.deadline, self.calm_at = FIRST_PAUSE, 0.0, 0.0
        streak = self.streaks.setdefault(cause, _Streak(1, now))
        before, streak.last = streak.last, now
        streak.count += now > before  # What is noticed together is sent together, and counts once.
        if streak.count > self.free:
            if not self.holds(now):
                self.deadline, self.pause = before + self.pause, min(LONGEST_PAUSE, 2 * self.pause)
            self.calm_at = max(self.calm_at, now + max(SHORTEST_CALM, 2 * (now - before)))

    def holds(self, now: float) -> bool:
        return now < min(self.deadline, self.calm_at)

    def folds(self, cause: Cause, now: float) -> bool:
        return self.holds(now) and cause in self.streaks and self.streaks[cause].count > self.free


class Repeats:
    """One destination's. After a restart it is given the journal's recent alerts again, so a loop stays folded."""

    def __init__(self) -> None:
        self._runs: dict[str, Loop] = {}
        # A launcher may give each try a new run id, and a sweep with a broken build fails run after run.
        self._shared = Loop(free=8, longest_gap=120.0)

    def count(self, event: Event, now: float) -> None:
        """Events that come together are all counted before one is judged: a last checkpoint precedes its ending."""
        if event.event == "completed":  # The run has come through, and its owner may be waiting for just this.
            self._runs.pop(event.path, None)
        elif not traits(event.event).batched:
            self._runs.setdefault(event.path, Loop(free=2, longest_gap=1800.0)).count(_cause(event), now)
            if event.event in ("started", *ENDED):
                self._shared.count(_cause(event), now)

    def hold(self, event: Event, now: float) -> Hold | None:
        # Each round of a loop has its launch and its checkpoints. A new kind of alarm is not held, and takes all along.
        routine = traits(event.event).batched or event.event in LAUNCHES
        own, shared = self._runs.get(event.path), self._shared
        if own and (own.folds(_cause(event), now) or (routine and own.holds(now))):
            loop = own
        elif shared.folds(_cause(event), now) or (routine and shared.holds(now) and event.path in shared.paths):
            loop = shared
        else:
            return None
        loop.paths.add(event.path)
        return Hold("repeating", loop.deadline)

    def calmed(self, now: float) -> set[str]:
        """The runs whose held alerts may go, each given once."""
        paths: set[str] = set()
        for loop in (*self._runs.values(), self._shared):
            if not loop.holds(now):
                paths |= loop.paths
                loop.paths = set()
        self._runs = {
            path: loop
            for path, loop in self._runs.items()
            if loop.paths or any(now - streak.last < loop.longest_gap for streak in loop.streaks.values())
        }
        return paths


def with_more_to_say(held: list[Event], sent: Iterable[Event]) -> set[str]:
    """The runs whose held alerts must go before the monitor exits, since they say more than those that were sent."""
    said, last_word = set(), {}
    for event in sent:
        said.add(_words(event))
        if event.event in (*LAUNCHES, *ENDED):
            last_word[event.path] = event.event
    # Whoever last heard of a launch takes the run to be training.
    return {e.path for e in held if _words(e) not in said or (e.event in ENDED and last_word.get(e.path) in LAUNCHES)}


def _words(event: Event) -> tuple[Cause, str]:
    """The same error may have another port, pid or step in it each time."""
    return _cause(event), re.sub(r"\d+", "", event.error or "")


def _cause(event: Event) -> Cause:
    return event.event, behavior_name(event), event.cause, event.tag
