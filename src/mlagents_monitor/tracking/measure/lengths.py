"""Follows the length of episodes, which shows the learning of an agent whose reward cannot rise."""

from msgspec import Struct

from ..state import Behavior
from .curve import middle

LENGTH = "Environment/Episode Length"
KEPT = 3
FASTER = 2  # It takes at most half as long as at first.
NEAR_THE_TOP = 0.85  # Of its highest reward.


class EpisodeLengths(Struct, omit_defaults=True):
    """The mean length of episodes in a behavior's first and last summaries. These fields are stored."""

    first: list[float] = []
    last: list[float] = []

    def add(self, length: float) -> None:
        if len(self.first) < KEPT:
            self.first.append(length)
        self.last.append(length)
        del self.last[:-KEPT]


def got_fast(behavior: Behavior) -> bool:
    """Say whether it earns about its highest reward, in far fewer steps than at first."""
    lengths = behavior.state(EpisodeLengths)
    if not lengths.first or behavior.tag or behavior.metric == "elo":
        return False
    if FASTER * max(lengths.last) > middle(lengths.first):
        return False
    highest = max([behavior.episodes.highest, *behavior.curve.values])
    return (behavior.level or 0) > NEAR_THE_TOP * highest >= 0
