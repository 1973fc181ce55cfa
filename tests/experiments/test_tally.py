"""The score of a game in which many agents begin together."""

import random
from statistics import fmean

import pytest

from mlagents_monitor.experiments.tally import LENGTH, Tally, score_of
from mlagents_monitor.tracking.facts import Episodes, Scalar


def first_score(lengths, agents, seed):
    """Plays for a reward of 1 a step, until there is a score from 40 episodes."""
    dice, tally, ended = random.Random(seed), Tally("reward", 1000), []
    under_way = [(0, dice.choice(lengths)) for _ in range(agents)]
    for tick in range(1, 10_000):
        for agent, (began, length) in enumerate(under_way):
            if tick == began + length:
                ended.append(length)
                under_way[agent] = tick, dice.choice(lengths)
        if tick % 10 == 0:
            where = 0.0, "Walker", "file", tick * agents
            tally.add(Scalar(*where, "vital", "Policy/Entropy", 1.0))
            if ended:
                tally.add(Scalar(*where, "other", LENGTH, fmean(ended) - 1))
                tally.add(Episodes(*where, "reward", len(ended), 0, 0, sum(ended), sum(x * x for x in ended)))
            ended = []
            if (score := score_of(tally.counted())) and score.episodes >= 40:
                return score
    return pytest.fail("no score")


@pytest.mark.parametrize("lengths", [[20, 500], [60, 200, 200, 200], range(10, 300)])
@pytest.mark.parametrize("agents", [4, 200])
def test_short_episodes_that_end_first_do_not_lower_the_score(lengths, agents):
    scores = [first_score(lengths, agents, seed) for seed in range(10)]
    chance = 2 * fmean(score.error for score in scores) / len(scores) ** 0.5
    assert abs(fmean(score.mean for score in scores) - fmean(lengths)) < 0.02 * fmean(lengths) + chance
