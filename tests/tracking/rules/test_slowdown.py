import random

import msgspec
import pytest

from mlagents_monitor.tracking.rules.slowdown import Pace


def feed(gaps, pace=None, behavior="Walker"):
    pace = pace or Pace()
    return [at for at, gap in enumerate(gaps, 1) if pace.take(behavior, 1000, gap)]


def in_turns(pace, turns):
    """Self-play: each turn is a behavior and its gaps, and the other stands still meanwhile."""
    now, last, told = 0.0, {}, 0
    for behavior, gaps in turns:
        for gap in gaps:
            now += gap
            told += pace.take(behavior, 1000, now - last.get(behavior, now - gap))
            last[behavior] = now
    return told


def test_a_lasting_fall_to_under_half_is_told_once_after_a_quarter_of_an_hour():
    pace = Pace()
    assert feed([20] * 90 + [50] * 500, pace) == [108]
    assert (pace.pace, pace.usual_pace, pace.slow) == (20, 50, True)


def test_a_smaller_fall_is_quiet():
    assert feed([20] * 90 + [35] * 500) == []


def test_a_pace_that_hovers_at_half_is_one_incident():
    assert len(feed([20] * 90 + ([45] * 40 + [35] * 40) * 5)) == 1


def test_a_second_slowdown_is_told_after_the_pace_came_back():
    assert len(feed(([20] * 90 + [60] * 30) * 2)) == 2


def test_a_gradual_slowing_over_hours_is_told():
    [at] = feed([20 + at / 20 for at in range(1000)])
    assert 400 < at < 500


@pytest.mark.parametrize("cycle", [[2, 2, 2, 73], [3] * 5 + [700], [10] * 30 + [900], [400, 400, 400, 7000]])
def test_regular_policy_updates_are_quiet(cycle):
    chance = random.Random(0)
    assert feed([gap * chance.uniform(0.8, 1.2) for gap in cycle * 100]) == []


def test_one_long_hiccup_is_quiet():
    assert feed([20] * 90 + [20_000] + [20] * 90) == []


def test_an_interruption_starts_the_count_anew():
    pace = Pace()
    feed([20] * 90 + [50] * 15, pace)
    pace.interrupt()
    assert feed([50] * 30, pace) == [18]


@pytest.mark.parametrize("turn", [1, 5, 15, 16, 100])
def test_teams_that_take_turns_are_quiet_until_both_slow_down(turn):
    pace = Pace()
    assert in_turns(pace, [("Hider", [20] * turn), ("Seeker", [45] * turn)] * 40) == 0
    assert in_turns(pace, [("Hider", [60] * turn), ("Seeker", [135] * turn)] * 40) == 1


def test_a_fast_behavior_that_finishes_leaves_the_slow_one_at_its_own_pace():
    pace = Pace()
    for _ in range(10):
        assert feed([10] * 60, pace, "Fast") == feed([600], pace, "Slow") == []
    assert feed([600] * 50, pace, "Slow") == []


def test_one_slow_behavior_beside_a_brisk_one_is_no_slow_run():
    pace = Pace()
    for gap in [30] * 10 + [100] * 20:
        assert feed([30] * 10, pace, "Brisk") == feed([gap] * (300 // gap), pace, "Slow") == []


def test_its_state_is_small_and_can_be_stored():
    feed([20.0] * 5000, pace := Pace())
    stored = msgspec.json.encode(pace)
    assert len(stored) < 300 and msgspec.json.decode(stored, type=Pace) == pace
