"""Old files are not news, however they come."""

import os
import random
import shutil
from pathlib import Path

import pytest
from support import tapes
from support.command import linux_only
from support.training import Clock, Trainer, rising, status_text

WEEK = 7 * 86400


def bring(watcher, source, target, keep_time=False):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    os.utime(target, (source.stat().st_mtime if keep_time else watcher.clock.now,) * 2)


def told(watcher, run=None):
    return [event.event for event in watcher.events if event.event != "found" and run in (None, event.run)]


@pytest.mark.parametrize("name", tapes.NAMES)
def test_an_old_recording_that_is_copied_touched_or_synced_again_in_any_order_sends_nothing(unstarted, name):
    chance, source = random.Random(name), unstarted.folder / "elsewhere"
    unstarted.clock.now = max(tapes.play(tapes.operations(name), source)) + WEEK
    watcher, files = (
        unstarted.start(),
        sorted((path for path in source.rglob("*") if path.is_file()), key=Path.as_posix),
    )
    for copy in range(6):
        for _ in range(2):
            for file in chance.sample(files, len(files)):
                bring(watcher, file, watcher.results / str(copy) / file.relative_to(source), chance.random() < 0.3)
                if chance.random() < 0.6:
                    watcher.look()
            watcher.look(after=3600)
            watcher = watcher.start() if chance.random() < 0.3 else watcher
        shutil.rmtree(watcher.results / str(copy))
    assert told(watcher) == [] and watcher.kept() == []


@pytest.mark.parametrize("age", [3600, WEEK])
@pytest.mark.parametrize("name", ["killed", "completed"])
def test_models_that_come_long_after_their_run_as_from_git_lfs_are_no_news(unstarted, name, age):
    trainer = unstarted.trainer(max_steps=20_000).launch().train(rising(20), 5)
    if name == "completed":
        trainer.exit()
    models = {model: model.read_bytes() for model in trainer.folder.rglob("*.onnx")}
    for model in models:
        model.unlink()
    unstarted.clock.advance(age)
    watcher = unstarted.start()
    watcher.look(after=60)
    for model, content in models.items():
        trainer.write(model, content)
        watcher.look()
    watcher.look(after=3600)
    assert told(watcher) == []


def test_of_a_run_that_began_before_the_watch_only_what_came_since_is_told(unstarted):
    far = unstarted.trainer("../far").launch().train([*rising(20), 0, 0, 0, *[100] * 5], 5)
    watcher = unstarted.start()
    far.train([100] * 2).exit()
    shutil.copytree(far.folder, watcher.results / "run")
    watcher.look()
    assert watcher.story() == "ended_early" and watcher.steps() == [30_000]


@pytest.mark.parametrize("backup", ["a-backup", "z-backup"])
def test_a_backup_is_silent_while_it_is_synced_and_speaks_once_it_is_resumed(watcher, backup):
    trainer = watcher.trainer().launch()
    for _ in range(3):
        trainer.train(rising(5), 5)
        shutil.copytree(trainer.folder, watcher.results / backup, dirs_exist_ok=True)
        watcher.look() if trainer.step > 5000 or backup > "run" else trainer.train([80], after=watcher.look)
    shutil.copytree(trainer.exit().folder, watcher.results / backup, dirs_exist_ok=True)
    watcher.look()
    watcher.start().look(after=3600)
    assert (watcher.story("run"), told(watcher, backup)) == ("started ended_early", [])
    resumed = watcher.trainer(backup, pid=77)
    resumed.step = trainer.step
    resumed.launch().train([80], after=watcher.look)
    assert watcher.story(backup) == "resumed"


def test_a_run_and_its_backup_that_both_came_while_the_monitor_was_down_are_told_once(watcher):
    shutil.copytree(watcher.trainer().launch().train(rising(5)).exit().folder, watcher.results / "backup")
    assert watcher.start().story() == "started ended_early"


@pytest.mark.parametrize("behind", [7200, 20 * 365 * 86400])
def test_a_run_that_goes_on_advancing_is_news_whatever_its_clock_says(watcher, behind):
    trainer = Trainer(watcher.results / "run", Clock(watcher.clock.now - behind)).launch()
    for reward in rising(20) + [0] * 3:
        watcher.look(after=10)
        trainer.summary(reward)
    trainer.exit()
    watcher.look()
    assert watcher.story() == "regression ended_early" and len(watcher.steps("progress")) == 23


def test_an_old_event_file_that_grows_as_it_is_copied_is_not_advancing(unstarted):
    events = unstarted.trainer("../far").launch().train(rising(200) + [0] * 9).events
    watcher, content = unstarted.start(), events.read_bytes()
    for size in range(2000, len(content) + 2000, 2000):
        watcher.save(content[:size], f"run/Walker/{events.name}")
    assert told(watcher) == []


def test_an_old_status_file_is_news_once_it_has_stayed_alone(watcher):
    watcher.save(status_text([1, 2], final=True, began=1_600_000_000))
    assert told(watcher) == []
    watcher.look(after=4)
    assert told(watcher) == ["checkpoint", "checkpoint", "completed"]


def test_an_old_status_file_that_is_touched_is_no_news_and_one_that_is_edited_is(unstarted):
    (unstarted.results / "training_status.json").write_text(status_text([1, 2], began=1_600_000_000))
    watcher = unstarted.start()
    watcher.save(status_text([1, 2], began=1_600_000_000), "training_status.json")
    watcher.look(after=3600)
    assert told(watcher) == []
    watcher.save(status_text([1, 2, 3], began=1_600_000_000), "training_status.json")
    assert watcher.steps() == [1500]


@pytest.mark.parametrize("suffix", [".meta", ".bak", ".tmp.1", " (1)", "~", ".sync-conflict-20260101"])
def test_a_file_beside_an_event_file_is_not_taken_for_one(watcher, suffix):
    trainer = watcher.trainer().launch().train(rising(3), after=watcher.look)
    trainer.write(trainer.events.with_name(trainer.events.name + suffix), b"fileFormatVersion: 2\nguid: 5f0c\n")
    trainer.train([60], after=watcher.look)
    watcher.look(after=400)
    assert (watcher.story(), watcher.warnings) == ("started stalled", [])


@linux_only("making a symlink takes a privilege on Windows")
def test_a_link_does_not_rename_the_run_or_the_behavior_that_it_points_to(watcher):
    trainer = watcher.trainer("worm-3").launch().train(rising(2))
    (watcher.results / "latest").symlink_to("worm-3")
    (trainer.folder / "Alias").symlink_to("Walker")
    watcher.look()
    assert {(event.run, s.name) for event in watcher.events for s in event.standings} == {("worm-3", "Walker")}


def test_a_behavior_may_begin_with_a_dot_but_no_run_is_sought_in_a_dot_folder(watcher):
    watcher.trainer(behavior=".Walker").launch()
    hidden = watcher.trainer(".trash/old").launch()
    watcher.monitor.step(watcher.clock.now, [(str(watcher.results), str(hidden.folder.resolve()))])
    watcher.look()
    assert [(event.run, event.behaviors[0].name) for event in watcher.events] == [("run", ".Walker")]


def test_an_excluded_run_is_left_alone(unstarted):
    watcher = unstarted.start("exclude = ['scratch-*']")
    for name in ("scratch-1", "real"):
        watcher.trainer(name).launch().train(rising(5), 5, after=watcher.look)
    assert {event.run for event in watcher.events} == {"real"}


def test_what_a_run_did_while_it_was_excluded_is_history(watcher):
    known = watcher.trainer("known").launch().train(rising(3), after=watcher.look)
    watcher.start("exclude = ['*']")
    known.train(rising(20) + [0] * 5, 5).exit()
    going = watcher.trainer("going").launch().train(rising(20), 5)
    watcher.look(after=60)
    watcher.start("").look()
    going.train([0] * 4, after=watcher.look)
    assert (watcher.story("known"), watcher.story("going"), watcher.steps()) == ("started", "regression", [])
