"""The shape of a rule: which stats it reads, when it is asked, and what it gives back."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..criteria import Criteria
from ..facts import Episodes, Measure, Scalar
from ..state import Behavior, Run


class Finding(NamedTuple):
    """Something to tell. The tracker makes an event of it, once every rule has had its turn."""

    kind: str
    details: dict[str, Any]  # Under any names. `change` and `level` are as in the curve: higher is better.

    @classmethod
    def of(cls, kind: str, /, **details: Any) -> "Finding":
        return cls(kind, details)


Judge = Callable[[Run, Behavior, Scalar, Criteria], Finding | None]


class Rule(NamedTuple):
    """One reason for an alert: the stats that it reads, and the functions that judge them.

    Each rule's file ends with one. It keeps its state in a struct of its own, which `Behavior.state` gives it.
    """

    kind: str  # Of the event that it tells.

    # The numbers that `at_number` gets. The reader reads them because they are named here.
    tags: tuple[str, ...] = ()
    measures: tuple[Measure, ...] = ()
    configured_tags: bool = False  # Also those that the config names.

    at_summary: Judge | None = None  # With the first number of each summary.
    at_number: Judge | None = None  # The number can be NaN or infinite.
    at_point: Judge | None = None  # With a number that has become the newest point of the metric's curve.
    at_episodes: Callable[[Run, Behavior, Episodes, Criteria], Finding | None] | None = None
    at_free_space: Judge | None = None  # With the free bytes on the disk of a run that has just made progress.
    after_history: Callable[[Behavior], None] | None = None  # Nobody has heard what it has found so far.
    is_open: Callable[[Run, Behavior, str | None], bool] | None = None  # Whether its alarm about a tag still holds.
