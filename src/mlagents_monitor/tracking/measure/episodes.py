"""What the episodes behind a behavior's summaries add up to. Nine runs in ten say."""

import math

from msgspec import Struct

from ..facts import Episodes

MEMORY = 5  # About this many summaries count toward `variance`.


class EpisodeSums(Struct, omit_defaults=True):
    """Of the reward that is the metric. These fields are stored."""

    count: int = 0
    lowest: float = 0.0  # The reward of the worst episode of all.
    highest: float = 0.0
    variance: float = 0.0  # Of a recent summary's mean, by chance alone.
    variance_at_best: float = 0.0

    def take(self, fact: Episodes, *, at_best: bool) -> None:
        variance = fact.scatter**2 / max(1, fact.count - 1)
        if not self.count:
            self.lowest, self.highest, self.variance = fact.lowest, fact.highest, variance
        self.count += fact.count
        if fact.lowest < self.lowest:
            self.lowest = fact.lowest
        if fact.highest > self.highest:
            self.highest = fact.highest
        self.variance += (variance - self.variance) / MEMORY
        if at_best:
            self.variance_at_best = self.variance

    @property
    def error_at_best(self) -> float:
        return math.sqrt(self.variance_at_best)
