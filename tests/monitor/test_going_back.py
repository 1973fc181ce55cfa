"""A launch that takes up from an earlier model is no fresh start."""

import math
import socket
import sys
import time

import pytest
from support.command import Home, idle_process
from support.training import LESSON, rising

from mlagents_monitor.monitor.launch_claims import LaunchNote, record_launch

GOOD = [*rising(15), *[100] * 10]  # Walker-20000 is its model to use.


def trained(watcher, rewards, keep=3):
    trainer = watcher.trainer(max_steps=10**6)
    trainer.keep, trainer.settings = keep, b"\tsummary_freq:\t1000\n"
    trainer.launch()
    for at in range(0, len(rewards), 5):
        trainer.train(rewards[at : at + 5], 10)
        watcher.look()
    trainer.exit()
    watcher.look(after=3)
    return trainer


def go_back(watcher, trainer, step, rewards):
    """As the trainer does, it saves over that step at once."""
    trainer.step = step
    trainer.launch().checkpoint()
    watcher.look()
    for at in range(0, len(rewards), 5):
        trainer.train(rewards[at : at + 5], 10)
        watcher.look()
    return trainer


def ending(watcher, trainer):
    trainer.exit()
    watcher.look(after=3)
    return watcher.of("ended_early")[-1].behaviors[0]


@pytest.mark.parametrize("bad", [10, math.nan])
def test_it_goes_on_from_the_good_part_and_keeps_its_model(watcher, bad):
    trainer = trained(watcher, [*GOOD, *[bad] * 35])
    command = "mlagents-monitor run --from-best -- mlagents-learn walk.yaml --run-id=run\n"
    assert command in watcher.text("ended_early") and "--resume" not in watcher.text("ended_early")
    assert str(watcher.state) not in watcher.text("ended_early")
    [weights] = watcher.state.rglob("Walker-20000.pt")
    before, told = weights.read_bytes(), watcher.story()

    go_back(watcher, trainer, 20_000, [100] * 5)
    assert weights.read_bytes() == before
    trainer.train([100] * 15, 10)
    standing = ending(watcher, trainer)
    assert (standing.verdict, standing.level, standing.best_model.step) == ("level", 100, 40_000)
    assert min(standing.picture.curve.values[15:]) == 100 and watcher.story() == f"{told} resumed ended_early"
    assert watcher.steps()[-2:] == [30_000, 40_000] and watcher.kept() == ["Walker-40000.onnx", "Walker-40000.pt"]


def test_a_second_collapse_is_told_with_the_command_of_the_run(watcher):
    go_back(watcher, trained(watcher, [*GOOD, *[10] * 15]), 20_000, [*[100] * 5, *[10] * 5])
    assert len(watcher.of("regression")) == 2 and "Model to use: Walker-20000.onnx" in watcher.text("regression")
    assert "--from-best -- mlagents-learn walk.yaml --run-id=run" in watcher.text("regression")


def test_with_init_path_the_resume_says_that_it_went_back(watcher):
    trainer = trained(watcher, [*GOOD, *[10] * 15])
    trainer.settings += b"\tinit_path:\t/models/Walker-20000.pt\n"
    go_back(watcher, trainer, 20_000, [100])
    assert "from step 21k of 1M. Walker went back to an earlier model, from step 40k." in watcher.text("resumed")


def test_a_better_model_on_the_abandoned_part_stays_kept_and_is_not_mistaken_for_its_namesake(
    watcher, tmp_path_factory
):
    trainer = trained(watcher, [*range(0, 100, 4), *[100] * 10, *[10] * 15])
    [better] = watcher.state.rglob("Walker-30000.onnx")
    before = better.read_bytes()
    standing = ending(watcher, go_back(watcher, trainer, 10_000, [*[40] * 15, *[60] * 5]))
    assert (standing.best, standing.best_model.step, standing.best_model.score) == (60, 30_000, 60)
    assert better.read_bytes() == before and "went back from, a model had reward 100" in watcher.text("ended_early")
    done = Home(tmp_path_factory.mktemp("home")).run("best", trainer.folder, "--state-dir", watcher.state)
    assert done.out.strip() == str(trainer.folder / "Walker" / better.name) and f"It is {better}" in done.err


def test_going_back_across_a_lesson_starts_the_best_anew(watcher):
    trainer = watcher.trainer(max_steps=10**6).launch()
    for reward, lesson in [*[(100, 0)] * 20, *[(50, 1)] * 20]:
        trainer.summary(reward, tags={LESSON: lesson})
    trainer.exit().step = 15_000
    trainer.launch()
    for _ in range(15):
        trainer.summary(40, tags={LESSON: 1})
    assert ending(watcher, trainer).best == 40 and not watcher.of("regression")


def test_steps_that_begin_anew_beside_the_old_event_file_are_a_fresh_start(watcher):
    trainer = trained(watcher, GOOD)
    trainer.step = 0
    assert ending(watcher, trainer.launch().train([5] * 20, 10)).best == 5


def collapse_of_a_live_trainer(unstarted, **attended):
    words = ["mlagents-learn", "my walk.yaml", "--run-id", "run", "--force", "--env-args", "secret"]
    own = idle_process([sys.executable, "-c", "import time; print(flush=True); time.sleep(60)", *words])
    try:
        unstarted.clock.now = time.time() + 5
        watcher = unstarted.start()
        trainer = watcher.trainer(host=socket.gethostname(), pid=own.pid)
        if attended:
            record_launch(str(trainer.folder), "1", LaunchNote(0.0, socket.gethostname(), own.pid, **attended))
        trainer.launch().train([*GOOD, *[10] * 5], 10, gap=1)
        watcher.look()
    finally:
        own.kill(), own.wait()
    return watcher.text("regression").replace('"', "'")


def test_under_recover_the_alert_says_that_it_goes_back_by_itself(unstarted):
    resume = "mlagents-monitor run --recover 3 -- mlagents-learn c.yaml --resume"
    text = collapse_of_a_live_trainer(unstarted, goes_back=True, resume=resume)
    assert "--recover goes back to that model, if it stays down.\n" in text and "stop it" not in text


def test_the_first_alert_of_a_live_trainer_has_its_own_command_without_the_games_arguments(unstarted):
    command = "--from-best -- mlagents-learn 'my walk.yaml' --run-id run --env-args ...\n"
    assert command in collapse_of_a_live_trainer(unstarted)


@pytest.mark.parametrize(("back_to", "summaries"), [(0, 3), (20_000, 0)])
def test_a_short_way_back_is_no_fresh_start_and_no_longer_collapsed(watcher, back_to, summaries):
    trainer = watcher.trainer()
    trainer.settings, trainer.keep = b"\tsummary_freq:\t1000\n", 50
    trainer.launch().train([*rising(25), *[10] * 20], 10, after=watcher.look).exit()
    watcher.look()
    trainer.settings += b"\tinit_path:\t/kept/Walker.pt\n"
    trainer.launch().step = back_to
    trainer.train([100] * summaries, after=watcher.look).step += 30
    trainer.exit()
    watcher.look()
    first, last = watcher.of("ended_early")
    assert last.lineage == first.lineage and last.behaviors[0].verdict != "collapsed"
