"""A kept model belongs to a run, and not to its name or its folder."""

import shutil

import pytest
from support.command import Home
from support.training import rising


def collapsed(watcher):
    trainer = watcher.trainer().launch().train([*rising(18), *[100] * 5, *[10] * 50], 10, after=watcher.look).exit()
    watcher.look()
    return trainer


def move(trainer, folder):
    trainer.folder, trainer.status = folder, folder / "run_logs/training_status.json"


@pytest.fixture
def best(watcher, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    return lambda run: home.json("best", watcher.results / run, "--state-dir", watcher.state)[0]["best_model"]["step"]


@pytest.mark.parametrize("set_aside", [shutil.move, shutil.copytree])
def test_a_run_that_was_set_aside_has_its_model_when_its_id_is_used_again(watcher, best, set_aside):
    collapsed(watcher)
    watcher.close()
    set_aside(watcher.results / "run", watcher.results / "old")
    watcher.trainer(pid=77).launch(force=True).train(rising(10, 50), 10).exit()
    watcher.start().look()
    assert (best("old"), best("run")) == (20000, 10000)


def test_a_backup_does_not_get_what_its_original_learns_later(watcher, best):
    trainer = watcher.trainer().launch().train(rising(20), 10, after=watcher.look).exit()
    watcher.look()
    shutil.copytree(trainer.folder, watcher.results / "backup")
    trainer.launch().train([200] * 20, 10, after=watcher.look).exit()
    watcher.look()
    assert (best("backup"), best("run")) == (20000, 40000)


def test_a_backup_that_is_resumed_keeps_its_model_whatever_its_original_does(watcher, best):
    trainer = collapsed(watcher)
    original, step = trainer.folder, trainer.step
    move(trainer, shutil.copytree(original, watcher.results / "backup"))
    watcher.look(5)
    trainer.launch().train([10] * 10, 10, after=watcher.look).exit()
    watcher.look()
    assert watcher.of("ended_early")[-1].behaviors[0].best_model.step == 20000
    move(trainer, original)
    trainer.step = step
    trainer.launch().train([200] * 17, 10, after=watcher.look).exit()
    watcher.look()
    assert (best("backup"), best("run")) == (20000, 90000)
