"""Decides whether an action is taken for an event. `watch` and `replay` both ask here."""

import os
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import structs

from ..config.actions import Action
from ..tracking.events import Event
from ..tracking.kinds import traits
from ..tracking.rules.target import is_reached_for_good
from ..tracking.state import ENDED, Behavior, Run

FRESH = 15 * 60.0
# One behavior that has these is no reason to stop another that is still learning.
NEED_ALL = ("plateau", "target")

Decision = Literal[
    "act",
    "too_old",
    "second_start",
    "later_launch",
    "taken_back",
    "ended",
    "finishing",
    "others_still_learn",
    "no_longer_configured",
]


def decide(action: Action, event: Event, run: Run | None, later: Iterable[Event] = ()) -> Decision:
    """For fresh news. `run` is as it stands now, and `later` are the events since."""
    if event.cause == "second_start_failed":
        return "second_start"
    if run and _is_later(run, event):
        return "later_launch"
    if any(_takes_back(other, event) for other in later):
        return "taken_back"
    if action.command:
        return "act"
    if not run or run.ended:
        return "ended"
    training = [b for b in run.behaviors.values() if b.name in run.launch.files and (b.short or not b.max_steps)]
    if run.launch.files and not training and event.event != "stalled":
        return "finishing"  # It is saving its final model, which a signal would spoil.
    if event.event in NEED_ALL and not all(_has_one(behavior, action.on) for behavior in training):
        return "others_still_learn"
    return "act"


def _is_later(run: Run, event: Event) -> bool:
    if event.launch:
        return run.launch.id != event.launch
    # A start that failed has no launch, so the times decide. That of a launch is in whole seconds.
    return event.event in ENDED and not run.ended and run.launch.began >= int(event.time)


def _takes_back(other: Event, event: Event) -> bool:
    same = (other.path, other.behavior and other.behavior.name) == (event.path, event.behavior and event.behavior.name)
    return same and traits(other.event).takes_back == event.event


def _has_one(behavior: Behavior, kinds: tuple[str, ...]) -> bool:
    return ("plateau" in kinds and behavior.plateau.open) or ("target" in kinds and is_reached_for_good(behavior))


def action_event(action: Action, event: Event, now: float, problem: str | None) -> Event:
    """What is told of an action on `event`. Of a command it names only the program: an argument may be a secret."""
    return Event(
        "action",
        now,
        event.run,
        event.path,
        event.launch,
        event.lineage,
        event.host,
        behaviors=[structs.replace(standing, picture=None) for standing in event.standings],
        tag=os.path.basename(action.command[0]) if action.command else None,
        source=f"{event.id} {action.key}",
        error=problem,
        trigger=event.event,
        action="command" if action.command else "stop",
        ok=problem is None,
    )


class Rehearsal:
    """For `replay`: what the actions would have done to one run, had it been watched."""

    def __init__(self, actions: Iterable[Action], run: Run) -> None:
        self._actions, self._run = {action.key: action for action in actions}.values(), run
        self._waiting: list[tuple[Action, Event]] = []
        self._stopped: set[str] = set()

    def after(self, event: Event) -> Iterator[Event]:
        due = [*self._waiting, *((action, event) for action in self._actions if action.applies_to(event))]
        self._waiting = []
        for action, trigger in due:
            decision = decide(action, trigger, self._run, [event])
            if decision == "others_still_learn":
                self._waiting.append((action, trigger))
            elif decision == "act" and (action.command or trigger.launch not in self._stopped):
                self._stopped.update([] if action.command else [trigger.launch])
                yield structs.replace(action_event(action, trigger, event.time, None), ok=None)
