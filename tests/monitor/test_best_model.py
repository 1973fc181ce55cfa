import math
import os
import shutil
import threading
import time

import pytest
from support.training import rising, status_text

from mlagents_monitor.results.files import open_shared


def test_one_lucky_summary_does_not_make_the_best(watcher):
    rewards = [80] * 12 + [70] * 7 + [400] + [70] * 5
    watcher.trainer().launch().train(rewards, 10, after=watcher.look)
    assert watcher.kept() == ["Walker-10000.onnx", "Walker-10000.pt"]


def test_a_model_saved_just_after_a_collapse_is_not_the_best(watcher):
    watcher.trainer().launch().train([*rising(19), 3], 10, after=watcher.look).exit()
    watcher.look()
    assert watcher.kept() == ["Walker-10000.onnx", "Walker-10000.pt"]


def test_a_better_model_replaces_the_copy(watcher):
    watcher.trainer().launch().train(range(1, 24), 5, after=watcher.look)
    assert watcher.kept() == ["Walker-20000.onnx", "Walker-20000.pt"]


def test_force_leaves_the_earlier_best_alone(watcher):
    trainer = watcher.trainer().launch().train([90] * 8, 5, after=watcher.look)
    trainer.launch(force=True).train([10] * 8, 5, after=watcher.look)
    assert len({path.read_bytes() for path in watcher.state.rglob("Walker-5000.onnx")}) == 2


def test_a_model_deleted_before_its_copy_leaves_the_one_before(watcher):
    trainer = watcher.trainer().launch().train(range(1, 10), 5, after=watcher.look)
    trainer.summary(10)
    model = trainer.checkpoint()
    trainer.train([11, 12, 13]).exit()
    watcher.clock.advance(1)
    watcher.monitor.step(watcher.clock.now)
    for path in model.parent.glob("Walker-1*"):
        path.unlink()
    watcher.look()
    assert watcher.kept() == ["Walker-5000.onnx", "Walker-5000.pt"]
    assert "Model to use: Walker-5000.onnx" in watcher.text("ended_early")


def test_at_the_cap_there_is_one_warning_and_watching_goes_on(unstarted):
    unstarted.start("[best_model]\nmax_size = 300")
    for name in "abc":
        unstarted.trainer(name, max_steps=15_000).launch().train(range(15), 5, after=unstarted.look).exit()
        unstarted.look()
    assert unstarted.kept() == ["Walker-15000.onnx", "Walker-15000.pt"]
    assert ["at their cap" in problem for _, problem in unstarted.warnings] == [True]
    assert len(unstarted.of("completed")) == 3


def test_a_folder_that_cannot_be_written_gives_one_warning(unstarted):
    (unstarted.folder / "in-the-way").write_text("")
    unstarted.start("[best_model]\nfolder = 'in-the-way'")
    unstarted.trainer().launch().train(range(20), 5, after=unstarted.look)
    assert len(unstarted.warnings) == 1 and len(unstarted.steps()) == 4


def test_keeping_can_be_turned_off(unstarted):
    unstarted.start("[best_model]\nkeep = false").trainer().launch().train(rising(10), 5).exit()
    unstarted.look()
    assert unstarted.kept() == [] and "A copy is kept" not in unstarted.text("ended_early")


def test_a_name_in_a_status_file_leads_nowhere(watcher):
    (watcher.folder / "Secret-500.onnx").write_text("x")
    watcher.save(status_text([1], behavior="../..").replace("a/../..-500", "Secret-500"))
    assert watcher.steps() == [500] and watcher.kept() == []


def test_the_trainer_can_delete_a_file_that_is_open_here(tmp_path):
    model = tmp_path / "Walker-1.onnx"
    model.write_bytes(b"weights")
    with open_shared(str(model)) as file:
        model.unlink()
        assert file.read() == b"weights"


def test_a_delete_during_the_copy_succeeds_and_the_copy_is_whole(watcher):
    trainer = watcher.trainer().launch().train(rising(5), after=watcher.look)
    model = trainer.checkpoint(size=40 << 20)
    trainer.summary(90)
    watcher.monitor.step(watcher.clock.now)
    copying = threading.Thread(target=watcher.keeper.step)
    copying.start()
    while copying.is_alive() and not any(watcher.state.rglob("*.part")):
        time.sleep(0.001)
    model.unlink()
    model.with_suffix(".pt").unlink()
    copying.join()
    assert [path.stat().st_size for path in watcher.state.rglob("Walker-*")] == [40 << 20] * 2


def test_a_slow_disk_does_not_keep_the_run_from_being_deleted(watcher, monkeypatch):
    trainer = watcher.trainer().launch().train(rising(5), 5).exit()
    deleted = []

    def delete_meanwhile(_):  # On Windows a folder cannot go while a file in it is open.
        shutil.rmtree(trainer.folder, ignore_errors=True)
        deleted.append(not trainer.folder.exists())

    monkeypatch.setattr(os, "fsync", delete_meanwhile)
    watcher.look()
    assert deleted == [True, True] and watcher.kept() == ["Walker-5000.onnx", "Walker-5000.pt"]


def test_a_copy_is_mended_when_a_sync_tool_brings_the_rest(watcher):
    trainer = watcher.trainer().launch().train(range(1, 11), after=watcher.look)
    trainer.checkpoint()
    trainer.train(range(11, 21), after=watcher.look)
    model = trainer.folder / "Walker/Walker-20000.onnx"
    trainer.write(model, b"half")
    trainer.train([21, 22, 23], after=watcher.look)
    assert watcher.kept() == ["Walker-10000.onnx", "Walker-10000.pt"]
    trainer.write(model, b"whole" * 20)
    watcher.look()
    assert "Walker-10000.pt" in watcher.kept()
    trainer.write(model.with_suffix(".pt"), b"whole" * 20)
    watcher.look()
    assert [path.read_bytes() for path in watcher.state.rglob("Walker-*")] == [b"whole" * 20] * 2


def test_weights_beside_a_model_are_kept_with_it_and_the_final_model_is_not_the_one_to_use(watcher):
    trainer = watcher.trainer(max_steps=20_000).launch()
    trainer.weights_apart = True
    trainer.train(range(1, 21), 5, after=watcher.look).exit()
    watcher.look()
    assert watcher.kept() == ["Walker-20000.onnx", "Walker-20000.onnx.data", "Walker-20000.pt"]
    assert "Walker.onnx" not in watcher.text("completed") and "to use: Walker-20000.onnx" in watcher.text("completed")


def test_a_model_is_no_checkpoint_until_its_weights_are_there(watcher):
    trainer = watcher.trainer().launch().train(rising(5))
    model = trainer.folder / "Walker/Walker-5000.onnx"
    trainer.write(model, b"location: Walker-5000.onnx.data")
    watcher.look()
    assert watcher.steps() == []
    trainer.write(model.with_suffix(".onnx.data"), b"weights")
    watcher.look()
    assert watcher.kept() == ["Walker-5000.onnx", "Walker-5000.onnx.data"]


@pytest.mark.parametrize("suffix", [".onnx", ".pt", ".onnx.data"])
@pytest.mark.parametrize("size", [0, 60])
def test_912_a_model_that_a_full_disk_cut_is_no_checkpoint_and_replaces_nothing(watcher, suffix, size):
    trainer = watcher.trainer().launch()
    trainer.weights_apart = True
    trainer.train(range(1, 15), 5, after=watcher.look).exit()
    trainer.write(trainer.folder / f"Walker/Walker-14000{suffix}", b"x" * size)
    watcher.look()
    assert watcher.steps() == [5000, 10_000] and {name[:12] for name in watcher.kept()} == {"Walker-10000"}
    assert "Model to use: Walker-10000.onnx" in watcher.text("ended_early")


def test_a_smaller_network_in_a_later_launch_is_not_taken_for_a_cut_model(watcher):
    trainer = watcher.trainer().launch().train(rising(5), 5, after=watcher.look)
    trainer.launch(force=True).train(rising(3), after=watcher.look).checkpoint(size=20)
    watcher.look()
    assert watcher.steps() == [5000, 3000]


def test_after_one_nan_a_better_model_is_kept_and_the_run_may_be_resumed(watcher):
    watcher.trainer().launch().train([*range(1, 8), math.nan, *range(9, 24)], 5, after=watcher.look).exit()
    watcher.look()
    assert watcher.kept() == ["Walker-23000.onnx", "Walker-23000.pt"] and "To resume" in watcher.text("ended_early")


def test_at_the_cap_the_owner_is_told_once_and_freeing_room_saves_that_model(unstarted):
    unstarted.start("[best_model]\nmax_size = 300")
    for name in "ab":
        unstarted.trainer(name).launch().train(range(15), 5, after=unstarted.look).exit()
        unstarted.look()
    assert len(unstarted.of("trouble")) == 1 and "at their cap" in unstarted.text("trouble")
    shutil.rmtree(unstarted.state / "best/a")
    unstarted.look(after=10)
    assert [path.name for path in unstarted.state.glob("best/b/*/*/*.onnx")] == ["Walker-15000.onnx"]


def test_copies_that_wait_at_the_cap_fill_the_room_that_is_made_and_no_more(unstarted):
    watcher = unstarted.start("[best_model]\nmax_size = '250kB'")
    (junk := watcher.state / "best/junk").parent.mkdir()
    junk.write_bytes(b"x" * 250_000)
    for name in "abcd":
        trainer = watcher.trainer(name).launch().train(rising(15))
        trainer.checkpoint(size=50_000)
        watcher.look()
        trainer.train([100] * 5)
    watcher.look(after=10)
    assert not list(watcher.state.rglob("*.onnx"))
    junk.unlink()
    watcher.look(after=10)
    assert len(list(watcher.state.rglob("*.onnx"))) == 2
