"""The margin: how far a curve must fall to count as a regression, and for how many points."""

from typing import Literal

from msgspec import Struct

from ..criteria import Sensitivity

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


class Margins(Struct):
    """The margins for one kind of curve, under its owner's settings."""

    rule: Sensitivity
    elo: bool
    density: Density

    @property
    def fixed(self) -> bool:
        """The noise plays no part."""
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
