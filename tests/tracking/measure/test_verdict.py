import random

import pytest
from support.training import rising


def noisy(levels, noise, seed=1):
    chance = random.Random(seed)
    return [chance.gauss(level, noise) for level in levels]


def ending(run):
    return run.exit().of("ended_early")[-1].behaviors[0]


@pytest.mark.parametrize("max_steps", [10**6, 10_000])
@pytest.mark.parametrize("rewards", [[22], [22, 20, 25, 23, 27], [22, 27, 20, 25, 23, 22, 26, 21]])
def test_a_short_run_that_has_not_gained_yet_is_too_early_to_tell(feeder, rewards, max_steps):
    run = feeder(max_steps=max_steps).train(rewards)
    assert (ending(run).verdict, "too early to tell" in run.text("ended_early")) == (None, True)


@pytest.mark.parametrize(("luck", "verdict"), [(1, "level"), (12, None)])
def test_a_few_smooth_points_are_no_gain_if_their_episodes_explain_it(feeder, luck, verdict):
    summaries = [[mean - luck, mean + luck] * 30 for mean in (30.9, 32.7, 34.3, 34.5, 33.6, 33.0)]
    assert ending(feeder().train(summaries)).verdict == verdict


def test_a_long_flat_run_never_learned_and_its_model_is_no_better_than_untrained(feeder):
    run = feeder().train(noisy([22] * 60, 2))
    assert ending(run).verdict == "never_learned" and ", no better than untrained)" in run.text("ended_early")


def test_a_run_that_has_lost_a_third_of_its_gain_is_not_still_improving(feeder):
    run = feeder().train([*noisy(range(32, 90, 2), 3), 114, 129, 125, 116, 88, 82, 96, 85])
    assert ending(run).verdict == "level" and "improving" not in run.text("ended_early")


def test_a_slow_gain_under_much_noise_is_a_gain(feeder):
    assert ending(feeder().train(noisy(range(150), 70))).verdict in ("improving", "level")


@pytest.mark.parametrize(("episodes", "verdict"), [([1] * 49 + [-1], "level"), ([1, -1, 1], "never_learned")])
def test_a_flat_curve_near_its_highest_reward_was_good_from_its_start(feeder, episodes, verdict):
    assert ending(feeder().train([episodes] * 30)).verdict == verdict


def test_a_flat_curve_whose_first_event_file_is_missing_has_not_never_learned(feeder):
    run = feeder(summary_freq=1000)
    run.trainer.step = 500_000
    assert ending(run.train(noisy([100] * 30, 1))).verdict == "level"


def test_episodes_that_stopped_are_the_verdict(feeder):
    run = feeder().train([*rising(9), *[None] * 40])
    assert ending(run).verdict == "no_episodes" and "No episode had ended since step 9k." in run.text("ended_early")


def test_while_it_trains_no_alert_calls_it_level_before_a_plateau_does(feeder):
    run = feeder().train(rising(40)).save()
    assert run.of("checkpoint")[-1].behavior.verdict is None and ending(run).verdict == "level"


def test_a_resume_keeps_the_verdict_of_the_ending(feeder):
    run = feeder().train(rising(40))
    assert ending(run).verdict == "level"
    assert run.launch().train([100]).of("resumed")[-1].behaviors[0].verdict == "level"
    assert run.save().of("checkpoint")[-1].behavior.verdict is None


@pytest.mark.parametrize(
    ("rewards", "verdict"),
    [
        ([1, 20, 50, 80], None),
        ([2, 9, 40, 80, 95, 99, 100, 99, 101, 100], "level"),
        ([10, 95, 100, 99, 101, 100, 100, 99, 101, 100], "level"),
        ([2, 9, 15, 26, 33, 45, 52, 66, 71, 83], "improving"),
        ([5, 3, 6, 4, 5, 3, 6, 5, 4, 5], "never_learned"),
    ],
)
def test_a_whole_run_of_at_most_ten_summaries(feeder, rewards, verdict):
    run = feeder(max_steps=1000 * len(rewards)).train(rewards).exit()
    assert run.of("completed")[-1].behaviors[0].verdict == verdict


def test_a_breakthrough_in_the_last_two_summaries_is_no_fall(feeder):
    run = feeder().train([*range(20), *[20] * 10, 35, 90])
    assert ending(run).level == run.behavior.best == 20
    assert "final reward 20 (last summary 90), best 20." in run.text("ended_early")


def test_a_curve_that_has_long_stood_at_its_ceiling_is_level(feeder):
    standing = ending(feeder().train([*range(30, 200, 17), 200, 150, 120, *range(130, 200, 10), *[200] * 9]))
    assert (standing.verdict, standing.since_step) == ("level", 20_000)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (0.001, 0), (1000, -50_000)])
@pytest.mark.parametrize(
    ("rewards", "verdict"),
    [
        ([-205, -115, -76, -62, -53, -50, -49, -46, -45, -45], "level"),
        (noisy(range(0, 600, 6), 100), "improving"),
        (noisy([100 - at / 10 for at in range(100)], 6), "never_learned"),
        (noisy([20] * 30 + [900] + [20] * 30, 2), "never_learned"),
        ([*range(0, 100, 2), *[100] * 20, *[67] * 15], "level"),
        ([*range(0, 100, 2), *[100] * 20, *[20] * 15], "collapsed"),
        (noisy([*range(0, 100, 10), *[100] * 18, *[35] * 5, *[100] * 7], 1), "level"),
        (noisy([*range(0, 100, 10), *[100] * 18, *[35] * 5, *range(100, 170, 10)], 1), "improving"),
    ],
    ids=["flat end", "noisy climb", "sag", "spike", "most of the gain kept", "most of it lost", "recovery", "new high"],
)
def test_the_verdict_follows_the_shape_at_any_scale(feeder, rewards, verdict, scale, offset):
    assert ending(feeder().train([scale * reward + offset for reward in rewards])).verdict == verdict


def test_a_dip_before_any_learning_is_no_regression(feeder):
    run = feeder().train([*noisy([30] * 35, 1), 20, 14, 6, 10, 28, *range(58, 900, 40)])
    assert not run.of("regression")
