"""A resume whose weights do not load saves untrained ones. They get no good score, and replace nothing."""

from pathlib import Path

import pytest
from support.command import Home
from support.training import rising

NARROW, WIDE = b"\thidden_units:\t128\n", b"\thidden_units:\t256\n"


def trained(watcher):
    trainer = watcher.trainer()
    trainer.settings = NARROW
    trainer.launch().train([*rising(18), *[100] * 2], 10, after=watcher.look).exit()
    watcher.look()
    return trainer, (trainer.folder / "Walker/Walker-20000.onnx").read_bytes()


def best(watcher, folder):
    [row] = Home(folder).json("best", watcher.results / "run", "--state-dir", watcher.state)
    return row["best_model"]["step"], Path(row["path"]).read_bytes()


@pytest.mark.parametrize("rewards", [[], [12], [12, 14], [12, 14, 13, 15]])
def test_a_model_is_judged_only_by_its_own_launch(watcher, tmp_path_factory, rewards):
    trainer, good = trained(watcher)
    trainer.launch().train(rewards, after=watcher.look)  # Nothing in the settings shows it: the game has changed.
    trainer.step += 30
    trainer.exit()
    watcher.look()
    ending = watcher.of("ended_early")[-1].behaviors[0]
    assert ending.best_model.step == 20000 and (ending.checkpoints[-1].score or 0) <= 15
    assert watcher.kept() == ["Walker-20000.onnx", "Walker-20000.pt"]
    assert best(watcher, tmp_path_factory.mktemp("home")) == (20000, good)


def test_a_resume_that_loaded_and_gained_has_the_model_to_use(watcher):
    trainer, _ = trained(watcher)
    trainer.launch().train([120, 121], after=watcher.look).exit()
    watcher.look()
    assert watcher.of("ended_early")[-1].behaviors[0].best_model.step == 22000
    assert "did not load" not in watcher.text("ended_early")


@pytest.mark.parametrize("settings", [NARROW, WIDE])
def test_a_save_over_the_good_step_replaces_nothing(watcher, tmp_path_factory, settings):
    trainer, good = trained(watcher)
    trainer.settings = settings
    trainer.launch().checkpoint(size=400)
    watcher.look()
    trainer.train([12] * 3, after=watcher.look).exit()
    watcher.look()
    assert best(watcher, tmp_path_factory.mktemp("home")) == (20000, good)


def test_with_no_copy_the_file_that_was_saved_over_is_not_named(unstarted, tmp_path_factory):
    trainer = unstarted.trainer()
    trainer.settings, trainer.keep = NARROW, 5
    trainer.launch().train([*rising(18), *[100] * 2], 10).exit()
    trainer.settings = WIDE
    trainer.launch().exit()
    assert best(unstarted, tmp_path_factory.mktemp("home"))[0] == 10000


def test_the_alerts_say_that_a_changed_network_did_not_load(watcher):
    trainer, _ = trained(watcher)
    trainer.settings = WIDE
    trainer.launch().train([12] * 12, 10, after=watcher.look).exit()
    watcher.look()
    for kind in ("resumed", "regression", "ended_early"):
        assert "The weights of Walker did not load, since hidden_units was changed" in watcher.text(kind)
    assert "--from-best" in watcher.text("ended_early")


def test_a_resume_that_could_not_load_at_all_leaves_the_run_where_it_was(watcher, tmp_path_factory):
    trainer, good = trained(watcher)
    trainer.launch().step = 0
    trainer.exit()
    watcher.look()
    text = watcher.text("ended_early")
    assert "did not load. The resume began" in text and "at step 20k" in text and "--from-best" in text
    assert 0 not in watcher.steps() and best(watcher, tmp_path_factory.mktemp("home")) == (20000, good)
