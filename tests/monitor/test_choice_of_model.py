"""Which model is kept and named, when its score is hard to know or the model itself is lost."""

import math

import pytest
from support.training import ELO, LESSON, rising

from mlagents_monitor.tracking.events import severity

PEAK = [20, 40, 60, 80, 90, 95, *[100] * 6]  # Walker-10000 is its best model.


def launch(watcher, keep=3):
    trainer = watcher.trainer(max_steps=10**6)
    trainer.keep, trainer.settings = keep, b"\tsummary_freq:\t1000\n"
    return trainer.launch()


def train(watcher, trainer, rewards, tags=None):
    for reward in rewards:
        trainer.summary(reward, tags=tags)
        if trainer.step % 5000 == 0:
            trainer.checkpoint()
            watcher.look()
    watcher.look()


def kept(watcher):
    return [int(name[len("Walker-") : -len(".onnx")]) for name in watcher.kept() if name.endswith(".onnx")]


def named(watcher, trainer):
    trainer.exit()
    watcher.look(after=3)
    return watcher.of("ended_early")[-1].behaviors[0].best_model.step


@pytest.mark.parametrize("afterwards", [[], [0] * 10, [100, 100, 90, 90, 90, 90]])
def test_a_model_from_a_time_when_no_episode_ended_has_no_score(watcher, afterwards):
    trainer = launch(watcher)
    train(watcher, trainer, [*PEAK, *[None] * 31, *afterwards])
    assert named(watcher, trainer) in (10_000, 45_000) and not set(kept(watcher)) & set(range(15_000, 45_000))


def test_a_model_is_scored_though_an_episode_ends_only_now_and_then(watcher):
    trainer = launch(watcher)
    train(watcher, trainer, [r if n % 7 == 0 else None for n, r in enumerate(range(48))])
    assert kept(watcher)[-1] == 45_000


def test_the_model_that_was_named_at_an_ending_is_not_unseated_by_one_that_is_gone(watcher):
    trainer = launch(watcher)
    train(watcher, trainer, [*PEAK, *[92] * 29, 101, 102, 103])
    assert [named(watcher, trainer)] == kept(watcher) == [44_000]
    train(watcher, trainer.launch(), [91] * 20 + [10] * 20)
    assert [named(watcher, trainer)] == kept(watcher) == [44_000]


def test_checkpoints_that_come_faster_than_summaries_do_not_push_the_best_out(watcher):
    trainer = launch(watcher, keep=5)
    for reward in [*PEAK, *[92] * 10, 101, 102, *[91] * 6]:
        trainer.summary(reward)
        step = trainer.step
        for trainer.step in (step, step + 300, step + 600):
            trainer.checkpoint()
            watcher.look()
        trainer.step = step
    [best] = kept(watcher)
    assert 7000 <= best <= 12_000 and named(watcher, trainer) == best


def test_a_model_saved_within_the_first_summary_with_a_nan_is_not_the_best(watcher):
    trainer = launch(watcher)
    train(watcher, trainer, range(20))
    trainer.step += 990
    trainer.checkpoint()
    trainer.step -= 990
    watcher.look()
    train(watcher, trainer, [math.nan] * 20)
    assert [named(watcher, trainer)] == kept(watcher) == [20_000]


@pytest.mark.parametrize(("before", "after"), [({LESSON: 2}, {LESSON: 0}), ({ELO: 1800}, {ELO: 1200})])
def test_a_resume_that_went_back_to_the_start_leaves_the_kept_model(watcher, before, after):
    trainer = launch(watcher)
    train(watcher, trainer, [1] * 5, after)
    train(watcher, trainer, [100] * 18, before)
    [good] = kept(watcher)
    train(watcher, trainer.launch(), [20] * 30, after)
    assert good in kept(watcher) and len(kept(watcher)) == 2


def test_the_next_best_takes_the_place_of_a_model_that_could_not_be_kept(unstarted):
    watcher = unstarted.start("[best_model]\nmax_size = 1000")
    (junk := watcher.state / "best/junk").parent.mkdir()
    junk.write_bytes(b"x" * 1000)
    trainer = launch(watcher)
    train(watcher, trainer, [*PEAK, *[80] * 30])
    junk.unlink()
    train(watcher, trainer, [98] * 10 + [5] * 30)
    assert [named(watcher, trainer)] == kept(watcher) == [50_000]


@pytest.mark.parametrize(("keep", "best"), [(50, 15_000), (9, 25_000)])
def test_a_curve_that_comes_all_at_once_scores_every_model_that_is_left(watcher, keep, best):
    trainer, held_back = launch(watcher, keep), []
    train(watcher, trainer, rising(5, 5))
    append, trainer.append = trainer.append, held_back.append
    train(watcher, trainer, [*PEAK, *[90] * 10, *[10] * 33])
    append(b"".join(held_back))
    assert [named(watcher, trainer)] == kept(watcher) == [best]


def test_a_run_that_fell_at_a_resume_and_stayed_down_has_collapsed_and_its_earlier_model_is_named(watcher):
    trainer = launch(watcher)
    train(watcher, trainer, [*PEAK, *[90] * 20])
    train(watcher, trainer.exit().launch(), [100, 100, *[1] * 50])
    named(watcher, trainer)
    text = watcher.text("ended_early")
    assert "It had collapsed, and had been down since step 35k" in text
    assert "Model to use: Walker-10000.onnx (estimated reward 100)" in text and text.count(".onnx") == 1


def test_a_run_that_learns_again_after_a_fall_at_a_resume_has_not_collapsed(watcher):
    trainer = launch(watcher)
    train(watcher, trainer, [*PEAK, *[90] * 20])
    train(watcher, trainer.exit().launch(), [*[1] * 50, *range(2, 120, 3)])
    named(watcher, trainer)
    assert "still improving" in watcher.text("ended_early") and "Before it fell" not in watcher.text("ended_early")


def test_a_run_that_ends_in_nan_is_not_said_to_be_improving(watcher):
    trainer = launch(watcher)
    train(watcher, trainer, [*range(20), math.nan, math.nan])
    named(watcher, trainer)
    assert "Its training gave NaN" in watcher.text("ended_early") and "improving" not in watcher.text("ended_early")


def test_a_final_model_that_is_cut_short_makes_the_ending_a_failure(watcher):
    trainer = watcher.trainer(max_steps=22_000).launch().train(rising(22), 5, after=watcher.look).exit()
    for model in (trainer.folder / "Walker.onnx", trainer.folder / "Walker/Walker-22000.onnx"):
        trainer.write(model, model.read_bytes()[:20])
    watcher.look(after=3)
    assert severity(watcher.of("completed")[0]) == "failure"
    assert "final model is cut short" in watcher.text("completed") and "to use: Walker-20000" in watcher.text(
        "completed"
    )
