import random

import pytest
from support.training import LESSON, rising

from mlagents_monitor.store import decode, encode
from mlagents_monitor.tracking.measure import verdict
from mlagents_monitor.tracking.measure.curve import MOST_POINTS, Curve


def levels(values):
    return Curve([*range(len(values))], [*values]).levels()


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 6, 7, 30, 100])
def test_a_steady_climb_is_its_own_level_to_both_ends(count):
    assert levels(range(count)) == [*range(count)]


@pytest.mark.parametrize("at", [0, 1, 8, 17, 18])
def test_two_lucky_points_move_nothing_wherever_they_lie(at):
    assert set(levels([*[5] * at, 90, 90, *[5] * (18 - at)])) == {5}


@pytest.mark.parametrize("count", [20, 100])
@pytest.mark.parametrize("new", [0, 50])
def test_three_points_are_a_new_level(count, new):
    assert levels([*[5] * count, *[new] * 3])[-1] == new


@pytest.mark.parametrize("seed", range(5))
def test_levels_do_not_depend_on_when_they_are_asked_for_and_the_best_outlasts_merging(seed):
    chance, eager, lazy, best = random.Random(seed), Curve(), Curve(), []
    for step in range(1, 900):
        value = chance.gauss(1000 if step < 100 else 60 if 200 < step < 208 else 0, 5)
        for curve in (eager, lazy):
            curve.add(step, value)
            if step == 100:
                curve.begin_anew(step)
        best.append(max(eager.levels()[eager.first :], default=None))
    assert decode(encode(lazy), Curve).levels() == eager.levels() and len(lazy.steps) <= MOST_POINTS
    assert best[220] == best[-1] == pytest.approx(60, abs=12)


def test_with_few_summaries_planned_each_is_a_level(feeder):
    behavior = feeder(max_steps=10_000).train([10, 50, 90, 20, 10]).behavior
    assert (behavior.level, behavior.best) == (10, 90)


def test_a_lesson_has_levels_of_its_own(feeder):
    behavior = feeder().train([100] * 10 + [20] * 2, {LESSON: [0] * 10 + [1] * 2}).behavior
    assert (behavior.level, behavior.best) == (20, 20)


def test_nearly_all_of_the_gain_comes_before_the_peak(feeder):
    behavior = feeder().train([*rising(30), *[50] * 400, *[101] * 9, *[50] * 200]).behavior
    assert behavior.best == 101 and verdict.nearly_there(behavior) <= 20_000


def test_few_and_scattered_episodes_make_the_best_level_less_sure(feeder):
    few, many = (feeder().train([[0, 100] * pairs] * 8).behavior for pairs in (1, 200))
    assert verdict.best_error(few) > 10 * verdict.best_error(many) > 0


@pytest.mark.parametrize(("rewards", "short"), [([[1, 2] * 50] * 4, True), ([[1]] * 9, True), ([[1, 2]] * 5, False)])
def test_few_summaries_or_few_episodes_are_too_short_to_rank(feeder, rewards, short):
    assert verdict.is_too_short(feeder().train(rewards).behavior) == short
