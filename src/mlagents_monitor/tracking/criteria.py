"""What a run's owner has set for judging one behavior."""

from typing import Literal

from msgspec import Struct

ROUNDING = 1e-6


class Sensitivity(Struct, frozen=True):
    """How large a fall must be to count as a regression."""

    sensitivity: float = 1.0
    threshold: float | None = None  # In place of the margin.
    relative: bool = False  # The threshold is a share of the best.


class Bound(Struct, frozen=True):
    """The range that a stat should stay in."""

    tag: str
    lowest: float | None = None
    highest: float | None = None

    def broken_by(self, value: float) -> float | None:
        """The limit that a value is beyond. It has been a 32-bit number, so its last digits do not count."""
        slack = ROUNDING * abs(value)
        if self.lowest is not None and value + slack < self.lowest:
            return self.lowest
        return self.highest if self.highest is not None and value - slack > self.highest else None


class Criteria(Sensitivity, frozen=True):
    """The metric, target, bounds and patience that one behavior is judged by."""

    tag: str | None = None  # The stat that is the metric, in place of the usual one.
    goal: Literal["max", "min"] = "max"
    target: float | None = None
    bounds: tuple[Bound, ...] = ()
    patience_seconds: float | None = None
    patience_steps: int | None = None

    @property
    def tags(self) -> frozenset[str]:
        """The stats that the config names."""
        return frozenset(filter(None, [self.tag, *(bound.tag for bound in self.bounds)]))
