import math
import random

import pytest
from msgspec import structs
from support.training import rising

from mlagents_monitor.tracking.facts import Gone
from mlagents_monitor.tracking.measure.ranking import Checkpoint, choose


def trained(feeder, rewards, every=10):
    run = feeder(summary_freq=1000)
    run.trainer.keep = 100
    run.trainer.train(rewards, every)
    return run.look()


def model(run):
    return run.exit().of("ended_early")[-1].behaviors[0].best_model


def test_on_a_noisy_plateau_the_final_model_is_mostly_the_one_to_use(feeder):
    plateaus = ([*rising(20), *(chance.gauss(100, 3) for _ in range(60))] for chance in map(random.Random, range(10)))
    assert sum(model(trained(feeder, rewards)).step == 80_000 for rewards in plateaus) >= 7


def test_an_earlier_model_that_is_really_better_wins_without_a_regression(feeder):
    run = trained(feeder, [*rising(20), *[100] * 15, *[92] * 25])
    assert model(run).step == 30_000 and not run.of("regression")
    assert run.text("ended_early").count(".onnx") == 1


def test_a_slow_decline_does_not_hand_the_place_down(feeder):
    assert model(trained(feeder, [*rising(20), *(100 - n / 20 for n in range(200))])).score > 98.5


def test_a_model_saved_just_before_a_fall_does_not_win_a_tie(feeder):
    assert model(trained(feeder, [*rising(15), *[100] * 16, *[60] * 9])).step == 20_000


@pytest.mark.parametrize("seed", range(20))
def test_the_chosen_one_stands_for_all_that_came_before(seed):
    chance = random.Random(seed)
    every = [Checkpoint(0, n, "", score=chance.gauss(0, 1), slack=chance.uniform(-0.1, 1.5)) for n in range(12)]
    assert choose([choose(every[:7]), *every[7:]]) == choose(every)


def test_a_model_a_little_below_a_best_that_gained_little_is_not_far_below(feeder):
    run = trained(feeder, [*[33] * 5, *[48] * 21, *[42] * 20], every=40)
    assert model(run).score == 42 and "far below" not in run.text("ended_early")


@pytest.mark.parametrize(("low", "words"), [(55, "far below the run's best of 100"), (26, "no better than untrained")])
def test_a_poor_model_is_said_to_be_poor(feeder, low, words):
    run = trained(feeder, [*rising(20), *[100] * 6, *[low] * 20], every=40)
    assert model(run).score == low and f"(estimated reward {low}, {words})" in run.text("ended_early")
    assert "--from-best" not in run.text("ended_early") and "--resume" not in run.text("ended_early")


def test_no_model_is_named_if_all_hold_a_nan(feeder):
    assert model(trained(feeder, [*rising(5), *[math.nan] * 10])) is None


def test_the_weights_that_a_crash_with_a_nan_action_saved_are_not_the_ones_to_use(feeder):
    run = trained(feeder, range(25))
    run.trainer.step += 300
    run.save()
    death = structs.replace(Gone(run.clock.now, run.trainer.events.name), error="Continuous NaN action detected.")
    run.events += run.follower.tracker.feed(death, run.clock.now)
    assert "Model to use: Walker-20000.onnx" in run.text("died") and "--from-best" in run.text("died")


@pytest.mark.parametrize(("spread", "step"), [(2, 20_000), (150, 30_000)])
def test_a_dip_of_two_summaries_counts_against_a_model_only_if_its_episodes_prove_it(feeder, spread, step):
    means = [*rising(10), *[100] * 19, 70, 70, *[100] * 3]
    run = trained(feeder, [[mean - spread, mean + spread] * 4 for mean in means])
    assert run.behavior.model_to_use.step == step
