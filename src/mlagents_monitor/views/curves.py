"""Every stat that a run logged, in bounded space. Points are left out and never merged, so each one is a true one."""

import math
from bisect import bisect_left
from itertools import pairwise

from msgspec import Struct, field

from ..messages.curve_meanings import MEANINGS
from ..results.event_file import EVERY_TAG
from ..tracking.events import Event
from ..tracking.facts import Fact, Scalar
from ..tracking.state import Run
from ..watching.follower import Follower

MOST_POINTS = 1000
NEWEST_POINTS = 20  # These are never left out.
MOST_STATS = 40
MOST_ABANDONED = 5
ABANDONED_POINTS = 120
SAYS_NOTHING = "Is Training"


class Points(Struct, omit_defaults=True):
    steps: list[int] = []
    values: list[float] = []

    def add(self, step: int, value: float) -> None:
        if self.steps and step <= self.steps[-1]:
            return
        self.steps.append(step)
        self.values.append(value)
        if len(self.steps) > MOST_POINTS:
            fewer = self.thinned(MOST_POINTS * 3 // 4)
            self.steps, self.values = fewer.steps, fewer.values

    def thinned(self, most: int) -> "Points":
        """The first point, the newest ones, and the lowest and highest of each span of steps, so no spike is lost."""
        steps, values = self.steps, self.values
        if len(steps) <= most:
            return self
        old, spans = len(steps) - NEWEST_POINTS, (most - NEWEST_POINTS - 1) // 2
        width = steps[old] - steps[0]
        edges = [bisect_left(steps, steps[0] + width * count // spans) for count in range(spans + 1)]
        parts = [range(start, end) for start, end in pairwise(edges) if start < end]
        extremes = {pick(part, key=values.__getitem__) for part in parts for pick in (min, max)}
        kept = [*sorted({0, *extremes}), *range(old, len(steps))]
        return Points([steps[at] for at in kept], [values[at] for at in kept])

    def cut(self, step: int) -> "Points":
        """Takes off the points from `step` on, and gives them."""
        at = bisect_left(self.steps, step)
        rest = Points(self.steps[at:], self.values[at:])
        del self.steps[at:], self.values[at:]
        return rest


class Logged(Struct, omit_defaults=True):
    """What one behavior logged."""

    file: str = ""
    stats: dict[str, Points] = {}  # By tag.
    times: Points = field(default_factory=Points)  # When each summary was written.
    abandoned: list[dict[str, Points]] = []  # What it logged after a model that a later launch went back to.
    more: bool = False  # It has more stats than are kept.

    def add(self, fact: Scalar) -> None:
        if fact.file != self.file:
            self.file = fact.file
            self._go_back(fact.step)
        self.times.add(fact.step, fact.time)
        if fact.tag not in self.stats:
            # The losses come later than a user's own stats, and must still find room.
            if len(self.stats) >= MOST_STATS and fact.tag not in MEANINGS:
                self.more = True
                return
            self.stats[fact.tag] = Points()
        if math.isfinite(fact.value):
            self.stats[fact.tag].add(fact.step, fact.value)

    def _go_back(self, step: int) -> None:
        self.times.cut(step)
        rests = {tag: points.cut(step).thinned(ABANDONED_POINTS) for tag, points in self.stats.items()}
        if stretch := {tag: rest for tag, rest in rests.items() if rest.steps}:
            self.abandoned = [*self.abandoned[1 - MOST_ABANDONED :], stretch]


class Curves(Struct, omit_defaults=True):
    lineage: str = ""
    behaviors: dict[str, Logged] = {}

    def follow(self, follower: Follower) -> None:
        """Has it read every stat and show them here too. That takes time, so only the page asks for it."""
        run, other = follower.run, follower.witness

        def witness(fact: Fact, events: list[Event]) -> None:
            self._take(run, fact)
            if other:
                other(fact, events)

        follower.reader.tags, follower.witness = lambda _: EVERY_TAG, witness

    def _take(self, run: Run, fact: Fact) -> None:
        """Takes each fact after the tracker has, which decides whether it is a part of the run's training."""
        if run.lineage != self.lineage:
            self.lineage, self.behaviors = run.lineage, {}
        # A lesson's number comes a second time, under its whole tag.
        if isinstance(fact, Scalar) and fact.measure != "lesson" and fact.tag != SAYS_NOTHING:
            behavior = run.behaviors.get(fact.behavior)
            if behavior and (behavior.file, behavior.summary_step) == (fact.file, fact.step):
                if fact.behavior not in self.behaviors:
                    self.behaviors[fact.behavior] = Logged()
                self.behaviors[fact.behavior].add(fact)
