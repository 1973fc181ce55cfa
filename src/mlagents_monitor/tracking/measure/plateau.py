"""Finds a plateau: no real gain for the last quarter of the training, and for 40 minutes.

A real gain is a rise of the curve's moving mean by a share of all that it has risen, or by a fixed amount for an ELO.
"""

from typing import Literal

from msgspec import Struct, field

FIRST_POINTS = 3  # They say where the curve starts, and are no gain.
SMOOTHING_POINTS = 3
SMOOTHING_SHARE = 0.025  # Of the points so far: a long run gains slowly, so its level must be the steadier.
SPIKE_NOISES = 4
SHARE_OF_GAIN = 0.05
SHARE_OF_SIZE = 0.001  # A curve that is flat but for rounding has gained nothing.
ELO_GAIN = 15.0
LEARNED_NOISES = 2.5
CLEAR_GAINS = 2  # A plateau that has been told ends only after this many real gains, or noise would end it.
SIGMA_PER_DEVIATION = 1.77  # In normal noise, a point lies on average 1/1.77 sigma from the median of its three.

PATIENCE_SHARE = 0.25
PATIENCE_SECONDS = 40 * 60.0
PATIENCE_POINTS = 20
UNLEARNED_PATIENCE = 1.5  # A curve that has not started to rise is the likeliest to rise late.
FEWEST_POINTS = 5  # For a verdict, and in a plateau under the user's own patience.
LONGEST_GAP = 30 * 60.0  # A longer one is more likely a sleep or a hang than training.

Change = Literal["plateau", "improving", "all_zero"]


class PlateauPatience(Struct, frozen=True):
    """How long a plateau must last to be told, in place of the default. Set one of the two."""

    seconds: float | None = None
    steps: int | None = None


class Plateau(Struct, omit_defaults=True):
    """Whether one curve still gains. These fields are stored: add one at the end with a default."""

    count: int = 0
    last: tuple[float, float] = (0.0, 0.0)  # The two points before.
    total_seconds: float = 0.0  # Of training.
    level: float = 0.0  # A moving mean, in which the size of a lone spike is limited.
    lowest: float = 0.0  # Of the level.
    gain: float = 0.0  # The most that the level has risen.
    noise: float = 0.0
    learned: bool = False
    nonzero: bool = False

    level_at_gain: float = 0.0  # The level at the last real gain.
    since_step: int = 0
    seconds: float = 0.0  # Of training since then.
    points: int = 0

    alerts: int = field(default=0, name="told")  # How often this plateau has been told. From 2 on it was a reminder.
    seconds_at_alert: float = field(default=0.0, name="told_seconds")  # Its length when it was last told.
    level_at_alert: float = field(default=0.0, name="told_level")
    zeros_alerted: bool = field(default=False, name="zeros_told")
    unheard: bool = False  # It was told only in history, so its owner has yet to hear of it.
    trained: float = 0.0  # The behavior's training time at the last point.
    quiet_until: float = 0.0  # The length that an unheard plateau must reach, after a resume.
    regressed: bool = False  # A regression was open at the last point.

    @property
    def open(self) -> bool:
        return self.alerts > 0

    @property
    def all_zero(self) -> bool:
        return self.count > 0 and not self.nonzero

    def resume(self) -> None:
        """Note a new launch.

        Its owner has just chosen to train on. To tell of an old plateau now could make an action stop the run.
        """
        self.quiet_until = (1 + PATIENCE_SHARE) * self.seconds

    def take(
        self,
        step: int,
        seconds: float,
        value: float,
        *,
        elo: bool,
        patience: PlateauPatience | None,
        regressed: bool = False,
        sparse: bool = False,
    ) -> Change | None:
        """Take a finite point, `seconds` of training after the one before. Higher is better.

        `regressed` says that a regression is open, and `sparse` that the whole run has only a few summaries.
        """
        seconds = LONGEST_GAP if seconds > LONGEST_GAP else seconds if seconds > 0 else 0.0
        self.total_seconds += seconds
        self.seconds += seconds
        self.points += 1
        self._learn(value, elo, sparse)
        sinks = regressed and self.level < self.level_at_gain - SHARE_OF_GAIN * self.gain
        turned, self.regressed = regressed != self.regressed, regressed
        if turned or sinks or self.count <= FIRST_POINTS:
            # A regression is news of its own. Only a curve that has settled after its fall is on a plateau.
            self.restart(step)
            return None

        level, unheard = self.level, self.unheard
        if level > self.level_at_gain:
            real_gain = ELO_GAIN if elo else max(SHARE_OF_GAIN * (level - self.lowest), SHARE_OF_SIZE * abs(level))
            clear_gain = max(CLEAR_GAINS * real_gain, self.noise)
            if not self.alerts:
                if level - self.level_at_gain > real_gain:
                    self.restart(step)
            elif self.learned and level - max(self.level_at_gain, self.level_at_alert) > clear_gain:
                self.restart(step)
                return None if unheard else "improving"
        return self._tell() if self._is_due(step, patience) else None

    def _learn(self, value: float, elo: bool, sparse: bool) -> None:
        count = self.count = self.count + 1
        first, middle = self.last
        self.last = middle, value
        if value:
            self.nonzero = True
        if count < FIRST_POINTS:
            self.level = self.lowest = value
            return
        # What the median of three points leaves out is noise, and never a climb.
        median = sorted((first, middle, value))[1]
        deviation, spike = SIGMA_PER_DEVIATION * abs(middle - median), SPIKE_NOISES * self.noise
        if deviation > spike > 0:  # One wild point must not pass for the noise of a whole run.
            deviation = min(deviation, SPIKE_NOISES * spike + self.gain)
        self.noise += (deviation - self.noise) / (count - FIRST_POINTS + 1)
        if count == FIRST_POINTS:
            # The first points count as the start, since a quick learner has done most of its rising by now.
            self.level, self.lowest = median, min(median, (first + middle) / 2)
        if sparse:  # A mean over a tenth of the run is a level already.
            self.level = value
        elif count > FIRST_POINTS:
            if abs(value - median) > spike:
                value = median + spike if value > median else median - spike
            self.level += (value - self.level) / (SMOOTHING_POINTS + SMOOTHING_SHARE * count)
        level = self.level
        if level < self.lowest:
            self.lowest = level
        elif level - self.lowest > self.gain:
            self.gain = level - self.lowest
        self.learned = self.gain > (
            CLEAR_GAINS * ELO_GAIN if elo else LEARNED_NOISES * self.noise + SHARE_OF_SIZE * abs(level)
        )

    def restart(self, step: int) -> None:
        """Count the wait for a real gain from `step`."""
        self.level_at_gain, self.since_step, self.seconds, self.points, self.alerts = self.level, step, 0.0, 0, 0
        self.unheard, self.quiet_until = False, 0.0

    def _is_due(self, step: int, patience: PlateauPatience | None) -> bool:
        if self.alerts:
            return (self.unheard and self.seconds >= self.quiet_until) or self.seconds >= 2 * self.seconds_at_alert > 0
        if patience is None:
            if self.points < PATIENCE_POINTS:
                return False
            patience_seconds = max(PATIENCE_SECONDS, PATIENCE_SHARE * self.total_seconds)
            return self.seconds >= patience_seconds * (1 if self.learned else UNLEARNED_PATIENCE)
        long = self.seconds >= (patience.seconds or 0) and step - self.since_step >= (patience.steps or 0)
        return long and self.points >= FEWEST_POINTS

    def _tell(self) -> Change | None:
        if not self.nonzero:
            before, self.zeros_alerted = self.zeros_alerted, True
            return None if before else "all_zero"
        if not self.alerts:
            self.level_at_alert = self.level
        self.alerts, self.seconds_at_alert, self.unheard = self.alerts + 1, self.seconds, False
        return "plateau"
