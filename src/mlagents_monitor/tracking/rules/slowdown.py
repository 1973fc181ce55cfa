"""The slowdown rule: three periods in a row at under half of the run's usual pace."""

from msgspec import Struct

from ..criteria import Criteria
from ..facts import Scalar
from ..state import Behavior, Run
from .rule import Finding, Rule

PERIOD_SECONDS = 5 * 60.0  # Long enough to hold the pauses for policy updates as well as the steps between them.
USUAL_PERIODS = 4
SLOW_PERIODS = 3  # One long pause, or the other team's turn, spoils a single period however long it lasts.
SLOW = 0.5
BACK = 0.75  # An incident ends well above where it began, so that a pace near the half is told once.


class BehaviorPace(Struct, omit_defaults=True):
    """One behavior's pace. Each has its own, since behaviors step at different rates and can finish apart."""

    steps: int = 0  # Of the period in progress.
    seconds: float = 0.0
    periods: list[tuple[int, float]] = []  # The steps and seconds of the last few.
    usual: float = 0.0  # The best pace over that many. It never sinks, or it would follow a gradual slowing down.
    slow: int = 0  # Slow periods in a row.


class Pace(Struct, omit_defaults=True):
    """One launch's pace."""

    behaviors: dict[str, BehaviorPace] = {}
    slow: bool = False  # An incident is open.
    pace: float = 0.0  # In steps a second, when the incident was told.
    usual_pace: float = 0.0

    def take(self, behavior: str, steps: int, seconds: float) -> bool:
        """Take the steps and the time since that behavior's previous summary. True means a slowdown to tell."""
        if steps <= 0 or seconds < 0:
            return False
        own = self.behaviors.get(behavior) or self.behaviors.setdefault(behavior, BehaviorPace())
        own.steps += steps
        own.seconds += seconds
        return own.seconds >= PERIOD_SECONDS and self._end_period(own)

    def interrupt(self) -> None:
        """Forget the periods in progress, after a sleep or a stall. The gap itself must not be given to `take`."""
        for own in self.behaviors.values():
            own.steps, own.seconds, own.slow = 0, 0.0, 0

    def _end_period(self, own: BehaviorPace) -> bool:
        own.periods = [*own.periods[1 - USUAL_PERIODS :], (own.steps, own.seconds)]
        own.steps, own.seconds = 0, 0.0
        if _pace(own.periods[-1:]) < SLOW * own.usual:
            own.slow += 1
            if self.slow or own.slow < SLOW_PERIODS:
                return False
            self.slow, self.pace, self.usual_pace = True, _pace(own.periods[-SLOW_PERIODS:]), own.usual
            return True
        for each in self.behaviors.values():  # While any behavior keeps its pace, the run is not slow.
            each.slow = 0
        if len(own.periods) == USUAL_PERIODS:
            lately = _pace(own.periods)
            own.usual = max(own.usual, lately)
            self.slow = self.slow and lately < BACK * own.usual
        return False


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    pace = run.launch.state(Pace)
    if behavior.speed.stride is None:
        pace.interrupt()
    elif pace.take(behavior.name, *behavior.speed.stride):
        return Finding.of("slowdown", pace=pace.pace, usual_pace=pace.usual_pace)
    return None


def _pace(periods: list[tuple[int, float]]) -> float:
    return sum(steps for steps, _ in periods) / sum(seconds for _, seconds in periods)


RULE = Rule("slowdown", at_summary=judge)
