"""Finds a regression: points in a row below the best running median, by a margin. See docs/reference/rules.md."""

from typing import Literal

from msgspec import Struct

from ..criteria import Sensitivity
from .further_fall import AfterFall
from .margin import NEAR, NOISES, POINTS_ON_END, USUAL_REWARD, WEIGHTS, YOUNG_POINTS, Density, Margins
from .noise import SIGMA_PER_MEAN_DIFFERENCE, mean_noise, median_noise

Rule = Sensitivity

LEVEL_POINTS = 9
NOISE_POINTS = 16
DEEPER_SWING = 1.5  # A fall of an ELO is a swing unless it is this much deeper than any that it came back from.
SWING_POINTS = 50  # A swing that lasts this long is a regression after all.
RESUME_POINTS = 6  # A fall that is told within this many points of a resume may be due to it.
NEW_BASELINE_POINTS = 30  # A fall at a resume that holds this long is taken for a changed environment.

State = Literal["steady", "falling", "regressed", "recovering"]
Change = Literal["regression", "recovered"]


class Fall(Struct, frozen=True, omit_defaults=True):
    """What a regression is told with."""

    level: float  # The level that the fall is measured from.
    since: int | None  # The step at which the curve left that level.
    at_resume: bool = False


class Trend(Struct, omit_defaults=True):
    """One curve's standing. These fields are stored: add one at the end with a default, and never rename one.

    | State      | Means                                  | Leads to                                                   |
    |------------|----------------------------------------|------------------------------------------------------------|
    | steady     | The last point was within the margin   | falling                                                    |
    | falling    | The last points were beyond it         | steady; regressed, with "regression"                       |
    | regressed  | An incident is open                    | recovering; regressed, with "regression" for a new fall;   |
    |            |                                        | steady, in silence, once a fall at a resume has held       |
    | recovering | The last points were near the best     | regressed; steady, with "recovered"                        |
    """

    recent: list[float] = []
    count: int = 0
    highest: float | None = None  # Of the points; `best` and `lowest` are of their running median.
    best: float | None = None
    lowest: float | None = None
    gain: float = 0.0
    noise_at_best: float = 0.0
    streak: float = 0.0  # Toward opening an incident or, in one, toward closing it.
    since: int | None = None  # The step at which it left its best.
    incident: float | None = None  # The margin that opened it.
    grace: int = 0  # Low points still to ignore, after a resume or a new lesson.

    level: float | None = None  # The running median.
    long_noise: float = 0.0  # A moving mean, over about twice as many points as `recent`.
    fall: Fall | None = None  # The latest of the open incident.
    after_fall: AfterFall | None = None
    swing_depth: float = 0.0  # Of an ELO's deepest incident so far.
    resumed: tuple[int, float] | None = None  # The count and the last point at the latest resume.
    baseline_step: int | None = None  # Where the old best was given up, after a fall at a resume.

    @property
    def falling(self) -> bool:
        return self.incident is not None or self.streak > 0

    @property
    def state(self) -> State:
        if self.incident is None:
            return "falling" if self.streak else "steady"
        return "recovering" if self.streak else "regressed"

    def resume(self, grace: int) -> None:
        """Note a new launch, of which up to `grace` low points are ignored."""
        if self.recent:
            self.resumed, self.streak, self.grace = (self.count, self.recent[-1]), 0, grace
        if self.after_fall:
            self.after_fall.streak = 0

    def judge(self, step: int, value: float, rule: Sensitivity, elo: bool, density: Density) -> Change | None:
        """Take a point, which may open or close an incident."""
        margins, best, change = Margins(rule, elo, density), self.best, None
        margin, noise = (self.incident, 0.0) if self.incident else self._margin(value, margins)
        near = best is not None and best - value <= NEAR * margin
        if best is not None and not self.incident:
            self.since = None if near else self.since or step
        if self.grace and not near:
            self.grace -= 1
            return None
        self.grace = 0
        if best is not None and self.incident:
            self.streak = self.streak + WEIGHTS[density][1] if near else 0
            change = self._in_incident(step, value, best, margin, margins)
        elif best is not None and (drop := best - value) > margin:
            # An ELO see-saws as the teams take turns, so a swing like an earlier one gets time to come back.
            swing = drop <= DEEPER_SWING * self.swing_depth and rule.threshold is None
            self.streak += POINTS_ON_END / SWING_POINTS if swing else margins.weight(drop, margin, noise)
            if self.streak >= POINTS_ON_END:
                self.incident, self.streak = margin, 0
                change = self._fell(best, self.since, value, margin)
        else:
            self.streak = 0
        self._learn(value, margins)
        return change

    def _margin(self, value: float, margins: Margins) -> tuple[float, float]:
        """The margin that would open an incident, and the noise that it allows for."""
        best, gain = self.best or 0.0, self.gain
        margin = margins.below(best, gain)
        if best - value <= NEAR * margin or margins.fixed:
            return margin, 0.0  # Most points end here, and are spared the cost of the noise.
        # A few points often look calmer than the curve is, but by chance seldom less than half as noisy.
        present = median_noise(self.recent)
        noise = max(present, min(max(self.long_noise, self.noise_at_best), 2 * present))
        at_least = self._owed_to_noise()
        if self.count <= YOUNG_POINTS and gain <= NOISES * noise and margins.density != "checkpoints":
            # It has learnt nothing yet, and an untrained policy wanders.
            at_least = max(at_least, best / 2 if best > 0 else max(-2 * best, USUAL_REWARD))
        return margins.below(best, gain, noise, at_least), noise

    def _owed_to_noise(self) -> float:
        """How much of the best level may be noise. A gain within the noise may be no more than a cluster of spikes."""
        return max(2 * self.noise_at_best, self.gain if self.gain <= NOISES * self.noise_at_best else 0.0)

    def _fell(self, level: float, since: int | None, value: float, margin: float) -> Change:
        resumed = self.resumed
        at_resume = resumed is not None and self.count - resumed[0] <= RESUME_POINTS and resumed[1] - value > margin
        self.fall, self.after_fall = Fall(level, since, at_resume), AfterFall(level, level)
        return "regression"

    def _in_incident(self, step: int, value: float, best: float, margin: float, margins: Margins) -> Change | None:
        # An incident that release 0.1.0 stored has no `after_fall`, `level` or `fall`.
        after = self.after_fall = self.after_fall or AfterFall(best, best)
        level = value if self.level is None else self.level
        if margins.elo and margins.density == "dense":
            self.swing_depth = max(self.swing_depth, best - min(self.recent[-POINTS_ON_END:]))
        if self.streak >= POINTS_ON_END:
            self._close()
            return "recovered"
        if after.falls_again(step, value, level, self.long_noise, margin, margins):
            return self._fell(after.high, after.since, value, NEAR * margin)
        # After a resume into a changed environment, the old best must not rule for ever.
        settled = after.settled >= NEW_BASELINE_POINTS and not self.streak and not after.streak
        if settled and self.fall and self.fall.at_resume:
            self.best, self.lowest, self.gain = level, min(level, after.low), max(0.0, level - after.low)
            self.highest, self.noise_at_best = max(self.recent), mean_noise(self.recent)
            self.baseline_step, self.swing_depth = step, 0.0
            self._close()
        return None

    def _close(self) -> None:
        self.incident, self.since, self.fall, self.after_fall, self.streak = None, None, None, None, 0

    def _learn(self, value: float, margins: Margins) -> None:
        recent = self.recent
        if recent:
            difference = SIGMA_PER_MEAN_DIFFERENCE * abs(value - recent[-1])
            self.long_noise += (difference - self.long_noise) / (2 * NOISE_POINTS)
        recent.append(value)
        del recent[:-NOISE_POINTS]
        self.count = count = self.count + 1
        if self.highest is None or value > self.highest:
            self.highest = value
        if count == 1 and margins.density == "sparse":  # A mean over a tenth of the run is a level already.
            self.lowest = value
        fewest = 5 if margins.density == "dense" else 3
        window = LEVEL_POINTS if count >= 2 * LEVEL_POINTS else max(fewest, count // 2 | 1)  # It is always odd.
        if count < window:
            return
        self.level = level = sorted(recent[-window:])[window // 2]
        if self.lowest is None or level < self.lowest:
            self.lowest = level
        if self.best is None or level > self.best:
            self.best, self.gain = level, level - self.lowest
            # Among a few points, one earlier collapse would pass for noise in a mean.
            self.noise_at_best = mean_noise(recent) if margins.density == "dense" else median_noise(recent[:-1])
        elif self._has_calmed(self.best) and not self.falling and not margins.fixed:
            # The best level came from a noisier time. From here on, falls are measured from the calm level.
            self.best, self.gain, self.noise_at_best = level, self.gain - (self.best - level), median_noise(recent)

    def _has_calmed(self, best: float) -> bool:
        """The recent points all lie within the noise that the curve had at its best, and that explains their level."""
        points = sorted(self.recent)
        return points[-1] - points[0] < self.noise_at_best and best - points[0] <= self._owed_to_noise()
