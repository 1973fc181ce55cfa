"""Finds a regression: several points in a row that lie below the best running median by a margin.

The gain is that best, less the lowest median before it. The margin is the largest of a share of the gain, a share of
the best, a multiple of the present noise, and twice the noise at the best. An ELO has a fixed margin.
"""

from typing import Literal

from msgspec import Struct

from ..criteria import Sensitivity
from .curve import SIGMA_PER_MEAN_DIFFERENCE, mean_noise, median_noise

SHARE_OF_GAIN = 0.3
SHARE_OF_BEST = 0.13
NOISES = 3
CLEAR_NOISES = 6  # A point less far down counts half: on a long plateau, noise alone gives three such in a row.
ELO_MARGIN = 60.0
ZERO_MARGIN = 0.1  # A curve that was flat at zero has no scale of its own.
YOUNG_POINTS = 12
USUAL_REWARD = 1.0  # The size that ML-Agents advises for a reward.
NEAR = 1 / 3  # A point that is at most this share of the margin below a level is near that level.
POINTS_ON_END = 3  # It takes this many points in a row to open an incident, and to close it.

# How far apart the points lie: the fewer a run has, the more each one must count.
Density = Literal["dense", "sparse", "checkpoints"]
WEIGHTS: dict[Density, tuple[float, float]] = {  # Of a point below the margin, and of one twice as far down.
    "dense": (1, 1),
    "sparse": (1, 1.5),
    "checkpoints": (1.5, 3),
}

SETTLED_POINTS = 16  # The curve must stop sinking for this long before a further fall is a new one.
FURTHER_MARGINS = 2  # The owner knows of the incident already, so only a plain collapse is told again.

Rule = Sensitivity

LEVEL_POINTS = 9
NOISE_POINTS = 16
DEEPER_SWING = 1.5  # A fall of an ELO is a swing unless it is this much deeper than any that it came back from.
SWING_POINTS = 50  # A swing that lasts this long is a regression after all.
RESUME_POINTS = 6  # A fall that is told within this many points of a resume may be due to it.
NEW_BASELINE_POINTS = 30  # A fall at a resume that holds this long is taken for a changed environment.

State = Literal["steady", "falling", "regressed", "recovering"]
Change = Literal["regression", "recovered"]


class Margins(Struct):
    """The margins for one kind of curve, under its owner's settings."""

    rule: Sensitivity
    elo: bool
    density: Density

    @property
    def fixed(self) -> bool:
        """Give the fixed margin. The noise plays no part."""
        return self.elo or self.rule.threshold is not None

    def below(self, best: float, gain: float, noise: float = 0.0, at_least: float = 0.0) -> float:
        """The margin below `best`, a level that the curve reached by rising `gain`."""
        rule = self.rule
        if rule.threshold is not None:
            return rule.threshold * (abs(best) if rule.relative else 1) or ZERO_MARGIN
        if self.elo:
            return ELO_MARGIN / rule.sensitivity
        margin = max(SHARE_OF_GAIN * gain, SHARE_OF_BEST * abs(best), NOISES * noise, at_least)
        return (margin or ZERO_MARGIN) / rule.sensitivity

    def weight(self, drop: float, margin: float, noise: float) -> float:
        """How much a point beyond the margin counts toward POINTS_ON_END."""
        if self.density == "dense" and not self.fixed and drop * self.rule.sensitivity < CLEAR_NOISES * noise:
            return 0.5
        weight, deep_weight = WEIGHTS[self.density]
        return deep_weight if drop > 2 * margin or self.rule.threshold is not None else weight


class AfterFall(Struct, omit_defaults=True):
    """The curve since the latest fall that was told. At first, `low` and `high` are the level that it fell from."""

    low: float  # The level to which it last sank.
    high: float  # Its best level since then.
    settled: int = 0  # Points since it last sank.
    streak: float = 0.0  # Toward a further fall.
    since: int | None = None  # The step at which it left `high`.

    def falls_again(self, step: int, value: float, level: float, noise: float, first: float, margins: Margins) -> bool:
        """Take a point, and say whether it completes a further fall. `first` is the margin that opened the incident."""
        drop, least = self.high - value, NEAR * first  # Near zero, even a large share of what is left is no news.
        self.since = None if drop <= NEAR * least else self.since or step
        self.settled += 1
        if self.settled > SETTLED_POINTS and drop > least:
            margin = margins.below(self.high, self.high - self.low, noise)
            margin *= FURTHER_MARGINS if margins.rule.threshold is None else 1
            if drop > margin:
                self.streak += margins.weight(drop, margin, noise)
                return self.streak >= POINTS_ON_END
        self.streak = 0
        # A slow slide gets here before its points are `least` below `high`, and so stays one regression.
        if level < self.low - least / 2:
            self.low, self.high, self.settled = level, level, 0
        self.high = max(self.high, level)
        return False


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

    def judge(
        self, step: int, value: float, rule: Sensitivity, elo: bool, density: Density, *, untrained: bool = False
    ) -> Change | None:
        """Take a point, which may open or close an incident. An `untrained` policy wanders, so its dip must last."""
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
            no_gain = abs(self.gain) < min(NOISES * noise, abs(best) / 2)
            wanders = untrained and no_gain and density == "dense" and not margins.fixed
            weight = 0.5 if wanders else margins.weight(drop, margin, noise)
            self.streak += POINTS_ON_END / SWING_POINTS if swing else weight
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
