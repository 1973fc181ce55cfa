"""Records a run's past while its files are read: when each thing happened, and every stat that it logged."""

import math
from bisect import bisect_left
from itertools import pairwise
from typing import Literal

from msgspec import Struct, field

from ..monitor.follower import Follower
from ..results.event_file import EVERY_TAG
from ..text.curve_meanings import MEANINGS
from ..tracking.events import Event
from ..tracking.facts import Fact, Scalar, Setting
from ..tracking.state import Run

MOST_TIMES = 512
MOST_MARKS = 200

MarkKind = Literal["fall", "plateau", "lesson", "resume", "non_finite"]
OPENS: dict[str, MarkKind] = {
    "regression": "fall",
    "plateau": "plateau",
    "lesson": "lesson",
    "non_finite": "non_finite",
}
CLOSES = {"recovered": ("fall",), "improving": ("plateau",), "regression": ("plateau",), "lesson": ("fall", "plateau")}

MOST_POINTS = 1000
NEWEST_POINTS = 20  # These are never left out.
MOST_STATS = 40
MOST_ABANDONED = 5
ABANDONED_POINTS = 120
IS_TRAINING = "Is Training"  # 0 under --inference. It is not worth a chart.


class Mark(Struct):
    kind: MarkKind
    step: int
    until: int | None = None  # Where a fall or a plateau ended.
    new_baseline: bool = False  # This fall ended only because its low level was taken for a changed environment.
    changed: dict[str, Setting | None] = {}  # The settings that a resume changed, with their new values.
    lessons: dict[str, int] = {}  # The lessons that began, by the curriculum's parameter.


class Timeline(Struct):
    """One behavior's marks, and for how many seconds it had trained at each step. Time between launches is left out."""

    marks: list[Mark] = []
    step: int = 0
    seconds: float = 0.0
    _file: str = ""
    _settings: dict[str, Setting] = {}
    _time: float = 0.0
    _points: list[tuple[int, float]] = []
    _stride: int = 0  # The fewest steps between two points, which keeps their number bounded.
    _next: int = -1  # The step after which the next point is due.

    def advance(self, fact: Scalar, launched: float, settings: dict[str, Setting]) -> None:
        if fact.file != self._file:
            if self._file:
                self._go_back(fact.step)
                names = [name for name in self._settings | settings if self._settings.get(name) != settings.get(name)]
                self.add(Mark("resume", min(self.step, fact.step), changed={n: settings.get(n) for n in names}))
            self._file, self._time, self._settings = fact.file, launched, settings
        if fact.time > self._time:
            self.seconds += fact.time - self._time
        self.step, self._time = fact.step, fact.time
        if fact.step > self._next:
            self._points.append((fact.step, self.seconds))
            if len(self._points) > MOST_TIMES:
                self._points, self._stride = self._points[::2], 2 * fact.step // MOST_TIMES
            self._next = fact.step + self._stride

    def add(self, mark: Mark) -> None:
        self.marks = [*self.marks[1 - MOST_MARKS :], mark]

    def seconds_at(self, step: int) -> float | None:
        if not self._points:
            return None
        points = [(0, 0.0), *self._points, (self.step, self.seconds)]
        after = min(max(1, bisect_left(points, (step, -1.0))), len(points) - 1)
        (first, then), (last, later) = points[after - 1 : after + 1]
        return then + (later - then) * min(1.0, (step - first) / max(1, last - first))

    def _go_back(self, step: int) -> None:
        """A launch can take up from an earlier step."""
        del self._points[bisect_left(self._points, (step, -1.0)) :]
        self._next = -1
        self.marks = [mark for mark in self.marks if mark.step < step]


class Timelines(Struct):
    """The timelines of one run. Those of a run's behaviors, since its last fresh start."""

    lineage: str = ""
    by_behavior: dict[str, Timeline] = {}

    def witness(self, run: Run, fact: Fact, events: list[Event]) -> None:
        """Note when things happened. Takes each fact after the tracker has, with the events that came of it."""
        if run.lineage != self.lineage:
            self.lineage, self.by_behavior = run.lineage, {}
        if isinstance(fact, Scalar) and (behavior := run.behaviors.get(fact.behavior)):
            timeline = self.by_behavior.get(fact.behavior) or self._timeline(fact.behavior)
            if fact.step != timeline.step and fact.step == behavior.summary_step and fact.file == behavior.file:
                timeline.advance(fact, run.launch.began, behavior.settings)
            is_anew = behavior.trend.baseline_step == fact.step
            # These two end a fall with no event: a new baseline, and going back to where it had hardly begun.
            if is_anew or (behavior.past.abandoned and behavior.past.abandoned[-1].step == fact.step):
                for mark in () if behavior.trend.incident else timeline.marks:
                    if mark.kind == "fall" and mark.until is None:
                        mark.until, mark.new_baseline = fact.step, is_anew
        for event in events:
            if event.behavior and (event.event in OPENS or event.event in CLOSES):
                self._note(self._timeline(event.behavior.name), event, event.behavior.step)

    def _timeline(self, behavior: str) -> Timeline:
        return self.by_behavior.setdefault(behavior, Timeline())

    def _note(self, timeline: Timeline, event: Event, step: int) -> None:
        began = event.details.get("since_step") or step
        stays_down = event.behavior is not None and event.behavior.verdict == "collapsed" and event.event == "lesson"
        for mark in () if stays_down else timeline.marks:
            if mark.until is None and mark.kind in CLOSES.get(event.event, ()):
                mark.until = max(mark.step, began if event.event in OPENS else step)
        if event.event in OPENS:
            mark = Mark(OPENS[event.event], began)
            same = (each for each in timeline.marks if (each.kind, each.step, each.until) == (mark.kind, began, None))
            if (noted := next(same, mark)) is mark:
                timeline.add(mark)
            if mark.kind == "lesson" and event.tag:
                noted.lessons[event.tag] = int(event.figure("lesson"))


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
    saved: int = 0  # The step of its newest checkpoint.
    unsaved: list[int] = []  # The last steps of the abandoned stretches in which no checkpoint was saved.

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
        if (lost := self.times.cut(step).steps) and 0 < self.saved < step:
            self.unsaved = [*self.unsaved[1 - MOST_ABANDONED :], lost[-1]]
        rests = {tag: points.cut(step).thinned(ABANDONED_POINTS) for tag, points in self.stats.items()}
        if stretch := {tag: rest for tag, rest in rests.items() if rest.steps}:
            self.abandoned = [*self.abandoned[1 - MOST_ABANDONED :], stretch]


class Curves(Struct, omit_defaults=True):
    """Every stat that a run's behaviors logged."""

    lineage: str = ""
    behaviors: dict[str, Logged] = {}

    def follow(self, follower: Follower) -> None:
        """Listen to a follower.

        Has it read every stat and show them here too. That takes time, so only the page asks for it.
        """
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
        if not isinstance(fact, Scalar):
            for name, logged in self.behaviors.items():
                logged.saved = max(run.behaviors[name].saves.steps[-1:], default=0) if name in run.behaviors else 0
        # A lesson's number comes a second time, under its whole tag.
        if isinstance(fact, Scalar) and fact.measure != "lesson" and fact.tag != IS_TRAINING:
            behavior = run.behaviors.get(fact.behavior)
            if behavior and (behavior.file, behavior.summary_step) == (fact.file, fact.step):
                if fact.behavior not in self.behaviors:
                    self.behaviors[fact.behavior] = Logged()
                self.behaviors[fact.behavior].add(fact)
