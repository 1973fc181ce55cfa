"""Whether a run of a sweep is clearly behind the others. Optuna's pruner decides, from levels with a handicap."""

import math
from bisect import bisect_right
from collections.abc import Sequence

import optuna
from msgspec import Struct

from ..tracking.measure.curve import RAW_POINTS, mean_noise, median_noise
from ..tracking.state import Behavior

MARKS = 20  # A run is looked at after each of this many equal parts of its steps.
WARM_UP = 4  # In marks. No run is cut before it has spent this long in its lesson.
FEWEST_SUMMARIES = 3
LEADERS = 10.0  # A run is measured against the peers at this percentile from the top.
NOISES = 3.0  # A clear lead is more than this many times the noise,
SHARE_OF_GAIN = 0.15  # plus this share of all that the peer has gained.
RECENT = 4  # The marks over which a run's rise is measured.
HOPE = 2.0  # A run is trusted to rise this many times as fast as it lately did, up to its last step.
LESSON_LEAD = 6  # A run that does not rise is behind a peer that has been in a later lesson for this many marks.
ABOVE_ANY_REWARD = 1e100  # An infinity would make the percentile NaN.


class Progress(Struct, eq=False):
    """A behavior's curve at each mark that it has passed. Higher is better. These fields are stored."""

    max_steps: int = 0
    start: float = 0.0  # The value of its first summary.
    levels: list[float] = []
    lessons: list[int] = []
    noise: float = 0.0

    def __eq__(self, other: object) -> bool:
        """Say whether there is no news. Later summaries refine old levels, and that can wait for the next mark."""
        return isinstance(other, Progress) and all(
            getattr(self, name) == getattr(other, name) for name in ("max_steps", "start", "lessons")
        )

    def __ne__(self, other: object) -> bool:  # A Struct does not derive this from `__eq__`.
        return not self == other

    def marks_at(self, step: float) -> int:
        """Count the marks that it had passed at that step."""
        return min(len(self.levels), max(0, int(step * MARKS / self.max_steps + 1e-9)))

    def levels_in(self, lesson: int, marks: int = MARKS) -> list[float]:
        return [level for level, each in zip(self.levels[:marks], self.lessons, strict=False) if each == lesson]


def progress_of(behavior: Behavior) -> Progress:
    """Give a behavior's progress. It is empty until there are enough summaries to judge by."""
    curve, max_steps = behavior.curve, behavior.max_steps
    if not max_steps or len(curve.steps) < FEWEST_SUMMARIES:
        return Progress()
    marks = [step for n in range(1, MARKS + 1) if (step := max_steps * n // MARKS) <= curve.steps[-1]]
    seen = [curve.steps[max(0, bisect_right(curve.steps, step) - 1)] for step in marks]
    values = curve.values[-RAW_POINTS:]
    noise = (median_noise(values) + mean_noise(values)) / 2
    levels = [curve.levels()[curve.index(step)] for step in seen]
    return Progress(max_steps, curve.values[0], levels, [_lesson_at(behavior, step) for step in seen], noise)


def _lesson_at(behavior: Behavior, step: int) -> int:
    """Sum the lessons of all parameters. Of earlier steps only the changes are known, which may give too few."""
    curriculum = behavior.curriculum
    present = sum(curriculum.lessons.values())
    return present if step >= curriculum.last_change else min(present, bisect_right(curriculum.changes, step))


def is_behind(own: Progress, peers: Sequence[Progress]) -> bool:
    """Say whether a run should be cut short. Its peers may have finished, have been cut short, or still train."""
    if not 0 < len(own.levels) < MARKS or len(levels := own.levels_in(own.lessons[-1])) < WARM_UP:
        return False
    recent = levels[-1 - RECENT :]
    pace = (recent[-1] - min(recent)) / (len(recent) - 1)
    bars = [bar for peer in peers if peer.levels and (bar := _bar(own, pace, peer)) is not None]
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler())
    study.add_trials(optuna.create_trial(value=bar, intermediate_values={0: bar}) for bar in bars)
    trial = optuna.create_trial(value=0.0, intermediate_values={0: max(levels)})
    return bool(optuna.pruners.PercentilePruner(LEADERS, n_startup_trials=1).prune(study, trial))


def _bar(own: Progress, pace: float, peer: Progress) -> float | None:
    """Give the level below which a run is clearly behind this peer now, and will not catch up at its pace.

    It is None if the peer has no level in the run's lesson by the run's step.
    """
    lesson, passed = own.lessons[-1], len(own.levels)
    marks = peer.marks_at(own.max_steps * passed / MARKS)
    # Lessons can follow the share of `max_steps`, so a shorter peer must be ahead by that measure too.
    marks_ahead = sum(each > lesson for each in peer.lessons[: min(marks, passed)])
    if marks_ahead >= LESSON_LEAD and pace * RECENT <= own.noise:
        return ABOVE_ANY_REWARD
    if not (so_far := peer.levels_in(lesson, marks)):
        return None
    top = max(peer.levels_in(lesson))
    gain = top - (peer.start if lesson == peer.lessons[0] else so_far[0])
    margin = NOISES * math.hypot(own.noise, peer.noise) + SHARE_OF_GAIN * max(0.0, gain)
    return min(max(so_far) - margin, top - HOPE * pace * (MARKS - passed))
