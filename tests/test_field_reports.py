"""Trouble that people have reported. A number is an issue of Unity-Technologies/ml-agents."""

import math
import time

import pytest
from support.training import ELO, ENTROPY, LESSON, rising

from mlagents_monitor.results.discovery import run_folder


@pytest.fixture
def local(unstarted, process):
    """A trainer with a live process, which takes a clock near the real one."""
    unstarted.clock.now = time.time()
    return unstarted.start().trainer(**process.identity)


def test_5009_a_crash_after_the_final_model_is_an_early_end(watcher):
    watcher.trainer(max_steps=50_000).launch().train(rising(12)).exit()
    watcher.look()
    assert "Stopped or crashed at step 12k of 50k." in watcher.text("ended_early")


def test_851_a_kill_before_the_save_names_the_last_checkpoint_and_the_steps_lost(unstarted, local, process):
    local.launch().train(rising(13), 5, after=unstarted.look)
    process.kill()
    process.wait()
    unstarted.look()
    assert unstarted.story() == "started died"
    assert "last whole checkpoint is of step 10k; 3k steps lost." in unstarted.text("died")


def test_4731_a_kill_before_the_first_summary_leaves_nothing_to_resume_from(unstarted, local, process):
    local.launch()
    unstarted.trainer("remote").launch()
    unstarted.look()
    process.kill()
    process.wait()
    unstarted.look(after=1300)
    assert (unstarted.story("run"), unstarted.story("remote")) == ("started died", "started stalled")
    assert "nothing to resume from" in unstarted.text("died")


def test_3279_6152_a_hang_is_one_stall(watcher):
    trainer = watcher.trainer().launch().train(rising(8), after=watcher.look)
    for _ in range(20):
        watcher.look(after=600)
    assert watcher.story() == "started stalled"
    trainer.train([90], after=watcher.look)
    assert watcher.story() == "started stalled unstalled"


def test_5786_regular_pauses_for_policy_updates_are_quiet(watcher):
    trainer = watcher.trainer().launch()
    for pause in (240, 420, 500, 380, 700):
        trainer.train([50] * 6, gap=3, after=watcher.look)
        watcher.look(after=pause)
    assert watcher.story() == "started"


def test_4640_1047_the_good_model_outlives_its_rotation(watcher):
    trainer = watcher.trainer().launch().train([*rising(15), *[100] * 7, *[2] * 30], 5, after=watcher.look)
    assert not (trainer.folder / "Walker/Walker-20000.onnx").exists()
    [kept] = watcher.state.rglob("*.onnx")
    assert kept.read_bytes().startswith(b"Walker-20000.onnx")
    assert "Model to use: Walker-20000.onnx (estimated reward 100).\nA copy is kept." in watcher.text("regression")


@pytest.mark.parametrize(("floor", "change"), [(1, "(-98%)"), (-20, "(-70)")])
def test_2059_2007_a_fall_to_the_floor_is_one_regression_with_no_recovery(watcher, floor, change):
    watcher.trainer(max_steps=10**6).launch().train([50] * 20 + [floor] * 300)
    watcher.look()
    assert watcher.story() == "started regression"
    assert change in watcher.text("regression")


def test_101_a_slow_slide_is_a_regression(watcher):
    watcher.trainer(max_steps=10**6).launch().train(rising(30, 70) + [70 - n * 0.2 for n in range(350)])
    watcher.look()
    assert watcher.story() == "started regression"
    assert watcher.of("regression")[0].behavior.value > 50


def test_960_a_harder_lesson_starts_a_new_baseline_and_best(watcher):
    trainer = watcher.trainer().launch()
    for lesson, reward in enumerate((90, 40, 15)):
        for _ in range(15):
            trainer.summary(reward, tags={LESSON: lesson})
        trainer.checkpoint()
        watcher.look()
    trainer.exit()
    watcher.look()
    assert watcher.story() == "started lesson lesson ended_early"
    ending = watcher.of("ended_early")[0].behaviors[0]
    assert (ending.best, ending.best_model.step) == (15, 45_000)


@pytest.mark.parametrize(
    ("tag", "before", "after", "said"),
    [
        (ELO, 1650, 1200, "The ELO of Walker went back from 1,650 to 1,200."),
        (LESSON, 3, 0, "The lesson of wall went back from 3 to 0."),
    ],
)
def test_3410_3325_a_resume_says_what_went_back(watcher, tag, before, after, said):
    trainer = watcher.trainer()
    for value, reward in ((before, 90), (after, 10)):
        trainer.launch()
        watcher.look()
        for _ in range(20):
            trainer.summary(reward, tags={tag: value})
        trainer.exit()
        watcher.look()
    assert watcher.story() == "started ended_early resumed ended_early"
    assert said in watcher.text("resumed")


def test_3752_5623_a_falling_elo_is_told_though_the_reward_is_flat(watcher):
    trainer = watcher.trainer().launch()
    for count in range(60):
        trainer.summary(0, tags={ELO: 1200 - 4 * count})
    watcher.look()
    assert watcher.story() == "started regression"
    assert watcher.of("regression")[0].behavior.metric == "elo"


@pytest.mark.parametrize("tag", [ENTROPY, "Losses/Q1 Loss", "Environment/Cumulative Reward"])
def test_4618_nan_is_told_once_with_the_checkpoint_before_it(watcher, tag):
    trainer = watcher.trainer().launch().train(rising(7), 5)
    for _ in range(5):
        trainer.summary(200, tags={tag: math.nan})
        trainer.checkpoint()
        watcher.look()
    assert watcher.story() == "started non_finite"
    assert "Model to use: Walker-5000.onnx" in watcher.text("non_finite")
    assert watcher.kept() == ["Walker-5000.onnx", "Walker-5000.pt"]


def test_an_infinite_coefficient_of_a_healthy_sac_run_is_quiet(watcher):
    watcher.trainer().launch().summary(1, tags={"Policy/Discrete Entropy Coeff": math.inf})
    watcher.look()
    assert watcher.story() == "started"


def test_5304_6052_episodes_that_stop_are_told_and_rare_ones_are_not(watcher):
    watcher.trainer("stopped").launch().train(rising(10) + [None] * 60)
    watcher.trainer("rare").launch().train(([None] * 7 + [5]) * 5 + [None] * 20 + [5])
    watcher.look()
    assert (watcher.story("stopped"), watcher.story("rare")) == ("started no_episodes", "started")


def test_6250_6286_a_failed_export_names_the_weights(watcher):
    trainer = watcher.trainer(max_steps=5000).launch().train(rising(5))
    trainer.checkpoint(export=False)
    trainer.exit(save=False)
    watcher.look()
    assert watcher.story() == "started ended_early"
    assert "export failed at step 5k of 5k. Its weights are in Walker-5000.pt" in watcher.text("ended_early")


def test_4701_a_start_shows_max_steps_and_an_empty_resume_is_no_second_completion(watcher):
    trainer = watcher.trainer(max_steps=500_000, every=50_000).launch().train(rising(10)).exit()
    watcher.look()
    trainer.launch().exit()
    watcher.look(after=3600)
    assert watcher.story() == "started completed"
    assert "Walker for 500k steps" in watcher.text("started")


def test_752_a_growing_player_log_is_no_progress_and_wakes_nothing(watcher):
    trainer = watcher.trainer().launch().train(rising(5), after=watcher.look)
    log = trainer.folder / "run_logs/Player-0.log"
    for count in range(7):
        trainer.write(log, b"NullReferenceException\n" * count)
        watcher.look(after=50)
    assert watcher.story() == "started stalled"
    assert run_folder(str(log), is_folder=False) is None
