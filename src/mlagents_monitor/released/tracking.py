"""The names of release 0.1.0 for judging a run and keeping its models, in terms of today's code."""

import math

from msgspec import structs

from ..tracking.criteria import Criteria
from ..tracking.criteria import Sensitivity as Rule
from ..tracking.events import Event, about_behavior
from ..tracking.facts import Listed, Saved, Scalar
from ..tracking.measure import checkpoints
from ..tracking.rules import lessons, no_episodes, regression
from ..tracking.rules import non_finite as non_finite_rule
from ..tracking.rules.rule import Finding
from ..tracking.state import Behavior, Run
from ..tracking.tracker import Tracker
from ..watching import keeper
from .in_place import overwrite

MOVED = {
    "console.table": ["views.table"],
    "keeper": ["watching.keeper", "released.tracking"],
    "tracking.checkpoints": ["released.tracking"],
    "tracking.curve": ["tracking.measure.curve"],
    "tracking.endings": ["tracking.lifecycle.endings"],
    "tracking.health": ["tracking.rules.no_episodes", "released.tracking"],
    "tracking.launches": ["tracking.lifecycle.resumes", "tracking.lifecycle.launches"],
    "tracking.regression": [
        "tracking.measure.noise",
        "tracking.measure.margin",
        "tracking.measure.trend",
        "released.tracking",
    ],
    "tracking.series": ["tracking.measure.series", "tracking.measure.checkpoints", "released.tracking"],
    "tracking.stall": ["tracking.lifecycle.stall"],
    "tracking.summaries": ["released.tracking"],
}


class Keeper(keeper.Keeper):
    def keep(self, run: Run, events: list[Event]) -> None:
        self.ask(run)
        overwrite(events, list(map(self.promised, events)))

    def confirm(self, events: list[Event]) -> None:
        confirmed = list(events)
        super().confirm(confirmed)
        overwrite(events, confirmed)


def scalar(run: Run, fact: Scalar, now: float, rule: Rule, progress: bool) -> list[Event]:
    return Tracker(run, lambda _: rule, None).feed(fact, now, progress)


def saved(run: Run, fact: Saved, now: float) -> list[Event]:
    return Tracker(run, lambda _: Rule(), None).feed(fact, now)


def listed(run: Run, fact: Listed, now: float, rule: Rule) -> list[Event]:
    return Tracker(run, lambda _: rule, None).feed(fact, now)


def density(behavior: Behavior) -> str:
    return behavior.density


def non_finite(run: Run, behavior: Behavior, tag: str, time: float) -> list[Event]:
    fact = Scalar(time, behavior.name, "", behavior.step, "vital", tag, math.nan)
    return _told(run, behavior, non_finite_rule.judge(run, behavior, fact, Criteria()), time)


def summary_began(run: Run, behavior: Behavior, time: float) -> list[Event]:
    fact = Scalar(time, behavior.name, "", behavior.step, "other", "", 0)
    return _told(run, behavior, no_episodes.judge(run, behavior, fact, Criteria()), time)


def lesson(run: Run, behavior: Behavior, parameter: str, number: int, step: int, time: float) -> list[Event]:
    fact = Scalar(time, behavior.name, "", step, "lesson", parameter, number)
    return _told(run, behavior, lessons.judge(run, behavior, fact, Criteria()), time)


def add_point(behavior: Behavior, step: int, value: float, rule: Rule) -> None:
    behavior.curve.add(step, value)
    fact = Scalar(0, behavior.name, "", step, behavior.metric or "reward", "", value)
    regression.judge(Run("", ""), behavior, fact, Criteria(**structs.asdict(rule)))
    checkpoints.score_newest(behavior)


def incident_events(run: Run, behavior: Behavior, was_open: bool, time: float) -> list[Event]:
    return _told(run, behavior, regression.change(behavior, was_open=was_open), time)


def _told(run: Run, behavior: Behavior, finding: Finding | None, time: float) -> list[Event]:
    return [about_behavior(run, behavior, finding.kind, time, **finding.details)] if finding else []
