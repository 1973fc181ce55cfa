"""The shape of a clue, and of the file that looks for one."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from ..facts import Setting
from ..state import Behavior
from .traces import Traces


class Clue(Struct, frozen=True, omit_defaults=True):
    """A fact in a run's files that points to a cause. These fields are stored with an event."""

    name: str
    evidence: dict[str, float]
    settings: dict[str, Setting] = {}  # To try, by the names that `run --set` takes.
    new_run: bool = False  # They would not help the weights that this run has.
    sure: bool = False  # More training would not change it, so it is worth an alert of its own.


class ClueRule(NamedTuple):
    """How to look for one clue. Each clue's file ends with one."""

    tags: tuple[str, ...]  # The stats of which it needs a trace, beside the rewards and the policy loss.
    find: Callable[[Behavior, Traces], Clue | None]
    early: bool = False  # It can be sure, so it is looked for after every update.


def rounded(value: float, digits: int = 1) -> float:
    """A setting as someone would type it."""
    return float(f"{value:.{digits}g}")
