"""Turns the summaries of a model's play into a score with its standard error, without the misleading start."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..results.event_file import MEASURES
from ..tracking.facts import Episodes, Fact, Metric, Scalar

LENGTH = "Environment/Episode Length"
ROUNDS = 2  # A score needs this many rounds after the start, so that short and long episodes have their true shares.
PLENTY = 3000  # After this many episodes the start is over, even if some agents never end theirs.
FEWEST_VALUES = 5  # For the error of a stat, which follows from how its summaries scatter.


class Batch(NamedTuple):
    """The episodes of one summary."""

    episodes: int
    mean: float
    squares: float | None  # The sum of the squares of their values. A stat has only its mean.


class Score(NamedTuple):
    mean: float
    error: float
    episodes: int


@dataclass
class _Summary:
    step: int
    ended: int = 0
    length: float | None = None
    stat: float | None = None
    rewards: Batch | None = None


class Tally:
    """The summaries of one launch.

    All agents begin together, so short episodes end first. A round is the most steps that were ever tied up in
    episodes under way. Counting begins once the episodes that have ended add up to a round.
    """

    def __init__(self, metric: Metric, shortest_round: int) -> None:
        self._metric, self._shortest_round = metric, shortest_round
        self._summaries: list[_Summary] = []
        self.tags = frozenset({LENGTH, metric})
        self.ended = 0  # All episodes so far.
        self.values = 0  # The summaries that have the metric.
        self.is_finite = True

    def add(self, fact: Fact) -> None:
        if not isinstance(fact, Scalar | Episodes):
            return
        if not self._summaries or self._summaries[-1].step != fact.step:
            self._summaries.append(_Summary(fact.step))
        summary = self._summaries[-1]
        if isinstance(fact, Episodes):
            if fact.measure == "reward":
                summary.ended, self.ended = fact.count, self.ended + fact.count
            if fact.measure == self._metric:
                summary.rewards = Batch(fact.count, fact.total / fact.count, fact.squares)
            return
        if fact.tag == LENGTH:
            summary.length = fact.value
        if self._metric == MEASURES.get(fact.tag if "reward" in fact.measure else "", fact.tag):
            summary.stat, self.values = fact.value, self.values + 1
            self.is_finite &= math.isfinite(fact.value)

    def counted(self) -> list[Batch]:
        """The episodes after the start, or none while they are too few to be a fair sample."""
        whole = self._summaries[:-1]  # The last may be half written.
        done, length, marks, one_round = 0.0, 0.0, [], float(self._shortest_round)
        for summary in whole:
            length = length if summary.length is None else summary.length
            done += summary.ended * (length + 1)  # The trainer leaves an episode's last step out of its length.
            marks.append(done)
            one_round = max(one_round, summary.step - done)
        if self.ended > PLENTY:
            one_round = min(one_round, done / (ROUNDS + 2))
        start = next((at for at, mark in enumerate(marks) if mark >= one_round), None)
        if start is None or done - marks[start] < ROUNDS * one_round:
            return []
        if self._metric in ("reward", "group_reward"):
            return [summary.rewards for summary in whole[start + 1 :] if summary.rewards]
        batches, ended = [], 0
        for summary in whole[start + 1 :]:
            ended += summary.ended
            if summary.stat is not None and ended:
                batches.append(Batch(ended, summary.stat, None))
                ended = 0
        return batches


def score_of(batches: Sequence[Batch]) -> Score | None:
    """The mean over all episodes, or None if there are too few to tell its error."""
    count, squares = sum(batch.episodes for batch in batches), [batch.squares for batch in batches]
    if count < 2 or (None in squares and len(batches) < FEWEST_VALUES):
        return None
    mean = sum(batch.episodes * batch.mean for batch in batches) / count
    if None in squares:
        apart = sum((batch.episodes * (batch.mean - mean)) ** 2 for batch in batches)
        return Score(mean, math.sqrt(apart * len(batches) / (len(batches) - 1)) / count, count)
    return Score(mean, math.sqrt(max(0.0, sum(filter(None, squares)) / count - mean**2) / (count - 1)), count)
