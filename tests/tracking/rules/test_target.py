from support.training import LESSON, rising

from mlagents_monitor.tracking.rules.target import is_reached_for_good


def test_1030_it_is_told_once_when_the_level_reaches_it(feeder):
    run = feeder("[[metric]]\ntarget = 90").train(rising(30) + [85] * 20 + [100] * 20)
    [event] = run.of("target")
    assert event.details.get("target") == 90 and event.details.get("level") >= 90 and event.behavior.step == 10_000


def test_a_spike_does_not_reach_it(feeder):
    assert feeder("[[metric]]\ntarget = 90").train([50] * 6 + [500, 500] + [50] * 9).story() == "started"


def test_with_the_goal_min_it_is_reached_from_above(feeder):
    run = feeder("[[metric]]\ntag = 'Stats/Crashes'\ngoal = 'min'\ntarget = 0.1").stats("Stats/Crashes", [5] * 9)
    assert run.story() == "started"
    assert run.stats("Stats/Crashes", [0.10000000149] * 9).of("target")[0].details.get("level") > 0


def test_it_is_told_in_each_lesson_and_is_for_good_only_in_one_that_lasts(feeder):
    run = feeder("[[metric]]\ntarget = 90").train([100] * 25, {LESSON: 0})
    assert len(run.of("target")) == 1 and not is_reached_for_good(run.behavior)
    run.train([40] * 20, {LESSON: 1}).train([95] * 20, {LESSON: 2})
    assert [event.details.get("lesson") for event in run.of("target")] == [0, 2] and not is_reached_for_good(
        run.behavior
    )
    assert is_reached_for_good(run.train([95] * 20, {LESSON: 2}).behavior)
