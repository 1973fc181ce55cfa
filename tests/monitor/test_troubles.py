import os
import shutil

from support.training import rising


def test_3874_a_folder_that_is_lost_while_a_run_trains_is_one_trouble_and_no_stall(watcher):
    trainer = watcher.trainer().launch().train(rising(5), after=watcher.look)
    for _ in range(2):
        away = watcher.results.rename(watcher.folder / "away")
        watcher.look()
        watcher.look(after=3600)
        away.rename(watcher.results)
        watcher.look()
        trainer.train([90], after=watcher.look)
    assert watcher.story() == "started trouble" and watcher.of("trouble")[0].cause == "folder_lost"
    assert watcher.text("trouble").startswith("mlagents-monitor: trouble with watching\nThe folder ")


def test_a_deleted_run_and_a_lost_folder_of_finished_runs_are_no_trouble(watcher):
    watcher.trainer("done").launch().exit()
    trainer = watcher.trainer().launch().train(rising(5), after=watcher.look)
    for folder in (trainer.folder, watcher.results):
        shutil.rmtree(folder)
        watcher.look()
        watcher.look(after=3600)
    assert not watcher.of("trouble")


def test_a_run_whose_reading_raises_is_told_once_and_watched_again_when_it_can_be(watcher, monkeypatch):
    trainer = watcher.trainer().launch().train(rising(5), after=watcher.look)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fstat", lambda _: 1 / 0)
        trainer.train([90] * 3, after=watcher.look)
    assert [(event.run, event.cause) for event in watcher.of("trouble")] == [("run", "run_unreadable")]
    watcher.look()
    watcher.look(after=400)
    assert watcher.story() == "started trouble stalled"
