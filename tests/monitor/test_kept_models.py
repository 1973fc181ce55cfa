"""A kept model describes itself, so no monitor needs a record to know its worth."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support.command import Home, wait_for
from support.training import RealClock, Trainer, rising

GOOD = ["Walker-20000.onnx", "Walker-20000.pt"]


def collapsed(watcher):
    trainer = watcher.trainer().launch().train([*rising(18), *[100] * 5, *[10] * 50], 10, after=watcher.look).exit()
    watcher.look()
    assert watcher.kept() == GOOD
    return trainer


def forget(watcher):
    watcher.close()
    for file in watcher.state.glob("state.sqlite3*"):
        file.unlink()
    watcher.start()


def test_a_copy_says_what_it_is(watcher):
    collapsed(watcher)
    [file] = watcher.state.rglob("about-*.json")
    said = json.loads(file.read_text())
    wanted = {"run": "run", "behavior": "Walker", "step": 20000, "metric": "reward", "score": 100, "host": "gpu-box"}
    assert {key: said[key] for key in wanted} == wanted


@pytest.mark.parametrize("description", ["whole", "missing", "damaged"])
def test_a_monitor_with_no_record_keeps_the_good_copy_through_a_resume(watcher, description):
    trainer = collapsed(watcher)
    [file] = watcher.state.rglob("about-*.json")
    {"whole": lambda: None, "missing": file.unlink, "damaged": lambda: file.write_text("{")}[description]()
    forget(watcher)
    trainer.launch().train([10] * 20, 10, after=watcher.look).exit()
    watcher.look()
    assert watcher.kept() == GOOD
    assert watcher.of("ended_early")[-1].behaviors[0].best_model.file == GOOD[0]


def test_a_copy_that_another_monitor_made_gives_way_to_a_better_model(watcher):
    trainer = collapsed(watcher)
    forget(watcher)
    trainer.launch().train([200] * 22, 10, after=watcher.look)
    assert watcher.kept() == ["Walker-90000.onnx", "Walker-90000.pt"]


def test_best_finds_a_copy_from_a_machine_that_mounts_the_run_elsewhere(watcher, tmp_path_factory):
    collapsed(watcher)
    home = Home(tmp_path_factory.mktemp("other"))
    shutil.copytree(watcher.results / "run", home.results / "project/run")
    shutil.copytree(watcher.state / "best", home.folder / "shared")
    home.config.write_text("paths = 'results'\nbest_model.folder = 'shared'")
    [row] = home.json("best", "project/run", "--config", home.config)
    assert (row["best_model"]["step"], row["best_model"]["score"], row["lost_model"]) == (20000, 100, None)


def test_a_run_that_was_moved_still_has_its_good_copy(watcher):
    trainer = collapsed(watcher)
    watcher.close()
    watcher.results = watcher.results.rename(watcher.folder / "elsewhere")
    watcher.paths, trainer.folder = [watcher.results], watcher.results / "run"
    trainer.status = trainer.folder / "run_logs/training_status.json"
    forget(watcher.start())
    trainer.launch().train([10] * 20, 10, after=watcher.look).exit()
    watcher.look()
    assert watcher.kept() == GOOD
    assert watcher.of("ended_early")[-1].behaviors[0].best_model.file == GOOD[0]


def test_a_monitor_with_no_record_leaves_the_copy_of_an_abandoned_model_alone(watcher):
    trainer = watcher.trainer()
    trainer.keep = 10
    trainer.launch().train([*[50] * 25, *[100] * 20, *[10] * 15], 10, after=watcher.look).exit()
    watcher.look()
    [good] = watcher.state.rglob("*.onnx")
    content = good.read_bytes()
    for file in trainer.folder.glob("Walker/Walker-[3-9]0000.*"):
        file.unlink()
    trainer.step, trainer.listed = 20_000, trainer.listed[:2]
    for count in (5, 45):
        forget(watcher)
        trainer.launch().train([50] * count, 10, after=watcher.look).exit()
        watcher.look()
    assert good.read_bytes() == content and json.loads(next(good.parent.glob("about-*")).read_text())["score"] == 100


def test_best_finds_a_copy_in_the_folder_of_a_config_that_it_was_not_given(home):
    home.config.write_text("best_model.folder = 'good'")
    (watch := home.start("watch", "--json", "--config", home.config)).until("watching")
    trainer = Trainer(home.results / "run", RealClock()).launch()
    trainer.train([*rising(18), *[100] * 7], 10)
    wait_for(lambda: list(home.folder.glob("good/**/about-Walker-20000.json")))
    watch.kill()
    trainer.train([10] * 50, 10).exit()
    [row] = home.json("best", "results/run")
    assert row["best_model"]["step"] == 20000 and (home.folder / "good").resolve() in Path(row["path"]).parents


def test_the_best_model_of_an_old_run_is_kept_as_soon_as_it_is_resumed(unstarted):
    trainer = unstarted.trainer()
    trainer.settings = b"\tinit_path:\t/models/Walker-20000.pt\n"  # So that its `resumed` waits for a summary.
    trainer.launch().train([*rising(18), *[100] * 5, *[10] * 15], 10).exit()
    watcher = unstarted.start()
    assert watcher.kept() == []
    trainer.launch()
    watcher.look()
    assert (watcher.story(), watcher.kept()) == ("", GOOD)


def test_old_copies_leave_room_for_a_new_one(watcher):
    (watcher.state / "best").mkdir()
    with (watcher.state / "best/old.json").open("wb") as filler:
        filler.truncate(2**31 if sys.platform == "linux" else 1)  # Elsewhere the file would really take that room.
    collapsed(watcher)


def test_each_run_whose_model_is_not_kept_is_told_of(unstarted):
    watcher = unstarted.start("best_model.max_size = 10")
    for name in "ab":
        watcher.trainer(name).launch().train(rising(20), 10, after=watcher.look)
    assert [(event.run, event.cause) for event in watcher.of("trouble")] == [(run, "model_not_kept") for run in "ab"]


def test_an_alert_that_waited_offers_no_model_that_has_gone_since(unstarted):
    watcher = unstarted.start("best_model.keep = false")
    trainer = watcher.trainer().launch().train([*rising(18), *[100] * 5, *[10] * 10], 10, after=watcher.look)
    assert "Model to use: Walker-20000.onnx" in watcher.text("regression")
    trainer.train([10] * 30, 10)
    text = watcher.text("regression")
    assert "has been deleted since" in text and "Model to use" not in text and "--from-best" not in text
